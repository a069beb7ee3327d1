"""The search while it runs: the rows that it needs next, and what it tells the user."""

from collections.abc import Sequence
from typing import Self

from inspect_tasks.logs.statuses import SampleStatus
from inspect_tasks.mrcr_data.bins import by_needles
from inspect_tasks.mrcr_data.rows import Data, ids_by_cell
from inspect_tasks.mrcr_run.live_run import Answer, LiveRun
from inspect_tasks.mrcr_stopping.sample_source import Step, what_it_took
from inspect_tasks.mrcr_stopping.search import Placed, length_of, search


class Search:
    """A `Rule` that seeks the usable length of each needle count."""

    name = "search"
    argument = "threshold"

    def __init__(self, data: Data, threshold: float) -> None:
        self._data = data
        self._ended: dict[str, SampleStatus] = {}
        self._threshold = threshold
        self._bins = by_needles(ids_by_cell(data.rows))

    def begin(self, run: LiveRun) -> None:
        """Any run can search."""

    def for_a_run(self) -> Self:
        return type(self)(self._data, self._threshold)

    def record(self, each: SampleStatus) -> None:
        self._ended[each.sample.id] = each

    def step(self) -> Step:
        rows, counters, news = [], {}, []
        for needles, placed in self._placed().items():
            count = len(self._ended.keys() & placed[-1].rows)
            counters[f"{needles} needles"] = f"{placed[-1].bin.label}, {count} rows"
            for bin, side, ids in placed:
                rows += ids
                if side != "open":
                    size = len(self._bins[needles][bin])
                    where = side if side == "undecided" else f"{side} {self._threshold:g}"
                    news.append(f"{needles} needles: {bin.label} is {where} after {len(ids)} of {size} rows")
        return Step(rows, counters, news)

    def answer(self) -> Answer:
        answer = Answer()
        for needles, placed in self._placed().items():
            tokens = {row.id: row.tokens for row in self._data.rows if row.needles == needles}
            length = length_of(placed)
            line = (
                f"{needles} needles: the usable length on these rows is {length.in_words} "
                f"({self._grounds(placed)}). The risk that a full run would give another length is at "
                f"most 5%. The search ran {len(tokens.keys() & self._ended):,} of {len(tokens):,} rows. "
                f"{what_it_took(tokens, self._ended.values())}"
            )
            if length.decided:
                answer.effective_lengths[needles] = length.tokens, length.exact
                line += f" The log's metric k@{needles}n is that length in units of 1,024 tokens."
            answer.lines.append(line)
        return answer

    def _placed(self) -> dict[int, list[Placed]]:
        results = {id: each.bounds for id, each in self._ended.items()}
        return {needles: search(bins, results, self._threshold) for needles, bins in self._bins.items()}

    def _grounds(self, placed: Sequence[Placed]) -> str:
        last = placed[-1]
        passed = [
            f"{each.bin.label} is at or above {self._threshold:g}" for each in placed if each.side == "above"
        ]
        beyond = {
            "above": "no longer bin was selected",
            "below": f"{last.bin.label} is below {self._threshold:g}",
            "undecided": f"{last.bin.label} is undecided, as too many of its rows are doubtful or missing",
            "open": f"{last.bin.label} is undecided, as the run ended early",
        }[last.side]
        return "; ".join([*passed[-1:], beyond])
