"""Which rows run, and in what order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from inspect_ai.util import warn_once

from inspect_tasks.inputs.arguments import InputError, as_integer, integer, items, listing, refusal
from inspect_tasks.mrcr_data.bins import Bin, bin_just_above, parse_bin, parse_tokens
from inspect_tasks.mrcr_data.rows import Entry

NEEDLES = (2, 4, 8)
NeedlesArgument = int | str | Sequence[int] | None
BinsArgument = int | str | Sequence[int | str] | None
AnyEntry = TypeVar("AnyEntry", bound=Entry)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Available:
    """The needle counts and bins that a source has, and those it runs when none are named."""

    needles: Sequence[int]
    bins: Sequence[Bin]
    default_needles: Sequence[int] | None = None
    default_bins: Sequence[Bin] | None = None

    def choose_needles(self, asked: NeedlesArgument) -> tuple[int, ...]:
        if asked is None:
            return tuple(self.default_needles or self.needles)
        for item in items(asked) or [asked]:
            if as_integer(item) not in self.needles:
                raise refusal("needles", item, f"one or more of: {listing(self.needles)}")
        named = [as_integer(item) for item in items(asked)]
        return tuple(count for count in self.needles if count in named)

    def choose_bins(self, asked: BinsArgument, max_context: int | str | None) -> tuple[Bin, ...]:
        bins = self.bins
        if asked is not None:
            for item in items(asked) or [asked]:
                if parse_bin(item) not in self.bins:
                    raise refusal("bins", item, f"one or more of: {listing(bin.label for bin in bins)}")
            named = [parse_bin(item) for item in items(asked)]
            bins = [bin for bin in bins if bin in named]
        if asked is None and max_context is None:
            return tuple(self.default_bins or bins)
        if max_context is None:
            return tuple(bins)
        limit = parse_tokens(max_context)
        if limit is None:
            raise refusal("max_context", max_context, "a number of tokens, such as 128k or 200000")
        if limit < bins[0].high:
            raise InputError(
                f"The selection is empty: no whole bin of {listing(bin.label for bin in bins)} fits in "
                f"max_context={max_context}. Use {bins[0].high} or more, or other bins."
            )
        if (missed := bin_just_above(limit)) and missed in bins:
            warn_once(
                logger,
                f"max_context={max_context} leaves out the bin {missed.label}, whose rows have up to "
                f"{missed.high:,} tokens. To run it, use max_context={missed.edge}.",
            )
        return tuple(bin for bin in bins if bin.high <= limit)


@dataclass(frozen=True)
class Selection:
    """The filters once they are checked against a source."""

    needles: tuple[int, ...]
    bins: tuple[Bin, ...]
    per_bin: int | None = None
    num_examples: int | None = None

    def apply(self, entries: Iterable[AnyEntry]) -> list[AnyEntry]:
        """The selected entries, shortest bin first, needle counts alternating.

        Rows that share a conversation stay together, so that a server's prompt cache can serve them.
        """
        kept: Counter[tuple[Bin, int]] = Counter()
        # Each cell's conversations are ranked in the order in which they first appear.
        ranks: defaultdict[tuple[Bin, int], dict[str, int]] = defaultdict(dict)
        keyed = []
        for entry in entries:
            cell = entry.bin, entry.needles
            if entry.bin in self.bins and entry.needles in self.needles and kept[cell] != self.per_bin:
                kept[cell] += 1
                rank = ranks[cell].setdefault(entry.conversation, len(ranks[cell]))
                sort_key = entry.bin, rank, entry.needles
                keyed.append((sort_key, entry))
        keyed.sort(key=lambda pair: pair[0])
        return [entry for _, entry in keyed][: self.num_examples]


@dataclass(frozen=True)
class Filters:
    """The arguments that select rows, as given. The source decides which values are allowed."""

    needles: NeedlesArgument = None
    bins: BinsArgument = None
    max_context: int | str | None = None
    per_bin: int | None = None
    num_examples: int = -1

    def resolve(self, available: Available) -> Selection:
        """The selection that these filters make of a source. Refuses a value that the source lacks."""
        needles = available.choose_needles(self.needles)
        bins = available.choose_bins(self.bins, self.max_context)
        per_bin = None if self.per_bin is None else integer("per_bin", self.per_bin, minimum=1)
        num_examples = integer("num_examples", self.num_examples, minimum=-1)
        return Selection(needles, bins, per_bin, num_examples=num_examples if num_examples > 0 else None)
