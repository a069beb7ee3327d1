"""The first table of retries on the same data."""

from collections import defaultdict
from collections.abc import Sequence

from inspect_tasks.report.curves import Curve, gain
from inspect_tasks.report.render.cells import Line, Shown, Table, signed
from inspect_tasks.report.render.footnotes import Marks, letters
from inspect_tasks.report.render.lines import (
    about_epochs,
    dollars,
    if_few,
    source_of,
    with_interval,
    without_empty_columns,
)
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport, estimate

_TITLE = "Share solved after each attempt, its gain, and reward, with 95% intervals; best run first"
_KNOWS = ". A loop that is stopped by the answer key knows what a user would not, and gains by chance too"


def by_attempt(runs: Sequence[RetryReport], marks: Marks) -> Table:
    """A line for each retry, and for a resample also the lines of its other ways to choose an answer."""
    most_attempts = max(len(run.fields["attempts"]) for run in runs)
    columns = ["run", *(f"solved@{k}" for k in range(1, most_attempts + 1))]
    columns += ["gain", "stopped by", "by chance", "reward", "tokens a sample", "cost"]
    blanks: Line = dict.fromkeys(columns, Shown(None))
    most_rows = max(run.fields["scored"] for run in runs)
    lines = [{**blanks, **line} for run in runs for line in _lines(run, most_rows, marks)]
    title = _TITLE + about_epochs([run.fields for run in runs])
    if any(line["stopped by"] == "answer key" for line in lines):
        title += _KNOWS
    return Table("overview", title, without_empty_columns(lines), [source_of(run.fields) for run in runs])


def to_be_compared(runs: Sequence[RetryReport], baseline: AnyReport | None) -> list[list[RetryReport]]:
    """The runs in groups that were stopped alike, or in one if the user named one of them as the baseline."""
    if any(run is baseline for run in runs):
        return [list(runs)]
    groups = defaultdict(list)
    for run in runs:
        groups[run.fields["stopped_by"]].append(run)
    return list(groups.values())


def notes_on(runs: Sequence[RetryReport], baseline: AnyReport | None) -> list[str]:
    """A sentence on each vote and on the differences that are not shown."""
    reasons = {run.fields["label"]: run.fields["why_no_majority"] for run in runs}
    notes = [f"Run {label} has no majority. {reason}" for label, reason in reasons.items() if reason]
    if len(to_be_compared(runs, baseline)) > 1:
        notes.append(
            "Differences are taken between runs that were stopped alike. --baseline gives any other."
        )
    return notes


def other_curves(run: RetryReport) -> dict[str, Curve]:
    """A resample's further curves, by name. If the answer key stops it, any solved is its own curve."""
    curves = {}
    if run.curves.majority:
        curves["majority"] = run.curves.majority
    if run.fields["settings"].get("mode") == "resample" and run.fields["stopped_by"] != "answer key":
        curves["any solved"] = run.curves.any_solved
    return curves


def _lines(run: RetryReport, most_rows: int, marks: Marks) -> list[Line]:
    fields = run.fields
    own_marks = letters((warning["kind"] for warning in fields["warnings"]), marks)
    remark = if_few(fields["scored"], most_rows)
    spent = fields["attempts"][-1]["spent"] if fields["attempts"] else None
    first = {
        "run": fields["label"],
        **_shares(run.curves.solved, own_marks, remark),
        "stopped by": run.fields["stopped_by"],
        "by chance": Shown(_chance(run)),
        "reward": with_interval(fields, own_marks, remark),
        "tokens a sample": Shown(None if spent is None else f"{spent:,.0f}"),
        "cost": dollars(fields["cost"]),
    }
    others = [
        {"run": f"{fields['label']}: {name}", **_shares(curve, own_marks, remark)}
        for name, curve in other_curves(run).items()
    ]
    return [first, *others]


def _shares(curve: Curve, marks: str, remark: str) -> dict[str, Shown]:
    """The share solved after each attempt, and the gain if there is more than one."""
    shares = {f"solved@{k}": with_interval(estimate(rows), marks, remark) for k, rows in enumerate(curve, 1)}
    gained = gain(curve)
    if gained and len(curve) > 1:
        shares["gain"] = signed(**gained, marks=marks)
    return shares


def _chance(run: RetryReport) -> float | None:
    """The share that chance solves by the last attempt. With feedback, it need not repeat a wrong answer."""
    if not run.fields["attempts"]:
        return None
    last = run.fields["attempts"][-1]
    return last["guessing"] if run.fields["settings"]["mode"] == "resample" else last["elimination"]
