"""New prefixes for rows. They are drawn from hashes, so they are the same on any machine and Python."""

import re
import string
from itertools import count

from inspect_tasks.data.rows import digest

_ALPHABET = string.ascii_letters + string.digits


def other_prefix(prefix: str, key: str) -> str:
    """Another prefix of the same length, which `key` fixes."""
    drawn = (_draw(f"{key}/{prefix}/{draw}", len(prefix)) for draw in count())
    return next(each for each in drawn if each != prefix)


def with_prefix(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, text)


def _draw(key: str, length: int) -> str:
    draws = (int(digest(key, str(at)), 16) for at in range(length))
    return "".join(_ALPHABET[draw % len(_ALPHABET)] for draw in draws)
