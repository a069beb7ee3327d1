"""Whether a model gives the published answers to rows that were dealt afresh."""

from collections.abc import Sequence

import numpy as np
from inspect_ai.log import EvalSampleSummary

from inspect_tasks.report.figures import PublishedAnswers, RunWarning
from inspect_tasks.report.logs import outcome_metadata
from inspect_tasks.report.runs import AnyReport, is_deal_of

_SIGNIFICANCE = 0.01
_MEMORISED = (
    "Far more wrong needles in dealt rows are the published answer than chance allows, so the model seems "
    "to have memorised these rows. Distrust its scores on the published ones."
)


def published_answers(samples: Sequence[EvalSampleSummary]) -> PublishedAnswers:
    """How often the wrong needles among these samples are the published answer.

    Each depth in a conversation counts once, since its epochs and its other rows share one deal.
    """
    wrong: dict[tuple[str, float], tuple[bool, float]] = {}
    for sample in samples:
        outcome = outcome_metadata(sample)
        if outcome.get("published_chance"):
            needle = sample.metadata["conversation"], sample.metadata["depth"]
            wrong[needle] = outcome["published"], outcome["published_chance"]
    return against_chance(list(wrong.values()))


def against_chance(wrong: Sequence[tuple[bool, float]]) -> PublishedAnswers:
    """Count the wrong needles that are the published answer, and test that count against chance.

    Args:
        wrong: For each wrong needle, whether it is the published answer, and the chance of that.
    """
    # Entry n is the probability that exactly n are the published answer by chance.
    distribution = np.ones(1)
    for _, chance in wrong:
        distribution = np.convolve(distribution, [1 - chance, chance])
    published = sum(is_published for is_published, _ in wrong)
    return PublishedAnswers(
        wrong_needles=len(wrong),
        published=published,
        by_chance=sum(chance for _, chance in wrong),
        p_value=min(float(distribution[published:].sum()), 1.0),
    )


def recall_warnings(found: PublishedAnswers | None) -> list[RunWarning]:
    if found is None or found["p_value"] >= _SIGNIFICANCE:
        return []
    return [RunWarning(kind="memorised", rows=found["published"], message=_MEMORISED)]


def mark_published_scores(runs: Sequence[AnyReport]) -> None:
    """Give a dealt run's warning to its model's runs on the published rows, whose scores it puts in doubt."""
    for run in runs:
        fields = run.fields
        deals = [other for other in runs if is_deal_of(other, run)]
        found = [each for other in deals for each in other.fields["warnings"] if each["kind"] == "memorised"]
        if found and fields["task"] == "mrcr":
            fields["warnings"].append(RunWarning(kind="memorised", rows=fields["scored"], message=_MEMORISED))
            published = fields["published_questions"]
            for cell in fields["cells"] + (published["cells"] if published else []):
                cell["warnings"].append("memorised")
