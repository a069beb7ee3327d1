"""Gives each sample a seed of its own. With one seed for all, a server would give them all the same luck."""

import hashlib
from dataclasses import dataclass, field

from inspect_ai.model import GenerateConfig

# Every provider takes a seed that fits a signed 32-bit integer. Some take 0 or less for none.
_HIGHEST = 2**31 - 1


def derived_seed(seed: int, id: object, epoch: int, attempt: int = 1) -> int:
    """The seed of one sample's attempt in a run that has this seed."""
    hashed = hashlib.sha256(f"{seed}/{id}/{epoch}/{attempt}".encode()).digest()
    return int.from_bytes(hashed[:8]) % _HIGHEST + 1


@dataclass(frozen=True)
class OwnSeed:
    """Replaces the run's seed in the requests of one sample's attempt."""

    id: object
    epoch: int
    attempt: int = 1
    _given: set[int] = field(default_factory=set)

    def is_lacking_in(self, config: GenerateConfig) -> bool:
        # A request that is tried again has it already.
        return config.seed is not None and config.seed not in self._given

    def put_into(self, config: GenerateConfig) -> None:
        if config.seed is not None and self.is_lacking_in(config):
            config.seed = derived_seed(config.seed, self.id, self.epoch, self.attempt)
            self._given.add(config.seed)
