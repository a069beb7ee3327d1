"""Where an MRCR run's points went: what each outcome cost its mean."""

from collections.abc import Iterable, Sequence
from math import fsum

from inspect_tasks.logs.mrcr_rows import MrcrRow
from inspect_tasks.results.mrcr import MrcrRun
from inspect_tasks.scorers.mrcr.diagnosis import Outcome
from inspect_tasks.scorers.mrcr.view import LOOKS
from inspect_tasks.stats.scores import mean_of


def lost_by_outcome(run: MrcrRun, rows: Sequence[MrcrRow]) -> dict[str, float] | None:
    """What each outcome cost the mean of some rows. These add up to 1 minus the mean; None if it has none."""
    if run.stopped_early or mean_of(run.scores(rows)) is None:
        return None
    losses: dict[str, list[float]] = {outcome.value: [] for outcome in Outcome}
    scored = 0
    for row in run.in_means(rows):
        epochs = [(epoch.sample.label, score) for epoch in row.epochs if (score := epoch.score()) is not None]
        scored += bool(epochs)
        for outcome, score in epochs:
            losses.setdefault(outcome or Outcome.OTHER, []).append((1 - score) / len(epochs))
    return {outcome: fsum(each) / scored for outcome, each in losses.items()}


def outcomes_key(names: Iterable[str]) -> list[str]:
    """What each outcome among these names stands for."""
    meanings = [f"{name}: {LOOKS[name].in_words}" for name in names if name in LOOKS]
    return [f"{'; '.join(meanings)}."] if meanings else []
