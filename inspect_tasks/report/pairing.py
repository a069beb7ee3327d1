"""The two runs that `inspect-tasks compare` is given, row by row."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from inspect_ai.log import EvalSampleSummary

from inspect_tasks.core.arguments import InputError, listing
from inspect_tasks.core.settings import differing
from inspect_tasks.data.bins import BY_LABEL, Bin
from inspect_tasks.data.skipping import has_result, is_scored
from inspect_tasks.report.assembly import read_runs
from inspect_tasks.report.logs import Log, score_metadata, score_of
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.regression import PairedRow

_ANY_THRESHOLD = 0.8


class Result(NamedTuple):
    """What one run made of a row, over the epochs that have a result."""

    bin: Bin
    conversation: str
    score: float | None
    """With 0 for an overflow; None if every epoch was blocked and left unscored."""
    outcomes: list[str]
    answers: set[tuple[object, object]]
    """The start of each response, which is all that a summary has, and its score, which tells the rest."""

    @property
    def refused(self) -> bool:
        return self.outcomes == ["overflow"]


@dataclass(frozen=True)
class Side:
    log: Log
    run: MrcrReport
    results: dict[str, Result]
    notes: list[str]
    """A line on each of its logs that was skipped or combined."""


@dataclass(frozen=True)
class Pairing:
    baseline: Side
    candidate: Side
    rows: list[PairedRow]
    missing: list[str]
    """The rows that only the baseline has a result for."""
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
    rows = []
    left_out: Counter[str] = Counter()
    left_out["only the candidate has a result for"] = len(candidate.results.keys() - baseline.results.keys())
    for id in sorted(baseline.results.keys() & candidate.results.keys()):
        before, after = baseline.results[id], candidate.results[id]
        if before.refused and after.refused:
            left_out["both refused as too long"] += 1
        elif before.score is None or after.score is None:
            left_out["a filter blocked"] += 1
        else:
            rows.append(
                PairedRow(id, before.bin, before.conversation, baseline=before.score, candidate=after.score)
            )
    if not rows:
        raise InputError(
            f"The runs have no scored row in common: the baseline scored {baseline.run.fields['scored']:,} "
            f"and the candidate {candidate.run.fields['scored']:,}. Run both with the same -T arguments."
        )
    return Pairing(
        baseline=baseline,
        candidate=candidate,
        rows=rows,
        missing=sorted(baseline.results.keys() - candidate.results.keys()),
        left_out={reason: count for reason, count in left_out.items() if count},
    )


def _read(role: str, place: str) -> Side:
    """The one run in a log, or in a folder whose logs combine into one."""
    reported, _, notes = read_runs([place], _ANY_THRESHOLD, combined=True)
    if len(reported) != 1:
        found = [f"{each.log.header.location} ({each.run.fields['model']})." for each in reported]
        causes = " ".join([*found, *notes])
        raise InputError(f"The {role} must be one MRCR run, and {place} holds {len(reported)}. {causes}")
    log, run = reported[0]
    if not isinstance(run, MrcrReport):
        raise InputError(f"The {role}, {place}, is a retry. Compare retries with inspect-tasks report.")
    if run.fields["search"]:
        raise InputError(
            f"The {role}, {place}, is a search, whose scores chose its rows. Run the other rows with "
            "-T skip=LOG, and give the folder that holds both logs."
        )
    epochs = defaultdict(list)
    for sample in filter(has_result, log.samples):
        epochs[str(sample.id)].append(sample)
    return Side(log, run, {id: _result(samples) for id, samples in epochs.items()}, notes)


def _result(epochs: Sequence[EvalSampleSummary]) -> Result:
    scores = []
    answers: set[tuple[object, object]] = set()
    for sample in epochs:
        ratio = (sample.scores or {})["ratio"]
        if is_scored(sample) or score_of("outcome", sample) == "overflow":
            scores.append(ratio.as_float() if is_scored(sample) else 0.0)
            answers.add((ratio.answer, scores[-1]))
    return Result(
        bin=BY_LABEL[epochs[0].metadata["bin"]],
        conversation=epochs[0].metadata["conversation"],
        score=fmean(scores) if scores else None,
        outcomes=sorted({score_of("outcome", sample) for sample in epochs}),
        answers=answers,
    )


def _check_same_data(baseline: Side, candidate: Side) -> None:
    first, second = baseline.run.fields, candidate.run.fields
    if first["task_version"] != second["task_version"] or len(_graders(baseline) | _graders(candidate)) > 1:
        raise InputError(
            "The runs were graded by different versions of the task. Run the older one again, or compare "
            "it with a run of its own release."
        )
    shared = baseline.results.keys() & candidate.results.keys()
    same_conversations = all(
        baseline.results[id].conversation == candidate.results[id].conversation for id in shared
    )
    if baseline.run.pool != candidate.run.pool or not same_conversations:
        raise InputError(
            f"The runs are on different data, so their rows cannot be paired: the baseline on "
            f"{first['data']}, and the candidate on {second['data']}."
        )


def _graders(side: Side) -> set[str | None]:
    return {score_metadata("ratio", sample).get("grader") for sample in filter(is_scored, side.log.samples)}
