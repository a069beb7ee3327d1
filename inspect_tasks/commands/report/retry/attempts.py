"""A line for each attempt of a retry."""

from collections.abc import Iterator

from inspect_tasks.commands.formats.tables import Line
from inspect_tasks.commands.report.retry.figures import RetryReport


def attempts_of(report: RetryReport) -> Iterator[Line]:
    """The lines of `--format attempts`. Repeats with further seeds count as further epochs."""
    epochs = {sample: at for at, repeat in enumerate(report.run.repeats, 1) for sample in repeat.samples}
    for sample, history in report.run.retried:
        for number, attempt in enumerate(history.attempts, 1):
            is_verified = history.verifier and attempt.verified is not None
            yield {
                "run": report.label,
                "id": sample.id,
                "epoch": epochs[sample],
                "attempt": number,
                "model": attempt.model,
                "score": attempt.score,
                "solved": None if attempt.score is None else int(history.accepts(attempt.score)),
                "doubtful": int(attempt.doubtful),
                "verified": attempt.verified if is_verified else None,
                "accepted": int(history.passes(attempt.verified)) if is_verified else None,
                "answer": attempt.answer,
                "input_tokens": attempt.input_tokens,
                "output_tokens": attempt.output_tokens,
                "tokens": attempt.tokens,
                "dollars": report.pricing.of_uses(attempt.usage),
                "check_tokens": attempt.check_tokens,
                "feedback": attempt.feedback,
                "stop": history.stop if number == len(history.attempts) else None,
            }
