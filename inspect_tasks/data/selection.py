"""Which rows run, and in what order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from inspect_ai.util import warn_once

from inspect_tasks.core.arguments import InputError, as_integer, integer, items, listing, refusal
from inspect_tasks.data.bins import Bin, parse_bin, parse_tokens
from inspect_tasks.data.rows import Entry

NEEDLES = (2, 4, 8)
Needles = int | str | Sequence[int] | None
Bins = int | str | Sequence[int | str] | None
AnyEntry = TypeVar("AnyEntry", bound=Entry)
_NEARLY = 0.9

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Available:
    """The needle counts and bins that a source has, and those it runs when none are named."""

    needles: Sequence[int]
    bins: Sequence[Bin]
    default_needles: Sequence[int] | None = None
    default_bins: Sequence[Bin] | None = None

    def choose_needles(self, asked: Needles) -> tuple[int, ...]:
        if asked is None:
            return tuple(self.default_needles or self.needles)
        for item in items(asked) or [asked]:
            if as_integer(item) not in self.needles:
                raise refusal("needles", item, f"one or more of: {listing(self.needles)}")
        return tuple(n for n in self.needles if n in map(as_integer, items(asked)))

    def choose_bins(self, asked: Bins, max_context: int | str | None) -> tuple[Bin, ...]:
        bins = self.bins
        if asked is not None:
            for item in items(asked) or [asked]:
                if parse_bin(item) not in self.bins:
                    raise refusal("bins", item, f"one or more of: {listing(bin.label for bin in bins)}")
            bins = [bin for bin in bins if bin in map(parse_bin, items(asked))]
        if max_context is None:
            return tuple(bins if asked is not None else self.default_bins or bins)
        limit = parse_tokens(max_context)
        if limit is None:
            raise refusal("max_context", max_context, "a number of tokens, such as 128k or 200000")
        if limit < bins[0].high:
            raise InputError(
                f"The selection is empty: no whole bin of {listing(bin.label for bin in bins)} fits in "
                f"max_context={max_context}. Use {bins[0].high} or more, or other bins."
            )
        for bin in bins:
            if _NEARLY * bin.high <= limit < bin.high:
                warn_once(
                    logger,
                    f"max_context={max_context} leaves out the bin {bin.label}, whose rows have up to "
                    f"{bin.high:,} tokens. To run it, use max_context={bin.edge}.",
                )
        return tuple(bin for bin in bins if bin.high <= limit)


@dataclass(frozen=True)
class Selection:
    needles: tuple[int, ...]
    bins: tuple[Bin, ...]
    per_bin: int | None = None
    num_examples: int | None = None

    def apply(self, entries: Iterable[AnyEntry]) -> list[AnyEntry]:
        """The selected entries, shortest bin first, needle counts alternating.

        Rows that share a conversation stay together, so that a server's prompt cache can serve them.
        """
        kept: Counter[tuple[Bin, int]] = Counter()
        turns: defaultdict[tuple[Bin, int], dict[str, int]] = defaultdict(dict)
        placed = []
        for entry in entries:
            cell = entry.bin, entry.needles
            if entry.bin in self.bins and entry.needles in self.needles and kept[cell] != self.per_bin:
                kept[cell] += 1
                turn = turns[cell].setdefault(entry.conversation, len(turns[cell]))
                placed.append(((entry.bin, turn, entry.needles), entry))
        placed.sort(key=lambda pair: pair[0])
        return [entry for _, entry in placed][: self.num_examples]


@dataclass(frozen=True)
class Filters:
    """The arguments that select rows, as given. The source decides which values are allowed."""

    needles: Needles = None
    bins: Bins = None
    max_context: int | str | None = None
    per_bin: int | None = None
    num_examples: int = -1

    def resolve(self, available: Available) -> Selection:
        """Check the filters against what a source has."""
        return Selection(
            needles=available.choose_needles(self.needles),
            bins=available.choose_bins(self.bins, self.max_context),
            per_bin=None if self.per_bin is None else integer("per_bin", self.per_bin, 1),
            num_examples=max(integer("num_examples", self.num_examples, -1), 0) or None,
        )
