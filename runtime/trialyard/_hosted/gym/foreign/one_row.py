"""Another library's vector as an ordinary game, one row wide, which each trial seeds."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from trialyard._hosted.games import Outline, wrong_width
from trialyard._hosted.gym.foreign.infos import Info, final_info, final_observations, info_of_row
from trialyard._hosted.gym.foreign.vector import ForeignVector, broken
from trialyard._hosted.gym.games import GymnasiumGame
from trialyard._hosted.vector_factories import VectorFactory
from trialyard._spaces.values import from_torch


class OneRowGame(GymnasiumGame):
    """The `Game` of a vector. Its outline tells that it may also be built wider."""

    def __init__(self, env: Any, factory: VectorFactory) -> None:
        vector = ForeignVector(env, factory.takes_seed)
        super().__init__(_OneRow(vector, factory), factory.function)
        self._width = 0 if factory.takes_width and vector.width == 1 else vector.width
        self._resets_itself = vector.mode is not AutoresetMode.DISABLED

    def outline(self) -> Outline:
        self.env.close()  # a wider one may be built in its place, and it may hold processes
        return replace(
            super().outline(),
            has_picture=False,
            vector_width=self._width,
            resets_itself=self._resets_itself,
        )


class _OneRow:
    """A vector of one row, with the API of a single environment."""

    def __init__(self, vector: ForeignVector, factory: VectorFactory) -> None:
        self._vector = vector
        self._factory = factory
        self._is_open = True
        self.observation_space, self.action_space = vector.observation_space, vector.action_space
        self._batched = batch_space(self.observation_space, 1)

    @property
    def unwrapped(self) -> Any:
        return getattr(self._vector.env, "unwrapped", self._vector.env)

    def reset(self, seed: int, options: dict[str, Any] | None) -> tuple[Any, Info]:
        if self._vector.width != 1:
            raise broken(wrong_width(self._vector.width, None))
        if self._factory.takes_seed:  # it may take a seed in no other way
            self.close()
        if not self._is_open:
            self._vector, self._is_open = ForeignVector.built(self._factory, None, seed), True
        observations, info = self._vector.reset(seed, {"options": options})
        return self._only(observations), info_of_row(info, 0, 1)

    def step(self, action: Any) -> tuple[Any, ...]:
        empty: Any = create_empty_array(self.action_space, 1)
        actions = concatenate(self.action_space, [action], empty)
        observations, rewards, terminated, truncated, info = self._vector.step(actions)
        outcome = rewards[0], terminated[0], truncated[0]
        if any(outcome[1:]) and self._vector.has_restarted(info):
            last = final_observations(info)
            is_listed = getattr(last, "dtype", None) == np.dtype(object)
            return last[0] if is_listed else self._only(last), *outcome, final_info(info, 0, 1)
        return self._only(observations), *outcome, info_of_row(info, 0, 1)

    def close(self) -> None:
        """Close the vector. The next reset builds another."""
        was_open, self._is_open = self._is_open, False
        if was_open:
            self._vector.close()

    def _only(self, observations: Any) -> Any:
        return next(iter(iterate(self._batched, from_torch(observations))))
