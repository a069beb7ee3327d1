"""What `inspect-tasks plan` prints: tables for the terminal, or JSON."""

import json
from collections import Counter
from collections.abc import Sequence

import click

from inspect_tasks.commands.formats.tables import Line, Section, Table, dollars_text
from inspect_tasks.commands.formats.terminal import print_terminal
from inspect_tasks.commands.plan.estimate import Amount, Plan, Planner
from inspect_tasks.model_calls.prices import most_tokens_for_each
from inspect_tasks.mrcr_data.dialogue import group_of
from inspect_tasks.mrcr_data.rows import Entry, Row
from inspect_tasks.stats.intervals import interval
from inspect_tasks.stats.scores import exactly


def write_plans(planners: Sequence[Planner], selection: str, format: str) -> None:
    """Print each model's plan. `selection` is what the tables call the selected rows."""
    if format == "table":
        print_terminal([_section(planner, selection) for planner in planners])
        return
    for planner in planners:
        if caution := planner.caution():
            click.echo(caution, err=True)
    plans = [planner.plan() for planner in planners]
    click.echo(json.dumps(plans if len(plans) > 1 else plans[0], indent=2))


def _section(planner: Planner, selection: str) -> Section:
    """One model's plan, with what it assumes."""
    plan = planner.plan()
    searches: list[Line] = [{"search": name} | _amount_line(each) for name, each in plan["search"].items()]
    tables = [
        Table("plan", "By needle count and length bin", _lines(planner, plan)),
        Table("search", "What the search can cost", searches),
    ]
    title = f"MRCR plan for {planner.model}" if planner.model else "MRCR plan"
    caution = planner.caution()
    return Section(title, _facts(planner, selection), tables, notes=[caution] if caution else [])


def _lines(planner: Planner, plan: Plan) -> list[Line]:
    """A line for each cell, one for the bins that fit if only some do, and one for all."""
    lines: list[Line] = []

    def add(amount: Amount, entries: Sequence[Entry], needles: int | str, bin: str, fits: str | None) -> None:
        line = {"needles": needles, "bin": bin, **_amount_line(amount), "interval": _interval(entries)}
        lines.append(line | {"fits": fits} if plan["window"] else line)

    for cell, entries in zip(plan["cells"], planner.cells().values(), strict=True):
        add(cell, entries, needles=cell["needles"], bin=cell["bin"], fits=cell["fits"])
    fitting = [entry for entry in planner.entries if planner.fits(entry.bin) == "yes"]
    if 0 < len(fitting) < len(planner.entries):
        add(planner.amount(fitting), fitting, needles="all", bin="that fit", fits="yes")
    add(plan, planner.entries, needles="all", bin="all", fits="")
    return lines


def _facts(planner: Planner, selection: str) -> dict[str, str]:
    epochs = "one epoch" if planner.epochs == 1 else f"{planner.epochs} epochs"
    excess = most_tokens_for_each(planner.prices) - 1
    facts = {
        "selection": selection,
        "tokens": f"approximate, for {epochs}; a provider may count up to {excess:.0%} more",
        "interval": "the widest 95% confidence interval that the mean can have, in points out of 100",
    }
    if planner.shares_conversations:
        facts["interval"] += "; narrowest if a conversation's questions are independent"
    if planner.flat_price is not None:
        facts["input"] = f"at ${planner.flat_price:g} for a million tokens"
    if planner.prices:
        facts["prices"] = planner.prices.source
        facts["cache"] = "the input cost assumes no hits in a prompt cache"
        if planner.shares_conversations and planner.flat_price is None:
            facts["cache"] += "; with the cache, each conversation is paid in full only once"
        facts["output"] = "a lower bound: the answers alone, with no reasoning"
        window = planner.prices.window
        facts["context window"] = (
            f"{window:,} tokens of input; a refused row is not billed" if window else "not known"
        )
    return facts


def _amount_line(amount: Amount) -> dict[str, object]:
    costs = {
        "input cost": amount["input_cost"],
        "with the cache": amount.get("cached_input_cost"),
        "output cost": amount["output_cost"],
    }
    shown = {name: dollars_text(cost) for name, cost in costs.items() if cost is not None}
    return {"rows": amount["rows"], "input tokens": amount["input_tokens"], **shown}


def _interval(entries: Sequence[Entry]) -> str:
    """The interval that these rows would give at a score of 50: a range, if they share needles."""
    narrowest = _half_width(len(entries))
    # This is how many independent rows they are worth if the rows of a group always agree.
    sizes = Counter(map(_group, entries)).values()
    widest = _half_width(round(len(entries) ** 2 / sum(size**2 for size in sizes)))
    return widest if narrowest == widest else f"{narrowest} to {widest}"


def _group(entry: Entry) -> str:
    return group_of(entry.conversation, entry.question if isinstance(entry, Row) else "")


def _half_width(rows: int) -> str:
    """Half the interval of this many independent rows, of which half are right, in points."""
    low, high = interval([exactly(row % 2) for row in range(rows)], range(rows))
    return f"±{50 * (high - low):.1f}"
