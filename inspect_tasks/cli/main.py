"""The `inspect-tasks` command."""

import errno
import json
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import click

from inspect_tasks.cli.export import as_request, as_row, too_large_for_a_batch, write_lines
from inspect_tasks.cli.plan import Planner
from inspect_tasks.cli.plan_tables import plan_section
from inspect_tasks.cli.selecting import TaskArguments
from inspect_tasks.core.arguments import InputError, listing, number
from inspect_tasks.core.secrets import with_public_urls
from inspect_tasks.data.search import parse_threshold
from inspect_tasks.report.assembly import Report, build_report
from inspect_tasks.report.pairing import pair
from inspect_tasks.report.prices import Prices
from inspect_tasks.report.references import read_references
from inspect_tasks.report.regression import Margins, decide
from inspect_tasks.report.render import text
from inspect_tasks.report.render.cells import text_of
from inspect_tasks.report.render.latex import latex
from inspect_tasks.report.render.overview import overview
from inspect_tasks.report.render.tables import data_sections
from inspect_tasks.report.render.verdict import verdict_json, verdict_section

_EXIT_STATUS = {"pass": 0, "fail": 3, "undecided": 4}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class _Commands(click.Group):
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
            raise InputError(f"Could not write the output, which is cut off: {error.strerror}.") from None


@click.group(cls=_Commands)
@click.version_option(package_name="inspect-tasks")
def main() -> None:
    """Plan or export an MRCR run, report on the logs of MRCR and retry, and test a run against another."""


@main.command()
@click.option("-T", "arguments", multiple=True, metavar="NAME=VALUE", help="An argument of the MRCR task.")
@click.option("--price", type=float, metavar="DOLLARS", help="The price of a million input tokens.")
@click.option(
    "--model", "models", multiple=True, metavar="PROVIDER/NAME", help="A model whose prices and window apply."
)
@click.option("--epochs", type=click.IntRange(min=1), default=1, help="How often each row runs.")
@click.option("--format", type=click.Choice(["table", "json"]), default="table", help="What is printed.")
def plan(
    arguments: tuple[str, ...], price: float | None, models: tuple[str, ...], epochs: int, format: str
) -> None:
    """Show the rows, tokens and cost of an MRCR selection, for each model. No model is called."""
    if price is not None:
        price = number("--price", price, low=0)
    given = TaskArguments.parse(arguments)
    if given.threshold and epochs > 1:
        raise InputError("threshold cannot be used with --epochs: a search scores each row once.")
    entries = given.entries()
    # As for `inspect eval`, one option may list several.
    names: list[str | None] = [name.strip() for listed in models for name in listed.split(",")]
    planners = [
        Planner(
            entries=entries,
            model=name,
            prices=Prices.find(name) if name else None,
            flat_price=price,
            epochs=epochs,
            threshold=given.threshold,
        )
        for name in names or [None]
    ]
    if format == "table":
        selection = with_public_urls(listing(arguments)) or "all of openai/mrcr"
        text.print_terminal([plan_section(planner, selection) for planner in planners])
        return
    for planner in planners:
        if caution := planner.caution():
            click.echo(caution, err=True)
    plans = [planner.plan() for planner in planners]
    click.echo(json.dumps(plans if len(plans) > 1 else plans[0], indent=2))


@main.command()
@click.option("-T", "arguments", multiple=True, metavar="NAME=VALUE", help="An argument of the MRCR task.")
@click.option("--model", metavar="NAME", help="The model's name as its server knows it, for each request.")
@click.option("--max-tokens", type=click.IntRange(min=1), help="The limit on output, for each request.")
@click.option("--temperature", type=float, help="The temperature, for each request.")
@click.option(
    "--format",
    type=click.Choice(["requests", "rows"]),
    default="requests",
    help="Requests in OpenAI's batch format, which is the default, or rows in their source's columns.",
)
def export(
    arguments: tuple[str, ...],
    model: str | None,
    max_tokens: int | None,
    temperature: float | None,
    format: str,
) -> None:
    """Write an MRCR selection to standard output as JSON Lines. No model is called."""
    given = TaskArguments.parse(arguments)
    if given.threshold:
        raise InputError("threshold cannot be used with export: a search chooses its rows by their scores.")
    if temperature is not None:
        temperature = number("--temperature", temperature, low=0)
    # OpenAI's reasoning models refuse the older name, max_tokens.
    every_option = {"model": model, "max_completion_tokens": max_tokens, "temperature": temperature}
    options = {name: value for name, value in every_option.items() if value is not None}
    if format == "rows":
        if options:
            raise InputError(
                "--model, --max-tokens and --temperature are for requests, not for --format rows."
            )
        write_lines(given.rows(), partial(as_row, join_user_turns=given.join_user_turns))
        return
    if not model:
        raise InputError("Requests need --model NAME. For the rows themselves, use --format rows.")
    rows = given.rows()
    size = write_lines(rows, partial(as_request, join_user_turns=given.join_user_turns, options=options))
    if advice := too_large_for_a_batch(size, lines=len(rows)):
        click.echo(advice, err=True)


@main.command()
@click.argument("logs", nargs=-1, required=True, metavar="LOG_OR_DIR...")
@click.option(
    "--format",
    type=click.Choice(["table", "markdown", "latex", "csv", "json"]),
    default="table",
    help="What is printed; the default is table.",
)
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write this HTML page.")
@click.option(
    "--plots", type=click.Path(file_okay=False, path_type=Path), help="Write PNG, SVG and PDF plots here."
)
@click.option("--combine", is_flag=True, help="Make one run of logs of the same model, settings and data.")
@click.option("--threshold", default=0.8, help="The score that the effective context length must hold.")
@click.option("--label", "labels", multiple=True, metavar="LOG=NAME", help="Name a run, by its log or model.")
@click.option(
    "--baseline", metavar="LOG", help="The run that differences are taken from; by default the best."
)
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
    references = read_references(reference) if reference else []
    made = build_report(logs, threshold, combine, labels, references, baseline)
    for note in made.notes:
        click.echo(text_of(note), err=True)
    if not made.runs:
        raise InputError("There is no usable MRCR or retry log to report on.")
    try:
        images = _write_files(made, html, plots, percent) if html or plots else {}
    except OSError as error:
        raise InputError(f"Could not write the report: {error}") from None
    if format == "table":
        text.print_terminal(overview(made, percent), percent)
    elif format == "markdown":
        click.echo(text.markdown(overview(made, percent), percent, images), nl=False)
    elif format == "latex":
        click.echo(latex(overview(made, percent), percent), nl=False)
    elif format == "json":
        click.echo(text.as_json(made), nl=False)
    else:
        click.echo(text.as_csv(data_sections(made)), nl=False)


@main.command()
@click.argument("baseline")
@click.argument("candidate")
@click.option("--margin", default=0.05, show_default=True, help="The loss that is accepted over all rows.")
@click.option(
    "--bin-margin", type=float, help="The loss that is accepted in any one bin; by default twice that."
)
@click.option(
    "--format", type=click.Choice(["table", "markdown", "json"]), default="table", help="What is printed."
)
def compare(baseline: str, candidate: str, margin: float, bin_margin: float | None, format: str) -> None:
    """Tell whether an MRCR run is worse than another by more than a margin.

    Each is a log, or a folder that holds the parts of one run. The exit status is 0 for pass, 3 for fail
    and 4 for undecided.
    """
    margin = number("--margin", margin, low=0, high=1)
    bin_margin = 2 * margin if bin_margin is None else number("--bin-margin", bin_margin, low=0, high=1)
    pairing = pair(baseline, candidate)
    decision = decide(pairing.rows, Margins(overall=margin, in_a_bin=bin_margin))
    section = verdict_section(pairing, decision)
    if format == "table":
        text.print_terminal([section])
    elif format == "markdown":
        click.echo(text.markdown([section], percent=False, images={}), nl=False)
    else:
        for line in [section.title, *section.notes]:
            click.echo(text_of(line), err=True)
        click.echo(verdict_json(pairing, decision), nl=False)
    sys.exit(_EXIT_STATUS[decision.verdict])


def _write_files(made: Report, html: Path | None, plots: Path | None, percent: bool) -> dict[str, str]:
    """Write the page and the plots that were asked for, and return the address of each plot's PNG file."""
    # Imported here, as matplotlib takes longer to import than most reports take to make.
    from inspect_tasks.report.render.page import html_page
    from inspect_tasks.report.render.plots import draw_plots

    suffixes = ["svg", "png", "pdf"] if plots else ["svg"]
    drawn = list(draw_plots(made, suffixes, percent, for_a_page=html is not None))
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(html_page(overview(made, percent), made.notes, drawn, percent), encoding="utf-8")
    if not plots:
        return {}
    plots.mkdir(parents=True, exist_ok=True)
    for plot in drawn:
        caption = "\n".join([plot.title, *plot.provenance, ""])
        (plots / f"{plot.name}.txt").write_text(caption, encoding="utf-8")
        for suffix, image in plot.images.items():
            (plots / f"{plot.name}.{suffix}").write_bytes(image)
    return {plot.name: quote(f"{plots.as_posix()}/{plot.name}.png") for plot in drawn}
