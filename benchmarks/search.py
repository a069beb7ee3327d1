"""Searches replayed on real models' scores, against the full run's answer. It needs `../shared/data`."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import fmean, median

from inspect_tasks.data.bins import TO_128K, Bin
from inspect_tasks.data.search import by_means, length_of, search
from inspect_tasks.data.sources.openai import pinned_entries

Scored = list[tuple[Bin, float, int]]
"""Each row's bin, score and tokens."""


def replay(folder: Path, trials: int = 100) -> Iterator[str]:
    for threshold in (0.5, 0.8):
        rng = Random(0)
        found = [_trial(rows, threshold, rng) for rows in _models(folder).values() for _ in range(trials)]
        agreed, shares, evenly = zip(*found, strict=True)
        yield (
            f"threshold {threshold}: the full run's answer in {fmean(agreed):.1%} of {len(found):,} trials, "
            f"for a median of {median(shares):.1%} of its tokens (mean {fmean(shares):.1%}, "
            f"most {max(shares):.1%}); per_bin at the same cost {fmean(evenly):.1%}"
        )


def _models(folder: Path) -> dict[str, Scored]:
    """The rows up to 128k, which every model ran."""
    bins = {entry.row: entry.bin for entry in pinned_entries() if entry.needles == 8}
    sizes = {
        int(r["row"]): int(r["prompt_tokens"])
        for r in _table(folder / "row_sizes.csv")
        if r["needles"] == "8"
    }
    models = defaultdict(list)
    for record in _table(folder / "model_scores.csv"):
        if bins[row := int(record["row"])] in TO_128K:
            models[record["model"]].append((bins[row], float(record["score"]), sizes[row]))
    return models


def _table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def _trial(rows: Scored, threshold: float, rng: Random) -> tuple[bool, float, bool]:
    """New ids give the search a new order."""
    named = {f"{rng.random()}": row for row in rng.sample(rows, len(rows))}
    cells = {bin: [id for id, row in named.items() if row[0] == bin] for bin in TO_128K}
    scores = {id: row[1] for id, row in named.items()}
    full, placed = length_of(by_means(cells, scores, threshold)), search(cells, scores, threshold)
    share = sum(named[id][2] for each in placed for id in each.rows) / sum(row[2] for row in rows)
    even = {bin: ids[: max(round(share * len(ids)), 1)] for bin, ids in cells.items()}
    return length_of(placed) == full, share, length_of(by_means(even, scores, threshold)) == full
