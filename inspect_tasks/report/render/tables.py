"""A report as sections of tables, which every format but JSON renders."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import MrcrRun, RetryRun, Run

Line = Mapping[str, object]


class Table(NamedTuple):
    name: str
    title: str
    rows: Sequence[Line]


class Section(NamedTuple):
    title: str
    facts: dict[str, str]
    tables: list[Table]


def sections(report: Report) -> list[Section]:
    found = []
    for run in (run.fields for run in report.runs):
        tables = _mrcr_tables(run) if run["task"] == "mrcr" else _retry_tables(run)
        tables.insert(0, Table("warnings", "Warnings", run["warnings"]))
        task = "MRCR" if run["task"] == "mrcr" else "retry"
        title = f"Run {run['label']} ({task}{', partial' * run['partial']})"
        found.append(Section(title, facts(run), [table for table in tables if table.rows]))
    equal_tokens = [each for each in report.comparisons if "tokens" in each]
    others = [each for each in report.comparisons if "tokens" not in each]
    tables = [
        Table("differences", "a minus b on the rows that both scored, with 95% intervals", others),
        Table("equal_tokens", "The same at equal tokens for a sample", equal_tokens),
    ]
    return found + [Section("Paired differences", {}, [table for table in tables if table.rows])] * bool(
        others
    )


def facts(run: Run) -> dict[str, str]:
    status = f"{'partial' if run['partial'] else 'complete'} (log status {run['status']})"
    return {
        "model": run["model"],
        "data": run["data"],
        "selection": _pairs(run["selection"]) or "the source's default",
        "settings": _pairs(run["settings"]) or "the provider's defaults",
        "tools": "yes" if run["tools"] else "no",
        "status": f"{status}, {run['scored']} of {run['selected']} rows scored, {run['errors']} failed",
        "log": run["log"],
    }


def text_of(value: object) -> str:
    if value is None:
        return "-"
    text = (
        f"{value:.3f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    )
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _pairs(values: Line) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in values.items()
    )


def _mrcr_tables(run: MrcrRun) -> list[Table]:
    overall = _picked(run, "mean", "low", "high", "lenient", "scored", "selected")
    cumulative = [{"needles": int(needles), **fields} for needles, fields in run["to_128k"].items()]
    areas = [
        {"needles": int(needles), "auc_128k": area["128k"], "auc_1m": area.get("1m")}
        for needles, area in run["auc"].items()
        if area
    ]
    return [
        Table("overall", "Official score with its 95% interval, and the lenient score", [overall]),
        Table("cells", "By needles and bin", run["cells"]),
        Table("to_128k", "Cumulative mean to 128k", cumulative),
        Table("auc", "AUC: area under the curve", areas),
        Table("outcomes", "Outcomes", _shares("outcome", run["outcomes"], sum(run["outcomes"].values()))),
    ]


def _retry_tables(run: RetryRun) -> list[Table]:
    overall = {"reward": run["mean"]} | _picked(run, "low", "high", "scored", "selected", "tokens")
    solved = [
        {"attempt": row["attempt"], "solved": row["mean"], "low": row["low"], "high": row["high"]}
        | {"spent": row["spent"] and round(row["spent"])}
        | (_picked(row, "elimination", "guessing") if row["elimination"] is not None else {})
        for row in run["attempts"]
    ]
    tokens = [
        _picked(row, "attempt", "made", "mean_tokens", "tokens", "feedback_tokens") for row in run["attempts"]
    ]
    changed = {"repeated": run["repeated"], "worse": run["worse"]}
    changed |= {"right_to_wrong": run["right_to_wrong"], "wrong_to_right": run["wrong_to_right"]}
    changes = _shares("answer", changed, run["retries"])
    mistakes = {"false_accepts": run["false_accepts"], "false_rejects": run["false_rejects"]}
    rewards: dict[float, dict[str, object]] = {}
    for row in run["rewards"]:
        line = rewards.setdefault(row["penalty"], {"penalty": row["penalty"]})
        line[f"max_attempts={row['max_attempts']}"] = row["reward"]
    return [
        Table("overall", "Reward with its 95% interval", [overall]),
        Table("solved", "Share solved after each attempt, with 95% intervals, and mean tokens spent", solved),
        Table("tokens", "Tokens of each attempt", tokens),
        Table("stops", "Why the loop stopped", _shares("stop", run["stops"], sum(run["stops"].values()))),
        Table("changes", f"Of {run['retries']} attempts after the first", changes),
        Table(
            "verifier",
            f"Of {run['verified']} verdicts of the verifier",
            _shares("mistake", mistakes, run["verified"]),
        ),
        Table("rewards", "Reward under other penalties and fewer attempts", list(rewards.values())),
    ]


def _picked(line: Line, *names: str) -> dict[str, object]:
    return {name: line[name] for name in names}


def _shares(column: str, counts: dict[str, int], total: int) -> list[Line]:
    return [{column: name, "count": count, "share": count / total} for name, count in counts.items() if total]
