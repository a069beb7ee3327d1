"""A report as one HTML page that needs no network."""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_tasks.report.render.cells import Section, interval_of, is_strong, marks_of, text_of
from inspect_tasks.report.render.plots import Plot


def html_page(sections: Sequence[Section], notes: Sequence[str], plots: Sequence[Plot], percent: bool) -> str:
    """The page. Its reader does not see standard error, so it holds the report's `notes` too."""
    loader = PackageLoader("inspect_tasks.report.render", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html.jinja").render(
        sections=sections,
        notes=notes,
        plots={plot.name: plot for plot in plots},
        address=_address,
        percent=percent,
        text=partial(text_of, percent=percent),
        interval=partial(interval_of, percent=percent),
        marks=marks_of,
        strong=is_strong,
    )


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
