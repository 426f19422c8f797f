"""One seat as a Gymnasium environment."""

from typing import Any

import gymnasium

from trialyard._core.seeds import checked_seed
from trialyard._spaces.gym.message_codecs import Bounds
from trialyard._wrappers.episode_series import EpisodeSeries
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.seat_spaces import Info, SeatSpaces, spaces_of


class TrialEnv(gymnasium.Env[Any, Any]):
    """A Gymnasium `Env` in which each episode is a trial, and actors play the other seats."""

    def __init__(self, scenario: BlockingScenario, seat: str | None, bounds: Bounds | None) -> None:
        actor = scenario.seat(seat)
        self._seat: str = actor.name
        self._spaces: SeatSpaces = spaces_of([actor], bounds, scenario.adapter)[actor.name]
        self.observation_space = self._spaces.observation_space
        self.action_space = self._spaces.action_space
        self._scenario = scenario
        self._series = EpisodeSeries(scenario, [self._seat], own_values=True)

    @property
    def trial_id(self) -> str | None:
        """The id of the latest episode's trial, by which its record can be found."""
        return self._series.trial_id

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        plan = self._scenario.plan_with(options)
        turn = self._scenario.call(self._series.reset, plan, seed)[self._seat]
        return self._spaces.observation(turn.observation), self._spaces.info(turn)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        actions = {self._seat: self._spaces.action(action)}
        turn = self._scenario.call(self._series.step, actions)[self._seat]
        seen, info = self._spaces.observation(turn.observation), self._spaces.info(turn)
        return seen, turn.reward, turn.terminated, turn.truncated, info

    def close(self) -> None:
        self._scenario.close()
