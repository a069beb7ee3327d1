"""Feeds Inspect the rows that a stopping rule calls for. The search and the gate are two such rules."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Protocol, Self

import click
from inspect_ai import SampleSource
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import EvalSample
from inspect_ai.util import display_counter

from inspect_tasks.inputs.arguments import InputError
from inspect_tasks.logs.run_settings import users_limit
from inspect_tasks.logs.samples import LoggedSample, add_reply, usage_of, usage_text
from inspect_tasks.logs.statuses import AcrossRows, Evidence, RunFindings, SampleStatus, evidence_of
from inspect_tasks.mrcr_run.live_run import Answer, LiveRun, live_run


class Step(NamedTuple):
    """Where a rule has come to."""

    rows: Sequence[str]
    """The rows that it is sure to need, whether or not they have run."""
    counters: Mapping[str, str]
    """For Inspect's display."""
    news: Sequence[str] = ()
    """Lines on what is settled. Each is printed once."""


class Rule(Protocol):
    """Chooses a run's rows by the statuses of those that have ended, whatever order they ended in."""

    name: str
    argument: str
    """The task's argument that asks for it."""

    def begin(self, run: LiveRun) -> None:
        """Check a run before its first request."""

    def for_a_run(self) -> Self:
        """A copy in which no row has ended. Each model that runs the task has its own."""

    def record(self, each: SampleStatus) -> None:
        """Take in the result of a row that has ended, or its new status."""

    def step(self) -> Step: ...

    def answer(self) -> Answer: ...


@dataclass
class Progress:
    """How far one model's run has come."""

    rule: Rule
    sent: set[str]
    ended: list[tuple[LoggedSample, Evidence]] = field(default_factory=list)
    across_rows: AcrossRows = field(default_factory=AcrossRows)
    findings: RunFindings = field(default_factory=RunFindings)
    announced: set[str] = field(default_factory=set)

    def record(self, sample: LoggedSample) -> tuple[Step, list[str]]:
        """Give the rule a row's result, and return its next step and the rows to send for that.

        If the row shows a fault of the server, the earlier rows are judged anew.
        """
        evidence = evidence_of(sample)
        self.across_rows.add(evidence)
        before, self.findings = self.findings, self.across_rows.findings()
        to_judge = [(sample, evidence)]
        if self.findings != before:
            to_judge += [each for each in self.ended if self.findings.may_differ(before, each[1])]
        self.ended.append((sample, evidence))
        for each, own in to_judge:
            self.rule.record(SampleStatus(each, *self.findings.status_of(own)))
        step = self.rule.step()
        new = [id for id in step.rows if id not in self.sent]
        self.sent.update(new)
        return step, new


def check_options(rule: Rule, options: Mapping[str, Any]) -> None:
    """Refuse the options of a run that a rule cannot follow."""
    if rule.name == "gate" and options.get("cache"):
        raise InputError("against cannot be used with --cache: a gate on stored answers would test no model.")
    is_range = "-" in str(options.get("limit"))
    if (options.get("epochs") or 1) > 1 or options.get("sample_id") is not None or is_range:
        raise InputError(
            f"{rule.argument} cannot be used with --epochs, --sample-id or --limit A-B: a {rule.name} "
            "chooses its own rows, and scores each once."
        )


class AdaptiveSamples(SampleSource):
    """Gives each model that runs the task the next rows that the rule needs of it."""

    def __init__(self, dataset: MemoryDataset, rule: Rule) -> None:
        # Under the `inspect` command the options are known already, and a refusal now has no traceback.
        if command := click.get_current_context(silent=True):
            check_options(rule, command.params)
        self.why_no_retry = f"chooses its samples by their scores. Leave out its {rule.argument}."
        self._rule = rule
        self._samples = {str(sample.id): sample for sample in dataset}
        self._runs: dict[str, Progress] = {}

    def initial_samples(self) -> list[Sample]:
        return [self._samples[id] for id in self._rule.step().rows]

    async def sample_complete(self, sample: EvalSample) -> list[Sample]:
        """Take in a row's result, and return the rows that it calls for.

        `eval-retry` calls this for the rows that it reuses, so a resumed run takes the same path.
        """
        rule = self._rule
        if not (sample.scores or sample.error):
            raise InputError(
                f"{rule.argument} cannot be used with --no-score: a {rule.name} goes by the scores."
            )
        run = live_run()
        progress = self._progress(run)
        summary = sample.summary()
        add_reply(summary, sample.output, users_limit(run.spec, run.plan))
        step, new = progress.record(LoggedSample(summary))
        run.answer = cache(progress.rule.answer)
        for name, value in step.counters.items():
            display_counter(name, value)
        _tell(run, [line for line in step.news if line not in progress.announced])
        progress.announced.update(step.news)
        return [self._samples[id] for id in new]

    async def next_samples(self) -> None:
        """Give no more rows, as each came from a result. Inspect asks when none is running."""
        run = live_run()
        run.fail_if_all_failed(len(self._progress(run).sent))
        if run.record and run.record.gate:
            # A report has no baseline to find the verdict with. Inspect writes this header again at the end.
            ended = run.record.model_copy(update={"verdict": " ".join(run.answer().lines)})
            run.spec.metadata = (run.spec.metadata or {}) | ended.as_metadata()

    def _progress(self, run: LiveRun) -> Progress:
        check_options(self._rule, vars(run.spec.config))
        if run.spec.eval_id not in self._runs:
            self._runs[run.spec.eval_id] = Progress(self._rule.for_a_run(), sent=set(self._rule.step().rows))
            run.until_task_ends.callback(self._conclude, run)
        return self._runs[run.spec.eval_id]

    def _conclude(self, run: LiveRun) -> None:
        del self._runs[run.spec.eval_id]
        _tell(run, run.answer().lines)


def _tell(run: LiveRun, lines: Sequence[str]) -> None:
    for line in lines:
        print(f"MRCR with {run.spec.model}, {line}", file=sys.stderr)


def what_it_took(tokens: Mapping[str, int], ended: Iterable[SampleStatus]) -> str:
    """A sentence on what the rows that got a reply cost, among these rows with their estimated tokens."""
    answered = [each.sample for each in ended if each.status != "missing" and each.sample.id in tokens]
    share = sum(tokens[sample.id] for sample in answered) / sum(tokens.values())
    usage = usage_of(answered)
    counted = f" The server counted {usage_text(usage)}." if usage["input_tokens"] else ""
    return f"That is about {share:.1%} of a full run's input.{counted}"
