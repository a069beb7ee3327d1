"""Runs `inspect` and `inspect-tasks` as users type them, each in a process of its own.

A start takes seconds of imports, so the processes are forked from one that has imported the libraries.
It has not imported this package, which each command loads through its entry point.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from importlib.metadata import distribution
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from .shared import ROOT

_PROGRAMS = {
    entry.name: entry
    for package in ("inspect-ai", "inspect-tasks")
    for entry in distribution(package).entry_points.select(group="console_scripts")
}
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([_PROGRAMS["inspect"].module, "support.preloaded"])


def start(program, *arguments, output=os.devnull, env=None):
    # The process that forks does not inherit `sys.path`, and must find the module that it preloads.
    with patch.dict(os.environ, PYTHONPATH=str(ROOT / "tests")):
        forkserver.ensure_running()
    environment = os.environ | {"INSPECT_DISPLAY": "plain", "COLUMNS": "300"} | (env or {})
    child = _forks.Process(target=_main, args=([program, *map(str, arguments)], environment, str(output)))
    child.start()
    return child


def cli(*arguments, program="inspect", succeeds=True, env=None):
    """The command's output, on one line."""
    with tempfile.NamedTemporaryFile() as file:
        child = start(program, *arguments, output=file.name, env=env)
        child.join(300)
        child.kill()
        output = " ".join(Path(file.name).read_text(encoding="utf-8").split())
    assert (child.exitcode == 0) == succeeds, output
    return output


def given(arguments):
    return [f"-T{name}={value}" for name, value in arguments.items()]


def killed_mrcr_run(chat, answer, arguments, after):
    """Run MRCR against the `chat` server, kill it after so many answers, and return the answered requests.

    The server is left answering with `answer`, and with no requests on record.
    """
    halfway, killed = threading.Event(), threading.Event()

    def answer_some(request):
        if len(chat.requests) > after:
            halfway.set()
            killed.wait(60)
        return answer(request)

    chat.behaviour, chat.requests = answer_some, []
    model = ["--model", "openai-api/stub/m", "--max-samples", 1]
    child = start("inspect", "eval", "inspect_tasks/mrcr", *given(arguments), *model)
    reached = halfway.wait(200)
    child.kill()
    child.join()
    killed.set()
    answered, chat.behaviour, chat.requests = chat.requests[:after], answer, []
    assert reached
    return answered


def _main(argv, environment, output):
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.argv = argv
    # A shell makes its background jobs ignore Ctrl-C, which some tests send.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    _PROGRAMS[argv[0]].load()()
