"""What could make a run's numbers mislead."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from inspect_tasks.logs.retry_records import RETRY_WARNINGS, History
from inspect_tasks.logs.statuses import REFUSALS, SampleStatus
from inspect_tasks.model_calls.reply_kinds import server_said
from inspect_tasks.results.memorised import published_answers
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.results.run import Run
from inspect_tasks.scorers.mrcr.advice import ADVICE, advice, from_the_server

_SEARCH = (
    "This is a search, which stopped in each length bin once its mean was clearly above or below the "
    "threshold, so its means are biased. Publish only its usable length, or run the other rows with "
    "-T skip=LOG and report on both logs."
)
_GATE = (
    "This is a gate, which stopped as soon as it knew whether the model is worse than its baseline, so its "
    "means are biased. Publish only that verdict, or run the other rows by adding -T skip=LOG to its "
    "command, and report on both logs."
)
MEMORISED = (
    "Far more wrong needles than chance allows are the answer that was published before the needles were "
    "reshuffled, so the model seems to have memorised these rows. Distrust its scores on the published ones."
)
_ONE_SEED = (
    "Every row was sampled from the same seed, which can move all scores together. Confidence intervals and "
    "verdicts do not allow for that. Run it again with --seed, which now gives each row its own."
)
_FAILED = "Some rows failed or never ran. Run them with inspect eval-retry."
_PARTIAL = "--limit or --sample-id left out some of the task's rows, and the figures are about the rest."
_ELSEWHERE = "skip left out rows that other logs hold. Add those logs to the report, for the whole run."
_REPEATED = (
    "The resampled attempts nearly all repeat the one before, so they are not independent samples. "
    "Check the temperature, and whether the server has a fixed seed or a cache."
)
_NEARLY_ALL = 0.9
_FEWEST_RETRIES = 5
"""Fewer attempts than this can all be copies by chance."""


class RunWarning(NamedTuple):
    kind: str
    rows: int
    advice: str
    """What it means and what to do, which is the same for most runs."""
    ids: Collection[str] = ()
    """The rows whose figures it marks."""
    detail: str = ""
    """Further sentences that are about this run alone, each behind a space."""

    @property
    def message(self) -> str:
        return self.advice + self.detail

    def as_json(self) -> dict[str, object]:
        return {"kind": self.kind, "rows": self.rows, "message": self.message}


def mrcr_warnings(run: MrcrRun) -> list[RunWarning]:
    warnings = list(_of_the_statuses(run))
    answers = published_answers(run.samples)
    if answers.seem_memorised:
        warnings.append(RunWarning("memorised", answers.published, MEMORISED))
    warnings += [*_about_the_seed(run), *_about_absent_rows(run)]
    if run.search:
        warnings.append(_about(run.selected_ids, "search", _SEARCH))
    if run.gate:
        warnings.append(_about(run.selected_ids, "gate", _GATE))
    return warnings


def retry_warnings(run: RetryRun) -> list[RunWarning]:
    """The warnings that the loop gave while it ran, MRCR's about the final attempts, and the report's own."""
    warnings = []
    for kind, message in RETRY_WARNINGS.items():
        if touched := [each.sample for each in run.retried if kind in each.history.warnings]:
            said = server_said(touched[0].read_output().error) if kind in REFUSALS else ""
            warnings.append(_about({sample.id for sample in touched}, kind, message, said))
    own_kinds = {warning.kind for warning in warnings}
    warnings += [warning for warning in _of_the_statuses(run) if warning.kind not in own_kinds]
    return [*warnings, *_repeated(run), *_about_the_seed(run), *_about_absent_rows(run)]


def _about_the_seed(run: Run) -> list[RunWarning]:
    return (
        [_about(run.selected_ids, "one_seed", _ONE_SEED)] if "one_seed_for_all_rows" in run.settings else []
    )


def _about_absent_rows(run: Run) -> Iterator[RunWarning]:
    if run.unfinished_ids:
        detail = " A row counts here if it lacks any of its epochs." if len(run.repeats) > 1 else ""
        yield _about(run.unfinished_ids, "failed", _FAILED, detail)
    if run.lacks_a_log:
        yield _about(run.ids_elsewhere or run.selected_ids, "partial", _ELSEWHERE)
    elif run.rows_before_limit:
        detail = f" The run has {len(run.selected_ids):,} of {run.rows_before_limit:,} rows."
        yield _about(run.selected_ids, "partial", _PARTIAL, detail)


def _about(ids: set[str], kind: str, advice: str, detail: str = "") -> RunWarning:
    return RunWarning(kind, len(ids), advice, ids, detail)


def _of_the_statuses(run: Run) -> Iterator[RunWarning]:
    for kind in ADVICE:
        touched = [each for each in run.statuses if kind in each.warnings]
        if not touched:
            continue
        text = advice(kind, (each.sample.outcome for each in touched))
        # A retry counts its rows by their attempts.
        detail = _how_they_count(run, touched) if isinstance(run, MrcrRun) else ""
        detail += from_the_server(kind, touched[0].sample.read_output())
        yield _about({each.sample.id for each in touched}, kind, text[0].upper() + text[1:], detail)


def _how_they_count(run: MrcrRun, touched: Sequence[SampleStatus]) -> str:
    """A further sentence on what these samples count as, unless that is simply their score."""
    doubtful = {each.sample.id for each in touched if each.status == "doubtful"}
    refused = [each.sample for each in touched if each.status == "refused"]
    if doubtful:
        are_all = doubtful == {each.sample.id for each in touched}
        which = "Such rows" if are_all else f"Of these rows, {len(doubtful):,}"
        return f" {which} are doubtful, so intervals and verdicts allow them any score from 0 to 1."
    if not refused:
        return ""
    if run.settings["on_overflow"] == "unscored":
        return " The refused rows are left out of the means, but count as 0 in ranks and verdicts."
    if any(sample.score() is None for sample in refused):
        return " The refused rows count as 0 here, though the log's own mean leaves them out."
    return " The refused rows count as 0."


def _repeated(run: RetryRun) -> list[RunWarning]:
    """A warning if nearly all resampled attempts are copies, whatever the cause."""
    resampled = [each for each in run.retried if each.history.mode == "resample"]
    retries = sum(len(each.history.attempts) - 1 for each in resampled)
    copies = sum(_copies_in(each.history) for each in resampled)
    if retries < _FEWEST_RETRIES or copies < _NEARLY_ALL * retries:
        return []
    ids = {each.sample.id for each in resampled if _copies_in(each.history)}
    return [
        _about(ids, "repeated", _REPEATED, f" It was {copies:,} of {retries:,} attempts after the first.")
    ]


def _copies_in(history: History) -> int:
    """How many attempts seem to be the one before over again: the same answer, tool calls and length.

    The length tells a new line of reasoning that ends in the same answer from a copy.
    """
    responses = [(each.answer.strip(), each.tool_calls, each.output_tokens) for each in history.attempts]
    return sum(before == after for before, after in pairwise(responses))
