"""Inspect's entry point. Every `inspect` command imports it, so all of it must be quick to import."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from inspect_ai.log import EvalLog

from inspect_tasks import mrcr, retry
from inspect_tasks.logs.reading import read_header, task_of
from inspect_tasks.model_calls.users_prices import register_priced_models
from inspect_tasks.mrcr_models import baselines, recorded
from inspect_tasks.scorers.rescoring import register_scorers_of

__all__ = ["baselines", "mrcr", "recorded", "retry"]


def _prepare(command: click.Context) -> None:
    """Register what a command on this package's tasks or logs needs before Inspect loads any task."""
    given = command.params
    if command.info_name == "score":
        register_scorers_of(_header(given["log_file"]))
    elif given.get("model_cost_config") and _runs_our_task(given):
        register_priced_models(given["model_cost_config"])


def _runs_our_task(given: dict[str, Any]) -> bool:
    """Whether a command names this package, a file that does, or a log of one of its tasks."""
    names = list(filter(None, [*(given.get("tasks") or ()), given.get("solver"), given.get("run_config")]))
    files = filter(Path.is_file, (Path(name.partition("@")[0]) for name in names))
    if any("inspect_tasks" in text for text in [*names, *(file.read_text("utf-8") for file in files)]):
        return True
    return any(task_of(_header(log).eval) for log in given.get("log_files", ()))


def _header(location: str) -> EvalLog:
    with ThreadPoolExecutor() as outside_event_loop:
        return outside_event_loop.submit(read_header, location).result()


# Whatever is wrong with a log, a file or a scorer, Inspect meets next, and reports.
with suppress(Exception):
    _prepare(click.get_current_context())
