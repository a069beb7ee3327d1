"""Leaves out the rows that earlier logs hold a result for."""

from collections import Counter
from dataclasses import replace

from inspect_ai.log import EvalLog, EvalSampleSummary, read_eval_log, read_eval_log_sample_summaries

from inspect_tasks.core.arguments import InputError, items
from inspect_tasks.core.paths import users_path
from inspect_tasks.data.rows import Data, comparable, describe
from inspect_tasks.data.samples import task_version


def without_done(data: Data, skip: object) -> tuple[Data, dict[str, str]]:
    """The rows that are left, and each log's model, which can be checked only when the run starts."""
    conversations = {row.id: row.conversation for row in data.rows}
    done: set[str] = set()
    models = {}
    for name in (str(item).strip() for item in items(skip)):
        header, samples = _read(name)
        origin = (header.eval.metadata or {})["mrcr"]["data"]
        changed = any(conversations.get(str(s.id), own := s.metadata["conversation"]) != own for s in samples)
        if changed or comparable(origin) != comparable(data.origin):
            raise InputError(
                f"skip: {name} ran on other data, {describe(origin)}, than this run's, {data.name}."
            )
        if header.eval.task_version != task_version(data):
            raise InputError(f"skip: {name} was graded by version {header.eval.task_version} of the task.")
        results = Counter(str(sample.id) for sample in samples if has_result(sample))
        done |= {id for id, count in results.items() if count >= (header.eval.config.epochs or 1)}
        models[name] = header.eval.model
    if not (rows := [row for row in data.rows if row.id not in done]):
        raise InputError(f"skip leaves nothing to run: its logs hold all {len(data.rows):,} selected rows.")
    return replace(data, rows=rows), models


def has_result(sample: EvalSampleSummary) -> bool:
    """A score, an overflow or a block. A row that failed, or got no response, has none."""
    values = {name: score.value for name, score in (sample.scores or {}).items()}
    scored = isinstance(ratio := values.get("ratio"), int | float) and ratio >= 0
    return not sample.error and (scored or values.get("outcome") in ("overflow", "blocked"))


def _read(name: str) -> tuple[EvalLog, list[EvalSampleSummary]]:
    location = name if "://" in name else str(users_path(name))
    try:
        header, samples = read_eval_log(location, header_only=True), read_eval_log_sample_summaries(location)
    # Inspect passes on whatever its file systems and formats raise.
    except Exception as error:
        raise InputError(f"skip needs log files, and {name} cannot be read as one: {error!r:.200}") from None
    scorers = {scorer.name for scorer in header.eval.scorers or []}
    if "mrcr" not in (header.eval.metadata or {}) or "retry_reward" in scorers:
        raise InputError(f"skip: {name} is a log of {header.eval.task}, not of MRCR.")
    return header, samples
