"""Writes a report in the format, and to the files, that were asked for."""

import json
from pathlib import Path
from urllib.parse import quote

import click

from inspect_tasks.commands.formats.latex import latex
from inspect_tasks.commands.formats.markdown import markdown
from inspect_tasks.commands.formats.spreadsheet import as_csv, as_one_table
from inspect_tasks.commands.formats.tables import Section, text_of
from inspect_tasks.commands.formats.terminal import print_terminal
from inspect_tasks.commands.report.assembly import Report
from inspect_tasks.inputs.arguments import InputError


def write_report(report: Report, format: str, html: Path | None, plots: Path | None) -> None:
    for note in report.notes:
        click.echo(text_of(note), err=True)
    if not report.runs:
        raise InputError("There is no usable MRCR or retry log to report on.")
    # The terminal has sections of its own.
    sections = report.sections() if html or plots or format in ("markdown", "latex") else []
    try:
        images = _write_files(report, sections, html, plots) if html or plots else {}
    except OSError as error:
        raise InputError(f"Could not write the report: {error}") from None
    if format == "table":
        print_terminal(report.terminal_sections(), report.percent)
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


def _write_files(
    report: Report, sections: list[Section], html: Path | None, folder: Path | None
) -> dict[str, str]:
    """Write the page and the plots, and return the address of each plot's PNG file by its name."""
    # Imported here, as matplotlib takes longer to import than most reports take to make.
    from inspect_tasks.commands.formats.images import images_of
    from inspect_tasks.commands.formats.page import html_page

    plots = [plot for section in sections for plot in section.plots]
    images = {plot.name: images_of(plot, ["svg", "png", "pdf"] if folder else ["svg"]) for plot in plots}
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(html_page(sections, report.notes, images, report.percent), encoding="utf-8")
    if not folder:
        return {}
    folder.mkdir(parents=True, exist_ok=True)
    for plot in plots:
        (folder / f"{plot.name}.txt").write_text("\n".join([plot.title, *plot.sources, ""]), encoding="utf-8")
        for suffix, image in images[plot.name].items():
            (folder / f"{plot.name}.{suffix}").write_bytes(image)
    return {plot.name: quote(f"{folder.as_posix()}/{plot.name}.png") for plot in plots}
