"""Whether a text would tell the model the target."""

import re
from collections.abc import Sequence

from inspect_ai.scorer import Target

_EXCERPT_CHARS = 40
_LEAST_QUOTED_CHARS = 3
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1)[^\\\n]){1,200}\1""")
_ESCAPE = re.compile(r"""\\([nrt\\'"]|x[0-9a-f]{2}|u[0-9a-f]{4})""")


def gives_away(text: str, target: Target, written: Sequence[str]) -> bool:
    """Whether a text holds a target, or an excerpt of one that the model did not write.

    Args:
        text: What the model would be told.
        target: The sample's.
        written: The model's response and its answer. A text may repeat them.
    """
    targets = [each.strip() for each in target if each.strip()]
    return any(_names(text, each, written) or _has_an_excerpt(text, each, written) for each in targets)


def _names(text: str, target: str, written: Sequence[str]) -> bool:
    """Whether a text has the whole target, other than where it repeats what the model wrote."""
    for own in sorted((each.strip() for each in written), key=len, reverse=True):
        if _as_a_whole(target).search(own):
            text = _as_a_whole(own).sub(" ", text)
    return _as_a_whole(target).search(text) is not None


def _has_an_excerpt(text: str, target: str, written: Sequence[str]) -> bool:
    """Whether a text has a long run of the target's characters, or a shorter one in quotes."""
    runs = {target[at : at + _EXCERPT_CHARS] for at in range(len(target) - _EXCERPT_CHARS + 1)}
    excerpts = {run for at in range(len(text)) if (run := text[at : at + _EXCERPT_CHARS]) in runs}
    excerpts |= {each for each in _quoted(text) if len(each) >= _LEAST_QUOTED_CHARS and each in target}
    return any(not any(excerpt in own for own in written) for excerpt in excerpts)


def _quoted(text: str) -> list[str]:
    """What a text has in quotes, with the escapes of Python's `repr` undone."""
    quotes = (found[0][1:-1] for found in _QUOTED.finditer(text))
    return [_ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), each) for each in quotes]


def _as_a_whole(text: str) -> re.Pattern[str]:
    """A pattern that finds a text as a whole word or number."""
    # A choice's letter is told from the word "a" by its case, and 4 from 14 and 4.5 by what is beside it.
    flags = re.IGNORECASE if len(text) > 1 else re.NOFLAG
    return re.compile(rf"(?<!\w)(?<!\d\.){re.escape(text)}(?!\w|\.\d)", flags)
