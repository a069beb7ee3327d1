"""Writes a report in the format, and to the files, that were asked for."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import click

from inspect_tasks.commands.formats.latex import latex
from inspect_tasks.commands.formats.markdown import markdown
from inspect_tasks.commands.formats.spreadsheet import as_csv, as_one_table
from inspect_tasks.commands.formats.tables import Plot, Section, text_of
from inspect_tasks.commands.formats.terminal import print_terminal
from inspect_tasks.commands.report.assembly import Report
from inspect_tasks.inputs.arguments import InputError


def write_report(report: Report, format: str, html: Path | None, plots: Path | None) -> None:
    for note in report.notes:
        click.echo(text_of(note), err=True)
    if not report.runs:
        raise InputError("There is no usable MRCR or retry log to report on.")
    # The terminal and the card have parts of their own.
    is_whole = html or (plots and format != "card") or format in ("markdown", "latex")
    sections = report.sections() if is_whole else []
    try:
        if html:
            _write_the_page(report, sections, html)
        cards = report.cards() if format == "card" else []
        drawn = [plot for part in cards or sections for plot in part.plots]
        images = _write_plots(drawn, plots, report.percent) if plots else {}
    except OSError as error:
        raise InputError(f"Could not write the report: {error}") from None
    if format == "table":
        print_terminal(report.terminal_sections(), report.percent)
    elif format == "card":
        # The card is meant to lie beside the folder, wherever that is.
        links = [f"![{plot.title}]({quote(plots.resolve().name)}/{plot.name}.png)" for plot in drawn if plots]
        click.echo("\n\n".join([block for card in cards for block in card.blocks] + links))
    elif format == "markdown":
        click.echo(markdown(sections, report.percent, images), nl=False)
    elif format == "latex":
        click.echo(latex(sections, report.percent), nl=False)
    elif format == "json":
        click.echo(json.dumps(report.as_json(), indent=2, default=str))
    elif format == "rows":
        click.echo(as_csv(report.rows()), nl=False)
    elif format == "attempts":
        click.echo(as_csv(report.attempts()), nl=False)
    else:
        click.echo(as_csv(as_one_table(report.csv_sections())), nl=False)


def _write_the_page(report: Report, sections: list[Section], path: Path) -> None:
    # Imported here, as matplotlib takes longer to import than most reports take to make.
    from inspect_tasks.commands.formats.page import html_page

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(html_page(sections, report.notes, report.percent), encoding="utf-8")


def _write_plots(plots: Sequence[Plot], folder: Path, percent: bool) -> dict[str, str]:
    """Write each plot and its caption, and return the address of its PNG file by its name."""
    from inspect_tasks.commands.formats.images import images_of

    folder.mkdir(parents=True, exist_ok=True)
    for plot in plots:
        (folder / f"{plot.name}.txt").write_text("\n".join([plot.title, *plot.sources, ""]), encoding="utf-8")
        for suffix, image in images_of(plot, ["svg", "png", "pdf"], percent).items():
            (folder / f"{plot.name}.{suffix}").write_bytes(image)
    return {plot.name: quote(f"{folder.as_posix()}/{plot.name}.png") for plot in plots}
