"""What is known of each source of data. A log names its source, and other code goes by this record of it."""

from typing import NamedTuple

Origin = dict[str, str | int]
"""Where data came from: its `source`, and a revision, seed or hash."""

PINNED = "f4c69fae7cf81f7ca26b9fee34b392a50f6b8a1d"
"""The revision of `openai/mrcr` on which scores are official."""


class Source(NamedTuple):
    description: str
    """A short name for its data, as a template of an origin's fields."""
    why_unofficial: str | None = None
    """What its rows are, if no score on them is official."""
    official_revision: str | None = None
    is_a_path: bool = False
    """Whether the argument `source` gives a path, and not this source's name."""
    is_generated: bool = False
    """Whether it makes as many rows as it is asked for, from a seed."""
    incidental: tuple[str, ...] = ()
    """The fields of an origin that may differ between two runs on the same rows."""


SOURCES = {
    "openai": Source("openai/mrcr@{revision:.12}", official_revision=PINNED),
    # Its hash covers just the files that a selection needed. The rows' own hashes tell the rest.
    "deepmind": Source("deepmind{file}, sha256 {sha256:.12}", incidental=("sha256",)),
    "synthetic": Source("synthetic, seed {seed}", "synthetic rows", is_generated=True),
    "local": Source("{name}, sha256 {sha256:.12}", "rows from a file", is_a_path=True, incidental=("name",)),
}
_UNKNOWN = Source("{source}", "an unknown source")


def source_of(origin: Origin) -> Source:
    return SOURCES.get(str(origin["source"]), _UNKNOWN)


def describe(origin: Origin) -> str:
    """A short name for data, such as `openai/mrcr@f4c69fae7cf8`."""
    file = f" {origin['file']}" if "file" in origin else ""
    name = source_of(origin).description.format_map(origin | {"file": file})
    return f"{name}, with reshuffled needles (deal {origin['deal']})" if "deal" in origin else name


def comparable(origin: Origin) -> Origin:
    """The fields of an origin that must be the same for two runs to hold the same rows."""
    return {name: value for name, value in origin.items() if name not in source_of(origin).incidental}
