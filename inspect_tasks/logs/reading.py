"""Reads a log through Inspect's API, with just this package's metadata and its latest scores."""

from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.log import (
    EvalLog,
    EvalSampleSummary,
    read_eval_log,
    read_eval_log_sample_summaries,
    read_eval_log_samples_by_id,
)
from inspect_ai.scorer import Score

from inspect_tasks.core.secrets import with_public_urls
from inspect_tasks.logs.older import (
    BULK,
    began_before_040,
    bring_up_to_date,
    lacks_its_reply,
    search_threshold,
)
from inspect_tasks.logs.ours import SCORERS, LoggedScorer, base_record, mrcr_record, our_scorers


class UnreadableLog(Exception):
    """Why Inspect cannot read a log."""


@contextmanager
def inspect_reading() -> Iterator[None]:
    """Turn the errors of Inspect's readers, which pass on whatever their file systems raise, into one."""
    try:
        yield
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        first_line = with_public_urls(cause).strip().partition("\n")[0]
        raise UnreadableLog(f"{type(error).__name__}: {first_line[:200]}") from None


def read_header(location: str) -> EvalLog:
    """A log's header. Its metadata has `mrcr` and `retry` where this package wrote them, and no more."""
    with inspect_reading():
        # Inspect's reader of just a JSON log's header takes memory by the square of the nesting.
        header = read_eval_log(location, header_only=not location.endswith(".json"))
    header.samples = None
    spec = header.eval
    mrcr = mrcr_record(spec)
    if began_before_040(spec):
        mrcr["threshold"] = search_threshold(spec)
    records = {"mrcr": mrcr, "retry": base_record(header)}
    spec.metadata = {name: record for name, record in records.items() if record}
    return header


def read_samples(header: EvalLog) -> list[EvalSampleSummary]:
    """The summaries of a log's samples. Of each of our scorers they hold the latest score, under its name."""
    scorers = our_scorers(header.eval)
    is_mrcr = bool(mrcr_record(header.eval))
    with inspect_reading():
        samples = read_eval_log_sample_summaries(header.location)
    for sample in samples:
        sample.scores = _latest(sample.scores, scorers)
    incomplete = {
        (sample.id, sample.epoch): sample
        for sample in samples
        if _lacks_its_attempts(sample) or (is_mrcr and lacks_its_reply(sample))
    }
    with inspect_reading():
        wholes = list(read_eval_log_samples_by_id(header.location, incomplete, exclude_fields=BULK))
    for whole in wholes:
        incomplete[whole.id, whole.epoch].scores = _latest(whole.scores, scorers)
    if is_mrcr:
        bring_up_to_date(header, samples, wholes)
    return samples


def _latest(scores: dict[str, Score] | None, scorers: dict[str, LoggedScorer]) -> dict[str, Score] | None:
    if scores is None:
        return None
    others = {name: score for name, score in scores.items() if name not in (*SCORERS, *scorers)}
    return others | {scorer.name: scores[name] for name, scorer in scorers.items() if name in scores}


def _lacks_its_attempts(sample: EvalSampleSummary) -> bool:
    """Whether a summary has a text in place of a retry's attempts, as it does when their answers are long."""
    reward = (sample.scores or {}).get("retry_reward")
    return reward is not None and isinstance((reward.metadata or {}).get("attempts"), str)
