"""How often the rules on truncation are right, on real models' token counts. It needs `../shared/data`."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import fmean

from tests.support.truncating import honest_selections_flagged, real_counts, windows


def error_rates(folder: Path, trials: int = 20_000) -> Iterator[str]:
    runs, rng = real_counts(folder), Random(1)
    yield f"{honest_selections_flagged(runs, rng, trials)} of {trials:,} honest selections flagged"
    found = list(windows(runs, rng, trials))
    for low, high in ((4096, 2**18), (4096, 8192), (8192, 16384), (16384, 2**18)):
        some = [(truncated, flagged) for window, truncated, flagged in found if low <= window < high]
        caught = fmean(len(truncated & flagged) >= 0.9 * len(truncated) for truncated, flagged in some)
        whole = fmean(len(flagged - truncated) for truncated, flagged in some)
        yield (
            f"{len(some):,} windows of {low:,} to {high:,} tokens: {caught:.1%} found with at least 90% of "
            f"their truncated rows, and with a mean of {whole:.1f} whole rows"
        )
