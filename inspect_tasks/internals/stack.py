# inspect-evals-lint: ignore-file[private_api_imports] -- see "Workarounds" in docs/development.md
"""What Inspect holds only in the local variables of the functions that call a task or a metric."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from inspect_ai.scorer import SampleScore

from inspect_tasks.internals import needed, wanted


def directory_before_loading() -> Path | None:
    """The working directory that Inspect has left to load a task's file, if it is doing so."""
    with wanted("inspect-tasks takes relative paths from the directory in which the program began"):
        from inspect_ai._eval.loader import create_tasks

        return _variables(create_tasks, "root_dir").get("root_dir")
    return None


def arguments_may_be_for_others() -> bool:
    """Whether Inspect is giving the same arguments to several tasks, or has them from a log."""
    with wanted("inspect-tasks only warns of an unknown argument"):
        from inspect_ai._eval.loader import load_tasks, resolve_previous_tasks

        loading = _variables(load_tasks, "task_specs")
        names = loading.get("task_specs") or []
        are_several = bool(loading) and (len(names) != 1 or "*" in names[0] or Path(names[0]).is_dir())
        return are_several or bool(_variables(resolve_previous_tasks, "tasks"))
    return True


class Results(NamedTuple):
    samples: Sequence[dict[str, SampleScore]]
    """Each sample's scores by their name, those that are NaN included."""
    name: str | None
    """That of the scores which the metric was given; None if it was given none."""
    total: int
    """The number of samples, scored or not."""
    stopped_early: Sequence[str] = ()
    """The id of each sample that the task's early stopping left out."""


def results_in_the_making(scores: Sequence[SampleScore]) -> Results:
    """All that Inspect knows of a run while it calls a metric with these scores.

    It gives a metric no score that is NaN, so a refusal that is left out would look like a failure.
    """
    with needed("find the samples that have no score"):
        from inspect_ai._eval.task.results import eval_results

        found = _variables(eval_results, "scores", "samples", "early_stopping")
    samples = list(filter(None, found.get("scores", [])))
    names = (name for each in samples for name in each if scores and each[name] is scores[0])
    name = next(names, None)
    if scores and name is None:
        return Results([{"given": score} for score in scores], "given", len(scores))
    stops = found["early_stopping"].early_stops if found.get("early_stopping") else []
    return Results(samples, name, found.get("samples", 0), [str(stop.id) for stop in stops])


def _variables(function: Callable[..., object], *names: str) -> dict[str, Any]:
    """Some variables of the latest call to a function that has not yet returned; empty if there is none."""
    code = function.__code__
    if lacking := set(names).difference(code.co_varnames):
        raise LookupError(f"{code.co_name} has no {min(lacking)}")
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code is code)
    return next(({name: frame.f_locals[name] for name in names} for frame in frames), {})
