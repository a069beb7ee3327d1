"""Each run's own tables, and every difference: the details for people, and all of the CSV."""

import json

from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import MrcrRun, RetryRun, Run
from inspect_tasks.report.render.cells import Line, Plain, Section, Table


def data_sections(report: Report) -> list[Section]:
    pairs = [Table("differences", "", report.comparisons)]
    return [*(run_section(run.fields, for_people=False) for run in report.runs), Section("", {}, pairs)]


def run_section(run: Run, for_people: bool) -> Section:
    tables = _mrcr_tables(run) if run["task"] == "mrcr" else _retry_tables(run)
    if for_people:
        tables = [_occurred(table) if table.name in ("outcomes", "stops") else table for table in tables]
    else:
        tables.append(Table("warnings", "", run["warnings"]))
    task = "MRCR" if run["task"] == "mrcr" else "retry"
    title = f"Run {run['label']} ({task}{', partial' * run['partial']})"
    return Section(
        title,
        facts(run) | ({} if for_people else {"label": run["label"]}),
        [table for table in tables if table.rows],
    )


def _occurred(table: Table) -> Table:
    return table._replace(rows=[row for row in table.rows if row["count"]])


def facts(run: Run) -> dict[str, str]:
    state = "partial" if run["partial"] else "complete" if run["scored"] == run["selected"] else "finished"
    status = f"{state} (log status {run['status']})"
    return {
        "model": run["model"],
        "data": run["data"],
        "selection": _pairs(run["selection"]) or "the source's default",
        "settings": _pairs(run["settings"]) or "the provider's defaults",
        "tools": "yes" if run["tools"] else "no",
        "status": f"{status}, {run['scored']} of {run['selected']} rows scored, {run['errors']} failed",
        "log": ", ".join(run["logs"]),
        **({"base_url": run["base_url"]} if run["base_url"] else {}),
        **({"tags": ", ".join(run["tags"])} if run["tags"] else {}),
    }


def _pairs(values: Line) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in values.items()
    )


def _mrcr_tables(run: MrcrRun) -> list[Table]:
    overall = _picked(run, "mean", "low", "high", "lenient", "scored", "selected") | _cost(run)
    cumulative = [{"needles": int(needles), **fields} for needles, fields in run["to_128k"].items()]
    areas = [
        {"needles": int(needles), "auc_128k": area["128k"], "auc_1m": area.get("1m")}
        for needles, area in run["auc"].items()
        if area
    ]
    found = run["published_answers"]
    recall = (
        [{**found, "by_chance": Plain(found["by_chance"]), "p_value": Plain(found["p_value"])}]
        if found
        else []
    )
    lengths = [
        {"needles": int(needles), "threshold": Plain(run["threshold"]), "effective_context": tokens}
        | {"bound": "exact" if run["effective_context_exact"][needles] else "at least"}
        for needles, tokens in run["effective_context"].items()
    ]
    return [
        Table("overall", "Score with its 95% interval, and the lenient score", [overall]),
        Table(
            "cells",
            "By needles and bin",
            [{**cell, "warnings": " ".join(cell["warnings"])} for cell in run["cells"]],
        ),
        Table("effective_context", "Effective context length", lengths),
        Table("to_128k", "Cumulative mean to 128k", cumulative),
        Table("auc", "AUC: area under the curve", areas),
        Table("published_answers", "Wrong needles that are the published answer", recall),
        Table("outcomes", "Outcomes", _shares("outcome", run["outcomes"], sum(run["outcomes"].values()))),
    ]


def _retry_tables(run: RetryRun) -> list[Table]:
    overall = (
        {"reward": run["mean"]} | _picked(run, "low", "high", "scored", "selected", "tokens") | _cost(run)
    )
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
        line = rewards.setdefault(row["penalty"], {"penalty": Plain(row["penalty"])})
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


def _cost(run: Run) -> dict[str, object]:
    return {} if run["cost"] is None else {"cost": Plain(run["cost"])}


def _picked(line: Line, *names: str) -> dict[str, object]:
    return {name: line[name] for name in names}


def _shares(column: str, counts: dict[str, int], total: int) -> list[Line]:
    return [{column: name, "count": count, "share": count / total} for name, count in counts.items() if total]
