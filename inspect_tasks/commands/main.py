"""The `inspect-tasks` command."""

import errno
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from inspect_tasks.commands.compare.output import write_findings, write_the_cause
from inspect_tasks.commands.compare.pairing import pair
from inspect_tasks.commands.compare.reasons import why_broken
from inspect_tasks.commands.export import write_requests, write_rows
from inspect_tasks.commands.plan.estimate import Planner
from inspect_tasks.commands.plan.output import write_plans
from inspect_tasks.commands.report.assembly import Report
from inspect_tasks.commands.report.mrcr.references import read_references
from inspect_tasks.commands.report.output import write_report
from inspect_tasks.commands.task_arguments import TaskArguments
from inspect_tasks.inputs.arguments import InputError, listing, number
from inspect_tasks.inputs.secrets import with_public_urls
from inspect_tasks.mrcr_stopping.gate import GateRule
from inspect_tasks.mrcr_stopping.search import parse_threshold
from inspect_tasks.regression.findings import Margins, decide

_EXIT_STATUS = {"pass": 0, "fail": 3, "undecided": 4, "worse": 5}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_Command = Callable[..., None]


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Windows gives redirected output the local code page, which lacks most characters.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        """Run a command, and give one line if its output cannot be written. Click handles a closed pipe."""
        try:
            super().invoke(ctx)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            # Python would try to write what is left as it exits, and print that failure too.
            with suppress(OSError):
                sys.stdout.close()
            raise InputError(f"Could not write the output, which is incomplete: {error.strerror}.") from None


@click.group(cls=_Commands)
@click.version_option(package_name="inspect-tasks")
def main() -> None:
    """Plan or export an MRCR run, report on the logs of MRCR and retry, and test a run against another."""


_task_arguments = click.option(
    "-T", "arguments", multiple=True, metavar="NAME=VALUE", help="An argument of the MRCR task."
)


def _formats(*names: str, help: str = "What is printed.") -> Callable[[_Command], _Command]:
    """The option `--format`, whose default is the first of these."""
    return click.option("--format", type=click.Choice(names), default=names[0], show_default=True, help=help)


@main.command()
@_task_arguments
@click.option("--price", type=float, metavar="DOLLARS", help="The price of a million input tokens.")
@click.option(
    "--model", "models", multiple=True, metavar="PROVIDER/NAME", help="A model whose prices and limits apply."
)
@click.option("--epochs", type=click.IntRange(min=1), default=1, help="How often each row runs.")
@_formats("table", "json")
def plan(
    arguments: tuple[str, ...], price: float | None, models: tuple[str, ...], epochs: int, format: str
) -> None:
    """Show the rows, tokens and cost of an MRCR selection, for each model. No model is called."""
    if price is not None:
        price = number("--price", price, low=0)
    given = TaskArguments.parse(arguments)
    if given.choice.threshold and epochs > 1:
        raise InputError("threshold cannot be used with --epochs: a search scores each row once.")
    entries = given.entries()
    # As for `inspect eval`, one option may list several.
    names: list[str | None] = [name.strip() for listed in models for name in listed.split(",")]
    planners = [Planner(entries, name, price, epochs, given.choice.threshold) for name in names or [None]]
    selection = with_public_urls(listing(arguments)) or "all of openai/mrcr"
    if given.choice.is_gate:
        selection += "; these are all the rows that the gate can take"
    write_plans(planners, selection, format)


@main.command()
@_task_arguments
@click.option("--model", metavar="NAME", help="The model's name as its server knows it, for each request.")
@click.option("--max-tokens", type=click.IntRange(min=1), help="The limit on output, for each request.")
@click.option("--temperature", type=float, help="The temperature, for each request.")
@click.option("--seed", type=int, help="Give each request the seed that it has in a run with this --seed.")
@click.option(
    "--reasoning-effort",
    type=click.Choice(["none", "minimal", "low", "medium", "high", "xhigh", "max"]),
    help="The reasoning effort, for each request.",
)
@_formats("requests", "rows", help="Requests in OpenAI's batch format, or rows in their source's columns.")
def export(
    arguments: tuple[str, ...],
    model: str | None,
    max_tokens: int | None,
    temperature: float | None,
    seed: int | None,
    reasoning_effort: str | None,
    format: str,
) -> None:
    """Write an MRCR selection to standard output as JSON Lines. No model is called."""
    given = TaskArguments.parse(arguments)
    if given.choice.threshold:
        raise InputError("threshold cannot be used with export: a search chooses its rows by their scores.")
    if given.choice.is_gate:
        raise InputError("against cannot be used with export: a gate chooses its rows by their scores.")
    if temperature is not None:
        temperature = number("--temperature", temperature, low=0)
    # OpenAI's reasoning models refuse the older name, max_tokens.
    every_option = {
        "model": model,
        "max_completion_tokens": max_tokens,
        "temperature": temperature,
        "seed": seed,
        "reasoning_effort": reasoning_effort,
    }
    options = {name: value for name, value in every_option.items() if value is not None}
    if format == "rows":
        if options:
            raise InputError(
                "--model, --max-tokens, --temperature, --seed and --reasoning-effort are for requests, not "
                "for --format rows."
            )
        write_rows(given.rows(), given.join_user_turns)
    elif model:
        write_requests(given.rows(), given.join_user_turns, options)
    else:
        raise InputError("Requests need --model NAME. For the rows themselves, use --format rows.")


@main.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG_OR_DIR...")
@_formats("table", "card", "markdown", "latex", "csv", "rows", "attempts", "json")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write this HTML page.")
@click.option(
    "--plots", type=click.Path(file_okay=False, path_type=Path), help="Write PNG, SVG and PDF plots here."
)
@click.option("--combine", is_flag=True, help="Make one run of logs of the same model, settings and data.")
@click.option("--threshold", default=0.8, help="The lowest score at which a length is usable.")
@click.option("--label", "labels", multiple=True, metavar="LOG=NAME", help="Name a run, by its log or model.")
@click.option("--baseline", metavar="LOG", help="Show each run's difference from this one.")
@click.option("--reference", type=click.Path(path_type=Path), help="A CSV of published figures to show too.")
@click.option("--percent", is_flag=True, help="Show scores as percentages, except in CSV and JSON.")
def report(
    logs: tuple[str, ...],
    format: str,
    html: Path | None,
    plots: Path | None,
    combine: bool,
    threshold: float,
    labels: tuple[str, ...],
    baseline: str | None,
    reference: Path | None,
    percent: bool,
) -> None:
    """Turn logs, or folders of them, into tables and plots."""
    parse_threshold(threshold, name="--threshold")
    references = read_references(reference, percent) if reference else []
    made = Report(logs, threshold, combine, labels, references, baseline, percent)
    write_report(made, format, html, plots)


@main.command()
@click.argument("baseline")
@click.argument("candidate")
@click.option("--margin", type=float, help="The loss that is accepted over all rows; by default 0.05.")
@click.option(
    "--bin-margin", type=float, help="The loss that is accepted in any one bin; by default twice that."
)
@click.option("--floor", type=float, help="The lowest mean that the candidate may have.")
@_formats("table", "markdown", "json")
def compare(
    baseline: str,
    candidate: str,
    margin: float | None,
    bin_margin: float | None,
    floor: float | None,
    format: str,
) -> None:
    """Test an MRCR run for a regression: whether it is worse than a baseline by more than a margin.

    Each is a log, or a folder that holds the parts of one run. A gate's log has its own margins. The exit
    status is 0 for pass, 3 for fail, 4 for undecided, and 5 for worse, though perhaps by less than the
    margin. It is 1 if a run broke before there was a verdict.
    """
    margins = Margins.parse(margin, bin_margin, names=("--margin", "--bin-margin"))
    if floor is not None:
        floor = number("--floor", floor, low=0, high=1)
    try:
        pairing = pair(baseline, candidate)
        if gates_margins := pairing.margins_of_its_gate(margin, bin_margin):
            findings = GateRule(pairing.rows, gates_margins).findings(floor)
        else:
            findings = decide(pairing.rows, margins, floor)
        for side in (pairing.candidate, pairing.baseline):
            if findings.is_open and (cause := why_broken(side.run)):
                raise InputError(f"There is no verdict, as the {side.role} {cause}")
    except InputError as error:
        write_the_cause(error.message, format)
        raise
    write_findings(pairing, findings, format)
    sys.exit(_EXIT_STATUS[findings.verdict])
