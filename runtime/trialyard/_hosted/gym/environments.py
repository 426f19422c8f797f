"""Gymnasium's and PettingZoo's environments as games."""

import importlib
import itertools
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from trialyard._base.errors import UsageError
from trialyard._hosted.games import (
    ONLY_SEAT,
    Description,
    Game,
    GameStep,
    Outline,
    refused_action,
    refused_reset,
    summary,
)
from trialyard._hosted.gym import rendering
from trialyard._spaces.gym.elements import unconverted
from trialyard._spaces.gym.masks import MaskError, allowed_numbers, mask_in
from trialyard._spaces.gym.spaces import own_model, shape_of
from trialyard._spaces.model import ValueType
from trialyard._spaces.own_values import Own, own_copy
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shapes import ShapeError
from trialyard._spaces.validation import conform

_MOST_CHOICES = 4_096
_FORMS = {"parallel": "parallel_env", "aec": "env"}
_BOARD_ORDERS = {"tictactoe": "columns"}
"""PettingZoo's games, by name without the version, that do not number their squares by rows."""


def make_gymnasium(name: str, keywords: dict[str, Any]) -> Game:
    make = partial(_factory(name) or partial(gymnasium.make, name), **keywords)
    return gymnasium_game(make(), make)


def gymnasium_game(env: Any, make: Callable[..., Any]) -> Game:
    """Wrap an instance. `make` builds another, with any further keywords."""
    return _GymnasiumGame(env, make)


def make_pettingzoo(name: str, keywords: dict[str, Any]) -> Game:
    make = partial(_pettingzoo_env, name)
    return pettingzoo_game(make(keywords), lambda **more: make(keywords | more))


def pettingzoo_game(env: Any, make: Callable[..., Any]) -> Game:
    return (_AecGame if hasattr(env, "last") else _ParallelGame)(env, make)


def _pettingzoo_env(name: str, keywords: dict[str, Any]) -> Any:
    """Build an environment: a parallel one if it has that form, unless named `aec:...`."""
    import pettingzoo

    asked, _, rest = name.partition(":")
    forms, name = ([asked], rest) if asked in _FORMS else ([*_FORMS], name)
    if factory := _factory(name):
        env = factory(**keywords)
    elif "." in name and all(part.isidentifier() for part in name.split(".")):
        module = importlib.import_module(name)
        form = next((form for form in forms if hasattr(module, _FORMS[form])), forms[-1])
        env = getattr(module, _FORMS[form])(**keywords)
    else:
        env = _registered(pettingzoo, name.rpartition(":")[2], forms, keywords)
    return env


def _registered(pettingzoo: Any, name: str, forms: list[str], keywords: dict[str, Any]) -> Any:
    for form in forms[:-1]:
        try:
            pettingzoo.spec(form, name)
        except Exception:  # the last form reports it, if the game has none
            continue
        return pettingzoo.make(form, name, **keywords)
    return pettingzoo.make(forms[-1], name, **keywords)


def _factory(name: str) -> Any:
    """Return what `module:attribute` names. With `module:ID`, the import registers the id."""
    module, colon, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute, None) if colon else None


class _FaramaGame(Game):
    """What the `Game`s of Gymnasium and PettingZoo have in common."""

    def __init__(self, env: Any, make: Callable[..., Any]) -> None:
        self._env = env
        self._make = make
        self._has_rendered = False
        self._models: dict[str, tuple[Any, ValueType]] = {}
        self._own_state: Own | None = None

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> GameStep:
        return self.own_reset(seed, config).make_plain(self.wanted.own_seats, self._own_state)

    def step(self, actions: dict[str, Any], last: bool) -> GameStep:
        return self.own_step(actions, last).make_plain(self.wanted.own_seats, self._own_state)

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        """Like `reset`, but with the library's own values, which its next call may change."""
        raise NotImplementedError

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        """Like `step`, but with the library's own values, which its next call may change."""
        raise NotImplementedError

    def picture(self) -> Any:
        first, self._has_rendered = not self._has_rendered, True
        return rendering.render(self._env, partial(self._make, render_mode=rendering.RGB), first)

    def close(self) -> None:
        with rendering.PYGAME if self._has_rendered else nullcontext():
            self._env.close()

    def _outline(self, seats: Mapping[str, tuple[Any, Any]] | None) -> Outline:
        inner = getattr(self._env, "unwrapped", self._env)
        name = getattr(getattr(inner, "spec", None), "id", None)
        name = name or getattr(inner, "metadata", {}).get("name") or type(inner).__name__
        return Outline(
            Description(name, summary(inner) or name, {}, []),
            seats and {seat: (shape_of(a), shape_of(b)) for seat, (a, b) in seats.items()},
            concurrent=getattr(inner, "SUPPORTS_CONCURRENT_SESSIONS", True),
            one_thread=getattr(inner, "REQUIRES_SINGLE_THREAD_EXECUTOR", False),
            has_picture=rendering.can_render(self._env),
            public_picture=rendering.is_public(self._env),
            board_order=_BOARD_ORDERS.get(str(name).partition("_v")[0], "rows"),
            spaces={seat: Own(pair) for seat, pair in (seats or {}).items()},
            library="gymnasium" if isinstance(self, _GymnasiumGame) else "pettingzoo",
        )

    def _reset(self, seed: int, config: dict[str, Any]) -> Any:
        options = config["options"] if config.keys() == {"options"} else config
        try:
            return self._env.reset(seed=seed, options=options or None)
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
        try:
            element = conform(self._models[seat][1], action)
        except ShapeError as error:
            raise refused_action(seat, error) from None
        return unconverted(element, action) if is_own else element


def _show(turn: GameStep, seat: str, observation: Any, info: Any) -> None:
    turn.observations[seat] = observation
    if info:
        turn.infos[seat] = info if isinstance(info, dict) else _as_dict(info)


def _as_dict(info: Any) -> dict[Any, Any]:
    return dict(info) if isinstance(info, Mapping) else {"info": info}


def _ask(turn: GameStep, seat: str, space: Any, unlisted: bool = False) -> None:
    """Ask a seat to act. Its choices are its mask, or all actions if it is `unlisted`."""
    turn.acting.append(seat)
    mask = mask_in(turn.observations[seat], turn.infos.get(seat))
    if mask is None and not unlisted:
        return
    if isinstance(space, Discrete):
        if mask is not None:
            turn.choices[seat] = (np.flatnonzero(plain(mask)) + space.start).tolist()
        elif unlisted and space.n <= _MOST_CHOICES:
            turn.choices[seat] = (np.arange(space.n) + space.start).tolist()
    elif isinstance(space, MultiDiscrete) and mask is not None and space.nvec.ndim == 1:
        with suppress(MaskError):
            allowed = allowed_numbers(space.start.tolist(), space.nvec.tolist(), plain(mask))
            if math.prod(map(len, allowed)) <= _MOST_CHOICES:
                turn.choices[seat] = list(map(list, itertools.product(*allowed)))


class _GymnasiumGame(_FaramaGame):
    """A Gymnasium environment, which has one seat."""

    def outline(self) -> Outline:
        return self._outline({ONLY_SEAT: (self._env.observation_space, self._env.action_space)})

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        turn = GameStep()
        _show(turn, ONLY_SEAT, *self._reset(seed, config))
        _ask(turn, ONLY_SEAT, self._env.action_space)
        return turn

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        space = self._env.action_space
        action = self._checked(ONLY_SEAT, space, actions[ONLY_SEAT])
        observation, reward, terminated, truncated, info = self._env.step(action)
        turn = GameStep({}, {}, {ONLY_SEAT: _number(reward)}, [], {}, {})
        _show(turn, ONLY_SEAT, observation, info)
        if terminated or truncated:
            turn.ended[ONLY_SEAT] = bool(terminated), bool(truncated)
        else:
            _ask(turn, ONLY_SEAT, space)
        return turn


def _number(reward: Any) -> float:
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)


class _PettingZooGame(_FaramaGame):
    """What the `Game`s of PettingZoo's two APIs have in common."""

    def __init__(self, env: Any, make: Callable[..., Any]) -> None:
        super().__init__(env, make)
        self._possible: list[Any] = list(getattr(env, "possible_agents", ()))
        self._gone: set[Any] = set()

    def outline(self) -> Outline:
        env = self._env
        seats = {
            self._seat(agent): (env.observation_space(agent), env.action_space(agent))
            for agent in self._possible
        }
        if len(seats) < len(self._possible):
            raise UsageError("Two of its agents have the same name when written as text.")
        space = getattr(env, "state_space", None)
        return replace(self._outline(seats or None), state_space=Own(space))

    def state(self) -> Own:
        try:
            return Own(own_copy(self._env.state()))
        except Exception as error:
            return Own(error)

    def _note_state(self, turn: GameStep, may_end: bool) -> None:
        """Ask for the state only if it is recorded, or if a wrapper could not ask later."""
        self._own_state = None
        if self.wanted.every_state:
            try:
                turn.state = own_copy(self._env.state())
            except NotImplementedError:
                raise UsageError("It has no state() to record. Remove record_state.") from None
            self._own_state = Own(turn.state)
        elif may_end and self.wanted.own_seats:
            self._own_state = self.state()

    def _came_back(self, agent: Any) -> UsageError:
        return UsageError(
            f'"{self._seat(agent)}" came back after its end, but a seat that has ended cannot play '
            "again. Keep it in `agents` while it is out, or give each life a name of its own."
        )

    def _seat(self, agent: Any) -> str:
        if len(self._possible) == 1:
            return ONLY_SEAT
        return "_".join(map(str, agent)) if isinstance(agent, tuple) else str(agent)

    def _ask(self, turn: GameStep, agent: Any) -> None:
        _ask(turn, self._seat(agent), self._env.action_space(agent), not self._possible)

    def _action(self, agent: Any, actions: dict[str, Any]) -> Any:
        seat = self._seat(agent)
        return self._checked(seat, self._env.action_space(agent), actions[seat])


class _ParallelGame(_PettingZooGame):
    """A PettingZoo environment whose agents act at once."""

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        observations, infos = self._reset(seed, config)
        self._playing: list[Any] = []
        self._gone = set()
        return self._turn(False, observations, {}, {}, {}, infos)

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        checked = {agent: self._action(agent, actions) for agent in self._playing}
        return self._turn(last, *self._env.step(checked))

    def _turn(self, last: bool, *results: Mapping[Any, Any]) -> GameStep:
        observations, rewards, terminations, truncations, infos = results
        turn, present = GameStep(), dict.fromkeys(self._env.agents)
        # The results may have keys that are no agents, and one that ends has left `agents`.
        ending = (a for a in self._possible if terminations.get(a) or truncations.get(a))
        agents = dict.fromkeys([*present, *self._playing, *ending])
        self._playing = []
        for agent in agents:
            flags = bool(terminations.get(agent)), bool(truncations.get(agent))
            if agent in self._gone:
                if not (any(flags) or last):
                    raise self._came_back(agent)
                continue
            seat = self._seat(agent)
            _show(turn, seat, observations.get(agent), infos.get(agent))
            if agent in present and not any(flags):
                self._playing.append(agent)
                self._ask(turn, agent)
            else:
                self._gone.add(agent)
                turn.ended[seat] = flags if any(flags) else (True, False)
        for agent, reward in rewards.items():
            if agent in agents or agent in self._gone or agent in self._possible:
                turn.rewards[self._seat(agent)] = _number(reward)
        self._note_state(turn, last or bool(turn.ended))
        return turn


class _AecGame(_PettingZooGame):
    """A PettingZoo environment whose agents take turns."""

    def own_reset(self, seed: int, config: dict[str, Any]) -> GameStep:
        self._reset(seed, config)
        self._gone = set()
        return self._next(GameStep(), False)

    def own_step(self, actions: dict[str, Any], last: bool) -> GameStep:
        env, mover = self._env, self._env.agent_selection
        env.step(self._action(mover, actions))
        earned = env.rewards.items()  # of this step alone, unlike what `last()` gives
        turn = GameStep(rewards={self._seat(a): _number(r) for a, r in earned if r or a == mover})
        self._next(turn, last)
        for agent in env.agents if last else ():
            if (seat := self._seat(agent)) not in turn.observations and agent not in self._gone:
                _show(turn, seat, env.observe(agent), env.infos.get(agent))
        return turn

    def _next(self, turn: GameStep, last: bool) -> GameStep:
        """Give each finished agent its closing turn, up to the next that has a move to make."""
        env = self._env
        ends = any(env.terminations.values()) or any(env.truncations.values())
        self._note_state(turn, last or ends or not env.agents)
        while env.agents:
            agent, seat = env.agent_selection, self._seat(env.agent_selection)
            observation, _, terminated, truncated, info = env.last()
            if seat in turn.ended and (terminated or truncated):
                raise UsageError(f'"{seat}" has ended, but step(None) did not remove it.')
            if agent in self._gone:
                raise self._came_back(agent)
            _show(turn, seat, observation, info)
            if not (terminated or truncated):
                self._ask(turn, agent)
                break
            turn.ended[seat] = bool(terminated), bool(truncated)
            self._gone.add(agent)
            _show(turn, seat, own_copy(observation), own_copy(info))  # the step may change them
            env.step(None)
        return turn
