"""What `inspect-tasks compare` prints: one screen for people, or JSON."""

import json
from statistics import fmean
from typing import NamedTuple

from inspect_tasks.core.arguments import listing
from inspect_tasks.core.bounds import ANY_SCORE
from inspect_tasks.data.bins import Bin
from inspect_tasks.report.pairing import Pairing, Side
from inspect_tasks.report.regression import Decision, Finding
from inspect_tasks.report.render.cells import Line, Section, Shown, Table
from inspect_tasks.report.render.reasons import headline, reasons, what_would_decide

_MOVED = 0.1
"""A row got better or worse if its score moved by more than this. Whitespace alone moves it by less."""
_WORST_SHOWN = 5
_BINS_TITLE = "Each bin, with its 95% interval, whose high end allows for the number of bins"


class _Scores(NamedTuple):
    """A row that has a score in both runs."""

    id: str
    bin: Bin
    baseline: float
    candidate: float

    @property
    def difference(self) -> float:
        return self.candidate - self.baseline


def verdict_section(pairing: Pairing, decision: Decision) -> Section:
    scores = _scores(pairing, decision.overall)
    low, high = decision.overall.interval
    difference, recovery = _difference(scores), _recovery(scores)
    shown = "none" if difference is None else f"{difference:+.3f}"
    better, worse, changed = map(len, _flipped(pairing, scores).values())
    facts = {
        "difference": f"{shown} [{low:+.3f}, {high:+.3f}], candidate minus baseline",
        "recovery": "none" if recovery is None else f"{recovery:.1%} of the baseline",
        "rows": f"{len(scores):,} paired: {better:,} better and {worse:,} worse by more than {_MOVED}, "
        f"{changed:,} with another answer",
        "data": pairing.baseline.run.fields["data"],
        "differ in": listing(pairing.differences) or "nothing that the logs show",
    }
    tables = [
        Table("bins", _BINS_TITLE, [_bin_line(pairing, bin, each) for bin, each in decision.bins.items()]),
        Table("worst", "The rows that lost most", _worst(pairing, scores)),
    ]
    notes = what_would_decide(pairing, decision)
    notes += [f"Not paired: {count:,} rows that {reason}." for reason, count in pairing.left_out.items()]
    notes += _warnings(pairing.baseline, other=pairing.candidate)
    notes += _warnings(pairing.candidate, other=pairing.baseline)
    return Section(headline(decision), facts, [table for table in tables if table.rows], notes)


def verdict_json(pairing: Pairing, decision: Decision) -> str:
    bins = [
        {"bin": bin.label, **_figures(pairing, finding), "fails": finding.verdict == "fail"}
        for bin, finding in decision.bins.items()
    ]
    sides = pairing.baseline, pairing.candidate
    content = {
        "verdict": decision.verdict,
        "margin": decision.margins.overall,
        "bin_margin": decision.margins.in_a_bin,
        **_figures(pairing, decision.overall),
        "bins": bins,
        "flipped": _flipped(pairing, _scores(pairing, decision.overall)),
        "reasons": reasons(pairing, decision),
        "warnings": [{"run": side.role, **each} for side in sides for each in side.run.fields["warnings"]],
    }
    return json.dumps(content, indent=2) + "\n"


def _scores(pairing: Pairing, finding: Finding) -> list[_Scores]:
    """The rows that have a score in both runs; none if a run has no graded or refused row among them."""
    rows = finding.rows
    if all(row.baseline == ANY_SCORE for row in rows) or all(row.candidate == ANY_SCORE for row in rows):
        return []
    found = []
    for row in rows:
        before, after = pairing.baseline.result(row.id).score, pairing.candidate.result(row.id).score
        if before is not None and after is not None:
            found.append(_Scores(row.id, row.bin, before, after))
    return found


def _figures(pairing: Pairing, finding: Finding) -> dict[str, float | None]:
    scores = _scores(pairing, finding)
    return {
        "difference": _difference(scores),
        **finding.interval._asdict(),
        "recovery": _recovery(scores),
        "rows": len(scores),
    }


def _difference(scores: list[_Scores]) -> float | None:
    return fmean(row.difference for row in scores) if scores else None


def _recovery(scores: list[_Scores]) -> float | None:
    baseline = sum(row.baseline for row in scores)
    return sum(row.candidate for row in scores) / baseline if baseline else None


def _flipped(pairing: Pairing, scores: list[_Scores]) -> dict[str, list[str]]:
    """The ids of the rows that got better, got worse, and changed their answer; largest moves first."""
    rows = sorted(scores, key=lambda row: (-abs(row.difference), row.id))
    before, after = pairing.baseline.results, pairing.candidate.results
    return {
        "better": [row.id for row in rows if row.difference > _MOVED],
        "worse": [row.id for row in rows if row.difference < -_MOVED],
        "changed": [row.id for row in rows if before[row.id].answers != after[row.id].answers],
    }


def _bin_line(pairing: Pairing, bin: Bin, finding: Finding) -> Line:
    scores = _scores(pairing, finding)
    return {
        "bin": bin.label,
        "rows": len(scores),
        "baseline": fmean(row.baseline for row in scores) if scores else None,
        "candidate": fmean(row.candidate for row in scores) if scores else None,
        "difference": Shown(_difference(scores), signed=True),
        "low": Shown(finding.interval.low, signed=True),
        "high": Shown(finding.interval.high, signed=True),
        "verdict": finding.verdict,
    }


def _worst(pairing: Pairing, scores: list[_Scores]) -> list[Line]:
    rows = {row.id: row for row in scores}
    return [
        {
            "row": id,
            "bin": rows[id].bin.label,
            "baseline": f"{rows[id].baseline:.3f} {listing(pairing.baseline.results[id].outcomes)}",
            "candidate": f"{rows[id].candidate:.3f} {listing(pairing.candidate.results[id].outcomes)}",
        }
        for id in _flipped(pairing, scores)["worse"][:_WORST_SHOWN]
    ]


def _warnings(side: Side, other: Side) -> list[str]:
    """A line for each of a run's warnings, which says whether the other run has it too."""
    others = {warning["kind"] for warning in other.run.fields["warnings"]}
    lines = []
    for warning in side.run.fields["warnings"]:
        whose = f"the {side.role}" if warning["kind"] in others else f"only the {side.role}"
        lines.append(
            f"Warning {warning['kind']} in {whose} (rows: {warning['rows']:,}). {warning['message']}"
        )
    return side.notes + lines
