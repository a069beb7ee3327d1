"""An MRCR run: each selected row, whether it ran or not, with its status and what it may score."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from statistics import median

from pydantic import JsonValue

from inspect_tasks.logs import older
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.mrcr_rows import MrcrRow, in_means
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.run_settings import RunSettings, mrcr_settings
from inspect_tasks.model_calls.prices import is_batched
from inspect_tasks.model_calls.providers import route_of
from inspect_tasks.mrcr_data.bins import Cell, by_needles
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.origins import PINNED, Origin, comparable, source_of
from inspect_tasks.mrcr_data.rows import rows_by_cell_name
from inspect_tasks.mrcr_data.sources.openai import pinned_entries
from inspect_tasks.mrcr_stopping.effective_length import Effective, by_a_search, by_all_rows
from inspect_tasks.results.run import Run
from inspect_tasks.stats.scores import RowScore

_WORTH = {"missing": 0, "doubtful": 1, "refused": 2, "graded": 2}


class MrcrRun(Run):
    @property
    def has_tools(self) -> bool:
        return any(sample.outcome.tools for sample in self.samples)

    @property
    def own_settings(self) -> RunSettings:
        return mrcr_settings(self.header.eval)

    @property
    def basis(self) -> dict[str, JsonValue]:
        return {"version": self.header.eval.task_version, **comparable(self.origin)}

    def worths(self, log: Log) -> list[int]:
        return [_WORTH[each.status] for each in log.statuses]

    @property
    def origin(self) -> Origin:
        return self._records[-1].data

    @property
    def has_further_questions(self) -> bool:
        return not all(map(is_published, self.selected_ids))

    @property
    def graders(self) -> set[str | None]:
        return {sample.grader for sample in self.samples if sample.score() is not None}

    @cached_property
    def listed_cells(self) -> dict[Cell, set[str]]:
        """The rows that the task's arguments selected, before `--limit`, a search or a gate chose."""
        return {cell: set(filter(self._has, ids)) for cell, ids in _ids_by_cell(self._records).items()}

    def rows_in_source(self, cell: Cell) -> float:
        """How many rows its source has in a cell, selected or not; infinite where no limit is known."""
        return self._rows_in_source.get(cell.name, math.inf)

    @cached_property
    def _rows_in_source(self) -> dict[str, int]:
        if self.origin.get("revision") == PINNED:
            return rows_by_cell_name(pinned_entries())
        if source_of(self.origin).is_generated:
            return {}
        listed = {cell.name: sum(map(is_published, ids)) for cell, ids in self.listed_cells.items()}
        sizes = dict(older.rows_in_file([part.header.eval for part in self.parts], listed))
        for record in self._records:
            sizes |= record.rows_in_file
        return sizes

    @cached_property
    def cells(self) -> dict[Cell, list[MrcrRow]]:
        """The selected rows of each cell that has any, from the shortest bin of the fewest needles."""
        epochs = defaultdict(list)
        for each in self.statuses:
            epochs[each.sample.id].append(each)
        groups = {sample.id: sample.row.group for sample in self.samples}
        cells = defaultdict(list)
        for cell, ids in sorted(self.listed_cells.items()):
            for id in sorted(ids & self.selected_ids):
                never_ran = max(self.epochs_of(id) - len(epochs[id]), 0)
                cells[cell].append(MrcrRow(id, cell, groups.get(id, id), epochs[id], never_ran))
        return dict(cells)

    @cached_property
    def rows(self) -> list[MrcrRow]:
        return [row for rows in self.cells.values() for row in rows]

    def in_means(self, rows: Iterable[MrcrRow]) -> list[MrcrRow]:
        """Some of its rows as they count in a mean, which has no refusals if the user chose so."""
        return in_means(rows, refusals_are_0=self.settings["on_overflow"] == "zero")

    def scores(self, rows: Iterable[MrcrRow]) -> list[RowScore]:
        return [row.ratio for row in self.in_means(rows)]

    def seconds(self, rows: Iterable[MrcrRow]) -> float | None:
        """The median time that the model took to answer some of its rows; None if none was timed."""
        if is_batched(self.model, self.header.plan.config) or not route_of(self.model).service.is_a_model:
            return None
        answered = [epoch for row in rows for epoch in row.epochs if epoch.status in ("graded", "doubtful")]
        times = [seconds for epoch in answered if (seconds := epoch.sample.outcome.seconds)]
        return median(times) if times else None

    @cached_property
    def search(self) -> RunRecord | None:
        """The record of its search, whose early stopping biases its means.

        None if the run did not search, or if the logs combined with it ran the rows that the search left.
        """
        search = next((record for record in self._records if record.threshold), None)
        if search is None or (len(self.parts) > 1 and self._has_all_rows_of(search)):
            return None
        return search

    @cached_property
    def gate(self) -> RunRecord | None:
        """The record of its gate, if that stopped early and no log combined with it ran the other rows."""
        gate = next((record for record in self._records if record.gate), None)
        return None if gate is None or self._has_all_rows_of(gate) else gate

    @property
    def verdict(self) -> str | None:
        """If it is a gate's log, its margins and its verdict, as the end of a sentence on the gate."""
        record, results = self._records[-1], self.header.results
        if record.gate is None or len(self.parts) > 1:
            return None
        margins = f"with the margins {record.gate.margin:g} overall and {record.gate.bin_margin:g} in a bin"
        if self.header.status != "success":
            return f"{margins}, did not finish."
        names = [name for score in (results.scores if results else []) for name in score.metrics]
        name = next((name for name in names if name in ("pass", "fail", "undecided")), "a verdict")
        return f"{margins}, ended with {record.verdict or f'{name}; inspect-tasks compare gives the reason.'}"

    @property
    def stopped_early(self) -> bool:
        """Whether its scores decided which rows it has. It then has no mean over its bins."""
        return bool(self.search or self.gate)

    def effective_lengths(self, threshold: float) -> dict[int, Effective]:
        """The usable length for each needle count. A search must be given its own threshold."""
        scores = by_needles({cell: [row.ratio for row in rows] for cell, rows in self.cells.items()})
        found = {needles: by_all_rows(bins, threshold) for needles, bins in scores.items()}
        if self.search:
            ended = {row.id: row.ratio.bounds for row in self.rows if row.epochs}
            for needles, bins in by_needles(_ids_by_cell([self.search])).items():
                found[needles] = by_a_search(bins, ended, threshold, found.get(needles))
        return found

    def published_rows(self, cell: Cell) -> int:
        """How many of a cell's selected rows are the source's own, and no further questions."""
        return sum(is_published(row.id) for row in self.cells.get(cell, []))

    def is_deal_of(self, published: "MrcrRun") -> bool:
        """Whether it is of the same model as another run, on a deal of its rows."""
        undealt = {name: value for name, value in self.basis.items() if name != "deal"}
        return "deal" in self.basis and undealt == published.basis and self.model == published.model

    def _has_all_rows_of(self, record: RunRecord) -> bool:
        return all(ids <= self._planned_ids for ids in _ids_by_cell([record]).values())

    @cached_property
    def _records(self) -> list[RunRecord]:
        return [record for part in self.parts if (record := RunRecord.of(part.header.eval))]


def _ids_by_cell(records: Iterable[RunRecord]) -> dict[Cell, set[str]]:
    cells: defaultdict[Cell, set[str]] = defaultdict(set)
    for record in records:
        for name, ids in [*record.cells.items(), *record.skipped.items()]:
            cells[Cell.named(name)].update(ids.split())
    return dict(cells)
