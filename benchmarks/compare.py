"""How often `compare` gives each verdict, on real models' scores. It needs `../shared/data`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean

from benchmarks.search import ScoredRow, model_scores
from inspect_tasks.mrcr_data.bins import TO_128K, Bin
from inspect_tasks.regression.findings import Margins, PairedRow, decide
from inspect_tasks.stats.scores import exactly

_MARGIN = 0.05
_REDRAWN = 0.1
_SIZES = (50, 100, 150, 200, 300, 400, 500, 750, 1000, 1500, 2000, 3000, 5000, 7500, 10_000, 20_000, 30_000)


def verdicts(folder: Path, trials: int = 100) -> Iterator[str]:
    models = list(model_scores(folder).values())
    rng = Random(0)
    for drop in (0, 0.05, 0.1):
        found = [_verdict(candidate(rows, rng, drop=drop), _MARGIN) for rows in models for _ in range(trials)]
        yield f"a drop of {drop:g}: {shares(found)}"
    found = [
        _verdict(candidate(rows, rng, drop=0.1, among=TO_128K[-1:]), _MARGIN)
        for rows in models
        for _ in range(trials)
    ]
    yield f"a drop of 0.1 in {TO_128K[-1].label} alone: {shares(found)}"
    for bin in TO_128K:
        found = [
            _verdict(candidate(rows, rng, collapsed=[bin]), _MARGIN) for rows in models for _ in range(trials)
        ]
        weakest = min(fmean(row.score for row in rows if row.bin == bin) for rows in models)
        yield f"{bin.label} collapsed, from a mean of at least {weakest:.2f}: {shares(found)}"
    for redrawn in (_REDRAWN, 1):
        for margin in (0.02, 0.05, 0.1):
            needed = _rows_needed(models, margin, redrawn, rng)
            yield f"rows for no drop to pass the margin {margin:g}, with {redrawn:.0%} redrawn: {needed:,}"


def candidate(
    rows: list[ScoredRow],
    rng: Random,
    drop: float = 0,
    among: Sequence[Bin] = TO_128K,
    collapsed: Sequence[Bin] = (),
    redrawn: float = _REDRAWN,
) -> list[PairedRow]:
    """Pair a model's rows with a copy in which some take another score of their bin, and some are 0.

    A row is set to 0 with the chance that lowers the mean of the bins `among` by `drop` in the long run.
    """
    scores = {bin: [row.score for row in rows if row.bin == bin] for bin in TO_128K}
    chance_of_0 = drop / fmean(row.score for row in rows if row.bin in among)
    paired = []
    for number, row in enumerate(rows):
        score = rng.choice(scores[row.bin]) if rng.random() < redrawn else row.score
        if row.bin in collapsed or (row.bin in among and rng.random() < chance_of_0):
            score = 0
        paired.append(PairedRow(str(number), row.bin, str(number), exactly(row.score), exactly(score)))
    return paired


def _rows_needed(models: list[list[ScoredRow]], margin: float, redrawn: float, rng: Random) -> int:
    """The first of some round numbers of rows with which an undamaged candidate passes 9 times in 10."""
    for size in _SIZES:
        drawn = (rng.choices(rows, k=size) for rows in models for _ in range(30))
        if fmean(_verdict(candidate(rows, rng, redrawn=redrawn), margin) == "pass" for rows in drawn) >= 0.9:
            return size
    raise ValueError(f"No number of rows was enough for the margin {margin}.")


def _verdict(rows: list[PairedRow], margin: float) -> str:
    return decide(rows, Margins(margin, 2 * margin)).verdict


def shares(found: list[str]) -> str:
    counts = Counter(found)
    return ", ".join(
        f"{name} {counts[name] / len(found):.1%}" for name in ("pass", "undecided", "worse", "fail")
    )
