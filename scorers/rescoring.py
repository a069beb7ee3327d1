"""Letting a bare `inspect score LOG` find packaged scorers.

A log names its scorers without their package, and Inspect looks for them so (Inspect issue 4541).
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import click
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import Scorer, scorer
from inspect_ai.util import registry_create, registry_info


def register_without_package(name: str, **options: Any) -> None:
    """Register the scorer `package/name` a second time, as `name`."""
    if "/" not in name:
        return

    def alias(**given: Any) -> Scorer:
        return registry_create("scorer", name, **given)

    # Inspect takes the package from the module, so a module that does not exist gives none.
    alias.__module__ = "a scorer without its package"
    metadata = dict(registry_info(alias(**options)).metadata)
    scorer(metadata.pop("metrics"), name.partition("/")[2], **metadata)(alias)


def register_base_scorers() -> None:
    """Under `inspect score` on a retry's log, do the same for the scorers of its base.

    Only for those, as another package's names could hide a user's own scorers.
    """
    command = click.get_current_context(silent=True)
    if command is None or command.info_name != "score":
        return
    # Whatever is wrong with the log or the scorer, Inspect meets next, and reports.
    with suppress(Exception), ThreadPoolExecutor() as outside_event_loop:
        spec = outside_event_loop.submit(read_eval_log, command.params["log_file"], True).result().eval
        for name, logged in zip((spec.metadata or {})["retry"]["scorers"], spec.scorers or [], strict=False):
            if not name.startswith("inspect_ai/"):
                register_without_package(name, **logged.options or {})
