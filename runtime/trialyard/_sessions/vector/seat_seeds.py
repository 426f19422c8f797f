"""`SeatSeeds`, which derives the seeds of a player's seats from those of their trials."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from trialyard._core.seeds import actor_seed
from trialyard._spaces.rows.arrays import Array, some


class SeatSeeds:
    """Each seed takes a hash, so it is made when first asked for, and kept for its trial."""

    def __init__(self, names: Sequence[str], size: int, sample: int) -> None:
        self._names = names
        self._size = size
        self._sample = sample
        self._hashed = np.full(len(names) * size, -1)
        """By place, the trial's seed from which `_seeds` has the seat's."""
        self._seeds = np.zeros(len(names) * size, np.int64)

    def of(self, places: Array, trial_seeds: Array) -> Array:
        if some(is_new := self._hashed[places] != trial_seeds):
            new, seeds = places[is_new], trial_seeds[is_new]
            names = map(self._names.__getitem__, (new // self._size).tolist())
            self._seeds[new] = list(map(actor_seed, seeds.tolist(), names, repeat(self._sample)))
            self._hashed[new] = seeds
        own: Array = self._seeds[places]
        return own
