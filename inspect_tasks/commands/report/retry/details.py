"""One retry's own section: its JSON as tables."""

from collections.abc import Mapping
from typing import Any

from inspect_tasks.commands.formats.tables import Dollars, Line, Plain, Section, Table, picked, with_shares
from inspect_tasks.commands.report.retry.differences import against_the_majority
from inspect_tasks.commands.report.retry.figures import RetryReport
from inspect_tasks.commands.report.run_report import repeats_table
from inspect_tasks.stats.intervals import Estimate

_ABOUT_THE_STOPS = (
    "A loop ends as accepted when an answer passes, and as exhausted when no attempts are left."
)


def of_a_run(report: RetryReport) -> Section:
    fields = report.fields
    overall = {
        "reward": fields["mean"],
        **picked(fields, *Estimate._fields[1:], "scored", "selected", "tokens"),
    }
    solved = [_solved_line(attempt, report) for attempt in report.attempts]
    tokens = [
        picked(each, "attempt", "made", "mean_tokens", "tokens", "feedback_tokens")
        for each in report.attempts
    ]
    changes = _change_lines(fields, report.steps)
    mistakes = with_shares("mistake", picked(fields, "false_accepts", "false_rejects"), fields["verified"])
    stops = with_shares("stop", fields["stops"], sum(fields["stops"].values()))
    tables = [
        Table("overall", "Reward", [overall | report.cost_column()]),
        repeats_table(fields["repeats"])._replace(title="The mean reward of each repeat"),
        Table("solved", "Share solved after each attempt, and the mean cost of a sample by then", solved),
        Table("gain", "Gain from the first attempt to the last", [fields["gain"]] if fields["gain"] else []),
        Table(
            "methods",
            "Each method that uses the verifier, minus the majority vote",
            against_the_majority(report),
        ),
        Table("tokens", "Tokens of each attempt", tokens),
        Table("stops", "Why the loop stopped", stops, notes=[_ABOUT_THE_STOPS]),
        Table("changes", "How attempts differ from the one before", changes),
        Table("verifier", f"The verifier's mistakes, in {fields['verified']:,} verdicts", mistakes),
    ]
    return Section(report.title("retry"), report.facts(), tables, anchor=report.anchor)


def other_rewards(report: RetryReport) -> Table:
    lines: dict[float, dict[str, object]] = {}
    for each in report.other_rewards():
        line = lines.setdefault(each["penalty"], {"penalty": Plain(each["penalty"])})
        line[f"max_attempts={each['max_attempts']}"] = each["reward"]
    return Table("rewards", "Reward under other penalties, and with fewer attempts", list(lines.values()))


def _solved_line(attempt: dict[str, Any], report: RetryReport) -> Line:
    """The share solved after an attempt, its cost by then, and the levels of chance if it has any."""
    line = {
        "attempt": attempt["attempt"],
        "made_by": attempt["model"],
        "solved": attempt["mean"],
        **picked(attempt, *Estimate._fields[1:]),
    }
    line["spent"] = None if attempt["spent"] is None else round(attempt["spent"])
    if report.loop.dollars:
        line["dollars"] = None if attempt["dollars"] is None else Dollars(attempt["dollars"])
    if report.is_resample and report.stopped_by != "verifier":
        line["any_solved"] = attempt["any_solved"]
    line |= picked(attempt, *report.methods)
    optional = picked(attempt, "elimination", "guessing")
    return line | {name: value for name, value in optional.items() if value is not None}


def _change_lines(fields: dict[str, Any], steps: Mapping[tuple[bool, bool], int]) -> list[Line]:
    """A line for each kind of change, with its share of the attempts in which it could have happened."""
    if not fields["retries"]:
        return []
    kinds = [
        ("repeated", fields["retries"], "attempts after the first"),
        ("worse", fields["retries"], "attempts after the first"),
        ("right_to_wrong", steps[True, True] + steps[True, False], "right answers that were revised"),
        ("wrong_to_right", steps[False, True] + steps[False, False], "wrong answers that were revised"),
    ]
    return [
        {
            "answer": name,
            "count": fields[name],
            "share": fields[name] / of if of else None,
            "of": f"{of:,} {what}",
        }
        for name, of, what in kinds
    ]
