"""Whether a candidate is worse than its baseline by more than a margin. Pure functions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple, Self

from inspect_tasks.inputs.arguments import number
from inspect_tasks.mrcr_data.bins import Bin
from inspect_tasks.stats.intervals import interval
from inspect_tasks.stats.scores import ANY_SCORE, Bounds, mean_of_bounds

Verdict = Literal["pass", "fail", "worse", "undecided"]
"""Only a whole run is `worse`: its tests show a loss, but not whether that is more than the margin."""

_DEFAULT_MARGIN = 0.05
_ADDED_FOR_A_PASS = 1.5
"""The groups that a lower bound adds at the worst value.

With the usual one, a loss that strikes few rows would pass more often than 1 time in 20.
"""
_MOST_TIMES = 100
_GROWTH = 1.05


class Margins(NamedTuple):
    """The losses that are accepted."""

    overall: float
    in_a_bin: float

    @classmethod
    def parse(cls, margin: object, bin_margin: object, names: tuple[str, str]) -> Self:
        """The margins that a user gave under these names, with the default for one that is None."""
        overall = _DEFAULT_MARGIN if margin is None else number(names[0], margin, low=0, high=1)
        in_a_bin = 2 * overall if bin_margin is None else number(names[1], bin_margin, low=0, high=1)
        return cls(overall, in_a_bin)


class PairedRow(NamedTuple):
    """What a row's score may be in each run."""

    id: str
    bin: Bin
    group: str
    baseline: Bounds
    candidate: Bounds
    baseline_refused: bool = False
    candidate_refused: bool = False

    @property
    def is_compared(self) -> bool:
        """Whether it counts in a difference. A row that both runs refuse says nothing of that."""
        return not (self.baseline_refused and self.candidate_refused)


class Finding(NamedTuple):
    """One test: the interval on some rows, and the verdict on these alone."""

    rows: Sequence[PairedRow]
    interval: Bounds
    verdict: Verdict


@dataclass(frozen=True)
class Findings:
    margins: Margins
    overall: Finding
    bins: dict[Bin, Finding]
    could_show_a_loss: bool
    """Whether the baseline's mean is above the margin."""
    floor: float | None
    own_mean: Finding | None
    """The test of the candidate's own mean against the floor, if there is one."""

    @property
    def verdict(self) -> Verdict:
        verdicts = {each.verdict for each in [self.overall, *self.bins.values(), self.own_mean] if each}
        if "fail" in verdicts:
            return "fail"
        if verdicts == {"pass"} and self.could_show_a_loss:
            return "pass"
        return (
            "worse"
            if any(each.interval.high < 0 for each in [self.overall, *self.bins.values()])
            else "undecided"
        )

    @property
    def is_open(self) -> bool:
        """Whether it is neither a pass nor a fail."""
        return self.verdict in ("worse", "undecided")

    @property
    def of_the_tests(self) -> Verdict:
        """The verdict of those tests that gave the whole one."""
        return "undecided" if self.is_open else self.verdict


def decide(
    rows: Sequence[PairedRow], margins: Margins, floor: float | None = None, times: float = 1.0
) -> Findings:
    """The verdict on some rows, or on this many `times` as many like them. One must be compared."""
    compared = [row for row in rows if row.is_compared]
    bins = sorted({row.bin for row in compared})
    return Findings(
        margins=margins,
        overall=_loss(compared, margins.overall, among=1, times=times),
        bins={
            bin: _loss([row for row in compared if row.bin == bin], margins.in_a_bin, len(bins), times)
            for bin in bins
        },
        could_show_a_loss=fmean(row.baseline.low for row in compared) > margins.overall,
        floor=floor,
        own_mean=None if floor is None else _own_mean(rows, floor, times),
    )


def further_rows(rows: Sequence[PairedRow], margins: Margins, floor: float | None = None) -> int | None:
    """How many more rows like these would give a verdict; None if a hundred times as many would not."""
    times = 1.0
    while times <= _MOST_TIMES:
        if not decide(rows, margins, floor, times).is_open:
            return math.ceil((times - 1) * len(rows))
        times *= _GROWTH
    return None


def _loss(rows: Sequence[PairedRow], margin: float, among: int, times: float) -> Finding:
    """Test the difference on some rows, `among` this many sets of rows.

    Any one set can fail a run, so the interval's upper bound allows for their number. A pass needs them all,
    so its lower bound need not.
    """
    differences = [row.candidate.minus(row.baseline) for row in rows]
    groups = [row.group for row in rows]
    low = interval(differences, groups, lowest=-1, times=times, at_the_lowest=_ADDED_FOR_A_PASS).low
    high = interval(differences, groups, lowest=-1, among=among, times=times).high
    return within_reach(_finding_of(-margin, rows, Bounds(low, high)), margin)


def within_reach(loss: Finding, margin: float) -> Finding:
    """A test of a loss, with its bounds cut to what a candidate can differ by on these rows.

    Other rows may score more, so a lower bound is not cut to the other side of the margin.
    """
    if not loss.rows:
        return loss
    least, most = ANY_SCORE.minus(mean_of_bounds(row.baseline for row in loss.rows))
    if loss.verdict != "pass":
        least = min(least, -margin)
    return loss._replace(interval=Bounds(max(loss.interval.low, least), min(loss.interval.high, most)))


def _own_mean(rows: Sequence[PairedRow], floor: float, times: float) -> Finding:
    """Test the candidate's mean. A row that both refuse counts as 0, or refusals could add up unseen."""
    scores, groups = [row.candidate for row in rows], [row.group for row in rows]
    low = interval(scores, groups, times=times, at_the_lowest=_ADDED_FOR_A_PASS).low
    return _finding_of(floor, rows, Bounds(low, interval(scores, groups, times=times).high))


def _finding_of(least: float, rows: Sequence[PairedRow], interval: Bounds) -> Finding:
    """The finding of an interval that must lie above `least`."""
    if interval.high < least:
        return Finding(rows, interval, "fail")
    return Finding(rows, interval, "pass" if interval.low > least else "undecided")
