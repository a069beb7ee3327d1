"""MRCR's rows, each with its epochs. A log's metrics and the report both take their means from these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from inspect_tasks.logs.mrcr_records import NeedlePlace
from inspect_tasks.logs.statuses import STATUSES, SampleStatus, Status
from inspect_tasks.mrcr_data.bins import Cell
from inspect_tasks.stats.scores import ANY_SCORE, RowScore, mean_of_bounds


@dataclass(frozen=True)
class MrcrRow:
    id: str
    cell: Cell
    group: str
    epochs: Sequence[SampleStatus]
    """The samples that the run has of it."""
    never_ran: int
    """How many epochs have no sample."""

    @property
    def status(self) -> Status:
        """The status of its epoch that says least about the model."""
        if self.never_ran:
            return "missing"
        return max((epoch.status for epoch in self.epochs), key=STATUSES.index)

    @property
    def is_refused(self) -> bool:
        """Whether every epoch was."""
        return not self.never_ran and all(epoch.status == "refused" for epoch in self.epochs)

    @property
    def place(self) -> NeedlePlace:
        return self.epochs[0].sample.row if self.epochs else NeedlePlace()

    @property
    def as_missing(self) -> "MrcrRow":
        """The same row in a run that did not run it."""
        return replace(self, epochs=[], never_ran=1)

    @cached_property
    def without_refusals(self) -> "MrcrRow":
        return replace(self, epochs=[epoch for epoch in self.epochs if epoch.status != "refused"])

    @cached_property
    def ratio(self) -> RowScore:
        return self.score("ratio")

    def score(self, scorer: str, as_published: bool = False) -> RowScore:
        """The mean over its epochs. With `as_published`, a dealt row pairs with the one it was dealt from."""
        values = [value for epoch in self.epochs if (value := epoch.score(scorer)) is not None]
        # A refusal that was left unscored names no grader.
        graded = next((epoch.sample for epoch in self.epochs if epoch.sample.score() is not None), None)
        return RowScore(
            id=self.id,
            group=self.group,
            fingerprint=graded.fingerprint(as_published) if graded else None,
            value=fmean(values) if values else None,
            bounds=mean_of_bounds([epoch.bounds for epoch in self.epochs] + [ANY_SCORE] * self.never_ran),
        )


def in_means(rows: Iterable[MrcrRow], refusals_are_0: bool) -> list[MrcrRow]:
    """Some rows as they count in a mean, which has no refusals if the user chose so."""
    return list(rows) if refusals_are_0 else [row.without_refusals for row in rows if not row.is_refused]
