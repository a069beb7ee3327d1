"""The figures of an MRCR run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np

from inspect_tasks.commands.report.mrcr.losses import lost_by_outcome
from inspect_tasks.commands.report.mrcr.official import why_unofficial
from inspect_tasks.commands.report.run_report import RunReport, on_some_rows
from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.logs.statuses import STATUSES, Status
from inspect_tasks.mrcr_data.bins import LONG, STANDARD, TO_128K, Bin, Cell, by_needles
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.results.memorised import published_answers
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.run import Repeat
from inspect_tasks.results.warnings import MEMORISED, RunWarning, mrcr_warnings
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.stats.intervals import Estimate, estimate, weighted_estimate
from inspect_tasks.stats.scores import RowScore, mean_of, values_of

PUBLISHED_AUCS = ("128k", "1m")
"""The edges up to which Context Arena publishes its AUC."""


class Summary(NamedTuple):
    """The score on some rows: a whole run, a cell, or the bins up to 128k."""

    estimate: Estimate
    lenient: float | None
    scored: int
    selected: int
    statuses: dict[Status, int]

    @classmethod
    def of(cls, run: MrcrRun, rows: Sequence[MrcrRow]) -> Self:
        scores = run.scores(rows)
        statuses = Counter(row.status for row in rows)
        return cls(
            estimate=estimate(scores),
            lenient=mean_of([row.score("lenient_ratio") for row in run.in_means(rows)]),
            scored=len(values_of(scores)),
            selected=len(rows),
            statuses={status: statuses[status] for status in STATUSES},
        )

    def as_json(self) -> dict[str, Any]:
        counts = {"scored": self.scored, "selected": self.selected, "standings": self.statuses}
        return {**self.estimate._asdict(), "lenient": self.lenient, **counts}


class MrcrReport(RunReport):
    run: MrcrRun

    def __init__(self, run: MrcrRun, threshold: float) -> None:
        """`threshold` defines the usable length, unless the run searched by its own."""
        super().__init__(run, run.scores(run.rows), mrcr_warnings(run))
        self.cells = {cell: Summary.of(run, rows) for cell, rows in run.cells.items()}
        self.overall = Summary.of(run, run.rows)
        if run.stopped_early:
            self.overall = self.overall._replace(estimate=Estimate(), lenient=None)
        self.threshold = (run.search and run.search.threshold) or threshold
        self.effective = run.effective_lengths(self.threshold)
        self.unofficial = why_unofficial(run)
        self.published = None
        """Under `every_needle`, the report on the part that a plain run would have been."""
        if run.has_further_questions and any(map(is_published, run.selected_ids)):
            self.published = MrcrReport(replace(run, published_only=True), threshold)

    def bins(self, needles: int) -> dict[Bin, Summary]:
        return by_needles(self.cells).get(needles, {})

    def is_low(self, summary: Summary) -> bool:
        """Whether a cell has rows that count in a mean, and that mean is or may be below the threshold."""
        least = summary.estimate.at_least if summary.estimate.mean is None else summary.estimate.mean
        return least is not None and least < self.threshold

    def mean_with(self, needles: int) -> Estimate:
        """The mean of its rows with one needle count. A search or a gate has none."""
        return Estimate() if self.run.stopped_early else estimate(self.run.scores(self.rows_with(needles)))

    def scores_in(self, repeat: Repeat) -> list[RowScore]:
        own = set(repeat.samples)
        rows = []
        for row in self.run.rows:
            epochs = [each for each in row.epochs if each.sample in own]
            rows += [replace(row, epochs=epochs, never_ran=int(not epochs))] if row.id in repeat.ids else []
        return self.run.scores(rows)

    def areas(self, needles: int) -> dict[str, Estimate]:
        """Its AUCs, by the edge up to which each is taken. A search or a gate has none."""
        scores = {bin: self.run.scores(self.run.cells[Cell(needles, bin)]) for bin in self.bins(needles)}
        return {
            edge: weighted_estimate([scores[bin] for bin in bins], area_weights(bins))
            for edge, bins in auc_bins(scores).items()
            if all(map(scores.get, bins)) and not self.run.stopped_early
        }

    def warnings_in(self, cells: Iterable[Cell]) -> list[str]:
        """The kinds of its warnings that touch a row of these cells."""
        rows = [row for cell in cells for row in self.run.cells.get(cell, [])]
        return [warning.kind for warning in self.warnings if any(row.id in warning.ids for row in rows)]

    def letters_in(self, needles: int, bins: Iterable[Bin]) -> str:
        """The letters of its warnings that touch a row of these bins."""
        return self.letters(self.warnings_in(Cell(needles, bin) for bin in bins))

    def letters_of_its_length(self, needles: int) -> str:
        """Those in the bins that its usable length rests on: the ones that passed, and the next."""
        last = self.effective[needles].length.next_bin or LONG
        kinds = self.warnings_in(Cell(needles, bin) for bin in self.bins(needles) if bin <= last)
        # A search biases its means, but not its length.
        return self.letters(kind for kind in kinds if kind != "search")

    def rows_with(self, needles: int) -> list[MrcrRow]:
        return [row for row in self.run.rows if row.cell.needles == needles]

    def if_limited_with(self, needles: int) -> str:
        """The remark of `if_limited`, for its rows with one needle count."""
        listed = sum(len(ids) for cell, ids in self.run.listed_cells.items() if cell.needles == needles)
        return on_some_rows(len(self.rows_with(needles)), listed) if self.run.rows_before_limit else ""

    def cost_with(self, needles: int) -> float | None:
        """What its rows with one needle count cost."""
        own = [self.run.costs.by_row.get(row.id) or 0 for row in self.rows_with(needles)]
        return None if self.cost is None else sum(own)

    def misses_anchor(self, cell: Cell) -> str:
        """The place of a cell's worst misses on the HTML page."""
        return f"{self.anchor}-misses-{cell.needles}n-{cell.bin.label}"

    def as_json(self) -> dict[str, Any]:
        """Its fields, which docs/reference.md describes. Its details and the CSV are made of them."""
        run = self.run
        outcomes = Counter(sample.label for sample in run.samples)
        truncated = [id for warning in self.warnings if warning.kind == "input_cut" for id in warning.ids]
        return {
            "task": "mrcr",
            **self.provenance(),
            **self._overall(),
            "warnings": [warning.as_json() for warning in self.warnings],
            "repeats": self.repeats(),
            "deal": run.origin.get("deal"),
            "published_answers": published_answers(run.samples)._asdict() if "deal" in run.origin else None,
            "search": run.search is not None,
            "gate": run.gate is not None,
            "threshold": self.threshold,
            "effective_context": {str(n): each.length.tokens for n, each in self.effective.items()},
            "effective_context_exact": {str(n): each.length.exact for n, each in self.effective.items()},
            **self._by_length(),
            "ordinals": self._ordinals(),
            "published_questions": self.published and self.published._overall() | self.published._by_length(),
            "outcomes": {outcome.value: outcomes[outcome] for outcome in Outcome},
            "input_cut_rows": sorted(truncated),
        }

    def _overall(self) -> dict[str, Any]:
        lost = lost_by_outcome(self.run, self.run.rows)
        return {"official": not self.unofficial, **self.overall.as_json(), "lost": lost}

    def _by_length(self) -> dict[str, Any]:
        areas = {needles: self.areas(needles) for needles in by_needles(self.cells)}
        return {
            "cells": [
                {
                    "needles": cell.needles,
                    "bin": cell.bin.label,
                    **each.as_json(),
                    "seconds": self.run.seconds(self.run.cells[cell]),
                    **_output_of(self.run.cells[cell]),
                    "warnings": self.warnings_in([cell]),
                }
                for cell, each in self.cells.items()
            ],
            "by_needles": {str(n): self.mean_with(n)._asdict() for n in areas},
            "to_128k": {str(n): self._to_128k(n).as_json() for n in areas if "128k" in areas[n]},
            "auc": {str(n): {edge: each.mean for edge, each in areas[n].items()} for n in areas},
            "auc_interval": {
                str(n): {edge: _without_its_mean(each) for edge, each in areas[n].items()} for n in areas
            },
        }

    def _to_128k(self, needles: int) -> Summary:
        return Summary.of(self.run, [row for bin in TO_128K for row in self.run.cells[Cell(needles, bin)]])

    def _ordinals(self) -> list[dict[str, Any]]:
        """The score for each needle count and each needle that was asked for, over all bins."""
        asked: defaultdict[tuple[int, int], list[RowScore]] = defaultdict(list)
        for row in self.run.rows:
            if row.place.ordinal:
                asked[row.cell.needles, row.place.ordinal] += self.run.scores([row])
        return [
            {
                "needles": needles,
                "ordinal": ordinal,
                **estimate(scores)._asdict(),
                "scored": len(values_of(scores)),
            }
            for (needles, ordinal), scores in sorted(asked.items())
            if scores
        ]


def _output_of(rows: Sequence[MrcrRow]) -> dict[str, int | None]:
    """The median tokens of some rows' responses, and how many rows reached the output limit in any epoch."""
    outcomes = [[epoch.sample.outcome for epoch in row.epochs] for row in rows]
    written = [each.tokens_written for own in outcomes for each in own if each.tokens_written]
    return {
        "output_tokens": round(median(written)) if written else None,
        "at_the_limit": sum(any(each.reached_its_limit for each in own) for own in outcomes),
    }


def _without_its_mean(area: Estimate) -> dict[str, float | None]:
    return {name: value for name, value in area._asdict().items() if name != "mean"}


def auc_bins(bins: Collection[Bin], shortest: Bin = STANDARD[1]) -> dict[str, Sequence[Bin]]:
    """The AUCs that a run with these bins has: up to 128k, 1m and its last bin, where no bin is lacking.

    Returns the bins of each AUC by its edge, such as `128k`. None ends before the bin `shortest`.
    """
    spans = [STANDARD[: place + 1] for place, last in enumerate(STANDARD) if last >= shortest]
    return {
        span[-1].edge: span
        for span in spans
        if set(span) <= set(bins) and (span[-1].edge in PUBLISHED_AUCS or span[-1] == max(bins))
    }


def area_weights(bins: Sequence[Bin]) -> list[float]:
    """Each bin's weight in Context Arena's AUC over these bins' upper edges, which is a weighted mean."""
    edges = [bin.high for bin in bins]
    return [float(np.trapezoid(one, edges)) for one in np.eye(len(bins))]


def with_published_questions(reports: Sequence[MrcrReport]) -> list[MrcrReport]:
    """The runs, and after each under `every_needle` the part of it that a plain run would have been."""
    shown = []
    for report in reports:
        shown.append(report)
        if report.published:
            report.published.number = report.number
            report.published.rename(
                f"{report.label}: published questions", f"{report.name}: published questions"
            )
            shown.append(report.published)
    return shown


def mark_published_scores(reports: Sequence[MrcrReport]) -> None:
    """Copy the warning `memorised` from a run under `deal` to its model's runs on the published rows."""
    memorised = [
        each.run for each in reports if any(warning.kind == "memorised" for warning in each.warnings)
    ]
    for report in with_published_questions(reports):
        if any(dealt.is_deal_of(report.run) for dealt in memorised):
            report.warnings.append(RunWarning("memorised", report.scored, MEMORISED, report.run.selected_ids))
