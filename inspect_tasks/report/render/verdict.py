"""What `inspect-tasks compare` prints: one screen for people, or JSON."""

import json
from statistics import fmean

from inspect_tasks.core.arguments import listing
from inspect_tasks.report.pairing import Pairing, Side
from inspect_tasks.report.regression import Decision, PairedRow, further_rows
from inspect_tasks.report.render.cells import Line, Section, Shown, Table
from inspect_tasks.report.statistics import Estimate

_MOVED = 0.1
"""A row got better or worse if its score moved by more than this. Whitespace alone moves it by less."""
_WORST_SHOWN = 5
_IDS_SHOWN = 20


def verdict_section(pairing: Pairing, decision: Decision, margin: float) -> Section:
    _, low, high = decision.overall
    recovery = _recovery(pairing.rows)
    better, worse, changed = map(len, _flipped(pairing).values())
    facts = {
        "difference": f"{decision.overall.mean:+.3f} [{low:+.3f}, {high:+.3f}], candidate minus baseline",
        "recovery": "none, as the baseline scores 0"
        if recovery is None
        else f"{recovery:.1%} of the baseline",
        "rows": f"{len(pairing.rows):,} paired: {better:,} better and {worse:,} worse by more than {_MOVED}, "
        f"{changed:,} with another answer",
        "data": pairing.baseline.run.fields["data"],
        "differ in": listing(pairing.differences) or "nothing that the logs show",
    }
    bins = [
        _bin_line(each.bin.label, each.rows, each.estimate, "fails" if each.fails else "")
        for each in decision.bins
    ]
    tables = [
        Table("bins", "Each bin, with 95% intervals that allow for the number of bins", bins),
        Table("worst", "The rows that lost most", _worst(pairing)),
    ]
    return Section(
        title=_sentence(pairing, decision, margin),
        facts=facts,
        notes=_cautions(pairing, decision, margin),
        tables=[table for table in tables if table.rows],
    )


def _sentence(pairing: Pairing, decision: Decision, margin: float) -> str:
    """The verdict, and its ground."""
    if decision.verdict == "pass":
        return f"pass: the candidate is not worse than the baseline by more than {margin:g}."
    if decision.verdict == "fail":
        places = ["overall"] if decision.overall.high < -margin else []
        places += [f"in {each.bin.label}" for each in decision.bins if each.fails]
        return (
            f"fail: the candidate is worse than the baseline by more than {margin:g}, {' and '.join(places)}."
        )
    if pairing.missing:
        return f"undecided: the candidate has no result for {len(pairing.missing):,} of the baseline's rows."
    return f"undecided: these rows cannot tell whether the candidate is worse by more than {margin:g}."


def _cautions(pairing: Pairing, decision: Decision, margin: float) -> list[str]:
    """What would decide, what was left out, and each run's warnings."""
    lines = []
    if pairing.missing:
        ids = ",".join(pairing.missing[:_IDS_SHOWN])
        more = len(pairing.missing) - _IDS_SHOWN
        and_more = f" and {more:,} more" if more > 0 else ""
        lines.append(
            f"The candidate lacks the rows {ids}{and_more}. Run them with inspect eval-retry if they "
            "failed, or else with -T skip=LOG, and give the folder that holds both logs."
        )
    elif decision.verdict == "undecided":
        lines.append(_what_would_decide(pairing.rows, margin))
    lines += [f"Not paired: {count:,} rows that {reason}." for reason, count in pairing.left_out.items()]
    lines += _warnings("baseline", pairing.baseline, other=pairing.candidate)
    lines += _warnings("candidate", pairing.candidate, other=pairing.baseline)
    return lines


def verdict_json(pairing: Pairing, decision: Decision, margin: float) -> str:
    bins = [
        {"bin": each.bin.label, **_figures(each.rows, each.estimate), "fails": each.fails}
        for each in decision.bins
    ]
    content = {
        "verdict": decision.verdict,
        "margin": margin,
        **_figures(pairing.rows, decision.overall),
        "bins": bins,
        "flipped": _flipped(pairing),
    }
    return json.dumps(content, indent=2) + "\n"


def _figures(rows: list[PairedRow], estimate: Estimate) -> dict[str, float | None]:
    mean, low, high = estimate
    return {"difference": mean, "low": low, "high": high, "recovery": _recovery(rows), "rows": len(rows)}


def _recovery(rows: list[PairedRow]) -> float | None:
    baseline = fmean(row.baseline for row in rows)
    return fmean(row.candidate for row in rows) / baseline if baseline else None


def _flipped(pairing: Pairing) -> dict[str, list[str]]:
    """The ids of the rows that got better, got worse, and changed their answer; largest moves first."""
    rows = sorted(pairing.rows, key=lambda row: abs(row.difference), reverse=True)
    before, after = pairing.baseline.results, pairing.candidate.results
    return {
        "better": [row.id for row in rows if row.difference > _MOVED],
        "worse": [row.id for row in rows if row.difference < -_MOVED],
        "changed": [row.id for row in rows if before[row.id].answers != after[row.id].answers],
    }


def _bin_line(label: str, rows: list[PairedRow], estimate: Estimate, verdict: str) -> Line:
    return {
        "bin": label,
        "rows": len(rows),
        "baseline": fmean(row.baseline for row in rows),
        "candidate": fmean(row.candidate for row in rows),
        "difference": Shown(estimate.mean, signed=True),
        "low": Shown(estimate.low, signed=True),
        "high": Shown(estimate.high, signed=True),
        "": verdict,
    }


def _worst(pairing: Pairing) -> list[Line]:
    rows = {row.id: row for row in pairing.rows}
    return [
        {
            "row": id,
            "bin": rows[id].bin.label,
            "baseline": f"{rows[id].baseline:.3f} {listing(pairing.baseline.results[id].outcomes)}",
            "candidate": f"{rows[id].candidate:.3f} {listing(pairing.candidate.results[id].outcomes)}",
        }
        for id in _flipped(pairing)["worse"][:_WORST_SHOWN]
    ]


def _what_would_decide(rows: list[PairedRow], margin: float) -> str:
    if len({row.conversation for row in rows}) == 1:
        return (
            "The rows are all of one conversation, which gives no interval. Run rows of more conversations."
        )
    more = further_rows(rows, margin)
    if more is None:
        return "The difference lies so near the margin that more rows are unlikely to decide."
    rounded = float(f"{more:.2g}")
    return f"If further rows are like these, about {rounded:,.0f} more in both runs would decide."


def _warnings(role: str, side: Side, other: Side) -> list[str]:
    """A line for each of a run's warnings, which says whether the other run has it too."""
    others = {warning["kind"] for warning in other.run.fields["warnings"]}
    lines = []
    for warning in side.run.fields["warnings"]:
        whose = f"the {role}" if warning["kind"] in others else f"only the {role}"
        lines.append(
            f"Warning {warning['kind']} in {whose} (rows: {warning['rows']:,}). {warning['message']}"
        )
    return side.notes + lines
