"""`Lockstep`: the rules of a trial on arrays, for all the rows of a vector at once.

It plays turns, dismissals, limits, stops and failures, and tests hold its records to `Rules`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from trialyard._base.faults import Fault, KnownFault
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.endings import CUT_SHORT, FINISHED, at_limit
from trialyard._core.outcomes import Ending, Failure, Outcome
from trialyard._core.spec import TrialSpec
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.squads import Squad
from trialyard._engine.vector.state import RowState
from trialyard._sessions.vector.environments import VectorEnvironment
from trialyard._sessions.vector.idle_actions import IdleActions, make_harmless
from trialyard._sessions.vector.steps import NO_TRIAL, CheckedStep, Orders
from trialyard._sessions.vector.turns import Moves
from trialyard._spaces.rows.arrays import Array, Arrays, every, objects, some
from trialyard._store.ticks.tape import Tape


class Played(NamedTuple):
    """One tick of every row."""

    moves: Moves
    actions: list[Arrays]
    asked: Array
    present: Array
    """By seat and row: who was in a trial as the tick began."""
    step: CheckedStep | None
    """None if no row got as far as new observations."""
    stepped: Array
    """The rows that did. The trials of the others have failed."""
    cut: Array | None
    """The rows that a limit or a stop has ended, if any."""


class Lockstep:
    """Resets and steps rows as it is told to, and gathers the trials that end in `ended`."""

    def __init__(
        self,
        spec: TrialSpec,
        state: RowState,
        environment: VectorEnvironment,
        squads: Sequence[Squad],
        tape: Tape | None,
    ) -> None:
        self.state = state
        self.ended: list[EndedRows] = []
        self.stop_reason = ""
        """Once this is set, the next step is the last of every trial."""
        self.warnings: tuple[str, ...] = ()
        """Those that every trial gets."""
        self.last_reset: CheckedStep | None = None
        self._spec = spec
        self._environment = environment
        self._squads = squads
        self._tape = tape
        self._idle = IdleActions(state.seats, state.size)
        self._endings = objects([FINISHED, CUT_SHORT, at_limit(spec.max_ticks)])
        """By code: 0 if a trial terminated, 1 if it was truncated, and 2 at `max_ticks`."""

    async def reset(self, rows: Array, keys: Array, seeds: Array) -> Array | None:
        """Start a trial for each seed in the first of these rows, and leave the rest empty.

        If the call fails, the environment is lost: other trials begin again. Return their rows.
        """
        state, playing = self.state, rows[: len(seeds)]
        if len(empty := rows[len(seeds) :]):
            state.live[empty], state.seeds[empty] = False, NO_TRIAL
        state.live[playing], state.seeds[playing], state.keys[playing] = True, seeds, keys
        if (fault := await self._reset(rows, playing)) is None:
            return None
        others = state.live.nonzero()[0]
        if not len(playing):  # no trial took the blame, so the others would begin again for ever
            self._fail(others, ENVIRONMENT, fault)
        elif len(others):
            await self._reset(others, others, again=True)
        return others

    async def step(self, moves: Moves | None = None) -> Played:
        """Play one tick of every row. `moves` has those of the seats that are in no squad."""
        state, moves = self.state, moves or Moves()
        present, asked = state.present, state.acting & state.live
        for squad in self._squads:
            squad.begin(state, asked)
        for squad in self._squads:
            await squad.play(state, asked, moves)
        state.has_acted |= asked
        if self._tape and moves.versions:
            self._tape.add_versions(moves, state.ticks)
        if moves.failures or moves.refusals:
            self._fail_moves(moves)
            asked &= state.live
        actions, live = self._idle.filled(moves.actions), state.live.copy()
        if not every(live):
            if not some(live):
                state.vacant[:] = True
                return Played(moves, actions, asked, present, None, live, None)
            for who, masks in enumerate(state.masks):
                make_harmless(actions[who], masks, ~live, state.acting[who])
        last = self._last_rows()
        try:
            step = await self._environment.step(Orders(actions, asked, live, last))
        except KnownFault as error:
            self._fail(live.nonzero()[0], ENVIRONMENT, error.fault, moves)
            self._lose_environment()
            return Played(moves, actions, asked, present, None, state.live.copy(), None)
        for row, fault in step.failures.items():
            state.vacant[row] = True
            if live[row]:
                live[row] = False
                self._fail(np.array([row]), ENVIRONMENT, fault, moves)
        cut = self._absorb(step, moves, last)
        if step.ready is not None:
            state.has_waits, state.vacant = True, step.ready > state.live
            if not (some(state.vacant) or some(state.live)):  # an episode may never end by itself
                state.vacant[:] = True
        return Played(moves, actions, asked, present, step, live, cut)

    def stop_at_once(self, reason: str, among: Array | None = None) -> None:
        """End all trials, or those `among` some rows, at once and with no last observations."""
        rows = self.state.live.nonzero()[0] if among is None else among[self.state.live[among]]
        self._end(rows, [Ending(Outcome.STOPPED, reason)] * len(rows), is_orderly=False)

    def standing(self, rows: Array) -> EndedRows:
        """The trials of these rows, as they are now."""
        state = self.state
        reels = [self._tape.reels[row] for row in rows.tolist()] if self._tape else ()
        keys, seeds, ticks = state.keys[rows], state.seeds[rows], state.ticks[rows]
        return EndedRows(
            keys, seeds, ticks, state.returns.take(rows, 1), (), None, reels, self.warnings
        )

    async def _reset(self, rows: Array, playing: Array, again: bool = False) -> Fault | None:
        """Reset `rows`, of which the first are `playing`. Return the fault if the call failed."""
        state, tape = self.state, self._tape
        state.clear(rows)
        if tape:
            tape.begin(playing, again)
        try:
            step = self.last_reset = await self._environment.reset(rows, state.seeds[rows])
        except KnownFault as error:
            self._fail(playing, ENVIRONMENT, error.fault)
            self._lose_environment()
            return error.fault
        for place, fault in step.failures.items():
            if place < len(playing):
                self._fail(rows[place : place + 1], ENVIRONMENT, fault)
        places = state.live[rows].nonzero()[0]
        if tape and len(places):
            tape.add_reset(rows[places], places, step)
        staying = ~(step.terminated | step.truncated)
        if some(step.rewarded):
            state.returns[:, rows], state.rewards_resets = step.rewards, True
        acting = step.acting & staying
        for who in range(len(staying)):  # faster than an index of two axes
            state.present[who][rows], state.acting[who][rows] = staying[who], acting[who]
        state.show_reset(rows, step.views)
        if not every(staying):
            over = places[~staying[:, places].any(axis=0)]
            self._end(rows[over], self._endings[step.truncated[:, over].any(axis=0).view(np.int8)])
        return None

    def _last_rows(self) -> Array | None:
        if self.stop_reason:
            return np.ones(self.state.size, bool)
        if not (limit := self._spec.max_ticks):
            return None
        last: Array = self.state.ticks >= limit - 1
        return last if some(last) else None

    def _absorb(self, step: CheckedStep, moves: Moves, last: Array | None) -> Array | None:
        """Take in a step. Return the rows whose trials a limit or a stop has ended, if any."""
        state, present = self.state, self.state.present
        state.ticks += 1
        state.returns += step.rewards
        if self._tape:
            self._tape.add_step(state.live.nonzero()[0], moves, step, present, state.ticks)
        state.present = present > (step.terminated | step.truncated)
        state.acting = step.acting & state.present
        state.show_step(step.views)
        over: Any = ~state.present.any(axis=0)
        ending = over if last is None else over | last
        state.vacant |= ending
        if len(rows := (ending & state.live).nonzero()[0]):
            codes = (step.truncated & present).take(rows, 1).any(axis=0).view(np.int8)
            endings: Any = self._endings[codes if last is None else np.where(over[rows], codes, 2)]
            if self.stop_reason and last is not None and last.all():
                endings = [Ending(Outcome.STOPPED, self.stop_reason)] * len(rows)
            self._end(rows, endings)
        return None if last is None else last & ~over

    def _lose_environment(self) -> None:
        self.state.vacant[:] = True
        self.state.forget_views()

    def _fail_moves(self, moves: Moves) -> None:
        """Fail the trials in which a seat has no action, or one that cannot be played."""
        alike: dict[tuple[tuple[int, ...], Fault], list[int]] = {}
        for row, faults in moves.failures.items():
            alike.setdefault((tuple(sorted(faults)), faults[min(faults)]), []).append(row)
        for (seats, fault), rows in alike.items():
            self._fail(np.array(sorted(rows)), seats[0], fault, moves, seats)
        for row in moves.refusals.keys() - moves.failures.keys():
            self._fail(np.array([row]), ENVIRONMENT, moves.refusals[row], moves)

    def _fail(
        self,
        rows: Array,
        who: int,
        fault: Fault,
        moves: Moves | None = None,
        seats: Iterable[int] = (),
    ) -> None:
        """Fail trials on their open tick. If the environment is blamed, it has had the `moves`."""
        state, name = self.state, self._spec.participants[who].name
        failures = [
            Failure(name, tick, fault.kind, fault.message, fault.traceback)
            for tick in state.ticks[rows].tolist()
        ]
        is_stepped = moves is not None and who == ENVIRONMENT
        state.ticks[rows] += is_stepped
        if self._tape and moves is not None and len(rows):
            self._tape.add_moves(rows, moves)
        endings = [Ending(Outcome.FAILED, str(failure)) for failure in failures]
        self._end(rows, endings, failures, is_orderly=False, failed=seats, is_stepped=is_stepped)

    def _end(
        self,
        rows: Array,
        endings: Any,
        failures: Sequence[Failure] | None = None,
        is_orderly: bool = True,
        **last_tick: Any,
    ) -> None:
        """`last_tick` has fields of the trials' last blocks."""
        if not len(rows):
            return
        ended = self.standing(rows)
        ended.endings, ended.failures = endings, failures
        self.ended.append(ended)
        self.state.live[rows], self.state.vacant[rows] = False, True
        if tape := self._tape:
            for reel, ending in zip(ended.reels, endings, strict=True):
                outcome = ending.outcome if is_orderly else ""
                reel.chunks += tape.chunk(reel, outcome=outcome, **last_tick)
