"""`EpisodeSeries`: the episodes of a wrapper, one after another, each a trial with its own seed."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from dataclasses import replace
from random import Random
from typing import Any

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError
from trialyard._core.seeds import checked_seed
from trialyard._engine.episodes import OutOfOrder, TrialEpisode
from trialyard._engine.external_seats import Turn
from trialyard._engine.plan import Plan
from trialyard._spaces.own_values import Own
from trialyard._wrappers.scenario import BlockingScenario

_POLL_SECONDS = 0.25


class EpisodeSeries:
    """The reset/step loop of a wrapper. Its coroutines run on the scenario's event loop.

    No library lets a reset end an episode, so if a seat is done before its first move, the first
    step reports that.
    """

    def __init__(
        self, scenario: BlockingScenario, seats: Iterable[str], *, own_values: bool = False
    ) -> None:
        """With `own_values`, a hosted environment's observations come as an `Own` if they can."""
        self.episode = TrialEpisode(scenario.engine, scenario.plan, list(seats))
        self._own_seats = frozenset(self.episode.seats if own_values and scenario.adapter else ())
        self._engine = scenario.engine
        self._adapter = scenario.adapter
        self._plan: Plan | None = None
        self._is_resetting = False
        self._seeds = Random()
        self._ended_early: dict[str, Turn] = {}

    @property
    def trial_id(self) -> str | None:
        return self.episode.trial.id if self.episode.trial else None

    def check_steppable(self) -> None:
        if not (self._ended_early and self.episode.done):
            self.episode.check_steppable()

    async def reset(self, plan: Plan, seed: int | None) -> dict[str, Turn]:
        await self.begin(plan, seed)
        return await self.answer()

    async def step(self, actions: Mapping[str, Any]) -> dict[str, Turn]:
        """Play one action for each seat in `episode.acting`, and return the next turns."""
        if self._adapter:
            for action in actions.values():
                self._adapter.check(action)
        self.send(actions)
        return await self.answer()

    async def state(self) -> Any:
        """Return `Game.state` of the hosted environment, or from a service its plain form."""
        episode = self.episode
        assert self._adapter and episode.trial
        seat = episode.plan.spec.environment
        if seat.endpoint != LOCAL:
            if not seat.record_state:
                raise UsageError(
                    "A service sends its state only with "
                    'settings={"environment.record_state": True}.'
                )
            return episode.state
        own = None
        if not episode.done:
            own = await self._adapter.state(episode.trial.id)
        elif episode.turns:  # its instance may be playing another trial by now
            seen = max(episode.turns.values(), key=lambda turn: turn.tick).observation
            own = seen.value.state if type(seen) is Own else None
        if own is None:
            raise OutOfOrder("The episode was cut off, and its state is gone. Reset first.")
        return own

    async def begin(self, plan: Plan, seed: int | None) -> None:
        """Start a trial. With no seed, it gets one from a generator that the last seed seeded."""
        if seed is None:
            seed = self._seeds.getrandbits(31)
        else:
            seed = checked_seed(seed)
            self._seeds.seed(seed)
        if plan is not self._plan:
            self._plan = plan
            wants_state = bool(self._engine.recorder) or plan.spec.environment.record_state
            self.episode.use(replace(plan, wants_state=wants_state, own_seats=self._own_seats))
        self._ended_early, self._is_resetting = {}, True
        await self.episode.close()
        self.episode.begin(seed)

    def send(self, actions: Mapping[str, Any]) -> None:
        self._is_resetting = False
        if not (self._ended_early and self.episode.done):
            self.episode.send(actions)

    def answer(self) -> Awaitable[dict[str, Turn]]:
        """Wait for the turns that follow the latest `begin` or `send`."""
        if self._is_resetting:
            return self._first_turns()
        return self._with_early_ends() if self._ended_early else self.episode.answer()

    async def _first_turns(self) -> dict[str, Turn]:
        if limit := self._adapter and self._adapter.pool.limit:
            turns = await self._answer_if_room(limit)
        else:
            turns = await self.episode.answer()
        self._ended_early = {name: turn for name, turn in turns.items() if turn.done}
        return turns | {
            name: replace(turn, reward=0.0, done=False, terminated=False, truncated=False)
            for name, turn in self._ended_early.items()
        }

    async def _with_early_ends(self) -> dict[str, Turn]:
        turns = {} if self.episode.done else await self.episode.answer()
        early, self._ended_early = self._ended_early, {}
        return early | turns

    async def _answer_if_room(self, limit: int) -> dict[str, Turn]:
        """Wait for the first turns, or raise if all hosted instances are in use.

        The caller is blocked here, so it could never end the episode that holds an instance.
        """
        resetting = asyncio.ensure_future(self.episode.answer())
        try:
            while not (await asyncio.wait([resetting], timeout=_POLL_SECONDS))[0]:
                playing = sum(not trial.ending for trial in self._engine.live.values())
                if playing > limit:
                    raise UsageError(
                        f"This environment has room for {limit} at a time, but {playing} "
                        "episodes are wanted. Use fewer, or give each instance of a class its own "
                        'process: settings={"environment.isolation": "process"}.'
                    )
            return resetting.result()
        finally:
            resetting.cancel()
