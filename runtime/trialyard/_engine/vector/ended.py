"""`EndedRows`: trials of a vector that ended together. Results are made only when asked for."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from trialyard._base.logins import without_logins
from trialyard._core.outcomes import Ending, Failure
from trialyard._core.spec import TrialSpec
from trialyard._spaces.rows.arrays import Array
from trialyard._store.history import History
from trialyard._store.results import TrialResult
from trialyard._store.tape import Reel

Keyed = tuple[int, TrialResult]
"""A trial's key in its run, and its result."""


@dataclass(slots=True)
class EndedRows:
    """Each array and list has one entry for each trial. `returns` has those for each seat."""

    keys: Array
    seeds: Array
    ticks: Array
    returns: Array
    endings: Sequence[Ending | None]
    """None for a trial that is still under way, as a store is told of it."""
    failures: Sequence[Failure] | None = None
    reels: Sequence[Reel] = ()
    warnings: Sequence[str] = ()
    results: list[Keyed] = field(default_factory=list)

    def only(self, is_kept: Array) -> "EndedRows":
        """The trials for which this is true."""
        arrays = self.keys[is_kept], self.seeds[is_kept], self.ticks[is_kept]
        lists: Any = self.endings, self.failures or (), self.reels, self.results
        endings, failures, reels, results = ([*compress(each, is_kept)] for each in lists)
        returns = self.returns[:, is_kept]
        return EndedRows(*arrays, returns, endings, failures, reels, self.warnings, results)

    @classmethod
    def of(cls, results: list[Keyed]) -> Self:
        """Trials whose results were made elsewhere. It has nothing but those."""
        none = np.zeros(0, np.int64)
        return cls(none, none, none, none, (), results=results)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All of these trials, without their reels, in a form that is quick to pickle."""
        columns = zip(*[(p.keys, p.seeds, p.ticks, p.returns) for p in parts], strict=True)
        keys, seeds, ticks, returns = (np.concatenate(each, axis=-1) for each in columns)
        endings = [ending for part in parts for ending in part.endings]
        failures: list[Any] = []  # with None for each trial that did not fail
        for part in parts:
            failures += part.failures or [None] * len(part.keys)
        return cls(keys, seeds, ticks, returns, endings, failures, warnings=parts[0].warnings)

    def make_results(
        self,
        spec: TrialSpec,
        ids: Sequence[str] = (),
        histories: Sequence[Callable[[], History]] = (),
    ) -> list[Keyed]:
        """Return `results`, which the first call fills in."""
        if self.results:
            return self.results
        scenario = spec.scenario and without_logins(spec.scenario)
        names = [actor.name for actor in spec.actors]
        for key, trial_id, seed, ticks, returns, ending, failure, history in zip(
            self.keys.tolist(),
            ids or new_ids(len(self.keys)),
            self.seeds.tolist(),
            self.ticks.tolist(),
            self.returns.T.tolist(),
            self.endings,
            self.failures or repeat(None),
            histories or repeat(None),
            strict=False,
        ):
            result = TrialResult(
                id=trial_id,
                scenario=scenario,
                seed=seed,
                state="ended" if ending else "running",
                outcome=ending.outcome if ending else None,
                reason=ending.reason if ending else "",
                ticks=ticks,
                returns=dict(zip(names, returns, strict=True)),
                error=failure,
                warnings=[*self.warnings],
                _history=history,
            )
            self.results.append((key, result))
        return self.results


def new_ids(count: int) -> list[str]:
    """Return random UUIDs, several times as fast as `uuid4` would."""
    digits = os.urandom(15 * count).hex()
    parts = (digits[at : at + 30] for at in range(0, len(digits), 30))
    return [f"{d[:8]}-{d[8:12]}-4{d[12:15]}-a{d[15:18]}-{d[18:]}" for d in parts]
