"""The argument `solved`, which says what counts as solved where a high score does not."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from inspect_ai.scorer import Score

from inspect_tasks.inputs.arguments import items, number, refusal
from inspect_tasks.inputs.python_files import calling, function_in, running, split_reference
from inspect_tasks.scorers.deciding_score import as_number, deciding_score, deciding_value

SolvedFunction = Callable[[dict[str, Score]], bool]
Solved = str | float | list[str | float] | SolvedFunction
"""Values of the deciding score, a bound such as `<=0.2`, or a function of the base's scores by name."""

_ALLOWED = "values of the score such as 0 or yes,partly; a bound such as '<=0.2'; or file.py@function"
_BOUND = re.compile(r"([<>]=?)\s*(.*)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LITERAL = re.compile(r"true|false|[+-]?[\d.]+", re.IGNORECASE)


@dataclass(frozen=True)
class SolvedRule:
    text: str
    """As the log has it: the values, the bound, or the function's name with `()`."""
    function: SolvedFunction | None = None

    @classmethod
    def parse(cls, given: object) -> Self:
        if callable(given):
            return cls(f"{getattr(given, '__name__', type(given).__name__)}()", given)
        if isinstance(given, str) and (reference := split_reference(given)):
            with running("solved", reference[0]) as module:
                return cls(f"{given}()", function_in(module, "solved", reference[1]))
        values = [str(each).strip() for each in items(given)]
        if isinstance(given, Mapping) or not (values and all(values)):
            raise refusal("solved", given, _ALLOWED)
        if any(map(_BOUND.fullmatch, values)):
            if len(values) > 1:
                raise refusal("solved", given, "one bound, or else file.py@function")
            number("solved", values[0].lstrip("<>="))
        return cls(",".join(values))

    def score(self, scores: Mapping[str, Score | None], score_key: str | None) -> float | None:
        """1 if an attempt with these scores is solved, and 0 if not; None if it could not be graded."""
        values = {name: score.value if score else None for name, score in scores.items()}
        value = deciding_value(values, score_key, may_be_a_dict=self.function is not None)
        if value is None:
            return None
        if self.function:
            with calling(f"solved function {self.text}"):
                return float(bool(self.function({name: score for name, score in scores.items() if score})))
        if bound := _BOUND.fullmatch(self.text):
            return float(_COMPARISONS[bound[1]](deciding_score(values, score_key) or 0, float(bound[2])))
        return float(any(_is(value, wanted) for wanted in self.text.split(",")))


def _is(value: object, wanted: str) -> bool:
    """Whether a score has a value. A number matches any grade that Inspect reads so: 0 matches `I`."""
    if str(value).strip().casefold() == wanted.casefold():
        return True
    # `-T` has made a boolean of `yes` or `no`.
    return bool(_LITERAL.fullmatch(wanted)) and as_number(wanted) == as_number(value) is not None
