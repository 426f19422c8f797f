"""Seats of many trials at once, as a Gymnasium vector environment."""

import os
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError, suggest, whole_number
from trialyard._core.seeds import checked_seed
from trialyard._engine.episodes import OutOfOrder
from trialyard._engine.plan import Plan
from trialyard._spaces.gym.message_codecs import Bounds
from trialyard._wrappers.scenario import BlockingScenario
from trialyard._wrappers.seat_spaces import Info, SeatSpaces, spaces_of
from trialyard._wrappers.vector.board import Board
from trialyard._wrappers.vector.copies import (
    WAS_RESET,
    Copies,
    Seeds,
    SeparateCopies,
    SingleActions,
)
from trialyard._wrappers.vector.lockstep_copies import LockstepCopies, NotInLockstep


class TrialVectorEnv(VectorEnv[Any, Any, Any]):
    """A Gymnasium `VectorEnv` with a row for each held seat of each copy of a scenario.

    The copies play in lockstep if the scenario allows, and otherwise as separate trials.
    """

    def __init__(
        self,
        scenario: BlockingScenario,
        count: Any,
        seat: str | None,
        seats: Collection[str] | None,
        bounds: Bounds | None,
        mode: Any,
        workers: Any,
    ) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise UsageError(f"num_envs is a whole number from 1 up, not {count!r}.")
        if seat is not None and seats is not None:
            raise UsageError("Give seat or seats, not both.")
        actors = [scenario.seat(seat)] if seats is None else scenario.seats(seats).values()
        if seats is not None and (isinstance(seats, set | frozenset) or len(seats) > len(actors)):
            raise UsageError(f"seats gives the order of the rows: list each once, not {seats!r}.")
        by_name = spaces_of(actors, bounds, scenario.adapter)
        _check_alike(by_name)
        self._seats, spaces = list(by_name), list(by_name.values())
        self.num_envs = int(count) * len(spaces)
        self.autoreset_mode: AutoresetMode = _mode(mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self.single_observation_space = spaces[0].observation_space
        self.single_action_space = spaces[0].action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._scenario = scenario
        self._board = Board(spaces, int(count), tells_waiting=seats is not None)
        self._streams = [Random() for _ in range(count)]
        """For each copy, the seeds of the episodes that are given none."""
        self._is_ready = False
        """False before a reset, during a call, and after one that failed."""
        self._workers = _checked_workers(workers, int(count), scenario)
        self._copies: Copies
        try:
            self._copies = LockstepCopies(scenario, self._seats, self._board, self._workers)
        except UsageError as error:
            if self._workers:
                raise UsageError(f"workers= needs copies that play in lockstep. {error}") from None
            self._copies = SeparateCopies(scenario, self._seats, self._board)

    @property
    def trial_ids(self) -> list[str | None]:
        """For each row, the id of its latest trial."""
        return [each for each in self._copies.trial_ids for _ in self._seats]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        given, options = self._seeds(seed), dict(options or {})
        chosen = self._chosen(options.pop("reset_mask", None))
        plan = self._scenario.plan_with(options)
        is_for_all = len(chosen) == self._board.size
        if plan is not self._scenario.plan:
            self._allow_options(is_for_all)
        if isinstance(seed, int | np.integer):
            super().reset(seed=given[0])
        seeds = {copy: self._next_seed(copy, given[copy]) for copy in chosen}
        self._is_ready = False
        try:
            self._copies.call(self._reset, plan, seeds)
        except NotInLockstep:
            if self._workers or not is_for_all:
                raise
            self._separate()
            self._copies.call(self._reset, plan, seeds)
        self._is_ready = True
        return self._board.observations(), self._board.infos(self._add_info, {}, chosen)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        checked, board = self._checked(actions), self._board
        self._is_ready = False
        (rewards, terminated, truncated), finals = self._copies.call(self._step, checked)
        self._is_ready = True
        infos = board.infos(self._add_info, finals)
        return board.observations(), rewards, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        try:
            self._copies.close()
        finally:
            self._scenario.close()

    def __del__(self) -> None:
        """Do nothing: the scenario closes itself, without blocking the garbage collector."""

    async def _reset(self, plan: Plan, seeds: Seeds) -> None:
        self._board.start_episodes(list(seeds))
        await self._copies.reset(plan, seeds)

    async def _step(self, actions: Any) -> tuple[Any, dict[int, Info]]:
        """Return the result of each action, and the `finals` of episodes that were then reset."""
        board, finals = self._board, {}
        await self._copies.step(actions, self._next_seeds(board.over))
        results = board.finish_step()
        if board.over and self.autoreset_mode is AutoresetMode.SAME_STEP:
            finals = board.finals()
            await self._reset(self._scenario.plan, self._next_seeds(board.over))
        return results, finals

    def _allow_options(self, is_for_all: bool) -> None:
        if isinstance(self._copies, LockstepCopies) and not self._copies.takes_options:
            if self._workers or not is_for_all:
                raise UsageError(
                    "The rows of a vector class share one config, so options cannot go with "
                    'workers= or a reset_mask. Give settings={"environment.config": ...}.'
                )
            self._separate()

    def _separate(self) -> None:
        """Leave the lockstep, for good."""
        assert isinstance(self._copies, LockstepCopies)
        self._copies.close(WAS_RESET)
        self._copies = SeparateCopies(self._scenario, self._seats, self._board)

    def _checked(self, actions: Any) -> Any:
        """Convert and check the whole batch, so that no trial is stepped unless all can be."""
        if not self._is_ready:
            raise OutOfOrder("Reset before the first step, and after a call that failed.")
        if self._board.over and self.autoreset_mode is AutoresetMode.DISABLED:
            advice = 'Call reset(options={"reset_mask": terminated | truncated}) first.'
            ended = self._board.rows_of(self._board.over)
            raise OutOfOrder(f"The episodes at {ended} are done. {advice}")
        whole = self._copies.whole_batch(actions)
        return self._single_actions(actions) if whole is None else whole

    def _single_actions(self, actions: Any) -> SingleActions:
        try:
            is_list = isinstance(actions, list)
            each = actions if is_list else list(iterate(self.action_space, actions))
        except (TypeError, KeyError, IndexError, ValueError):
            each = []
        if len(each) != self.num_envs:
            raise UsageError(f"A step takes a batch of {self.num_envs} actions: see action_space.")
        board, width = self._board, len(self._seats)
        checked = [
            {copy: spaces.action(each[copy * width + seat]) for copy in due.nonzero()[0].tolist()}
            for seat, (spaces, due) in enumerate(zip(board.spaces, board.due, strict=True))
        ]
        if (adapter := self._scenario.adapter) and adapter.outline().check_action:
            for given in checked:
                for action in given.values():
                    adapter.check(action)
        return checked

    def _next_seeds(self, copies: Iterable[int]) -> Seeds:
        return {copy: self._streams[copy].getrandbits(31) for copy in copies}

    def _next_seed(self, copy: int, given: int | None) -> int:
        if given is None:
            return self._next_seeds([copy])[copy]
        self._streams[copy].seed(given)
        return given

    def _seeds(self, seed: Any) -> list[int | None]:
        count = self._board.size
        if seed is None:
            return [None] * count
        if not isinstance(seed, list | tuple | np.ndarray):
            return [checked_seed(checked_seed(seed) + index) for index in range(count)]
        if len(seed) != count:
            whose = ", one for each trial" if count < self.num_envs else ""
            raise UsageError(f"Give one seed, or a list of {count}{whose}, not {len(seed)}.")
        return [None if each is None else checked_seed(each) for each in seed]

    def _chosen(self, mask: Any) -> list[int]:
        flags = np.ones(self.num_envs, np.bool_) if mask is None else np.asarray(mask)
        if flags.dtype != np.bool_ or flags.shape != (self.num_envs,):
            raise UsageError(f"reset_mask is an array of {self.num_envs} booleans.")
        if not (self._is_ready or flags.all()):
            raise OutOfOrder("Reset them all, with no reset_mask, before resetting only some.")
        by_copy = flags.reshape(self._board.size, -1)
        if (by_copy != by_copy[:, :1]).any():
            raise UsageError(
                f"The {len(self._seats)} rows of a trial are reset together, so reset_mask must "
                "be the same for them all."
            )
        return [int(index) for index in np.flatnonzero(by_copy[:, 0])]


def _check_alike(seats: dict[str, SeatSpaces]) -> None:
    (first, spaces), *others = seats.items()
    for name, other in others:
        for part in ("observation", "action"):
            ours, theirs = (getattr(each, f"{part}_space") for each in (spaces, other))
            if ours != theirs:
                raise UsageError(
                    f'The rows of a vector need the same spaces, but the {part}s of "{first}" are '
                    f'{ours}, and those of "{name}" {theirs}. Hold fewer seats, or use '
                    "as_pettingzoo."
                )


def _checked_workers(workers: Any, count: int, scenario: BlockingScenario) -> int:
    if not (workers := 0 if workers is None else whole_number(workers, "workers")):
        return 0
    spec, adapter = scenario.plan.spec, scenario.adapter
    if workers > count:
        raise UsageError(f"{count} copies cannot keep {workers} workers busy. Give fewer.")
    if os.name != "posix":
        raise UsageError("workers= needs Linux or macOS.")
    if spec.environment.endpoint != LOCAL:
        raise UsageError("workers= has no effect: the environment runs in another process.")
    if adapter and adapter.recipe.isolation:
        raise UsageError("workers= has no effect: each instance has a process of its own already.")
    return int(workers)


def _mode(mode: Any) -> AutoresetMode:
    names = {each.name.lower(): each for each in AutoresetMode}
    for name, each in names.items():
        if mode is each or str(mode).lower() in (name, each.value.lower()):
            return each
    raise UsageError(f"There is no autoreset mode {mode!r}. {suggest(mode, names)}")
