"""A line for each row of a run: what it counts as, what it scored, and why."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.inputs.arguments import listing
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.logs.statuses import REFUSALS
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.run import Run


def rows_of(report: MrcrReport | RetryReport) -> list[dict[str, Any]]:
    """The lines of `--format rows`. Numbers are means over a row's epochs, and the worst is explained."""
    rows = _mrcr_rows(report.run) if isinstance(report, MrcrReport) else _retry_rows(report)
    return [{"run": report.label, **row} for row in rows]


def _mrcr_rows(run: MrcrRun) -> list[dict[str, Any]]:
    lines, repeats = [], _names_of_repeats(run)
    for row in run.rows:
        samples = [epoch.sample for epoch in row.epochs]
        lines.append(
            {
                "id": row.id,
                "needles": row.cell.needles,
                "bin": row.cell.bin.label,
                "standing": row.status,
                "score": next((each.value for each in run.scores([row])), None),
                "outcome": listing(dict.fromkeys(each.label for each in samples if each.label)),
                "explanation": _explanation(samples, repeats, "outcome"),
                "input_tokens": _mean_count(each.outcome.tokens_seen for each in samples),
                "output_tokens": _mean_count(each.outcome.tokens_written for each in samples),
                "seconds": run.seconds([row]),
            }
        )
    return lines


def _retry_rows(report: RetryReport) -> list[dict[str, Any]]:
    """A retry's score is its reward, and its outcome why the loop stopped. It is not timed."""
    samples: dict[str, list[LoggedSample]] = {}
    for sample in report.run.samples:
        samples.setdefault(sample.id, []).append(sample)
    lines, repeats = [], _names_of_repeats(report.run)
    for row in report.rewards:
        own = samples.get(row.id, [])
        histories = [each.history for each in own if each.history]
        place = next((each.row for each in own if each.is_mrcr), None)
        if row.bounds.low == row.bounds.high:
            is_refused = all(len(each.attempts) == 1 and each.stop in REFUSALS for each in histories)
            status = "refused" if is_refused else "graded"
        else:
            has_all = len(histories) == report.run.epochs_of(row.id) and not any(
                each.is_unfinished for each in histories
            )
            status = "doubtful" if has_all else "missing"
        lines.append(
            {
                "id": row.id,
                "needles": place and place.needles,
                "bin": place and place.bin,
                "standing": status,
                "score": row.value,
                "outcome": listing(dict.fromkeys(each.stop for each in histories)),
                "explanation": _explanation(own, repeats, "retry_reward", "outcome"),
                "input_tokens": _mean_count(
                    sum(one.input_tokens or 0 for one in each.attempts) for each in histories
                ),
                "output_tokens": _mean_count(
                    sum(one.output_tokens or 0 for one in each.attempts) for each in histories
                ),
                "seconds": None,
            }
        )
    return lines


def worst_epoch(samples: Sequence[LoggedSample]) -> LoggedSample:
    """The first of a row's epochs that failed, or else that scored least."""

    def score(sample: LoggedSample) -> float | None:
        history = sample.history
        return history.reward(history.retry_penalty, history.max_attempts) if history else sample.score()

    return min(samples, key=lambda each: (not each.summary.error, score(each) or 0, each.summary.epoch))


def _names_of_repeats(run: Run) -> dict[LoggedSample, str]:
    """What tells each sample from the others of its row, such as `Epoch 2`; nothing without repeats."""
    has_seeds = len({each.seed for each in run.repeats}) > 1
    has_epochs = len({each.epoch for each in run.repeats}) > 1
    names: dict[LoggedSample, str] = {}
    for seed, epoch, _, samples in run.repeats:
        parts = [f"seed {seed}"] if has_seeds else []
        parts += [f"epoch {epoch}"] if has_epochs else []
        names |= dict.fromkeys(samples, listing(parts).capitalize())
    return names


def _explanation(samples: Sequence[LoggedSample], repeats: dict[LoggedSample, str], *scorers: str) -> str:
    """What these scorers said of a row's worst epoch. An error is not quoted, as it can hold the request."""
    if not samples:
        return "It never ran."
    worst = worst_epoch(samples)
    said = [worst.scores[name].explanation for name in scorers if name in worst.scores]
    said += ["The sample failed. Its log has the error."] if worst.summary.error else []
    text = with_public_urls(" ".join(filter(None, said)))
    return f"{repeats[worst]}: {text}" if text and repeats.get(worst) else text


def _mean_count(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count]
    return round(fmean(known)) if known else None
