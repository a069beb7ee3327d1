"""The figures of a retry."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any, Literal, get_args

from inspect_tasks.commands.report.retry.methods import NAMES, Method, Methods
from inspect_tasks.commands.report.run_report import RunReport
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.logs.retry_records import Attempt, History, Stop
from inspect_tasks.results.pricing import Pricing
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.results.run import Repeat
from inspect_tasks.results.warnings import retry_warnings
from inspect_tasks.stats.intervals import Estimate, estimate, estimate_difference
from inspect_tasks.stats.scores import Curve, RowScore, mean_of, row_differences

Stopper = Literal["answer key", "verifier", "nothing"]
"""What may stop a loop before its last attempt. `answer key` is the JSON's name for the ground truth."""

_OTHER_PENALTIES = (1.0, 0.9, 0.75, 0.5)


class RetryReport(RunReport):
    run: RetryRun

    def __init__(self, run: RetryRun) -> None:
        self.run = run
        loop = run.loop
        self.numbers = range(1, loop.max_attempts + 1 if loop else 0)
        self.penalty = loop.retry_penalty if loop else 1.0
        self.is_resample = loop is not None and loop.mode == "resample"
        self.is_single = len(self.numbers) == 1
        self.stopped_by = _stopped_by(run.histories)
        self.rewards = self._rewards(self.penalty, len(self.numbers))
        self.pricing = Pricing(run.parts)
        self.solved = self._curve(History.solved)
        self.loop = Method(self.solved, self._curve(History.spent), self._dollars())
        """The loop as it ran, whose answer is its latest."""
        self.draws: Methods | None = None
        """Only where every attempt was made, each by itself and by one model."""
        has_draws = self.is_resample and self.stopped_by == "nothing" and len(run.models) == 1
        if has_draws and not self.is_single and any(each.is_graded for each in run.retried):
            self.draws = Methods(run.rows, lambda _, uses: self.pricing.of_uses(uses))
        self.methods = self.draws.by_field if self.draws else {}
        self.why_no_majority = self.draws.why_no_majority if self.draws else None
        super().__init__(run, self.rewards, retry_warnings(run))

    def caveats(self) -> list[str]:
        found = self.changes
        if not (found["false_accepts"] or found["false_rejects"]):
            return []
        return [
            f"The verifier of {self.name} accepted {found['false_accepts']:,} wrong answers and "
            f"rejected {found['false_rejects']:,} right ones, in {found['verified']:,} verdicts on "
            f"{self.scored:,} samples."
        ]

    def scores_in(self, repeat: Repeat) -> list[RowScore]:
        most = len(self.numbers)
        rows = self.run.rows_of(repeat.samples, dict.fromkeys(repeat.ids, 1))
        return rows.measured(partial(History.reward, penalty=self.penalty, by=most), most)

    @property
    def by_chance(self) -> float | None:
        """The share that guessing would solve in the end. With feedback, a wrong guess is not repeated."""
        name = "guessing" if self.is_resample else "elimination"
        return self.attempts[-1][name] if self.attempts else None

    @property
    def what_is_solved(self) -> str:
        histories = self.run.histories
        return max(histories, key=lambda each: len(each.judges)).what_is_solved if histories else ""

    @cached_property
    def lead(self) -> tuple[str | None, Method]:
        """What stands for the run. Of draws it is the best method that needs no ground truth, by name."""
        if self.draws is None:
            return None, self.loop
        is_blind = not _knows_the_answer(self.run.histories)
        usable = [name for name in self.methods if name == "majority" or (is_blind and name != "any_solved")]
        best = max(usable, key=lambda name: surely_solved(self.methods[name]), default=None)
        return best, self.methods[best] if best else self.draws.one_draw

    @cached_property
    def attempts(self) -> list[dict[str, Any]]:
        """The figures of each attempt. Its interval is of the share solved after it."""
        options = self._options()
        figures = []
        for k in self.numbers:
            made = [history.attempts[k - 1] for history in self.run.histories if len(history.attempts) >= k]
            figures.append(
                {
                    "attempt": k,
                    "model": self._model_of(k, made),
                    **estimate(self.solved[k - 1])._asdict(),
                    "elimination": fmean(min(1, k / n) for n in options) if options else None,
                    "guessing": fmean(1 - (1 - 1 / n) ** k for n in options) if options else None,
                    "made": len(made),
                    "mean_tokens": round(fmean(each.tokens for each in made)) if made else None,
                    "tokens": sum(each.tokens for each in made),
                    "feedback_tokens": sum(each.feedback_tokens for each in made),
                    **self.loop.costs(k),
                    **self._of_the_methods(k),
                }
            )
        return figures

    @cached_property
    def steps(self) -> Counter[tuple[bool, bool]]:
        """How often a graded attempt was followed by another, by whether each of the two was right."""
        return Counter(
            (history.accepts(before), history.accepts(after))
            for history in self.run.histories
            for before, after in _graded_steps(history)
        )

    def as_json(self) -> dict[str, Any]:
        """Its fields, which docs/reference.md describes."""
        return self.fields | {"rewards": self.other_rewards()}

    def other_rewards(self) -> list[dict[str, Any]]:
        """The reward under other penalties, and with fewer attempts."""
        return [
            {"penalty": penalty, "max_attempts": k, "reward": mean_of(self._rewards(penalty, k))}
            for penalty in sorted({self.penalty, *_OTHER_PENALTIES}, reverse=True)
            for k in self.numbers
        ]

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Those of its JSON that its details are made of."""
        histories = self.run.histories
        stops = Counter(history.stop for history in histories)
        gained = gain(self.solved)
        return {
            "task": "retry",
            **self.provenance(),
            **estimate(self.rewards)._asdict(),
            "scored": self.scored,
            "selected": self.selected,
            "warnings": [warning.as_json() for warning in self.warnings],
            "repeats": self.repeats(),
            "tokens": sum(history.tokens for history in histories),
            "attempts": self.attempts,
            "gain": gained.as_difference() if gained else None,
            "stopped_by": self.stopped_by,
            "solved_if": self.what_is_solved,
            "why_no_majority": self.why_no_majority,
            "stops": {stop: stops[stop] for stop in get_args(Stop)},
            **self.changes,
        }

    def _of_the_methods(self, k: int) -> dict[str, Any]:
        """Each method's share solved with k attempts, and under `methods` its interval and its cost too."""
        methods = {
            name: estimate(method.solved[k - 1])._asdict() | method.costs(k)
            for name, method in self.methods.items()
        }
        shares = {name: methods[name]["mean"] if name in methods else None for name in NAMES}
        # A verifier that stops the loop hides the later attempts, of which one might have been right.
        if not self.draws and self.stopped_by != "verifier":
            shares["any_solved"] = mean_of(self.run.rows.measured(partial(History.any_solved, by=k), k))
        return shares | {"methods": methods}

    @cached_property
    def changes(self) -> dict[str, int]:
        """How attempts differ from the one before, and a verifier from the deciding score."""
        histories = self.run.histories
        answers = [
            [(each.answer.strip(), each.tool_calls) for each in history.attempts] for history in histories
        ]
        checks = [
            (history.passes(each.verified), history.accepts(each.score))
            for history in histories
            for each in history.attempts
            if history.verifier and each.verified is not None and each.score is not None
        ]
        return {
            "retries": sum(len(history.attempts) - 1 for history in histories),
            "repeated": sum(len(given) - len(set(given)) for given in answers),
            "worse": sum(after < before for history in histories for before, after in _graded_steps(history)),
            "right_to_wrong": self.steps[True, False],
            "wrong_to_right": self.steps[False, True],
            "verified": len(checks),
            "accepted": sum(is_accepted for is_accepted, _ in checks),
            "false_accepts": checks.count((True, False)),
            "false_rejects": checks.count((False, True)),
        }

    def _rewards(self, penalty: float, max_attempts: int) -> list[RowScore]:
        return self.run.rows.measured(partial(History.reward, penalty=penalty, by=max_attempts), max_attempts)

    def _curve(self, measure: Callable[..., float | None]) -> Curve:
        return [self.run.rows.measured(partial(measure, by=k), k) for k in self.numbers]

    def _dollars(self) -> Curve:
        """The cost of a sample by each attempt, as `spent` counts it."""
        costs = {}
        for _, history in filter(lambda each: each.is_graded, self.run.retried):
            steps = [self.pricing.of_uses(history.usage_of(k)) for k in self.numbers]
            if None in steps:
                return []
            costs[id(history)] = list(accumulate(step or 0.0 for step in steps))
        return self._curve(lambda history, by: costs[id(history)][by - 1])

    def _model_of(self, number: int, made: Sequence[Attempt]) -> str | None:
        """The models that answered in an attempt. Where no sample needed it, the one that would have."""
        if not made:
            return self.run.models[-1 if number > 1 else 0]
        return listing(sorted({each.model for each in made if each.model})) or None

    def _options(self) -> list[int]:
        """Each sample's number of choices or needles, if all have some and the answer key stops the loop."""
        graded = [each.sample for each in self.run.retried if each.is_graded]
        counts = [
            len(each.summary.choices or []) or (each.row.needles if each.is_mrcr else 0) for each in graded
        ]
        return counts if all(counts) and self.stopped_by == "answer key" else []


def gain(curve: Curve) -> Estimate | None:
    """A curve's last share minus its first; None if it has no row with a result."""
    differences = row_differences(curve[-1], minus=curve[0]) if curve else []
    return estimate_difference(differences) if differences else None


def surely_solved(method: Method) -> float:
    """The share that a method solves in the end, with each unknown row as unsolved."""
    rows = method.solved[-1] if method.solved else []
    return fmean(row.bounds.low for row in rows) if rows else 0


def _graded_steps(history: History) -> list[tuple[float, float]]:
    """The scores of each graded attempt and the next."""
    scores = pairwise(attempt.score for attempt in history.attempts)
    return [(before, after) for before, after in scores if before is not None and after is not None]


def _stopped_by(histories: Sequence[History]) -> Stopper:
    if not histories or not histories[0].stop_early:
        return "nothing"
    return "answer key" if _knows_the_answer(histories) else "verifier"


def _knows_the_answer(histories: Sequence[History]) -> bool:
    """Whether the check on an attempt is the deciding score, by any name, or else reads the target."""
    verifier = histories[0].verifier
    if verifier is None or any(history.verifier_reads_target for history in histories):
        return True
    attempts = [attempt for history in histories for attempt in history.attempts]
    score_names = (name for attempt in attempts for name in attempt.scores)
    deciding = histories[0].score_key or next(score_names, "")
    same_name = _last_name(verifier) == _last_name(deciding)
    always_equal = all(attempt.verified in (None, attempt.score) for attempt in attempts)
    return same_name and always_equal


def _last_name(score: str) -> str:
    """A score's name without its package, its file or, for a key, its scorer."""
    return re.split(r"[/@.]", score)[-1]
