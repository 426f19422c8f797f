"""`LockstepCopies`: the copies of a vector environment as the rows of one `Lockstep`."""

import threading
from collections.abc import Callable, Coroutine, Sequence
from time import monotonic
from typing import Any, TypeVar

import numpy as np

from trialyard._base import background
from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.secrets.arguments import keep_secrets
from trialyard._engine.episodes import SECONDS_FOR_OTHER_ACTORS, TrialFailed
from trialyard._engine.external_seats import ExternalSeat, with_external_seats
from trialyard._engine.plan import Plan
from trialyard._engine.vector.ended import new_ids
from trialyard._engine.vector.lockstep import Played
from trialyard._engine.vector.pausing import step_without
from trialyard._engine.vector.vector import Vector
from trialyard._hosted.vector.environments import Holder, seeds_itself
from trialyard._sessions.vector.calls import run_without_loop
from trialyard._sessions.vector.steps import CheckedStep
from trialyard._sessions.vector.turns import Moves
from trialyard._spaces.own_values import decode_own
from trialyard._spaces.rows.arrays import some, take
from trialyard._spaces.type_notes import has_notes
from trialyard._wrappers.scenario import WAS_CLOSED, BlockingScenario, without_our_frames
from trialyard._wrappers.vector.board import Board
from trialyard._wrappers.vector.copies import WAS_RESET, Seeds, why_abandoned
from trialyard._wrappers.vector.held_seats import HeldSeat

T = TypeVar("T")

_NONE = np.zeros(0, np.int64)
_SECONDS_BETWEEN_WRITES = 1.0
_SECONDS_FOR_A_CALL_TO_END = 5.0
_LEFT = "The caller's seats had left the trial."
_CANNOT_PAUSE = (
    "The environment gives turns, but steps all its rows together, so no copy can wait for the "
    "others. Hold every seat, with seats=. Or leave out workers=, and let its reset return "
    "`acting` too, so that each copy gets an instance of its own."
)


class NotInLockstep(UsageError):
    """The error of copies that turn out, once they are played, to need separate trials."""


class LockstepCopies:
    """The `Copies` that play as the rows of one `Lockstep`.

    Unless a participant is in another process, the caller's own thread does all the work. Hosted
    instances can be stepped in some rows only. A vector class cannot.
    """

    def __init__(
        self, scenario: BlockingScenario, seats: Sequence[str], board: Board, workers: int
    ) -> None:
        """Raises `UsageError` if the scenario cannot play in a vector."""
        _check_hosted(scenario)
        self._scenario = scenario
        self._board = board
        self._players = dict.fromkeys(seats, ExternalSeat(lambda _: None))  # never started
        self._plan = with_external_seats(scenario.plan, self._players)
        self._can_pause = scenario.adapter is not None
        spec, engine = self._plan.spec, scenario.engine
        self._has_loop = any(each.endpoint != LOCAL for each in spec.participants)
        self._config: dict[str, Any] = {}
        self._configured: Plan | None = None
        holder = Holder(frozenset(seats), self._config, workers, self._has_loop)
        self._vector = scenario.call(self._open, holder)
        self._lockstep = self._vector.lockstep
        self._state = self._lockstep.state
        names = [actor.name for actor in spec.actors]
        held, limits = list(map(names.index, seats)), engine.settings.limits
        self._seats = [
            HeldSeat(self._state.seats[who], who, place, board, self._can_pause, limits)
            for place, who in enumerate(held)
        ]
        are_adjacent = held == list(range(held[0], held[-1] + 1))
        self._held: Any = slice(held[0], held[-1] + 1) if are_adjacent else held
        """Picks the held seats out of an array by seat. A slice does so without a copy."""
        self._holds_all = len(held) == len(names)
        self._earned = np.zeros_like(board.rewards)
        self._ends = np.zeros_like(board.ends)
        """Like the board's, but these have the rewards and ends of a reset too."""
        self._ids: list[str | None] = [None] * board.size
        """Empty text for a trial whose id nobody has needed yet."""
        self._write_at = 0.0
        self._calling = threading.Lock()
        self._has_begun = False
        self._must_reach = self._has_loop

    @property
    def trial_ids(self) -> list[str | None]:
        fresh = new_ids(self._ids.count(""))
        self._ids = [fresh.pop() if each == "" else each for each in self._ids]
        return self._ids.copy()

    @property
    def takes_options(self) -> bool:
        """A vector class has one config for all its rows."""
        return self._can_pause

    def call(self, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        with self._calling:
            if self._has_loop:
                return self._scenario.call(lambda: self._all_or_none(work, arguments))
            self._scenario.check_open()
            try:
                return run_without_loop(self._all_or_none(work, arguments))
            except TrialyardError as error:
                raise without_our_frames(error) from None

    def whole_batch(self, actions: Any) -> Any:
        return self._seats[0].checked_arrays(actions, self._board.due.size)

    async def reset(self, plan: Plan, seeds: Seeds) -> None:
        if self._must_reach:
            await self._reach_services()
        if seeds:
            self._lockstep.stop_at_once(WAS_RESET, np.array(list(seeds)))
            await self._begin(plan, seeds)
            self._board.due = self._state.acting[self._held] & self._state.live

    async def step(self, actions: Any, restarts: Seeds) -> None:
        board, moves = self._board, Moves()
        for place, seat in enumerate(self._seats):
            if type(actions) is list:
                seat.add_singles(moves, actions[place])
            else:
                seat.add_arrays(moves, take(actions, slice(place, None, len(self._seats))))
        if some(self._state.live):
            if not self._can_pause:
                await self._fill_with_spares()
            self._take_in(await self._lockstep.step(moves))
            await self._play_others()
        board.rewards, self._earned = self._earned, np.zeros(self._earned.shape)
        board.ends = self._ends.copy()
        if restarts:
            board.ends[:, :, list(restarts)] = False
            await self._begin(self._scenario.plan, restarts)
        board.due = self._state.acting[self._held] & self._state.live

    def close(self, reason: str = WAS_CLOSED) -> None:
        """Stop the trials, and close the instances on the thread that has been calling them."""
        if not self._scenario.is_open or background.is_current():
            return
        if not self._has_loop and self._calling.acquire(timeout=_SECONDS_FOR_A_CALL_TO_END):
            try:
                run_without_loop(self._vector.environment.close())
            finally:
                self._calling.release()
        self._scenario.call(self._vector.close, reason)

    async def _open(self, holder: Holder) -> Vector:
        vector = Vector(self._scenario.engine, self._plan, self._board.size, holder=holder)
        if adapter := self._scenario.adapter:
            await adapter.pool.close()  # the instance that told of the spaces has no row
        return vector

    async def _reach_services(self) -> None:
        try:
            await self._vector.links.reach()
        except TrialyardError as error:
            raise NotInLockstep(str(error)) from None
        self._must_reach = False

    async def _all_or_none(self, work: Callable[..., Coroutine[Any, Any, T]], arguments: Any) -> T:
        try:
            return await work(*arguments)
        except BaseException as error:
            self._lockstep.stop_at_once(why_abandoned(error))
            self._must_reach = self._has_loop
            raise
        finally:
            if self._vector.recording and self._has_begun:
                await self._write()
            self._lockstep.ended.clear()

    async def _write(self) -> None:
        """Wait until the trials that have ended are on disk, and now and then write the others."""
        if self._lockstep.ended or monotonic() > self._write_at:
            self._write_at = monotonic() + _SECONDS_BETWEEN_WRITES
            if self._has_loop:
                await self._vector.hand_over(fully=True)
            else:
                self._scenario.call(self._vector.hand_over, True)
            self._vector.take_ended()

    # Playing

    async def _begin(self, plan: Plan, seeds: Seeds) -> None:
        """Start trials, and play them up to a turn of the caller's."""
        if plan is not self._configured:
            self._configure(plan)
        rows, numbers = np.array([list(seeds), list(seeds.values())], np.int64)
        try:
            await self._lockstep.reset(rows, numbers, numbers)
        finally:
            self._name_trials(list(seeds))
        step, had_begun, self._has_begun = self._lockstep.last_reset, self._has_begun, True
        self._raise_failure()
        assert step is not None
        if not (had_begun or self._can_pause or self._holds_all) and _has_turns(step):
            self._has_begun = False
            raise NotInLockstep(_CANNOT_PAUSE)
        held, places = self._held, np.arange(len(rows))
        self._earned[:, rows] = step.rewards[held]
        self._ends[:, :, rows] = step.terminated[held], step.truncated[held]
        for seat in self._seats:
            if step.seen is None:
                seat.show(step.views[seat.who], places, rows, True)
            else:
                seen = step.seen[seat.who]
                seat.show(step.views[seat.who], places[seen], rows[seen], False)
                seat.show_nothing(rows[~seen])
        await self._play_others()

    def _configure(self, plan: Plan) -> None:
        self._configured, self._plan = plan, with_external_seats(plan, self._players)
        if self._can_pause:
            seat = plan.spec.environment
            hosted = plan.catalog.environment(seat.implementation)
            self._config.clear()
            if seat.config and has_notes(seat.config):
                self._config |= decode_own(seat.config).value
            else:
                self._config |= hosted.config_from(seat.config, hosted.config_space) or {}
            keep_secrets(self._config, "environment.config")

    def _name_trials(self, copies: list[int]) -> None:
        if (recording := self._vector.recording) is None:
            for copy in copies:
                self._ids[copy] = ""
            return
        for copy, trial_id in zip(copies, new_ids(len(copies)), strict=True):
            self._ids[copy] = trial_id
            recording.announce(copy, trial_id, self._plan)

    async def _fill_with_spares(self) -> None:
        if len(rows := self._state.vacant.nonzero()[0]):
            await self._lockstep.reset(rows, _NONE, _NONE)
            self._raise_failure()

    async def _play_others(self) -> None:
        """Play on in the trials where no held seat must act, until one must or they end."""
        state, give_up_at = self._state, None
        if self._can_pause and len(state.seats) == 1:  # a hosted game with nobody to act is over
            return
        while some(behind := state.live > state.acting[self._held].any(axis=0)):
            if len(left := (behind > state.present[self._held].any(axis=0)).nonzero()[0]):
                give_up_at = give_up_at or monotonic() + SECONDS_FOR_OTHER_ACTORS
                # The rest of such a trial is only for its record.
                if not (self._can_pause and self._vector.recording) or monotonic() > give_up_at:
                    self._lockstep.stop_at_once(_LEFT, left)
                    continue
            paused = (state.live > behind).nonzero()[0]
            if self._can_pause:
                self._take_in(await step_without(self._lockstep, self._vector.tape, paused))
            elif self._board.tells_waiting:
                return
            elif len(paused):
                raise NotInLockstep(_CANNOT_PAUSE)
            else:
                await self._fill_with_spares()
                self._take_in(await self._lockstep.step())

    def _take_in(self, played: Played) -> None:
        self._raise_failure()
        step, held = played.step, self._held
        assert step is not None
        playing = played.present[held] & played.stepped
        self._earned += step.rewards[held] * playing
        self._ends[0] |= step.terminated[held] & playing
        self._ends[1] |= step.truncated[held] & playing
        if played.cut is not None:
            self._ends[1] |= self._state.present[held] & playing & played.cut
        if step.seen is not None:
            playing &= step.seen[held]
        for place, seat in enumerate(self._seats):
            rows = playing[place].nonzero()[0]
            seat.show(step.views[seat.who], rows, rows, len(rows) == self._state.size)

    def _raise_failure(self) -> None:
        for ended in self._lockstep.ended:
            if ended.failures:
                raise TrialFailed(ended.failures[0])


def _check_hosted(scenario: BlockingScenario) -> None:
    """Refuse the hosted environments that play in other vectors, but not as a wrapper promises."""
    seat = scenario.plan.spec.environment
    if seat.endpoint != LOCAL and (seat.adapter or scenario.adapter):
        raise UsageError("A service gives all the rows of a vector the same options.")
    if seeds_itself(scenario.adapter):
        raise UsageError("Another library's vector cannot give each episode its seed.")


def _has_turns(step: CheckedStep) -> bool:
    return step.has_turns or not (step.acting | step.terminated | step.truncated).all()
