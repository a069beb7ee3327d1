"""Logs and rows that are made up in memory, for simulations that need thousands of runs."""

from unittest.mock import patch

from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSampleSummary, EvalSpec
from inspect_ai.model import ModelUsage
from inspect_ai.scorer import Score

from inspect_tasks.commands.report.mrcr.figures import MrcrReport
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.logs.reading import Log
from inspect_tasks.logs.retry_records import Attempt, History
from inspect_tasks.logs.samples import LoggedSample
from inspect_tasks.mrcr_data.bins import TO_128K
from inspect_tasks.regression.findings import PairedRow
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.results.retry import RetryRun
from inspect_tasks.stats.scores import exactly

# With fewer tokens than its attempts have, the report would look in its file for cached calls.
_USAGE = {"": ModelUsage(total_tokens=10**9)}
_FINISHED = EvalSampleSummary(id=0, epoch=1, input="", target="", model_usage=_USAGE, completed=True)


def sample(id, scores, bin="4k-8k", group=None):
    """A finished sample of MRCR's."""
    row = {
        "needles": 8,
        "bin": bin,
        "row": id,
        "chars": 1,
        "conversation": str(id),
        "rows_in_bin": 1,
        "group": group or str(id),
    }
    # A copy, as a new summary is slow to make, and thins its scores' metadata.
    return LoggedSample(_FINISHED.model_copy(update={"id": id, "metadata": row, "scores": scores}))


def log(samples, metadata=None):
    dataset, config = EvalDataset(), EvalConfig()
    spec = EvalSpec(
        created="2026-01-01", task="", dataset=dataset, model="", config=config, metadata=metadata
    )
    return Log("", EvalLog(eval=spec), samples)


def paired(rng, drop=0.0, among=TO_128K, rows=500, redrawn=0.1):
    """A model that is right 70% of the time. Its candidate redraws some of the rows, and loses some."""
    found = []
    for number in range(rows):
        bin = TO_128K[number % 5]
        before = float(rng.random() < 0.7)
        after = float(rng.random() < 0.7) if rng.random() < redrawn else before
        is_lost = bin in among and rng.random() < drop / 0.7
        found.append(
            PairedRow(str(number), bin, str(number), exactly(before), exactly(0 if is_lost else after))
        )
    return found


def reported(rows, group_size=1, bins=TO_128K[:2]):
    """The report on a run whose rows have these scores and standings, and are dealt to the bins in turn."""
    troubles = {"doubtful": ["input_cut"], "missing": ["no_response"]}
    samples = []
    for number, (score, standing) in enumerate(rows):
        bin = bins[number % len(bins)].label
        outcome = Score(value="other", metadata={"troubles": troubles.get(standing, [])})
        scores = {"ratio": Score(value=score), "lenient_ratio": Score(value=score), "outcome": outcome}
        samples.append(sample(number, scores, bin, group=f"{bin} {number // group_size}"))
    cells = {
        f"8 {bin.label}": " ".join(each.id for each in samples[at :: len(bins)])
        for at, bin in enumerate(bins)
    }
    record = {"data": {"source": "synthetic", "seed": 0}, "cells": cells}
    with patch("inspect_tasks.commands.report.mrcr.figures.mrcr_warnings", lambda run: []):
        return MrcrReport(MrcrRun([log(samples, {"mrcr": record})]), threshold=0.5)


def rated_draws(rng, chance, count, skill=0.5, wrong=3):
    """Draws that are right with this chance. A verifier's rating has `skill` of the truth, and else noise."""
    draws = []
    for _ in range(count):
        right = rng.random() < chance
        rating = skill * right + (1 - skill) * rng.random() if rng.random() < 0.9 else rng.random()
        answer = "right" if right else f"wrong {rng.randrange(wrong)}"
        draws.append(Attempt(float(right), answer, rng.randrange(50, 150), verified=rating, check_tokens=20))
    return draws


def of_draws(samples):
    """The report on a resampled run with a verifier. A sample with fewer draws than another has failed."""
    count = max(map(len, samples))
    made = []
    for id, draws in enumerate(samples):
        stop = "exhausted" if len(draws) == count else "error"
        history = History(count, 1.0, None, "resample", stop=stop, verifier="judge", stop_early=False)
        fields = vars(history) | {"attempts": list(map(vars, draws))}
        made.append(sample(id, {"retry_reward": Score(value=0, metadata=fields)}))
    return RetryReport(RetryRun([log(made)]))
