"""From the task's arguments to the selected rows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from inspect_tasks.inputs.arguments import InputError, flag, integer, one_of, path_text, refusal
from inspect_tasks.inputs.paths import users_path
from inspect_tasks.mrcr_data.dealing import dealt
from inspect_tasks.mrcr_data.every_needle import with_every_entry, with_every_needle
from inspect_tasks.mrcr_data.files.downloading import Approve
from inspect_tasks.mrcr_data.origins import PINNED, SOURCES
from inspect_tasks.mrcr_data.rows import Data, Entry
from inspect_tasks.mrcr_data.selection import Filters
from inspect_tasks.mrcr_data.sources import deepmind, local, openai, synthetic

_NAMED = [name for name, source in SOURCES.items() if not source.is_a_path]


@dataclass(frozen=True)
class DataRequest:
    """The arguments that choose MRCR's rows, as given. They are checked before anything is fetched."""

    source: str | os.PathLike[str] = "openai"
    split: str = "train"
    revision: str | None = None
    seed: int = 0
    filters: Filters = field(default_factory=Filters)
    deal: int | None = None
    every_needle: bool = False

    def load(self, approve: Approve | None = None) -> Data:
        """The selected rows, after any `deal` has reshuffled their needles, with any further questions."""
        every_needle = flag("every_needle", self.every_needle)
        data = self._published(approve)
        if self.deal is not None:
            data = dealt(data, integer("deal", self.deal, minimum=0))
        return with_every_needle(data) if every_needle else data

    def _published(self, approve: Approve | None) -> Data:
        """The selected rows as their source has them, before any deal."""
        source, seed = self._checked()
        if source == "openai":
            return openai.load(self.filters, self._revision(), approve)
        if source == "deepmind":
            return deepmind.load(self.filters, approve)
        if source == "synthetic":
            return synthetic.load(synthetic.select(self.filters), seed)
        path = users_path(source)
        if not source or not path.exists():
            allowed = f"{', '.join(_NAMED)}, or the path of a file or folder (there is no {path})"
            raise refusal("source", source, allowed)
        return local.load(path.absolute(), self.split, self.filters)

    def entries(self, approve: Approve | None = None) -> Sequence[Entry]:
        """The selected rows' sizes, which the pinned release gives with no download."""
        source, _ = self._checked()
        if source == "openai" and self._revision() == PINNED:
            entries = self.filters.resolve(openai.AVAILABLE).apply(openai.pinned_entries())
            return with_every_entry(entries) if flag("every_needle", self.every_needle) else entries
        return self.load(approve).rows

    def _revision(self) -> str:
        return PINNED if self.revision is None else str(self.revision)

    def _checked(self) -> tuple[str, int]:
        """The source as text and the seed as a number. Refuses arguments that do not suit the source."""
        source = path_text(self.source)
        seed = integer("seed", self.seed, minimum=0)
        if self.deal is not None:
            integer("deal", self.deal, minimum=0)
        if source in _NAMED:
            one_of("split", self.split, ["train"])
        if self.revision is not None and source != "openai":
            raise InputError(f"revision applies to source=openai only, not to source={source}.")
        if source != "deepmind" and deepmind.without_upto_128k(self.filters) != self.filters:
            raise InputError("bins=upto_128k names one of DeepMind's files, so it needs source=deepmind.")
        if seed and source != "synthetic":
            raise InputError(
                f"seed applies to source=synthetic only, not to source={source}. "
                "The model's seed is Inspect's --seed."
            )
        return source, seed
