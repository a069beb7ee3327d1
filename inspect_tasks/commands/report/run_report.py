"""What the report says of a run of either task: its label, warnings, data, settings and cost."""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TypeVar

from inspect_tasks.commands.formats.tables import Dollars, Line, Linked, Table, dollars_text, text_of
from inspect_tasks.inputs.arguments import counted, listing
from inspect_tasks.logs.samples import usage_text
from inspect_tasks.results.command import command_of, logs_to_repeat, versions_of, why_no_command
from inspect_tasks.results.run import Repeat, Run
from inspect_tasks.results.warnings import RunWarning
from inspect_tasks.stats.intervals import estimate
from inspect_tasks.stats.scores import RowScore

AnyReport = TypeVar("AnyReport", bound="RunReport")

_FEW = 0.9
_MOST_LISTED = 3


class RunReport(ABC):
    def __init__(self, run: Run, scores: Sequence[RowScore], warnings: list[RunWarning]) -> None:
        """`scores` are the rows of the run's headline: MRCR's `ratio`, or a retry's reward."""
        self.run = run
        self.warnings = warnings
        self._scored_ids = {row.id for row in scores if row.value is not None}
        self.scored = len(self._scored_ids)
        self.selected = len(run.selected_ids)
        # Read in this order, as their hidden values are numbered when they are first met.
        self.settings = run.settings
        self.selection = run.selection
        self.basis = run.basis
        headers = logs_to_repeat(run.parts)
        self.why_no_command = next(filter(None, map(why_no_command, headers)), None)
        self.commands = [] if self.why_no_command else list(map(command_of, headers))
        self.command = " && ".join(map(shlex.join, self.commands)) or None
        self.versions = versions_of(run.header)
        self.cost = run.costs.to_make
        # These depend on the report's other runs.
        self.number = 0
        self.label = run.model
        """What the JSON and the CSV call it, such as `2: openai/gpt-5.4`."""
        self.name = Linked(run.model)
        """What people read. It has no number in front, which would look like a rank."""
        self.colour = 0
        self.marks: dict[str, str] = {}
        """The letter of each kind of warning in the whole report."""

    @property
    def anchor(self) -> str:
        """The place of its details on the HTML page."""
        return f"run-{self.number}"

    def rename(self, label: str, name: str) -> None:
        self.label, self.name = label, Linked(name)
        self.name.anchor = self.anchor

    def letters(self, kinds: Iterable[str] | None = None) -> str:
        """The letters of these kinds of warning, or else of all its own, each once and in order."""
        if kinds is None:
            kinds = [warning.kind for warning in self.warnings]
        return "".join(sorted({self.marks[kind] for kind in kinds if kind in self.marks}))

    def cost_column(self) -> dict[str, object]:
        return {} if self.cost is None else {"cost": Dollars(self.cost)}

    def provenance(self) -> dict[str, object]:
        """The first fields of its JSON. docs/reference.md describes them."""
        run = self.run
        return {
            "label": self.label,
            "model": run.model,
            "answered_by": run.answered_by,
            "data": run.data,
            "selection": self.selection,
            "settings": self.settings,
            "tools": run.has_tools,
            "status": run.header.status,
            "partial": run.is_partial,
            "errors": run.errors,
            "task_version": run.header.eval.task_version,
            "command": self.command,
            "why_no_command": self.why_no_command,
            "versions": self.versions,
            "log": run.parts[-1].path,
            "logs": [part.path for part in run.parts],
            "base_url": run.address.shown,
            "tags": run.tags,
            "metadata": run.metadata,
            "system_fingerprints": run.fingerprints,
            "cost": self.cost,
            "paid": run.costs.paid,
            "why_no_cost": run.costs.why_unknown,
            "usage": run.usage,
        }

    def facts(self) -> dict[str, str]:
        """The same for people, as texts by name."""
        run = self.run
        rows = f"{self._rows_scored()}, {counted(run.errors, 'sample')} failed"
        facts = {
            "model": run.model,
            "data": run.data,
            "selection": self._selection_in_words(),
            "settings": assignments(self.settings) or "the provider's defaults",
            "tools": "yes" if run.has_tools else "no",
            "status": f"{self._completeness()} (log status {run.header.status}), {rows}",
            "usage": "not reported" if run.usage["input_tokens"] is None else usage_text(run.usage),
            "log": listing(part.name for part in run.parts),
        }
        if any(not f"/{run.model}".endswith(f"/{name}") for name in run.answered_by):
            facts["answered by"] = listing(run.answered_by)
        if "epochs" in self.settings:
            facts["epochs"] = "averaged for each row in every figure here, whatever the log's reducer"
        cost, paid = run.costs.to_make, run.costs.paid
        if run.costs.why_unknown:
            facts["cost"] = f"not shown, as {run.costs.why_unknown}"
        if cost is not None and paid is not None and paid != cost:
            facts["paid"] = (
                f"{dollars_text(paid)} of the {dollars_text(cost)} that it cost; the cache gave the rest"
            )
        if run.address.shown:
            facts["base_url"] = run.address.shown
        facts |= {name: text for name, text in self.labels().items() if text}
        facts["versions"] = listing(
            f"{name} {version or 'unknown'}" for name, version in self.versions.items()
        )
        facts["command"] = self.command or f"none, as {self.why_no_command}"
        return facts

    def labels(self) -> dict[str, str]:
        """What the user and the server called it, as texts by name."""
        fingerprints = self.run.fingerprints
        others = [f"{len(fingerprints) - _MOST_LISTED} more"] if fingerprints[_MOST_LISTED:] else []
        return {
            "tags": listing(self.run.tags),
            "metadata": assignments(self.run.metadata),
            "system_fingerprint": listing(fingerprints[:_MOST_LISTED] + others),
        }

    def repeats(self) -> list[dict[str, object]]:
        """The mean of each repeat, if it has several."""
        repeats = self.run.repeats
        return [
            {"seed": each.seed, "epoch": each.epoch, **estimate(self.scores_in(each))._asdict()}
            for each in repeats
            if len(repeats) > 1
        ]

    @abstractmethod
    def scores_in(self, repeat: Repeat) -> list[RowScore]:
        """The rows of its headline in one repeat."""

    def caveats(self) -> list[str]:
        """Sentences that belong beside any difference between it and another run."""
        return []

    def if_limited(self) -> str:
        """A remark for its figures, if `--limit` or `--sample-id` left rows out."""
        return on_some_rows(self.selected, self.run.rows_before_limit or 0)

    def title(self, task: str) -> str:
        return (
            f"Details of {self.name} ({task}, run {self.number}{', partial' if self.run.is_partial else ''})"
        )

    def under_a_table(self) -> str:
        """Its rows, selection and settings on one line."""
        facts = self.facts()
        rows = self._rows_scored()
        return f"{self.name}: {rows}; selection: {facts['selection']}; settings: {facts['settings']}."

    def under_a_plot(self) -> str:
        """Its facts and warnings on one line."""
        places = ("log", "command", "base_url")
        parts = [f"{name}: {value}" for name, value in self.facts().items() if name not in places]
        parts += [f"the warning {each.kind} in {counted(each.rows, 'row')}" for each in self.warnings]
        return text_of(f"{self.name}. {'; '.join(parts)}.")

    def _rows_scored(self) -> str:
        """How many rows have a score, apart from those that lack some of their epochs."""
        run = self.run
        finished = {sample.id for sample in run.samples if sample.is_finished}
        partly = len(self._scored_ids & finished & run.unfinished_ids)
        text = f"{self.scored - partly:,} of {run.rows_before_limit or self.selected:,} rows scored"
        return f"{text} in every epoch, and {partly:,} more in some" if partly else text

    def _selection_in_words(self) -> str:
        run = self.run
        if len(run.parts) == 1:
            return assignments(self.selection) or "the source's default"
        twice = f", with {counted(run.replaced_rows, 'row')} in more than one" if run.replaced_rows else ""
        return f"all the rows of {len(run.parts)} logs{twice}"

    def _completeness(self) -> str:
        if self.run.is_partial:
            return "partial"
        return "complete" if self.scored == self.selected else "finished"


def by_data(reports: Sequence[AnyReport]) -> list[list[AnyReport]]:
    """The runs in groups that can be compared, as they have the same task and data."""
    groups = [[other for other in reports if other.basis == each.basis] for each in reports]
    return [group for each, group in zip(reports, groups, strict=True) if group[0] is each]


def about_epochs(reports: Sequence[RunReport]) -> list[str]:
    """A sentence for a table's key, if a run's log reduces its epochs in another way than by their mean."""
    reducers = listing(
        sorted({str(each.settings.get("epochs_reducer", "mean")) for each in reports} - {"mean"})
    )
    return [f"Each figure averages a row's epochs, and does not apply {reducers}."] if reducers else []


def repeats_table(lines: Sequence[Line]) -> Table:
    """The table of what `RunReport.repeats` gave. A seed is a name, and gets no thousands separator."""
    named = [{**line, "seed": None if line["seed"] is None else str(line["seed"])} for line in lines]
    return Table("repeats", "The mean of each repeat", named)


def on_some_rows(ran: int, listed: int) -> str:
    """A remark such as `on 5 of 60 rows`; empty if all of them ran."""
    return f"on {ran:,} of {listed:,} rows" if ran < listed else ""


def has_few(rows: int, most: int) -> bool:
    """Whether a run has too few rows to stand beside one with the most. A few less make no difference."""
    return rows < _FEW * most


def if_few(rows: int, most: int) -> str:
    """A remark that gives a figure's number of rows, if another run has far more there."""
    return f"only {counted(rows, 'row')}" if rows and has_few(rows, most) else ""


def assignments(values: Line) -> str:
    """Values as `name=value, name=value`."""
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in values.items()
    )
