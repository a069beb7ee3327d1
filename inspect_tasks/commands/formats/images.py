"""A plot as images."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from inspect_tasks.commands.formats.tables import Plot

_STYLE: Any = {
    # Model names are text, not TeX, and stay text that can be searched and edited in an SVG and a PDF.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_INCHES = 9, 3.8
_NARROW_INCHES = 4, 2.8


def images_of(plot: Plot, formats: Sequence[str], percent: bool, narrow: bool = False) -> dict[str, bytes]:
    """A plot in each of these file formats. A `narrow` one, for a phone, stacks its panels."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=_NARROW_INCHES if narrow else _INCHES, layout="constrained")
        plot.draw(figure, percent=percent)
        # Laid out once, not again for each format.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        images = {}
        for format in formats:
            image = io.BytesIO()
            figure.savefig(image, format=format, dpi=130)
            images[format] = image.getvalue()
    return images
