"""Each run's own tables, and every difference: the details for people, and all of the CSV."""

import json
from pathlib import PurePath
from typing import cast

from inspect_tasks.core.bounds import ANY_SCORE
from inspect_tasks.report.assembly import Report
from inspect_tasks.report.figures import AttemptFigures, MrcrRun, Run, Summary, Usage
from inspect_tasks.report.mrcr import MrcrReport
from inspect_tasks.report.render.cells import Line, Plain, Section, Table
from inspect_tasks.report.render.lengths import length_text, sureness
from inspect_tasks.report.retry import RetryReport
from inspect_tasks.report.runs import AnyReport

_IN_THE_FIRST_TABLE = ("effective_context", "auc", "gain")


def data_sections(report: Report) -> list[Section]:
    """The sections of the CSV: one for each run, and one with every difference."""
    runs = [run_section(run, for_people=False) for run in report.runs]
    differences = Table(name="differences", title="", rows=report.comparisons)
    return [*runs, Section(title="", tables=[differences])]


def run_section(report: AnyReport, for_people: bool) -> Section:
    """A run's facts and tables.

    People are not shown what the first table has, nor the outcomes and stops that never occurred. The CSV has
    those, and also the run's label and warnings.
    """
    run = report.fields
    tables = (
        _retry_tables(report) if isinstance(report, RetryReport) else _mrcr_tables(cast(MrcrReport, report))
    )
    run_facts = facts(run)
    if for_people:
        tables = [_occurred(table) if table.name in ("outcomes", "stops") else table for table in tables]
        tables = [
            _without_unfounded_means(table) for table in tables if table.name not in _IN_THE_FIRST_TABLE
        ]
    else:
        tables.append(Table(name="warnings", title="", rows=run["warnings"]))
        run_facts |= {"log": ", ".join(run["logs"]), "label": run["label"]}
        tables.append(Table(name="usage", title="", rows=[run["usage"]]))
    task = "MRCR" if run["task"] == "mrcr" else "retry"
    partial = ", partial" if run["partial"] else ""
    return Section(
        title=f"Run {run['label']} ({task}{partial})",
        facts=run_facts,
        tables=[table for table in tables if table.rows],
    )


def _occurred(table: Table) -> Table:
    """A table of counts without the rows whose count is 0."""
    return table._replace(rows=[row for row in table.rows if row["count"]])


def _without_unfounded_means(table: Table) -> Table:
    """A table with no number for a mean that could be anything."""
    rows = []
    for row in table.rows:
        is_unfounded = (row.get("low"), row.get("high")) == ANY_SCORE
        blanks = dict.fromkeys(row.keys() & {"mean", "lenient"}) if is_unfounded else {}
        rows.append({**row, **blanks})
    return table._replace(rows=rows)


def facts(run: Run) -> dict[str, str]:
    """A run's provenance as texts, by name."""
    status = f"{_completeness(run)} (log status {run['status']})"
    texts = {
        "model": run["model"],
        "data": run["data"],
        "selection": _assignments(run["selection"]) or "the source's default",
        "settings": _assignments(run["settings"]) or "the provider's defaults",
        "tools": "yes" if run["tools"] else "no",
        "status": f"{status}, {run['scored']} of {run['selected']} rows scored, {run['errors']} failed",
        "usage": _tokens(run["usage"]),
        "log": ", ".join(PurePath(log).name for log in run["logs"]),
    }
    if any(not f"/{run['model']}".endswith(f"/{name}") for name in run["answered_by"]):
        texts["answered by"] = ", ".join(run["answered_by"])
    if "epochs" in run["settings"]:
        texts["epochs"] = "averaged for each row in every figure here, whatever the log's reducer"
    if run["cost"] is not None and run["paid"] is not None and run["paid"] != run["cost"]:
        texts["paid"] = (
            f"${run['paid']:,.2f} of the ${run['cost']:,.2f} that it cost; the cache gave the rest"
        )
    if run["base_url"]:
        texts["base_url"] = run["base_url"]
    if run["tags"]:
        texts["tags"] = ", ".join(run["tags"])
    return texts


def _tokens(usage: Usage) -> str:
    return (
        f"{usage['input_tokens']:,} input tokens ({usage['cached_tokens']:,} cached), "
        f"{usage['output_tokens']:,} output tokens ({usage['reasoning_tokens']:,} reasoning)"
    )


def _completeness(run: Run) -> str:
    if run["partial"]:
        return "partial"
    return "complete" if run["scored"] == run["selected"] else "finished"


def _assignments(values: Line) -> str:
    """Values as `name=value, name=value`."""
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for name, value in values.items()
    )


def _mrcr_tables(report: MrcrReport) -> list[Table]:
    run = report.fields
    overall = _picked(run, "mean", "low", "high", "lenient", "scored", "selected")
    overall |= _standings(run) | _cost(run)
    overall["official"] = "yes" if run["official"] else "no"
    cumulative = [{"needles": int(needles), **_flat(fields)} for needles, fields in run["to_128k"].items()]
    areas = [
        {"needles": int(needles), "auc_128k": area["128k"], "auc_1m": area.get("1m")}
        for needles, area in run["auc"].items()
        if area
    ]
    recall: list[Line] = []
    if answers := run["published_answers"]:
        recall = [{**answers, "by_chance": Plain(answers["by_chance"]), "p_value": Plain(answers["p_value"])}]
    lengths = [
        {
            "needles": needles,
            "threshold": Plain(each.threshold),
            "effective_context": each.length.tokens,
            "bound": "exact" if each.length.exact else "at least",
            "shown": f"{length_text(each.length)} {sureness(each)}".strip(),
        }
        for needles, each in report.effective.items()
    ]
    cells = [{**_flat(cell), "warnings": " ".join(cell["warnings"])} for cell in run["cells"]]
    outcomes = _shares("outcome", run["outcomes"], total=sum(run["outcomes"].values()))
    return [
        Table("overall", "Score with its 95% interval, and the lenient score", [overall]),
        Table("cells", "By needles and bin", cells),
        Table("effective_context", "Effective context length", lengths),
        Table(
            "ordinals", "Which needle is hard: the score by the needle that was asked for", run["ordinals"]
        ),
        Table("published_questions", "The published questions alone", _published_lines(run)),
        Table("to_128k", "Cumulative mean to 128k", cumulative),
        Table("auc", "AUC: area under the curve", areas),
        Table("published_answers", "Wrong needles that are the published answer", recall),
        Table("outcomes", "Outcomes", outcomes),
    ]


def _flat(summary: Summary) -> dict[str, object]:
    """A summary with a column for each standing."""
    return {name: value for name, value in summary.items() if name != "standings"} | _standings(summary)


def _standings(summary: Summary) -> dict[str, object]:
    return {str(standing): rows for standing, rows in summary["standings"].items()}


def _published_lines(run: MrcrRun) -> list[Line]:
    """Under `every_needle`, a line for all the published questions, and one for each of their cells."""
    published = run["published_questions"]
    if published is None:
        return []
    figures = ("mean", "low", "high", "lenient", "scored", "selected")
    total = {"needles": "all", "bin": "all", **_picked(published, *figures)}
    return [total, *(_picked(cell, "needles", "bin", *figures) for cell in published["cells"])]


def _retry_tables(report: RetryReport) -> list[Table]:
    run = report.fields
    overall = (
        {"reward": run["mean"]} | _picked(run, "low", "high", "scored", "selected", "tokens") | _cost(run)
    )
    resampled = run["settings"].get("mode") == "resample"
    solved = [_solved_line(attempt, resampled) for attempt in run["attempts"]]
    tokens = [
        _picked(row, "attempt", "made", "mean_tokens", "tokens", "feedback_tokens") for row in run["attempts"]
    ]
    stops = _shares("stop", run["stops"], total=sum(run["stops"].values()))
    mistake_counts = {"false_accepts": run["false_accepts"], "false_rejects": run["false_rejects"]}
    mistakes = _shares("mistake", mistake_counts, total=run["verified"])
    rewards: dict[float, dict[str, object]] = {}
    for row in run["rewards"]:
        line = rewards.setdefault(row["penalty"], {"penalty": Plain(row["penalty"])})
        line[f"max_attempts={row['max_attempts']}"] = row["reward"]
    return [
        Table("overall", "Reward with its 95% interval", [overall]),
        Table("solved", "Share solved after each attempt, with 95% intervals, and mean tokens spent", solved),
        Table("gain", "Gain from the first attempt to the last", [run["gain"]] if run["gain"] else []),
        Table("tokens", "Tokens of each attempt", tokens),
        Table("stops", "Why the loop stopped", stops),
        Table("changes", "How attempts differ from the one before", change_lines(report)),
        Table("verifier", f"Of {run['verified']} verdicts of the verifier", mistakes),
        Table("rewards", "Reward under other penalties and fewer attempts", list(rewards.values())),
    ]


def _solved_line(attempt: AttemptFigures, resampled: bool) -> Line:
    """The share solved after an attempt, the tokens spent by then, and the levels of chance if it has any."""
    spent = attempt["spent"]
    line: dict[str, object] = {
        "attempt": attempt["attempt"],
        "solved": attempt["mean"],
        "low": attempt["low"],
        "high": attempt["high"],
        "spent": None if spent is None else round(spent),
    }
    if resampled:
        line["any_solved"] = attempt["any_solved"]
    if attempt["majority"] is not None:
        line["majority"] = attempt["majority"]
    if attempt["elimination"] is not None:
        line |= _picked(attempt, "elimination", "guessing")
    return line


def change_lines(report: RetryReport) -> list[Line]:
    """A line for each kind of change, with its share of the attempts in which it could have happened."""
    run = report.fields
    if not run["retries"]:
        return []
    kinds = [
        ("repeated", run["repeated"], run["retries"], "attempts after the first"),
        ("worse", run["worse"], run["retries"], "attempts after the first"),
        ("right_to_wrong", run["right_to_wrong"], report.revised.right, "right answers that were revised"),
        ("wrong_to_right", run["wrong_to_right"], report.revised.wrong, "wrong answers that were revised"),
    ]
    return [
        {"answer": name, "count": count, "share": count / total if total else None, "of": f"{total:,} {what}"}
        for name, count, total, what in kinds
    ]


def _cost(run: Run) -> dict[str, object]:
    return {} if run["cost"] is None else {"cost": Plain(run["cost"])}


def _picked(line: Line, *names: str) -> dict[str, object]:
    return {name: line[name] for name in names}


def _shares(column: str, counts: dict[str, int], total: int) -> list[Line]:
    """A line for each count, with its share of the total; no lines if the total is 0."""
    if not total:
        return []
    return [{column: name, "count": count, "share": count / total} for name, count in counts.items()]
