"""An effective context length in words, with how sure it is."""

from inspect_tasks.data.bins import short
from inspect_tasks.data.search import Length
from inspect_tasks.report.effective import Effective


def length_text(length: Length) -> str:
    """Such as `32k`, `≥32k` or `<64k`. It makes no claim about a bin that never ran."""
    if not length.decided:
        return "undecided"
    if not length.tokens:
        return _upper_bound(length)
    if length.exact:
        return short(length.tokens)
    return f"≥{short(length.tokens)} {_upper_bound(length)}".strip()


def sureness(effective: Effective) -> str:
    """A search's risk, or the range of lengths that a full run's intervals allow."""
    if not effective.length.decided:
        return ""
    if effective.allowed is None:
        return "5% risk"
    shortest, longest = effective.allowed
    if shortest == longest:
        return "clear"
    return f"[{_end(shortest, upper=False)}, {_end(longest, upper=True)}]"


def _end(length: Length, upper: bool) -> str:
    """One end of a range of lengths."""
    if length.exact or not length.tokens or not length.ends_below:
        return length_text(length)
    # Between these two bounds lie bins that never ran.
    return _upper_bound(length) if upper else short(length.tokens)


def _upper_bound(length: Length) -> str:
    """Such as `<64k`; empty if no bin was found to be below."""
    return f"<{length.next_bin.edge}" if length.ends_below and length.next_bin else ""
