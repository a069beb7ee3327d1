"""Whether a model gives the published answers to rows that were dealt afresh."""

from collections.abc import Sequence

import numpy as np
from inspect_ai.log import EvalSampleSummary

from inspect_tasks.report.figures import PublishedAnswers, RunWarning
from inspect_tasks.report.logs import outcome_metadata

_CLEAR = 0.01


def published_answers(samples: Sequence[EvalSampleSummary]) -> PublishedAnswers:
    """Each place in a conversation counts once, since its epochs and its other rows share one deal."""
    wrong = {
        (sample.metadata["conversation"], sample.metadata["depth"]): (
            found["published"],
            found["published_chance"],
        )
        for sample in samples
        if (found := outcome_metadata(sample)).get("published_chance")
    }
    return against_chance(list(wrong.values()))


def against_chance(wrong: Sequence[tuple[bool, float]]) -> PublishedAnswers:
    """From each wrong needle, whether it is the published answer, and the chance of that."""
    counts = np.ones(1)
    for _, chance in wrong:
        counts = np.convolve(counts, [1 - chance, chance])
    published = sum(hit for hit, _ in wrong)
    return PublishedAnswers(
        wrong_needles=len(wrong),
        published=published,
        by_chance=sum(chance for _, chance in wrong),
        p_value=min(float(counts[published:].sum()), 1.0),
    )


def recall_warnings(found: PublishedAnswers | None) -> list[RunWarning]:
    if found is None or found["p_value"] >= _CLEAR:
        return []
    message = (
        "Far more wrong needles are the published answer than chance allows, so the model seems to have "
        "memorised these rows. Distrust its scores on the published ones."
    )
    return [RunWarning(kind="memorised", rows=found["published"], message=message)]
