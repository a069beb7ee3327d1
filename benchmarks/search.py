"""Searches replayed on real models' scores, against the full run's answer. It needs `../shared/data`."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import NamedTuple

from inspect_tasks.mrcr_data.bins import TO_128K, Bin
from inspect_tasks.mrcr_data.sources.openai import pinned_entries
from inspect_tasks.mrcr_stopping.search import Bins, Length, length_by_means, length_of, search
from inspect_tasks.stats.scores import exactly, mean_of_bounds


class ScoredRow(NamedTuple):
    bin: Bin
    score: float
    tokens: int


class Trial(NamedTuple):
    search_agreed: bool
    """Whether the search gave the full run's answer."""
    share: float
    """The share of the full run's tokens that the search took."""
    per_bin_agreed: bool
    """Whether the same share of each bin's rows gave the full run's answer."""


def replay(folder: Path, trials: int = 100) -> Iterator[str]:
    for threshold in (0.5, 0.8):
        rng = Random(0)
        found = [
            _trial(rows, threshold, rng) for rows in model_scores(folder).values() for _ in range(trials)
        ]
        agreed = [trial.search_agreed for trial in found]
        shares = [trial.share for trial in found]
        per_bin_agreed = [trial.per_bin_agreed for trial in found]
        yield (
            f"threshold {threshold}: the full run's answer in {fmean(agreed):.1%} of {len(found):,} trials, "
            f"for a median of {median(shares):.1%} of its tokens (mean {fmean(shares):.1%}, "
            f"most {max(shares):.1%}); per_bin at the same cost {fmean(per_bin_agreed):.1%}"
        )


def model_scores(folder: Path) -> dict[str, list[ScoredRow]]:
    """Each model's rows up to 128k, which every model ran."""
    bins = {entry.row: entry.bin for entry in pinned_entries() if entry.needles == 8}
    sizes = {
        int(record["row"]): int(record["prompt_tokens"])
        for record in _table(folder / "row_sizes.csv")
        if record["needles"] == "8"
    }
    models = defaultdict(list)
    for record in _table(folder / "model_scores.csv"):
        row = int(record["row"])
        if bins[row] in TO_128K:
            scored = ScoredRow(bin=bins[row], score=float(record["score"]), tokens=sizes[row])
            models[record["model"]].append(scored)
    return models


def _table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _trial(rows: list[ScoredRow], threshold: float, rng: Random) -> Trial:
    """Search one model's rows once, under new ids, which give the search a new order."""
    named = {f"{rng.random()}": row for row in rng.sample(rows, len(rows))}
    cells = {bin: [id for id, row in named.items() if row.bin == bin] for bin in TO_128K}
    scores = {id: exactly(row.score) for id, row in named.items()}

    def by_means(some: Bins) -> Length:
        means = {bin: mean_of_bounds(scores[id] for id in ids) for bin, ids in some.items()}
        return length_by_means(means, threshold)

    full = by_means(cells)
    placed = search(cells, scores, threshold)
    searched_tokens = sum(named[id].tokens for each in placed for id in each.rows)
    share = searched_tokens / sum(row.tokens for row in rows)
    even_cells = {bin: ids[: max(round(share * len(ids)), 1)] for bin, ids in cells.items()}
    per_bin = by_means(even_cells)
    return Trial(search_agreed=length_of(placed) == full, share=share, per_bin_agreed=per_bin == full)
