"""The paired difference of two runs in one measure, and the tables of such differences."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from inspect_tasks.commands.formats.tables import Line, Shown, Table, signed
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.stats.intervals import Estimate, Ratio


@dataclass(frozen=True)
class Comparison:
    """Run `a` minus run `b` in one measure, over the `rows` that both scored."""

    a: RunReport
    b: RunReport
    measure: str
    estimate: Estimate
    rows: int
    warnings: Sequence[str]
    """The kinds of either run's warnings that touch these rows."""
    topic: str
    """The words that the title of its table ends with."""
    column: str
    order: float
    """Its column's place in that table."""
    of: str = "ratio"
    """What it is a difference of. For retries that is `solved`, `reward` or a method on draws."""
    scope: dict[str, float | str] = field(default_factory=dict)
    """Its `needles`, `bin`, `auc`, `tokens` or `dollars`, if it is for one."""
    cost_share: Ratio | None = None
    """What `a` costs as a share of what `b` does, where that belongs to the measure."""

    @property
    def shown(self) -> Shown:
        """The difference with its sign, its interval and the letters of its warnings."""
        return signed(self.estimate, self.a.letters(self.warnings))

    def as_json(self) -> dict[str, object]:
        names = {"a": self.a.label, "b": self.b.label, "measure": self.measure}
        costs = dict(zip(("cost_share", "cost_low", "cost_high"), self.cost_share or (), strict=False))
        return {**names, **self.estimate.as_difference(), "rows": self.rows, **self.scope, **costs}

    def turned_round(self) -> Self:
        share = self.cost_share and Ratio(
            1 / self.cost_share.ratio, 1 / self.cost_share.high, 1 / self.cost_share.low
        )
        return replace(self, a=self.b, b=self.a, estimate=self.estimate.negated(), cost_share=share)


def pairs_among(report: RunReport, reports: Sequence[RunReport]) -> int:
    """How many pairs the runs on one run's data make, and so how many intervals are to hold together.

    Every pair counts, as the scores decide which run is the best that the others are set against.
    """
    return max(math.comb(sum(each.basis == report.basis for each in reports), 2), 1)


def between(comparisons: Iterable[Comparison], a: RunReport, b: RunReport) -> Iterator[Comparison]:
    """The comparisons of two runs, each as a minus b."""
    for each in comparisons:
        if each.a is a and each.b is b:
            yield each
        elif each.a is b and each.b is a:
            yield each.turned_round()


def against_the_first(
    comparisons: Sequence[Comparison], order: Sequence[RunReport], baseline: RunReport | None
) -> list[Comparison]:
    """Each of these runs minus the user's baseline if that is among them, or else minus the first."""
    first = baseline if baseline and baseline in order else order[0]
    return [each for report in order for each in between(comparisons, report, first)]


def difference_tables(comparisons: Iterable[Comparison]) -> list[Table]:
    """A table for each baseline and topic."""
    tables = defaultdict(list)
    for each in comparisons:
        tables[f"Each run minus {each.b.name}{each.topic}"].append(each)
    return [Table("differences", title, _lines(own), notes=_caveats(own)) for title, own in tables.items()]


def _caveats(comparisons: Iterable[Comparison]) -> list[str]:
    reports = dict.fromkeys(report for each in comparisons for report in (each.a, each.b))
    return [caveat for report in reports for caveat in report.caveats()]


def _lines(comparisons: Sequence[Comparison]) -> list[Line]:
    """A line for each run, with a column for each measure that any has."""
    blanks = {each.column: Shown(None) for each in sorted(comparisons, key=lambda each: each.order)}
    lines: dict[str, dict[str, object]] = {}
    for each in comparisons:
        line = lines.setdefault(each.a.label, {"run": each.a.name, **blanks})
        line[each.column] = each.shown
    return list(lines.values())
