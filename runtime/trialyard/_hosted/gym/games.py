"""A Gymnasium environment as a game, and what PettingZoo's games share with it."""

import itertools
import math
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from trialyard._base.errors import UsageError
from trialyard._base.logs import warn_once
from trialyard._hosted.games import (
    ONLY_SEAT,
    Description,
    Game,
    GameStep,
    Outline,
    refused_action,
    refused_reset,
    reset_options,
    summary,
)
from trialyard._hosted.gym import rendering
from trialyard._hosted.gym.briefings import stock_briefings
from trialyard._spaces.gym.elements import unconverted
from trialyard._spaces.gym.masks import MaskError, allowed_numbers, mask_in
from trialyard._spaces.gym.spaces import own_model, shape_of
from trialyard._spaces.model import ValueType, has_custom_part
from trialyard._spaces.own_values import Own
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.validation import conform

_MOST_CHOICES = 4_096
_BOARD_ORDERS = {"tictactoe": "columns"}
"""PettingZoo's games, by name without the version, that do not number their squares by rows."""
_open_games: WeakValueDictionary[int, "FaramaGame"] = WeakValueDictionary()
"""By the `id` of the unwrapped environment that each holds."""
_opening = threading.Lock()


class FaramaGame(Game):
    """What the `Game`s of Gymnasium and PettingZoo have in common."""

    def __init__(self, env: Any, make: Callable[..., Any]) -> None:
        """`make` builds another instance, with any further keywords."""
        self.env = env
        self._make = make
        self._has_rendered = False
        self._models: dict[str, tuple[Any, ValueType]] = {}
        self._unwrapped = getattr(env, "unwrapped", env)  # kept, so that no other gets its id
        with _opening:
            if _open_games.setdefault(id(self._unwrapped), self) is not self:
                raise UsageError(
                    "The factory gave an environment that is in use already, so two trials would "
                    "step the same one. Have it build a new one at each call."
                )

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> GameStep:
        return self.own_reset(seed, config).make_plain(self.wanted.own_seats)

    def step(self, actions: dict[str, Any], last: bool) -> GameStep:
        return self.own_step(actions, last).make_plain(self.wanted.own_seats)

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        """Like `reset`, but with the library's own values, which its next call may change."""
        raise NotImplementedError

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        """Like `step`, but with the library's own values, which its next call may change."""
        raise NotImplementedError

    def picture(self) -> Any:
        first, self._has_rendered = not self._has_rendered, True
        return rendering.render(self.env, partial(self._make, render_mode=rendering.RGB), first)

    def close(self) -> None:
        _open_games.pop(id(self._unwrapped), None)
        with rendering.PYGAME if self._has_rendered else nullcontext():
            self.env.close()

    def _outline(self, seats: Mapping[str, tuple[Any, Any]] | None) -> Outline:
        inner = self._unwrapped
        name = getattr(getattr(inner, "spec", None), "id", None)
        name = name or getattr(inner, "metadata", {}).get("name") or type(inner).__name__
        return Outline(
            Description(name, summary(inner) or name, {}, []),
            seats and {seat: (shape_of(a), shape_of(b)) for seat, (a, b) in seats.items()},
            concurrent=getattr(inner, "SUPPORTS_CONCURRENT_SESSIONS", True),
            one_thread=getattr(inner, "REQUIRES_SINGLE_THREAD_EXECUTOR", False),
            has_picture=rendering.can_render(inner),
            public_picture=rendering.is_public(inner),
            briefings=stock_briefings(self.env, seats or ()),
            board_order=_BOARD_ORDERS.get(str(name).partition("_v")[0], "rows"),
            spaces={seat: Own(pair) for seat, pair in (seats or {}).items()},
            library="gymnasium" if isinstance(self, GymnasiumGame) else "pettingzoo",
        )

    def bare_reset(self, seed: int, config: dict[str, Any]) -> Any:
        try:
            return self.env.reset(seed=seed, options=reset_options(config) or None)
        except ValueError as error:
            raise refused_reset(error) from None

    def _checked(self, seat: str, space: Any, action: Any) -> Any:
        if is_own := type(action) is Own:
            action = action.value
        if type(space) is Discrete and type(action) is int:
            first = int(space.start)
            if first <= action < first + int(space.n):
                return action if is_own else space.dtype.type(action)
        if seat not in self._models or self._models[seat][0] is not space:
            self._models[seat] = space, own_model(space)
        model = self._models[seat][1]
        try:
            element = conform(model, action)
        except ShapeError as error:
            raise refused_action(seat, error) from None
        if is_own:
            return unconverted(element, action)
        if has_custom_part(model):
            with suppress(Exception):  # a custom `contains` may be missing, or raise anything
                if element not in space:
                    warn_once(
                        f'An action of "{seat}" is not in its space, and '
                        f"{type(self._unwrapped).__name__} gets it as it is. A custom space cannot "
                        "convert plain values: to send its own elements, play through "
                        "trialyard.adapters."
                    )
        return element


def show(turn: GameStep, seat: str, observation: Any, info: Any) -> None:
    turn.observations[seat] = observation
    if info:
        turn.infos[seat] = info if isinstance(info, dict) else _as_dict(info)


def _as_dict(info: Any) -> dict[Any, Any]:
    return dict(info) if isinstance(info, Mapping) else {"info": info}


def ask(turn: GameStep, seat: str, space: Any, unlisted: bool = False) -> None:
    """Ask a seat to act. Its choices are its mask, or all actions if it is `unlisted`."""
    turn.acting.append(seat)
    mask = mask_in(turn.observations[seat], turn.infos.get(seat))
    if mask is None and not unlisted:
        return
    if isinstance(space, Discrete):
        if mask is not None:
            turn.choices[seat] = (np.flatnonzero(plain(mask)) + space.start).tolist()
        elif space.n <= _MOST_CHOICES:
            turn.choices[seat] = (np.arange(space.n) + space.start).tolist()
    elif isinstance(space, MultiDiscrete) and mask is not None and space.nvec.ndim == 1:
        with suppress(MaskError):
            allowed = allowed_numbers(space.start.tolist(), space.nvec.tolist(), plain(mask))
            if math.prod(map(len, allowed)) <= _MOST_CHOICES:
                turn.choices[seat] = list(map(list, itertools.product(*allowed)))


class GymnasiumGame(FaramaGame):
    """A Gymnasium environment, which has one seat."""

    def outline(self) -> Outline:
        return self._outline({ONLY_SEAT: (self.env.observation_space, self.env.action_space)})

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        return self.first_turn(*self.bare_reset(seed, config))

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        return self.next_turn(self.bare_step(actions[ONLY_SEAT]))

    def bare_step(self, action: Any) -> Any:
        return self.env.step(self._checked(ONLY_SEAT, self.env.action_space, action))

    def first_turn(self, observation: Any, info: Any) -> GameStep:
        turn = GameStep()
        show(turn, ONLY_SEAT, observation, info)
        ask(turn, ONLY_SEAT, self.env.action_space)
        return turn

    def next_turn(self, stepped: Any) -> GameStep:
        """Read what the instance's `step` returned."""
        observation, reward, terminated, truncated, info = stepped
        turn = GameStep({}, {}, {ONLY_SEAT: reward_of(reward)}, [], {}, {})
        show(turn, ONLY_SEAT, observation, info)
        if terminated or truncated:
            turn.ended[ONLY_SEAT] = bool(terminated), bool(truncated)
        else:
            ask(turn, ONLY_SEAT, self.env.action_space)
        return turn


def reward_of(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)
