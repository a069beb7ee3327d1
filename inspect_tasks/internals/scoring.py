# inspect-evals-lint: ignore-file[private_api_imports] -- see "Workarounds" in docs/development.md
"""What Inspect knows of a task's scorers and metrics, and does not give out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from inspect import getclosurevars, isfunction
from typing import Any

from inspect_ai import Task
from inspect_ai.scorer import Scorer, grouped, match, stderr
from inspect_ai.util import registry_info

from inspect_tasks.internals import needed


def running_scorers() -> dict[str, Scorer]:
    """The running task's scorers, by their scores' names. The public `score()` hides their metrics."""
    with needed("find the task's scorers"):
        from inspect_ai.scorer._score import _scorer_names, _scorers

    return dict(zip(_scorer_names.get([]), _scorers.get([]), strict=True))


def given_score_names(task: Task) -> list[str]:
    """The names of a task's scores, if it was given its scorers as a dict."""
    with needed("find the names of the base's scores"):
        from inspect_ai._eval.task.task import task_score_names

    return task_score_names(task) or []


def metrics_of(scorer: Scorer) -> list[Any]:
    """A scorer's metrics, each of which is a function or a dict of them by a score's keys."""
    try:
        metrics = registry_info(scorer).metadata.get("metrics") or []
    except ValueError:
        return []
    return metrics if isinstance(metrics, list) else [metrics]


def cluster_key(scorers: Sequence[Scorer]) -> str | None:
    """The argument `cluster` of these scorers' first metric that has one, also inside one like `grouped`."""
    with needed("read the scale and the clusters of a task's metrics"):
        known = grouped(stderr(cluster="known"), "group")
        if not (metrics_of(match()) and "known" in _variables_named("cluster", known)):
            raise LookupError("a scorer's metrics are kept in another way")
    return next(_variables_named("cluster", list(map(metrics_of, scorers))), None)


def metric_names(metric: object) -> list[str]:
    """A metric's registered name, and then those of the metrics that it wraps, as `grouped` does."""
    names = []
    for function in _functions_in(metric):
        with suppress(ValueError):
            names.append(registry_info(function).name)
    return names


def ignores_the_criterion(scorer: Scorer) -> bool:
    """Whether a scorer is Inspect's model grader with a template that has no place for the target."""
    # Where a role names the grader, the template is still the first argument of a partial function.
    makers = (getclosurevars(function).nonlocals.get("get_scorer") for function in _functions_in(scorer))
    templates = [str(maker.args[0]) for maker in makers if isinstance(maker, partial) and maker.args]
    templates += _variables_named("grading_template", scorer)
    return bool(templates) and not any("{criterion" in template for template in templates)


def _variables_named(name: str, things: object) -> Iterator[str]:
    """The texts that these functions, or those that they wrap, keep under a name."""
    kept = (getclosurevars(function).nonlocals.get(name) for function in _functions_in(things))
    return (value for value in kept if isinstance(value, str))


def _functions_in(things: object, depth: int = 5) -> Iterator[Callable[..., Any]]:
    """The functions in some lists and dicts, each followed by the functions in its closure."""
    if isinstance(things, Mapping | list):
        for each in things.values() if isinstance(things, Mapping) else things:
            yield from _functions_in(each, depth)
    elif isinstance(things, partial):
        yield from _functions_in([things.func, *things.args], depth)
    elif isfunction(things) and depth:
        yield things
        inner = [each for each in getclosurevars(things).nonlocals.values() if callable(each)]
        yield from _functions_in(inner, depth - 1)
