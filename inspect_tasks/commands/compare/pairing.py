"""Reads the two runs, and pairs their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.logs.mrcr_records import RunRecord
from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.regression.findings import Margins, PairedRow
from inspect_tasks.results.contenders import (
    COMPLETE_THE_RUN,
    Contender,
    Pair,
    digest_of,
    pairs_of,
    read_contender,
)
from inspect_tasks.results.mrcr import MrcrRun


@dataclass(frozen=True)
class Pairing:
    baseline: Contender
    candidate: Contender
    pairs: dict[str, Pair]
    """The rows that the baseline selected, by their id. A gate may have narrowed them."""
    gate: Margins | None
    """The margins of the gate that made the candidate, if it was one against this baseline."""

    @cached_property
    def rows(self) -> list[PairedRow]:
        return [each.as_bounds for each in self.pairs.values()]

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows are in no difference, by the reason."""
        counts = {
            "only the candidate selected": len(self.candidate.run.selected_ids - self.pairs.keys()),
            "the gate's arguments left out": len(self.baseline.run.rows) - len(self.pairs),
            "both refused": sum(not row.is_compared for row in self.rows),
        }
        return {reason: count for reason, count in counts.items() if count}

    def margins_of_its_gate(self, margin: float | None, bin_margin: float | None) -> Margins | None:
        """The gate's margins, if its rule decides. Others that the user asks for need all its rows."""
        gate = self.gate
        if gate is None or (margin in (None, gate.overall) and bin_margin in (None, gate.in_a_bin)):
            return gate
        if self.candidate.run.gate:
            raise InputError(
                f"The candidate is a gate that stopped once the margins {gate.overall:g} and "
                f"{gate.in_a_bin:g} were decided, so it cannot be tested by others. {COMPLETE_THE_RUN}"
            )
        return None


def pair(baseline_place: str, candidate_place: str) -> Pairing:
    """Read two runs and pair their rows. Raises an error that says why, if they cannot be paired."""
    baseline = read_contender("baseline", baseline_place)
    candidate = read_contender("candidate", candidate_place)
    _check_same_data(baseline.run, candidate.run)
    _check_two_runs(baseline.run, candidate.run)
    rows = baseline.run.rows
    after = candidate.run.selected_ids
    if not any(row.id in after for row in rows):
        raise InputError(
            f"The runs have no row in common: the baseline selected {len(rows):,} and the "
            f"candidate {len(after):,} others. Run both with the same -T arguments."
        )
    gates_rows = [row for row in rows if row.id in candidate.run.listed_cells.get(row.cell, ())]
    gate = _margins_of_the_gate(candidate.run, gates_rows)
    pairs = {each.baseline.id: each for each in pairs_of(gates_rows if gate else rows, candidate.run)}
    pairing = Pairing(baseline, candidate, pairs, gate)
    if not any(row.is_compared for row in pairing.rows):
        raise InputError("Both runs refused every row, so there is nothing to compare.")
    return pairing


def _margins_of_the_gate(candidate: MrcrRun, baselines_rows: Sequence[MrcrRow]) -> Margins | None:
    """The margins of a candidate that is a gate's log, made against these rows. None for any other."""
    record = RunRecord.of(candidate.header.eval)
    gate = record.gate if record and len(candidate.parts) == 1 else None
    if gate and gate.baseline == digest_of(baselines_rows):
        return Margins(gate.margin, gate.bin_margin)
    if candidate.gate:
        raise InputError(
            "The candidate is a gate that stopped early, and it is not one log that ran against this "
            f"baseline's scores. {COMPLETE_THE_RUN}"
        )
    return None


def _check_two_runs(baseline: MrcrRun, candidate: MrcrRun) -> None:
    """Refuse a candidate whose answers are the baseline's own, as it would pass whatever the model does."""
    before, after = ({each.summary.uuid for each in run.samples} for run in (baseline, candidate))
    if before & after - {None}:
        raise InputError(
            "The baseline and the candidate hold the same samples, so they are one run, or a copy."
        )
    was_replayed = candidate.settings.get("cache") and candidate.usage["input_tokens"] == 0
    if was_replayed and candidate.model == baseline.model:
        raise InputError("Every answer of the candidate came from Inspect's cache. Run it without --cache.")


def _check_same_data(baseline: MrcrRun, candidate: MrcrRun) -> None:
    if (
        baseline.basis["version"] != candidate.basis["version"]
        or len(baseline.graders | candidate.graders) > 1
    ):
        raise InputError(
            "The runs were graded by different versions of the task. Run the older one again, or compare "
            "it with a run of its own release."
        )
    before = {sample.id: sample.row.conversation for sample in baseline.samples}
    changed = any(
        each.id in before and before[each.id] != each.row.conversation for each in candidate.samples
    )
    if baseline.basis != candidate.basis or changed:
        raise InputError(
            f"The runs are on different data, so their rows cannot be paired: the baseline on "
            f"{baseline.data}, and the candidate on {candidate.data}."
        )
