"""Which of a log's metadata and scores this package wrote. A user's own may have the same names."""

from typing import Any, Literal, NamedTuple

from inspect_ai.log import EvalLog, EvalSpec

from inspect_tasks.core.settings import RETRY_LOOP

Kind = Literal["mrcr", "retry"]

SCORERS = ("ratio", "lenient_ratio", "outcome", "retry_reward")


class LoggedScorer(NamedTuple):
    name: str
    options: dict[str, Any]


def kind_of_log(spec: EvalSpec) -> Kind | None:
    """Which of the two tasks a log is of, if either."""
    scorers = {scorer.name for scorer in our_scorers(spec).values()}
    if "retry_reward" in scorers:
        return "retry"
    if "ratio" in scorers and mrcr_record(spec):
        return "mrcr"
    return None


def mrcr_settings(spec: EvalSpec) -> dict[str, Any]:
    """The settings that only MRCR has, as its latest `ratio` had them."""
    options = {scorer.name: scorer.options for scorer in our_scorers(spec).values()}.get("ratio", {})
    # Up to release 0.3.0, `unscored` was the default, and the log's metadata did not name the choice.
    given = [spec.task_args_passed, spec.task_args_passed.get("base_kwargs"), mrcr_record(spec)]
    is_chosen = any(isinstance(each, dict) and "on_overflow" in each for each in given)
    return {"on_overflow": options.get("on_overflow", "zero") if is_chosen else "zero"}


def mrcr_record(spec: EvalSpec) -> dict[str, Any]:
    """What MRCR recorded in a log's metadata; empty for another task."""
    return _record(spec, "mrcr", field="cells")


def base_record(header: EvalLog) -> dict[str, Any]:
    """What a retry recorded of its base; empty for another task. A user's metadata replaces the task's."""
    in_the_plan = (step.params.get("base") for step in header.plan.steps if step.solver == RETRY_LOOP)
    return next(in_the_plan, None) or _record(header.eval, "retry", field="base_version")


def is_ours(scorer: Any, spec: EvalSpec) -> bool:
    """Whether a scorer in a log's header is this package's. Only its options and metrics can tell."""
    if scorer.name == "outcome":
        # Metrics that are set on a task replace those of all its scorers.
        first = (spec.scorers or [scorer])[0]
        replaced = first.name == "ratio" and scorer.metrics == first.metrics
        return replaced or "wrong_nth" in str(scorer.metrics)
    has_our_option = bool((scorer.options or {}).keys() & {"on_overflow", "retry_penalty"})
    return scorer.name in SCORERS and (has_our_option or "inspect_tasks/" in str(scorer.metrics))


def our_scorers(spec: EvalSpec) -> dict[str, LoggedScorer]:
    """This package's scorers in a log, oldest first, by the name that their scores have in the samples.

    Inspect adds a number to a name that is taken, as it is after `inspect score --action append`.
    """
    scorers = spec.scorers or []
    taken = {scorer.score_name for scorer in scorers}
    found = {}
    for scorer in scorers:
        numbered = (f"{scorer.name}{number or ''}" for number in range(len(scorers) + 1))
        name = scorer.score_name or next(each for each in numbered if each not in taken)
        taken.add(name)
        if is_ours(scorer, spec):
            found[name] = LoggedScorer(scorer.name, scorer.options or {})
    return found


def _record(spec: EvalSpec, key: str, field: str) -> dict[str, Any]:
    record = (spec.metadata or {}).get(key)
    return record if isinstance(record, dict) and field in record else {}
