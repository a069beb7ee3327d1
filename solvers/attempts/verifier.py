"""What decides to stop, where that is not the score that gives the reward."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from inspect_ai.scorer import Score, Scorer
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_create

from inspect_tasks.inputs.arguments import InputError, listing, refusal
from inspect_tasks.inputs.python_files import calling, function_in, running, split_reference
from inspect_tasks.internals.scoring import metrics_of
from inspect_tasks.scorers.deciding_score import deciding_score
from inspect_tasks.scorers.scales import metrics_by_key, on_its_scale, registered_name
from inspect_tasks.solvers.attempts.watching import scored

_ALLOWED = "a score of the base, as for score_key, or a scorer, as package/name or file.py@name"
_SCALAR_METRICS = {"inspect_ai/accuracy", "inspect_ai/mean", "inspect_ai/frequency"}


class Verified(NamedTuple):
    number: float | None
    score: Score | None
    has_read_target: bool = False


@dataclass(frozen=True)
class Verifier:
    name: str
    scorer: Scorer | None
    """None where `name` is a score of the base."""

    @classmethod
    def parse(cls, given: object) -> Self:
        if callable(given):
            return cls(name=registered_name(given), scorer=given)
        if not (isinstance(given, str) and given):
            raise refusal("verifier", given, _ALLOWED)
        if reference := split_reference(given):
            path, function_name = reference
            with running("verifier", path) as module:
                factory = function_in(module, "verifier", function_name)
                return cls(name=given, scorer=_make_scorer(given, factory))
        if "/" in given:
            factory = partial(registry_create, "scorer", given)
            return cls(name=given, scorer=_make_scorer(given, factory))
        return cls(name=given, scorer=None)

    def check(self, scorers: Mapping[str, Scorer]) -> None:
        """Refuse a name that none of a base's scorers can give. The keys of a dict are known only later."""
        names_a_scorer = self.name.partition(".")[0] in scorers
        if self.scorer is not None or names_a_scorer:
            return
        if all(_gives_a_scalar(scorer) for scorer in scorers.values()):
            raise refusal("verifier", self.name, f"{_ALLOWED}. The base's scores are: {listing(scorers)}")

    async def verify(self, scorer: Scorer, state: TaskState) -> Verified:
        """The verdict of a scorer that is not the base's."""
        with calling(f"verifier {self.name}"):
            score, has_read_target = await scored(scorer, state)
        values = {self.name: on_its_scale(score, scorer, state) if score else None}
        return Verified(deciding_score(values, score_key=None, argument="verifier"), score, has_read_target)


def _make_scorer(name: str, factory: Callable[[], Any]) -> Scorer:
    try:
        scorer: Scorer = factory()
    except Exception as error:
        raise InputError(f"verifier={name} could not be made with no arguments: {error!r}") from error
    if not callable(scorer):
        raise refusal("verifier", name, "a function that is decorated with @scorer")
    return scorer


def _gives_a_scalar(scorer: Scorer) -> bool:
    """Whether a scorer's metrics show that its value is a single one, and not a dict."""
    names = map(registered_name, metrics_of(scorer))
    return not metrics_by_key(scorer) and any(name in _SCALAR_METRICS for name in names)
