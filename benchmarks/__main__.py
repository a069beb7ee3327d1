"""Measure the suite over real HTTP, against a hub and a model server on loopback."""

import tempfile
from pathlib import Path

import click

from benchmarks.cases import CASES
from benchmarks.measuring import Bench
from benchmarks.targets import TARGETS
from inspect_tasks.mrcr_data.origins import PINNED
from tests.support.chat import Chat, Request
from tests.support.hub import Hub

_NEED_THE_RELEASE = {"full", "every_needle", "questions", "export", "convert", "start", "sample", "log"}


def _answer(request: Request) -> str:
    return request.copy() if len(request.messages) > 1 else "ANSWER: 4"


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="A copy of openai/mrcr to serve.")
def main(cases: tuple[str, ...], data: Path | None) -> None:
    chosen = [name for name in CASES if name in cases or not cases]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        release = data or work / "release"
        with Hub({PINNED: release}) as hub, Chat(_answer, keep=False) as chat:
            environment = {
                "HF_ENDPOINT": hub.url,
                # Never the user's cache: the stand-in is served under the real revision's name.
                "HF_HOME": str(work / "hf"),
                "HF_HUB_CACHE": str(work / "hf" / "hub"),
                "HF_ASSETS_CACHE": str(work / "hf" / "assets"),
                "BENCH_BASE_URL": f"{chat.url}/v1",
                "BENCH_API_KEY": "none",
            }
            bench = Bench(work, environment)
            if data is None and _NEED_THE_RELEASE.intersection(chosen):
                bench.run("python", "benchmarks/stand_in.py", release)
            for name in chosen:
                for line in CASES[name](bench):
                    click.echo(f"{name}: {line}")
                if name in TARGETS:
                    click.echo(f"{name}, target: {TARGETS[name]}")


main()
