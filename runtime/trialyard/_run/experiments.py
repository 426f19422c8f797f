"""`Experiments`: plays of one trial, with control of its instance and the global generators."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.faults import KnownFault
from trialyard._base.global_generators import global_generators, seed_global_generators
from trialyard._core.ticks import Tick
from trialyard._engine.engine import Engine
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan, adapter_of
from trialyard._store.results import TrialResult

Play = tuple[TrialResult, list[Tick]]

_USUAL_SEED = 0


@dataclass(frozen=True, slots=True)
class Disturbance:
    """Another state of some global generators, as other trials in the process would cause."""

    generators: Collection[str]
    variant: int
    """Which of the other states it is, counted from 1."""

    def apply(self, moment: int) -> None:
        """Reseed them. `moment` is 0 before the build, 1 before the reset, and so on by tick."""
        for name, generator in global_generators().items():
            if name in self.generators:
                generator.seed(self.variant * 1_000_003 + moment)


UNDISTURBED = Disturbance((), 1)


class Experiments:
    """Plays one trial again and again, one play at a time, on an engine that has no others."""

    def __init__(
        self,
        engine: Engine,
        plan_with: Callable[[Mapping[str, Any]], Plan],
        seed: int,
        start: Callable[[Plan, int], LiveTrial] | None = None,
    ) -> None:
        self.plan = plan_with({})
        self.plan_with = plan_with
        """Plans the trial with more settings. It blocks, and may raise `UsageError`."""
        self.seed = seed
        self._engine = engine
        self._start = start or engine.start

    async def replace_instance(self, plan: Plan) -> None:
        """Close an adapter's instances, so that the next play has a new one."""
        if adapter := adapter_of(plan):
            await self._engine.host.vacated()
            await adapter.pool.close()

    async def play(
        self, plan: Plan, seed: int | None = None, disturbance: Disturbance = UNDISTURBED
    ) -> Play:
        """Play on the instance that the pool lends, with the generators as they are."""
        if adapter_of(plan):
            await self._engine.host.vacated()  # until then, the last play has the instance
        ticks: list[Tick] = []

        def on_tick(tick: Tick, _: object) -> None:
            ticks.append(tick)
            disturbance.apply(len(ticks) + 1)  # an environment may have seeded them in its reset

        disturbance.apply(1)
        trial = self._start(plan, self.seed if seed is None else seed)
        trial.sinks.append(on_tick)
        return await asyncio.shield(trial.ended), ticks

    async def controlled(
        self, *, new: bool, seed: int | None = None, disturbance: Disturbance = UNDISTURBED
    ) -> tuple[list[Tick], set[str]]:
        """Play with the global generators seeded. Return the ticks, and the generators it used."""
        used: set[str] = set()
        if new and (adapter := adapter_of(self.plan)):
            await self.replace_instance(self.plan)
            expected = _seed_as_usual()
            disturbance.apply(0)
            try:  # apart from the play, so that a new and a used instance start from one state
                await asyncio.to_thread(adapter.pool.outline, adapter.recipe)
            except KnownFault as error:
                raise UsageError(f"A new instance could not be built. {error}") from None
            used = _moved_from(expected)
        expected = _seed_as_usual()
        _, ticks = await self.play(self.plan, seed, disturbance)
        return ticks, used | _moved_from(expected)


def _seed_as_usual() -> dict[str, float]:
    """Seed the global generators, and return the number that each will give next."""
    seed_global_generators(_USUAL_SEED)
    upcoming = {name: each.draw() for name, each in global_generators().items()}
    seed_global_generators(_USUAL_SEED)
    return upcoming


def _moved_from(upcoming: Mapping[str, float]) -> set[str]:
    return {name for name, each in global_generators().items() if each.draw() != upcoming.get(name)}
