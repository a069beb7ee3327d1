"""Turns what earlier releases stored into the fields of today's records. No other file knows of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from inspect_ai.log import EvalLog, EvalSampleSummary, EvalSpec
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score

from inspect_tasks.inputs.arguments import as_integer, items
from inspect_tasks.model_calls.tokens import tokens_seen
from inspect_tasks.mrcr_data.dialogue import group_of

Fields = dict[str, Any]

FORMER_WARNINGS = {
    "range": "The deciding score is outside 0 to 1. Check that accept_threshold suits its scale, and "
    "that higher is better.",
    "temperature": "mode=resample ran at temperature 0, which the base may have set itself, so its attempts "
    "are alike. Pass --temperature.",
    "uncounted": "Attempts that came from the cache were logged with no tokens, as release 0.2.0 and earlier "
    "did. So a comparison at equal tokens is wrong. Run it again, which is free while the cache holds it.",
}


def run_fields(stored: Fields, spec: EvalSpec) -> Fields:
    """MRCR's record of a run. A retry around it decided by the first scorer, as `eval-retry` must too."""
    fields = {"version": 1, "on_overflow": "zero"} | stored
    if "threshold" in stored:
        return fields
    # A search had a key of its own in the metadata, which a user's could replace.
    search = (spec.metadata or {}).get("search")
    if not (isinstance(search, dict) and search.keys() == {"threshold"}):
        search = spec.task_args_passed
    return fields | {"threshold": search.get("threshold"), "deciding_score": None}


def on_overflow(logged: str, spec: EvalSpec) -> str:
    """The logged option of `ratio`, or `zero` where that was only the former default, `unscored`."""
    given = [
        spec.task_args_passed,
        spec.task_args_passed.get("base_kwargs"),
        (spec.metadata or {}).get("mrcr"),
    ]
    is_chosen = any(isinstance(each, dict) and "on_overflow" in each for each in given)
    return logged if is_chosen else "zero"


def rows_in_file(specs: Sequence[EvalSpec], selected: Mapping[str, int]) -> Mapping[str, int]:
    """The size of DeepMind's files, which was not recorded: what a run selected, unless it was thinned."""
    arguments = [spec.task_args_passed for spec in specs]
    thinned = any(
        each.get("per_bin") or (as_integer(each.get("num_examples")) or 0) > 0 for each in arguments
    )
    return {} if thinned or all(each.get("skip") for each in arguments) else selected


def skip_names(spec: EvalSpec, file: str, task_id: str) -> bool:
    """Whether a log's `skip` names a file, or a try at its task. The ids of those logs were not recorded."""
    names = [PurePath(str(path).strip()).name for path in items(spec.task_args_passed.get("skip", []))]
    return any(name == file or f"_{task_id}" in name for name in names)


def base_fields(spec: EvalSpec) -> Fields | None:
    """A retry's record of its base, which was in the metadata alone."""
    stored = (spec.metadata or {}).get("retry")
    return stored if isinstance(stored, dict) and "base_version" in stored else None


def request_fields(stored: Fields, output: ModelOutput) -> Fields:
    """The record of a request. A prompt that Ollama would truncate was sent, and checked afterwards."""
    if not stored.get("cut_to_window"):
        return stored
    window, seen = stored["window"], tokens_seen(output) or 0
    evidence = (
        f"The prompt seems truncated to fit a window of {window:,} tokens: the server counted {seen:,}."
    )
    return stored | {"evidence_of_truncation": evidence}


def lacks_its_reply(outcome: Score) -> bool:
    """Whether an `outcome` needs `outcome_fields`, and so its sample's output."""
    return (outcome.metadata or {}).get("limit_is_users") is None


def outcome_fields(outcome: Score, output: ModelOutput, reply: Fields, users_limit: int | None) -> Fields:
    """An `outcome`'s record, with whatever it lacks of today's record of the `reply`."""
    # Release 0.1.0 lists no warnings, but some of its outcomes are warnings themselves.
    fields = (
        {"troubles": [outcome.value], "tokens_seen": tokens_seen(output)} | reply | (outcome.metadata or {})
    )
    if fields["limit_is_users"] is None:
        fields["max_tokens"] = fields["max_tokens"] or users_limit
        fields["limit_is_users"] = users_limit is not None
    return fields


def seconds_of(sample: EvalSampleSummary, output: ModelOutput) -> float | None:
    """The time of a sample's one call, unless nothing was paid, as where Inspect's cache answered it."""
    return output.time if sample.model_usage and (sample.turn_count or 1) == 1 else None


def complete_row(sample: EvalSampleSummary, source: object) -> None:
    """Give one of MRCR's samples its group of needles, and name the grader of release 0.1.0."""
    if "group" not in sample.metadata:
        sample.metadata["group"] = group_of(sample.metadata["conversation"], question=str(sample.input))
    ratio = (sample.scores or {}).get("ratio")
    if ratio and source == "deepmind":
        ratio.metadata = {"grader": "a stricter grader"} | (ratio.metadata or {})


def complete_history(history: Fields, sample: EvalSampleSummary, header: EvalLog) -> None:
    """Give a retry's record the feedback, models, final attempt and warnings that it would have today."""
    if history["mode"] == "resample":
        # Feedback was logged that was never sent.
        history.update(feedback=None, feedback_from=None)
    elif not (history.get("feedback") or history.get("feedback_from")):
        history["feedback"] = header.eval.task_args_passed.get("feedback")
    attempts = history["attempts"]
    # Only a solver that picks its own model left the evaluated one unused.
    was_used = header.eval.model in sample.model_usage or not sample.model_usage
    for attempt in attempts:
        attempt.setdefault("model", header.eval.model if was_used else None)
    if len(attempts) > 1 and attempts[-1]["score"] is None:
        # An attempt with no grade was made the final one.
        history["unfinished_tokens"] = history.get("unfinished_tokens", 0) + attempts.pop()["tokens"]
    if history.get("verifier") and "check_tokens" not in attempts[0]:
        _share_out_the_checks(attempts, sample)
    if header.plan.config.cache and any(attempt["answer"] and not attempt["tokens"] for attempt in attempts):
        history["warnings"] = [*history.get("warnings", []), "uncounted"]


def _share_out_the_checks(attempts: list[Fields], sample: EvalSampleSummary) -> None:
    """Give each attempt's check an equal part of what its sample paid beside the attempts."""
    count = len(attempts)
    left = {
        model: Counter(usage.model_dump(exclude_none=True)) for model, usage in sample.model_usage.items()
    }
    paid = sum(usage["total_tokens"] for usage in left.values())
    for use in (use for attempt in attempts for use in attempt.get("usage") or []):
        left.get(use["model"], Counter()).subtract(use["usage"] or {})
    uses = []
    for model, usage in left.items():
        part = {name: n / count if name == "total_cost" else n // count for name, n in (+usage).items()}
        uses += [{"model": model, "requests": 1, "usage": part}] if part.get("total_tokens") else []
    tokens = max(paid - sum(attempt["tokens"] for attempt in attempts), 0) // count
    for attempt in attempts:
        attempt.update(check_tokens=tokens, check_usage=uses)
