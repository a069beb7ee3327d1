"""The two runs that `inspect-tasks compare` is given, row by row."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.bounds import ANY_SCORE, Bounds
from inspect_tasks.core.settings import differing
from inspect_tasks.logs.standings import Standing, score_by_standing
from inspect_tasks.report.logs import Log, score_of
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.mrcr_rows import MrcrRow
from inspect_tasks.report.one_run import read_one_run
from inspect_tasks.report.regression import PairedRow


class Result(NamedTuple):
    """What one run made of a row, over its epochs."""

    standing: Standing
    score: float | None
    bounds: Bounds
    is_refused: bool
    """Whether every epoch was."""
    outcomes: list[str]
    answers: set[tuple[object, object]]
    """The start of each response, which is all that a summary has, and its score, which tells the rest."""


_NOT_SELECTED = Result("missing", None, ANY_SCORE, is_refused=False, outcomes=[], answers=set())


@dataclass(frozen=True)
class Side:
    role: str
    log: Log
    run: MrcrReport
    results: dict[str, Result]
    notes: list[str]
    """A line on each of its logs that was superseded or combined."""

    def result(self, id: str) -> Result:
        return self.results.get(id, _NOT_SELECTED)


@dataclass(frozen=True)
class Pairing:
    baseline: Side
    candidate: Side
    rows: list[PairedRow]
    """The rows that the baseline selected, but for those that both runs refused."""
    left_out: dict[str, int]
    """How many other rows are not paired, by the reason."""

    @property
    def differences(self) -> list[str]:
        """A phrase for each way in which the two runs were set up differently."""
        first, second = (
            {"model": fields["model"], "tags": listing(fields["tags"]) or None, **fields["settings"]}
            for fields in (self.baseline.run.fields, self.candidate.run.fields)
        )
        return differing(first, second) + self.baseline.log.address.differences(self.candidate.log.address)


def pair(baseline_place: str, candidate_place: str) -> Pairing:
    """Read two runs and pair their rows. Raises an error that says why, if they cannot be paired."""
    baseline = _read("baseline", baseline_place)
    candidate = _read("candidate", candidate_place)
    _check_same_data(baseline, candidate)
    if baseline.results.keys().isdisjoint(candidate.results):
        raise InputError(
            f"The runs have no row in common: the baseline selected {len(baseline.results):,} and the "
            f"candidate {len(candidate.results):,} others. Run both with the same -T arguments."
        )
    rows = []
    left_out = Counter(
        {"only the candidate selected": len(candidate.results.keys() - baseline.results.keys())}
    )
    for row in baseline.run.rows:
        before, after = baseline.result(row.id), candidate.result(row.id)
        if before.is_refused and after.is_refused:
            left_out["both refused"] += 1
        else:
            rows.append(PairedRow(row.id, row.cell[1], row.group, before.bounds, after.bounds))
    if not rows:
        raise InputError("Both runs refused every row, so there is nothing to compare.")
    return Pairing(baseline, candidate, rows, {reason: count for reason, count in left_out.items() if count})


def _read(role: str, place: str) -> Side:
    (log, run), notes = read_one_run(role, place)
    if not isinstance(run, MrcrReport):
        raise InputError(f"The {role}, {place}, is a retry. Compare retries with inspect-tasks report.")
    if run.fields["search"]:
        raise InputError(
            f"The {role}, {place}, is a search, whose scores chose its rows. Run the other rows with "
            "-T skip=LOG, and give the folder that holds both logs."
        )
    return Side(role, log, run, {row.id: _result(row) for row in run.rows}, notes)


def _result(row: MrcrRow) -> Result:
    ended = [(sample, standing) for sample, standing in row.epochs if standing != "missing"]
    score = row.score()
    return Result(
        standing=row.standing,
        score=score.value,
        bounds=score.bounds,
        is_refused=row.without_refusals() is None,
        outcomes=sorted({str(score_of("outcome", sample)) for sample, _ in ended}),
        answers={
            ((sample.scores or {})["ratio"].answer, score_by_standing(sample, standing))
            for sample, standing in ended
        },
    )


def _check_same_data(baseline: Side, candidate: Side) -> None:
    first, second = baseline.run.fields, candidate.run.fields
    graders = baseline.log.graders | candidate.log.graders
    if first["task_version"] != second["task_version"] or len(graders) > 1:
        raise InputError(
            "The runs were graded by different versions of the task. Run the older one again, or compare "
            "it with a run of its own release."
        )
    before, after = _conversations(baseline), _conversations(candidate)
    same_conversations = all(before[id] == after[id] for id in before.keys() & after.keys())
    if baseline.run.pool != candidate.run.pool or not same_conversations:
        raise InputError(
            f"The runs are on different data, so their rows cannot be paired: the baseline on "
            f"{first['data']}, and the candidate on {second['data']}."
        )


def _conversations(side: Side) -> dict[str, str]:
    return {str(sample.id): sample.metadata["conversation"] for sample in side.log.samples}
