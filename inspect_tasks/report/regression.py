"""Whether a candidate is worse than its baseline by more than a margin. Pure functions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from inspect_tasks.data.bins import Bin
from inspect_tasks.report.statistics import Estimate, difference_interval

Verdict = Literal["pass", "fail", "undecided"]

_MOST_TIMES = 100
_GROWTH = 1.05


class PairedRow(NamedTuple):
    id: str
    bin: Bin
    conversation: str
    baseline: float
    candidate: float

    @property
    def difference(self) -> float:
        return self.candidate - self.baseline


class BinResult(NamedTuple):
    bin: Bin
    rows: list[PairedRow]
    estimate: Estimate
    """Its interval allows for the number of bins."""
    fails: bool


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    overall: Estimate
    bins: list[BinResult]


def decide(rows: Sequence[PairedRow], margin: float, complete: bool) -> Decision:
    """The verdict on one or more rows. `complete` says that the candidate lacks none of the baseline's."""
    by_bin = defaultdict(list)
    for row in rows:
        by_bin[row.bin].append(row)
    bins = []
    for bin, own in sorted(by_bin.items()):
        estimate = _estimate(own, among=len(by_bin))
        bins.append(BinResult(bin, own, estimate, fails=estimate.high < -margin))
    overall = _estimate(rows)
    verdict: Verdict
    if overall.high < -margin or any(each.fails for each in bins):
        verdict = "fail"
    elif overall.low > -margin and complete:
        verdict = "pass"
    else:
        verdict = "undecided"
    return Decision(verdict, overall, bins)


def further_rows(rows: Sequence[PairedRow], margin: float) -> int | None:
    """How many more rows like these would put the interval on one side of the margin.

    None if a hundred times as many would not.
    """
    times = 1.0
    while times <= _MOST_TIMES:
        _, low, high = _estimate(rows, times=times)
        if not low <= -margin <= high:
            return math.ceil((times - 1) * len(rows))
        times *= _GROWTH
    return None


def _estimate(rows: Sequence[PairedRow], among: int = 1, times: float = 1.0) -> Estimate:
    differences = [row.difference for row in rows]
    return difference_interval(differences, [row.conversation for row in rows], among=among, times=times)
