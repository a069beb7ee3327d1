"""How often a gate would pass a candidate that differs from its baseline only by chance."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from statistics import fmean

from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.regression.findings import Margins, PairedRow
from inspect_tasks.stats.scores import exactly

_TRIALS = 40


def pass_rate(rows: Sequence[PairedRow], margins: Margins, varying: float) -> float:
    """The share of simulated candidates that pass, where this share of their answers is drawn anew.

    A group of needles draws from another of its bin and size, so that its rows vary as much together as the
    baseline's scores do.
    """
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    alike = defaultdict(list)
    for group in groups.values():
        alike[group[0].bin, len(group)].append(group)
    rng = Random(0)

    def passes() -> bool:
        candidate = []
        for group in groups.values():
            for row, other in zip(group, rng.choice(alike[group[0].bin, len(group)]), strict=True):
                drawn = other if rng.random() < varying and not row.baseline_refused else row
                score = exactly(drawn.baseline.low)
                candidate.append(row._replace(candidate=score, candidate_refused=row.baseline_refused))
        return GateRule(candidate, margins).findings().verdict == "pass"

    return fmean(passes() for _ in range(_TRIALS))
