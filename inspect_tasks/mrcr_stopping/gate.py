"""The gate's rule: `compare`'s tests, each of which ends once a betting test has settled it.

It reads the groups of rows in one fixed random order, so that nothing depends on which reply came first. A
test that no bet settles gets a last look at all its rows, as in `compare`. The first test that fails
ends all the others.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inspect_tasks.mrcr_data.bins import Bin
from inspect_tasks.mrcr_data.rows import digest
from inspect_tasks.regression.findings import (
    Finding,
    Findings,
    Margins,
    PairedRow,
    Verdict,
    decide,
    within_reach,
)
from inspect_tasks.stats.betting import BettingTest, Groups, Reading, Side
from inspect_tasks.stats.scores import Bounds

_RISK = 0.025
"""The chance of a wrong pass before the last row, and that of a wrong fail. The tests share the latter."""
_VERDICTS: dict[Side, Verdict] = {"above": "pass", "below": "fail", "open": "undecided"}


class _Test(NamedTuple):
    """Whether the mean of some rows' values is above a limit, as far as bets can tell."""

    rows: np.ndarray
    """The indices of the rows that count in it."""
    lowest: float
    """The least that a value can be: -1 for a difference, and 0 for a score. The most is 1."""
    betting: BettingTest
    groups: Groups
    """The values, scaled to lie from 0 to 1. There is a group at each place, which may be empty."""
    reading: Reading


class GateRule:
    """The rule on some paired rows. It keeps their scores in arrays, as it is consulted after every reply."""

    def __init__(self, rows: Sequence[PairedRow], margins: Margins) -> None:
        order = sorted({row.group for row in rows}, key=lambda group: digest("gate", group))
        place_of = {group: place for place, group in enumerate(order)}
        self._margins = margins
        self._rows = list(rows)
        self._index = {row.id: index for index, row in enumerate(rows)}
        self._ids = np.array([row.id for row in rows], object)
        self._places = np.array([place_of[row.group] for row in rows])
        self._in_order = np.argsort(self._places, kind="stable")
        self._group_count = len(order)
        bins = np.array([row.bin for row in rows], object)
        self._in_bin = {bin: np.flatnonzero(bins == bin) for bin in set(bins)}
        self._baseline = np.array([row.baseline for row in rows], float)
        self._baseline_refused = np.array([row.baseline_refused for row in rows])
        self._candidate = np.array([row.candidate for row in rows], float)
        self._candidate_refused = np.array([row.candidate_refused for row in rows])
        self._has_ended = np.zeros(len(rows), bool)

    def record(self, id: str, score: Bounds, refused: bool) -> None:
        """Take in the candidate's result in a row that has ended."""
        at = self._index[id]
        self._rows[at] = self._rows[at]._replace(candidate=score, candidate_refused=refused)
        self._candidate[at], self._candidate_refused[at], self._has_ended[at] = score, refused, True

    def rows_needed(self) -> list[str]:
        """The rows that the gate is sure to read, whatever those score that have not ended, in order."""
        has_ended = self._has_ended[:, None]
        # The worst that can happen to a row is a refusal.
        refused = self._candidate_refused | ~self._has_ended
        at_worst = self._loss_tests(np.where(has_ended, self._candidate, 0), refused)
        at_best = self._loss_tests(np.where(has_ended, self._candidate, 1), self._candidate_refused)
        soonest_end = {bin: min(at_worst[bin].reading.scores, at_best[bin].reading.scores) for bin in at_best}
        soonest_fail = self._first_fail(at_worst.values())
        is_needed = np.zeros(len(self._rows), bool)
        for bin, own in self._in_bin.items():
            is_needed[own] = self._places[own] < min(max(soonest_end[bin], soonest_end[None]), soonest_fail)
        needed: list[str] = self._ids[self._in_order[is_needed[self._in_order]]].tolist()
        return needed

    def findings(self, floor: float | None = None) -> Findings:
        """The verdict on all its rows. The candidate's score in one that it did not run can be any."""
        tests = self._loss_tests(self._candidate, self._candidate_refused)
        end = self._first_fail(tests.values())
        last_look = decide(self._rows, self._margins, floor)
        findings = replace(
            last_look,
            overall=within_reach(self._finding(tests[None], end, last_look.overall), self._margins.overall),
            bins={
                bin: within_reach(self._finding(tests[bin], end, finding), self._margins.in_a_bin)
                for bin, finding in last_look.bins.items()
            },
            # A gate does not start otherwise.
            could_show_a_loss=True,
        )
        if floor is None or last_look.own_mean is None:
            return findings
        every_row = np.arange(len(self._rows))
        own_mean = self._test(every_row, every_row, self._candidate, floor, lowest=0, risk_of_a_fail=_RISK)
        return replace(findings, own_mean=self._finding(own_mean, end, last_look.own_mean))

    def _loss_tests(self, candidate: np.ndarray, refused: np.ndarray) -> dict[Bin | None, _Test]:
        """The test of each bin, and under None that of all rows. A row that both runs refuse is left out."""
        differences = candidate - self._baseline[:, ::-1]
        is_compared = ~(refused & self._baseline_refused)

        def test(own: np.ndarray, margin: float, risk: float) -> _Test:
            return self._test(own, own[is_compared[own]], differences, -margin, -1, risk_of_a_fail=risk)

        overall, in_a_bin = self._margins
        return {
            None: test(np.arange(len(self._rows)), overall, _RISK / 2),
            **{bin: test(own, in_a_bin, _RISK / 2 / len(self._in_bin)) for bin, own in self._in_bin.items()},
        }

    def _test(
        self,
        rows: np.ndarray,
        counted: np.ndarray,
        values: np.ndarray,
        limit: float,
        lowest: float,
        risk_of_a_fail: float,
    ) -> _Test:
        """Bet on the values of the `counted` ones among some rows. Each value is a pair of bounds."""
        places = self._places[counted]
        lows, highs = ((values.take(counted, axis=0) - lowest) / (1 - lowest)).T
        groups = Groups(
            lows=np.bincount(places, lows, self._group_count),
            highs=np.bincount(places, highs, self._group_count),
            sizes=np.bincount(places, minlength=self._group_count),
            largest=int(np.bincount(self._places[rows]).max()),
        )
        betting = BettingTest((limit - lowest) / (1 - lowest), risk_above=_RISK, risk_below=risk_of_a_fail)
        return _Test(counted, lowest, betting, groups, betting.read_sample(groups))

    def _first_fail(self, tests: Iterable[_Test]) -> int:
        """How many groups are read until a test fails; all of them if none does."""
        failed = [each.reading.scores for each in tests if each.reading.side == "below"]
        return min(failed, default=self._group_count)

    def _finding(self, test: _Test, end: int, last_look: Finding) -> Finding:
        """What a test has found once `end` groups are read."""
        side, count = test.reading if test.reading.scores <= end else Reading("open", end)
        if side == "open" and count == self._group_count:
            return last_look
        scaled = test.betting.interval(test.groups.at(slice(count)))
        interval = Bounds(*(test.lowest + (1 - test.lowest) * bound for bound in scaled))
        rows = [self._rows[index] for index in test.rows[self._places[test.rows] < count]]
        return Finding(rows, interval, _VERDICTS[side])
