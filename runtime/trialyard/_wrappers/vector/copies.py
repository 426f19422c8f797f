"""`Copies`, the trials of a vector environment, and `SeparateCopies`, which any scenario allows."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from trialyard._base.errors import UsageError
from trialyard._engine.episodes import GAVE_UP, TrialFailed
from trialyard._engine.external_seats import Turn
from trialyard._engine.plan import Plan
from trialyard._wrappers.episode_series import EpisodeSeries
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.vector.board import Board

T = TypeVar("T")
Seeds = Mapping[int, int]
"""By copy, in their order, the seed of the trial that is to start there."""
SingleActions = list[dict[int, Any]]
"""By seat and then by copy, each action that is due, as `SeatSpaces.action` gives it."""

WAS_RESET = "The caller reset the episode."


def why_abandoned(error: BaseException) -> str:
    """The reason that the other trials are given, when a call ends with this error."""
    has_failed = isinstance(error, TrialFailed | UsageError)
    return "Another trial of the vector failed." if has_failed else GAVE_UP


class Copies(Protocol):
    """Plays the trials, and fills in a `Board`. Its coroutines are for `call` to run."""

    @property
    def trial_ids(self) -> list[str | None]: ...

    def call(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        """Block until the work is done. If it raises, every trial is stopped."""

    def whole_batch(self, actions: Any) -> Any:
        """Return actions that `step` takes as they are, or None if they must go one by one."""

    async def reset(self, plan: Plan, seeds: Seeds) -> None: ...

    async def step(self, actions: Any, restarts: Seeds) -> None:
        """Play a `whole_batch` or `SingleActions`, and start trials in the copies that are over."""

    def close(self) -> None:
        """Do what must come before the scenario is closed."""


class SeparateCopies:
    """The `Copies` that are ordinary trials on the background loop. A call switches thread once."""

    def __init__(self, scenario: BlockingScenario, seats: Sequence[str], board: Board) -> None:
        self._scenario = scenario
        self._seats = seats
        self._board = board
        self._series = [EpisodeSeries(scenario, seats, own_values=True) for _ in range(board.size)]
        for each in self._series:
            each.episode.validator = None  # a refusal would come after other copies had stepped

    @property
    def trial_ids(self) -> list[str | None]:
        return [each.trial_id for each in self._series]

    def call(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        async def all_or_none() -> T:
            try:
                return await work(*arguments)
            except BaseException as error:
                for each in self._series:
                    each.episode.abandon(why_abandoned(error))
                raise

        return self._scenario.call(all_or_none)

    def whole_batch(self, actions: Any) -> None:
        return None

    async def reset(self, plan: Plan, seeds: Seeds) -> None:
        for copy in seeds:  # all first, so that they reach the disk together
            self._series[copy].episode.abandon(WAS_RESET)
        for copy, seed in seeds.items():
            await self._series[copy].begin(plan, seed)
        for copy in seeds:
            self._show(copy, await self._series[copy].answer())

    async def step(self, actions: SingleActions, restarts: Seeds) -> None:
        # Starting a trial lets go of the GIL, so it comes before any thread has steps to take.
        for copy, seed in restarts.items():
            await self._series[copy].begin(self._scenario.plan, seed)
        by_seat = list(zip(self._seats, actions, strict=True))
        for copy, each in enumerate(self._series):
            if copy not in restarts:
                each.send({name: given[copy] for name, given in by_seat if copy in given})
        self._board.rewards = np.zeros_like(self._board.rewards)
        self._board.start_episodes(list(restarts))
        for copy, each in enumerate(self._series):
            self._show(copy, await each.answer())

    def close(self) -> None:
        """Do nothing: the scenario stops its trials."""

    def _show(self, copy: int, turns: Mapping[str, Turn]) -> None:
        board = self._board
        for seat, name in enumerate(self._seats):
            if turn := turns.get(name):
                board.show(seat, copy, turn)
                board.rewards[seat, copy], board.due[seat, copy] = turn.reward, turn.must_act
                if turn.done:
                    board.ends[:, seat, copy] = turn.terminated, turn.truncated
