"""A report as one HTML page that needs no network."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_tasks.report.render.plots import Plot
from inspect_tasks.report.render.tables import Section, text_of
from inspect_tasks.report.render.text import is_text


def html_page(sections: Sequence[Section], plots: Sequence[Plot]) -> str:
    loader = PackageLoader("inspect_tasks.report.render", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    images = [(plot.title, b64encode(plot.images["svg"]).decode()) for plot in plots]
    template = environment.get_template("page.html.jinja")
    return template.render(sections=sections, images=images, text_of=text_of, is_text=is_text)
