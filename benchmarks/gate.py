"""The gate's verdicts and their cost, on real models' scores. It needs `../shared/data`."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, quantiles

from inspect_ai.scorer import Score

from benchmarks.compare import candidate, shares
from benchmarks.search import ScoredRow, model_scores
from inspect_tasks.mrcr_data.bins import TO_1M, TO_128K, Bin
from inspect_tasks.mrcr_data.rows import Data
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.mrcr_stopping.live_gate import Baseline, Gate
from inspect_tasks.mrcr_stopping.sample_source import Progress
from inspect_tasks.regression.findings import Margins, PairedRow
from inspect_tasks.stats.scores import ANY_SCORE, exactly
from tests.support import simulated

Candidate = Callable[[list[ScoredRow], Random], list[PairedRow]]
"""Pairs a model's conversations with a candidate's. A pair's group is its conversation's index."""

_MARGINS = Margins(overall=0.05, in_a_bin=0.1)
_LONGEST = TO_128K[-1:]
_NEEDLES = 8
_SHARED_SEED = 0.15
"""The share of the differences' variance that a shared seed left in the case `real_model`."""


def with_every_needle(
    rows: list[ScoredRow],
    rng: Random,
    redrawn: float,
    correlation: float = 0.15,
    drop: float = 0,
    among: Sequence[Bin] = TO_128K,
) -> list[PairedRow]:
    """Eight questions for each row, with scores drawn from its bin's, and a candidate that redraws some.

    In each run a question takes its conversation's own draw with the root of `correlation` as its chance, so
    that two questions' scores and differences have that correlation. A drop strikes whole conversations,
    which is the hardest case for the gate.
    """
    scores = {bin: [row.score for row in rows if row.bin == bin] for bin in TO_128K}
    chance_of_0 = drop / fmean(row.score for row in rows if row.bin in among)

    def draws(bin: Bin) -> list[float]:
        shared, *own = rng.choices(scores[bin], k=1 + _NEEDLES)
        return [shared if rng.random() < math.sqrt(correlation) else each for each in own]

    paired = []
    for number, row in enumerate(rows):
        is_lost = row.bin in among and rng.random() < chance_of_0
        for question, (before, anew) in enumerate(zip(draws(row.bin), draws(row.bin), strict=True)):
            after = 0 if is_lost else anew if rng.random() < redrawn else before
            id = f"{number}/{question}"
            paired.append(PairedRow(id, row.bin, str(number), exactly(before), exactly(after)))
    return paired


_CANDIDATES: dict[str, Candidate] = {
    "identical": partial(candidate, redrawn=0),
    "a tenth of the rows drawn anew": candidate,
    "the noise left by a shared seed": partial(candidate, redrawn=_SHARED_SEED),
    "30% drawn anew": partial(candidate, redrawn=0.3),
    "all drawn anew": partial(candidate, redrawn=1),
    "0.05 worse": partial(candidate, drop=0.05),
    "0.10 worse in the longest bin alone": partial(candidate, drop=0.1, among=_LONGEST),
    "the same, with no row drawn anew": partial(candidate, drop=0.1, among=_LONGEST, redrawn=0),
    "0.10 worse": partial(candidate, drop=0.1),
    "0.2 worse": partial(candidate, drop=0.2),
    "collapsed": partial(candidate, collapsed=TO_128K),
    "collapsed in the longest bin alone": partial(candidate, collapsed=_LONGEST),
    "every needle, the noise left by a shared seed": partial(with_every_needle, redrawn=_SHARED_SEED),
    "every needle, 30% drawn anew": partial(with_every_needle, redrawn=0.3),
    **{
        f"every needle, all drawn anew at the correlation {each}": partial(
            with_every_needle, redrawn=1, correlation=each
        )
        for each in (0, 0.15, 0.5)
    },
    **{
        f"every needle, {redrawn:.0%} drawn anew, {name}": partial(with_every_needle, redrawn=redrawn, **loss)
        for redrawn in (0.3, 1)
        for name, loss in {
            "0.05 worse": {"drop": 0.05},
            "0.10 worse in the longest bin alone": {"drop": 0.1, "among": _LONGEST},
            "0.10 worse": {"drop": 0.1},
        }.items()
    },
}


def replay_gates(folder: Path, trials: int = 100) -> Iterator[str]:
    models = list(model_scores(folder).values())
    for name, make in _CANDIDATES.items():
        rng = Random(0)
        verdicts, costs = zip(
            *(_trial(rows, make, rng) for rows in models for _ in range(trials)), strict=True
        )
        yield f"{name}: {shares(list(verdicts))}, for {fmean(costs):.1%} of the conversations' tokens"


def _trial(rows: list[ScoredRow], make: Candidate, rng: Random) -> tuple[str, float]:
    """One candidate's verdict, and its share of the tokens. Shuffled rows give the gate a new order."""
    rows = rng.sample(rows, len(rows))
    paired = make(rows, rng)
    rule = GateRule(paired, _MARGINS)
    for row in paired:
        rule.record(row.id, row.candidate, refused=False)
    needed = set(rule.rows_needed())
    spent = sum(rows[int(group)].tokens for group in {row.group for row in paired if row.id in needed})
    return rule.findings().verdict, spent / sum(row.tokens for row in rows)


def time_for_a_reply() -> str:
    """The CPU that a gate takes after a reply, on as many questions as `every_needle` makes of all rows."""
    rng = Random(0)
    conversations = [(bin, needles) for bin in TO_1M for needles in (2, 4, 8) for _ in range(100)]
    rows = [
        PairedRow(f"{number}-q{question}", bin, str(number), exactly(float(rng.random() < 0.7)), ANY_SCORE)
        for number, (bin, needles) in enumerate(conversations)
        for question in range(needles)
    ]
    header = simulated.log([]).header
    gate = Gate(Baseline("", header, rows, {}, ""), Data([], {}), Margins(0.01, 0.02))
    progress = Progress(gate, sent=set(gate.step().rows))
    waiting, by_id, seconds = deque(gate.step().rows), {row.id: row for row in rows}, []
    while waiting:
        row = by_id[waiting.popleft()]
        counts = {
            "tokens_seen": rng.randrange(row.bin.low, row.bin.high),
            "tokens_written": rng.randrange(900),
        }
        scores = {"ratio": Score(value=rng.random() < 0.7), "outcome": Score(value="exact", metadata=counts)}
        sample = simulated.sample(0, scores, row.bin.label, row.group)
        sample.summary.id = row.id
        began = time.process_time()
        waiting += progress.record(sample)[1]
        seconds.append(time.process_time() - began)
    return (
        f"CPU after each of {len(seconds):,} replies, of {len(rows):,} questions: a mean of "
        f"{1000 * fmean(seconds):.1f} ms, {1000 * quantiles(seconds, n=100)[-1]:.1f} ms at the 99th "
        f"percentile, and at most {1000 * max(seconds):.0f} ms"
    )
