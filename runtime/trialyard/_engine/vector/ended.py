"""`EndedRows`: trials of a vector that ended together. Results are made only when asked for."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from trialyard._base.secrets.logins import without_logins
from trialyard._core.outcomes import Ending, Failure
from trialyard._engine.plan import Plan
from trialyard._spaces.rows.arrays import Array
from trialyard._store.history import History
from trialyard._store.results import Keyed, results_from_columns
from trialyard._store.ticks.tape import Reel

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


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
        """All of these trials, whose results have yet to be made."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*[(p.keys, p.seeds, p.ticks, p.returns) for p in parts], strict=True)
        keys, seeds, ticks, returns = (np.concatenate(each, axis=-1) for each in columns)
        endings = [ending for part in parts for ending in part.endings]
        failures: list[Any] = []  # empty, or else with None for each trial that did not fail
        if any(part.failures for part in parts):
            for part in parts:
                failures += part.failures or [None] * len(part.keys)
        reels = [reel for part in parts for reel in part.reels]
        return cls(keys, seeds, ticks, returns, endings, failures, reels, parts[0].warnings)

    def make_results(
        self,
        plan: Plan,
        ids: Sequence[str] = (),
        histories: Sequence[Callable[[], History]] = (),
    ) -> list[Keyed]:
        """Return `results`, which the first call fills in."""
        if self.results:
            return self.results
        spec, key, seeds = plan.spec, plan.origin.key, self.seeds.tolist()
        count, names = len(self.keys), [actor.name for actor in spec.actors]
        results = results_from_columns(
            count,
            id=ids or new_ids(count),
            scenario=repeat(spec.scenario and without_logins(spec.scenario)),
            seed=seeds,
            state=["ended" if ending else "running" for ending in self.endings],
            outcome=[ending.outcome if ending else None for ending in self.endings],
            reason=[ending.reason if ending else "" for ending in self.endings],
            ticks=self.ticks.tolist(),
            returns=map(dict, map(zip, repeat(names), self.returns.T.tolist())),
            error=self.failures or repeat(None),
            warnings=map(list, repeat(self.warnings)),
            run=repeat(plan.origin.run),
            task=map(key.task_of, seeds),
            sample=repeat(key.sample),
            variant=map(dict.copy, repeat(json.loads(key.variant))),
            team_returns=map(dict, repeat(())),
            _history=histories or repeat(None),
        )
        for result in results if spec.teams else ():
            result.team_returns.update(spec.team_returns(result.returns))
        self.results += zip(self.keys.tolist(), results, strict=True)
        return self.results


def new_ids(count: int) -> list[str]:
    """Return random UUIDs, several times as fast as `uuid4` would."""
    letters = _DIGITS.take(np.frombuffer(os.urandom(37 * count), np.uint8) & 15).reshape(-1, 37)
    letters[:, [8, 13, 14, 18, 19, 23, 36]] = np.frombuffer(b"--4-a- ", np.uint8)
    return letters.tobytes().decode().split()
