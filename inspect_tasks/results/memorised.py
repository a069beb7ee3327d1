"""Whether a model gives the published answers to rows whose needles were reshuffled (`deal`)."""

from collections.abc import Sequence
from typing import NamedTuple

from inspect_tasks.logs.samples import LoggedSample

_SIGNIFICANCE = 0.01


class PublishedAnswers(NamedTuple):
    """How often a wrong needle in a dealt run is the published answer."""

    wrong_needles: int
    published: int
    by_chance: float
    p_value: float

    @property
    def seem_memorised(self) -> bool:
        return self.p_value < _SIGNIFICANCE


def published_answers(samples: Sequence[LoggedSample]) -> PublishedAnswers:
    """Each depth in a conversation counts once, since its epochs and its other rows share one deal."""
    wrong = {
        (each.row.conversation, each.row.depth): (bool(each.outcome.published), each.outcome.published_chance)
        for each in samples
        if each.outcome.published_chance
    }
    return against_chance(list(wrong.values()))


def against_chance(wrong: Sequence[tuple[bool, float]]) -> PublishedAnswers:
    """Count the wrong needles that are the published answer, and test that count against chance.

    Args:
        wrong: For each wrong needle, whether it is the published answer, and the chance of that.
    """
    published = sum(is_published for is_published, _ in wrong)
    chances = [chance for _, chance in wrong]
    p_value = 1.0
    if published:
        # Imported here, as it takes longer to import than most reports take to make.
        from scipy.stats import poisson_binom

        # Not sf(), which gives 0 for anything below 1e-16.
        p_value = min(float(poisson_binom.pmf(range(published, len(wrong) + 1), chances).sum()), 1.0)
    return PublishedAnswers(len(wrong), published, by_chance=sum(chances), p_value=p_value)
