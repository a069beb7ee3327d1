"""The gate while it runs: whether it may start, the rows that it needs next, and what it tells the user."""

import logging
import shlex
import sys
from collections.abc import Sequence
from copy import copy
from statistics import fmean
from typing import NamedTuple, Self

from inspect_ai.log import EvalLog

from inspect_tasks.inputs.arguments import InputError, listing
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.logs.mrcr_records import GateRecord
from inspect_tasks.logs.run_settings import differences_from, has_one_seed_for_all, may_sample
from inspect_tasks.logs.statuses import SampleStatus
from inspect_tasks.mrcr_data.every_needle import is_published
from inspect_tasks.mrcr_data.rows import Data
from inspect_tasks.mrcr_run.live_run import Answer, LiveRun
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.mrcr_stopping.pass_rate import pass_rate
from inspect_tasks.mrcr_stopping.sample_source import Step, what_it_took
from inspect_tasks.regression.findings import Findings, Margins, PairedRow
from inspect_tasks.regression.wording import headline, losses, quoted_error, unsettled
from inspect_tasks.stats.scores import Bounds, exactly

logger = logging.getLogger(__name__)


class Baseline(NamedTuple):
    place: str
    """Its log or folder, as the user gave it."""
    header: EvalLog
    rows: list[PairedRow]
    """The gate's rows, in which the candidate's score can still be any."""
    statuses: dict[str, str]
    digest: str


class Gate:
    """A `Rule` that tests a candidate against a baseline's scores."""

    name = "gate"
    argument = "against"

    def __init__(self, baseline: Baseline, data: Data, margins: Margins) -> None:
        """Make a gate on the rows of `data`. Raises an error that says why, if no candidate could pass it."""
        self._baseline = baseline
        self._margins = margins
        self._tokens = {row.id: row.tokens for row in data.rows}
        self._rows = baseline.rows
        self._rule = GateRule(baseline.rows, margins)
        self._ended: dict[str, SampleStatus] = {}
        self.for_the_log = GateRecord(
            baseline=baseline.digest, margin=margins.overall, bin_margin=margins.in_a_bin
        )
        self._check_that_one_could_pass()

    def begin(self, run: LiveRun) -> None:
        """Refuse to resume against other scores, and name the settings that differ from the baseline's."""
        if run.record and run.record.gate != self.for_the_log:
            raise InputError(
                "This gate began against other scores than its baseline has now. Start a new one."
            )
        for name, own in run.spec.model_generate_config:
            if own is not None and getattr(run.plan.config, name) not in (None, own):
                raise InputError(
                    f"against: the baseline's {name} would replace the model's. Pass yours to eval()."
                )
        run.until_task_ends.callback(self._print_the_command, run)
        if differences := differences_from(self._baseline.header, run.spec, run.plan):
            logger.warning(
                f"against: the baseline and this run differ in {listing(differences)}. The verdict will be "
                "about that too. Stop now, unless you mean that."
            )
        header = self._baseline.header
        if has_one_seed_for_all(header.eval, header.plan):
            logger.warning(
                "against: the baseline has one seed for all rows, which can move them together. Renew it."
            )
        if may_sample(header.eval, header.plan) or may_sample(run.spec, run.plan):
            print(f"MRCR with {run.spec.model}: {self._chance_of_a_pass()}", file=sys.stderr)

    def for_a_run(self) -> Self:
        fresh = copy(self)
        fresh._rule, fresh._ended = GateRule(self._rows, self._margins), {}
        return fresh

    def record(self, each: SampleStatus) -> None:
        self._ended[each.sample.id] = each
        self._rule.record(each.sample.id, each.bounds, refused=each.status == "refused")

    def step(self) -> Step:
        counter = f"{len(self._ended):,} of at most {len(self._rows):,} rows"
        return Step(self._rule.rows_needed(), counters={"gate": counter})

    def answer(self) -> Answer:
        findings = self._rule.findings()
        ended = self._ended.values()
        errors = [each.sample.summary.error for each in ended if each.sample.summary.error]
        answered = sum(each.status != "missing" for each in ended)
        line = (
            f"{headline(findings)} The gate ran {answered:,} of {len(self._rows):,} rows. "
            f"{what_it_took(self._tokens, ended)}"
        )
        if findings.is_open and errors:
            line = f"no verdict, as {len(errors):,} of {len(ended):,} rows failed. {quoted_error(errors)}"
        return Answer(lines=[line], verdict="undecided" if findings.is_open and errors else findings.verdict)

    def _print_the_command(self, run: LiveRun) -> None:
        """`inspect eval` exits with 0 whatever the verdict, so a CI job must go on to `compare`."""
        command = shlex.join(["inspect-tasks", "compare", self._baseline.place, run.location])
        print(f"For the details and an exit status, run: {with_public_urls(command)}", file=sys.stderr)

    def _chance_of_a_pass(self) -> str:
        """A few sentences on how often an unharmed candidate would pass, and on what would raise that."""
        some, every = (pass_rate(self._rows, self._margins, varying) for varying in (0.3, 1))
        remedies = ["--temperature 0 in both runs", "a baseline with more rows", "a wider margin"]
        if self._baseline.header.plan.config.seed is None:
            remedies.insert(0, "a baseline made with --seed")
        if all(is_published(row.id) for row in self._rows):
            remedies.insert(0, "a baseline made with -T every_needle=true")
        return (
            "the baseline or this run samples its answers, so some will differ by chance. An unharmed "
            f"candidate would pass about {10 * some:.0f} times in 10 if 30% of the answers vary, and "
            f"{10 * every:.0f} in 10 if all do."
            + (f" To raise that, use {' or '.join(remedies)}." if every < 0.95 else "")
        )

    def _check_that_one_could_pass(self) -> None:
        """Refuse a baseline that no candidate could pass, and warn of one that its own repeat could not."""
        never = "against: no candidate could pass against this baseline."
        scores = [row.baseline.low for row in self._rows if not row.baseline_refused]
        if not scores or fmean(scores) <= self._margins.overall:
            raise InputError(
                f"{never} Its mean, with 0 for a doubtful or missing row, is not above the margin, so no "
                "loss could show. Use rows on which it scores more, or a smaller margin."
            )
        perfect = self._if_it_scored([exactly(1)] * len(self._rows))
        if perfect.verdict != "pass":
            raise InputError(f"{never} Even one that scored 1 in every row {self._why_undecided(perfect)}")
        repeat = self._if_it_scored([exactly(row.baseline.low) for row in self._rows])
        if repeat.verdict != "pass":
            logger.warning(
                "against: only a better candidate could pass against this baseline. One with just the same "
                f"scores {self._why_undecided(repeat)}"
            )

    def _if_it_scored(self, scores: Sequence[Bounds]) -> Findings:
        rows = [
            row._replace(candidate=score, candidate_refused=row.baseline_refused and not score.high)
            for row, score in zip(self._rows, scores, strict=True)
        ]
        return GateRule(rows, self._margins).findings()

    def _why_undecided(self, findings: Findings) -> str:
        return " ".join(
            [
                f"would be undecided, as {len(self._rows):,} rows could not rule out that it is worse",
                f"{' or '.join(losses(findings))}.",
                *unsettled("baseline", self._baseline.statuses),
                "Use more rows, or widen margin or bin_margin.",
            ]
        )
