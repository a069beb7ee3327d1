"""The methods on a resampled run's draws: how steady their figures are, and what their report costs."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.model import ModelCost, ModelInfo, set_model_info
from inspect_ai.scorer import match, model_graded_qa

from benchmarks.measuring import Bench
from inspect_tasks import with_retry
from inspect_tasks.commands.report.retry.methods import NAMES
from tests.support.evals import scripted
from tests.support.simulated import of_draws, rated_draws

_DRAWS = 8
_SAMPLES = 1000
_REAL_SAMPLES = 50


def variance(_: Bench) -> Iterator[str]:
    """Each figure's variance over that from the first k draws, on the same questions and on new ones."""
    rng = Random(0)
    chances = [rng.betavariate(1, 1) for _ in range(100)]
    repeats = 200
    samples = [rated_draws(rng, chance, _DRAWS) for chance in chances for _ in range(repeats)]

    def values(some: list[list[object]], k: int) -> dict[str, np.ndarray]:
        methods = of_draws(some).methods
        return {
            name: np.reshape([row.value for row in methods[name].solved[k - 1]], (-1, repeats))
            for name in NAMES
        }

    for k in range(1, _DRAWS + 1):
        # At k = 1 the first draw stands twice, as a run of one attempt has no methods.
        first, all_draws = values([(each[:k] * 2)[: max(k, 2)] for each in samples], k), values(samples, k)
        ratios = [
            f"{NAMES[name]} {all_draws[name].var(axis=1).mean() / first[name].var(axis=1).mean():.2f} "
            f"({all_draws[name].var() / first[name].var():.2f})"
            for name in NAMES
        ]
        yield f"k = {k}, on the same questions (and on new ones): {', '.join(ratios)}"


def many_draws(bench: Bench) -> Iterator[str]:
    for count in (16, 64):
        log = _log(bench.work / f"draws-{count}.eval", count)
        for options in (
            [],
            ["--format", "json"],
            ["--html", bench.work / "page.html"],
            ["--format", "attempts"],
        ):
            cost = bench.run("inspect-tasks", "report", log, *options)
            shown = " ".join(map(str, options[:1] if "--html" in options else options))
            yield f"{_SAMPLES:,} samples with {count} draws, report {shown}: {cost.cpu:.1f} s of CPU"


def _log(path: Path, count: int) -> Path:
    """The log of a priced run with a judge as its verifier. A few samples are copied to make the rest."""
    rng = Random(0)
    model = scripted(
        lambda *_: f"{'Let me think. ' * rng.randrange(60)}ANSWER: {rng.choice([4] * 9 + [*range(20)])}"
    )
    judge = scripted(lambda *_: rng.choice(["GRADE: C", "GRADE: I"]))
    for each in (model, judge):
        prices = ModelCost(input=1, output=4, input_cache_read=0, input_cache_write=0)
        set_model_info(str(each), ModelInfo(cost=prices))
    base = Task(
        [Sample(f"Question {n}", target="4") for n in range(_REAL_SAMPLES)], scorer=match(numeric=True)
    )
    verifier = model_graded_qa("{question} {answer}", model=judge)
    task = with_retry(base, count, mode="resample", stop_early=False, verifier=verifier)
    (log,) = eval(task, model, display="none", log_dir=str(path.parent / "real"), log_realtime=False)
    real = log.samples or []
    log.samples = [real[id % len(real)].model_copy(update={"id": id + 1}) for id in range(_SAMPLES)]
    log.eval.dataset.sample_ids = [sample.id for sample in log.samples]
    write_eval_log(log, path)
    return path
