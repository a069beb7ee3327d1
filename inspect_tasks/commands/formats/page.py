"""A report as one HTML page that needs no network."""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_tasks.commands.formats.images import images_of
from inspect_tasks.commands.formats.tables import Section, as_shown, interval_of, text_of


def html_page(sections: Sequence[Section], notes: Sequence[str], percent: bool) -> str:
    """The page. Its reader does not see standard error, so it holds `notes` too."""
    loader = PackageLoader("inspect_tasks.commands.formats", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html.jinja").render(
        sections=sections,
        notes=notes,
        wide=lambda plot: _address(images_of(plot, ["svg"], percent)["svg"]),
        narrow=lambda plot: _address(images_of(plot, ["svg"], percent, narrow=True)["svg"]),
        percent=percent,
        text=partial(text_of, percent=percent),
        interval=partial(interval_of, percent=percent),
        shown=as_shown,
    )


def _address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
