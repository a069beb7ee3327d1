"""Each selected row of an MRCR run, whether it ran or not, with its standing and what it may score."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.core.bounds import ANY_SCORE, mean_of_bounds
from inspect_tasks.logs.standings import (
    STANDINGS,
    Standing,
    bounds_by_standing,
    logged_score,
    score_by_standing,
)
from inspect_tasks.report.logs import Log
from inspect_tasks.report.runs import RowScore, fingerprint_of
from inspect_tasks.report.selected import CellKey, selected_cells


@dataclass(frozen=True)
class MrcrRow:
    id: str
    cell: CellKey
    group: str
    epochs: Sequence[tuple[EvalSampleSummary, Standing]]
    """The samples that the log has of it."""
    never_ran: int
    """How many epochs have no sample."""

    @property
    def standing(self) -> Standing:
        """The standing of its epoch that says least about the model."""
        if self.never_ran:
            return "missing"
        return max((standing for _, standing in self.epochs), key=STANDINGS.index)

    def without_refusals(self) -> "MrcrRow | None":
        """The row less its refused epochs; None if it has no others."""
        epochs = [(sample, standing) for sample, standing in self.epochs if standing != "refused"]
        return replace(self, epochs=epochs) if epochs or self.never_ran else None

    def score(self, scorer: str = "ratio") -> RowScore:
        """The mean over its epochs."""
        bounds = [bounds_by_standing(*each) for each in self.epochs] + [ANY_SCORE] * self.never_ran
        scores = [score_by_standing(sample, standing, scorer) for sample, standing in self.epochs]
        values = [value for value in scores if value is not None]
        # A refusal that was left unscored names no grader.
        graded = next((sample for sample, _ in self.epochs if logged_score(sample) is not None), None)
        needles, bin = self.cell
        return RowScore(
            id=self.id,
            fingerprint=fingerprint_of(graded) if graded else None,
            cluster=self.group,
            metadata=self.epochs[0][0].metadata if self.epochs else {"needles": needles, "bin": bin.label},
            value=fmean(values) if values else None,
            bounds=mean_of_bounds(bounds),
            dealt_from=fingerprint_of(graded, conversation_key="dealt_from") if graded else None,
        )


def mrcr_rows(log: Log) -> list[MrcrRow]:
    """The selected rows, from the shortest bin of the fewest needles."""
    epochs = defaultdict(list)
    for sample, ruling in zip(log.samples, log.rulings, strict=True):
        epochs[str(sample.id)].append((sample, ruling.standing))
    groups = {str(sample.id): sample.metadata["group"] for sample in log.samples}
    planned = log.header.eval.config.epochs or 1
    shares = any(part.metadata["mrcr"].get("shares_conversations") for part in log.parts)
    shares = shares or len(set(groups.values())) < len(groups)
    rows = []
    for cell, ids in sorted(selected_cells(log).items()):
        for id in sorted(ids):
            # The group of a row that never ran is not known. Taking such rows as alike errs wide.
            group = groups.get(id, f"never ran in {cell}" if shares else id)
            rows.append(MrcrRow(id, cell, group, epochs[id], never_ran=max(planned - len(epochs[id]), 0)))
    return rows


def scores_of(
    rows: Sequence[MrcrRow], scorer: str = "ratio", without_refusals: bool = False
) -> list[RowScore]:
    if without_refusals:
        rows = [kept for row in rows if (kept := row.without_refusals())]
    return [row.score(scorer) for row in rows]


def count_standings(rows: Sequence[MrcrRow]) -> dict[Standing, int]:
    counts = Counter(row.standing for row in rows)
    return {standing: counts[standing] for standing in STANDINGS}
