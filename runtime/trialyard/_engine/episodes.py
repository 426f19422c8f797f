"""`TrialEpisode`: an ordinary trial, played through `reset` and `step` on some of its seats."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isclose
from time import monotonic
from typing import Any

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._core.outcomes import Failure
from trialyard._core.pace import MANUAL
from trialyard._engine.engine import Engine
from trialyard._engine.external_seats import (
    ExternalSeat,
    Turn,
    seat_named,
    with_external_seats,
)
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan, adapter_of
from trialyard._hosted.instances import InstanceOwner
from trialyard._spaces.space import ANYTHING

SECONDS_FOR_OTHER_ACTORS = 5.0
"""How long the trial may go on after a finished episode is closed."""
GAVE_UP = "The caller gave up waiting, which ended the episode."
_UNDER_WAY = "The previous call has not returned yet. Wait for its answer."

_Infos = Mapping[str, Mapping[str, Any]] | None


class TrialFailed(TrialyardError):
    """The error of a reset or step whose trial failed, and so has no score."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


class OutOfOrder(UsageError):
    """The error of a step before the reset, after the end, or during another call."""


class TrialEpisode:
    """A reset/step interface to successive trials of one plan. Use it on the engine's loop.

    The caller plays `seats`, by default the first of the cast. `reset` and `step` return when one
    of these must act or all are done, with a turn for each seat that was not done before. They
    raise `TrialFailed`. Cancelling one abandons the episode, so that its answer cannot be mistaken
    for that of a later call.

    `reset` is `begin` and `answer`, and `step` is `send` and `answer`. With these halves, one task
    can have many episodes under way.

    With an `owner`, a hosted environment plays on an instance that only that owner uses.
    """

    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        seats: Sequence[str] = (),
        owner: InstanceOwner | None = None,
    ) -> None:
        names = seats or [plan.spec.actors[0].name]
        self.seats = {name: seat_named(plan.spec, name) for name in names}
        self.use(plan)
        self.trial: LiveTrial | None = None
        self.turns: dict[str, Turn] = {}
        """The turns that the last reset or step returned."""
        self.acting: list[str] = []
        """The seats that the next step needs actions for."""
        self.steps = 0
        self.done = False
        self.late: list[str] = []
        """The seats whose last action missed its tick, in a paced trial."""
        self._engine = engine
        self._owner = owner
        adapter = adapter_of(plan)
        self.validator = adapter if adapter and adapter.validates_elsewhere else None
        """The hosted environment that validates each action first. `answer` raises `BadAction`."""
        self._unvalidated: tuple[Mapping[str, Any], _Infos] | None = None
        self._playing: dict[str, ExternalSeat] = {}
        self._returned: dict[str, float] = {}
        self._refusal = "Reset before the first step."
        self._changed: asyncio.Future[None] | None = None

    def use(self, plan: Plan) -> None:
        """Use this plan for later trials. It must have the same cast and environment."""
        if plan.spec.tick_interval == MANUAL:  # the caller's own calls ask for the ticks
            plan = replace(plan, spec=replace(plan.spec, tick_interval=None))
        self.plan = plan

    @property
    def state(self) -> Any:
        """What the environment last gave `set_state`, which no actor may see. None if nothing."""
        state = self.trial and self.trial.world
        return ANYTHING.decode(state) if state else None

    async def reset(self, seed: int | None = None, trial_id: str = "") -> dict[str, Turn]:
        """Start a trial. Reward that comes before the first action is paid with the first step."""
        await self.close()
        self.begin(seed, trial_id)
        return await self.answer()

    def begin(self, seed: int | None = None, trial_id: str = "") -> None:
        """Start a new trial for this episode. The previous one must be closed."""
        coached = {each.seat: self.seats.get(each.seat) for each in self.plan.spec.coaches}
        self._playing = {name: ExternalSeat(self._wake, coached.get(name)) for name in self.seats}
        self._returned = dict.fromkeys(self.seats, 0.0)
        self.turns, self.steps, self.done, self.late = {}, 0, False, []
        self.acting, self._unvalidated = [], None
        plan = with_external_seats(self.plan, self._playing)
        if self._owner:
            plan = _with_owner(plan, self._owner)
        trial = self.trial = self._engine.start(plan, seed, trial_id)
        trial.ended.add_done_callback(self._wake)
        self._refusal = _UNDER_WAY

    async def step(self, actions: Mapping[str, Any], infos: _Infos = None) -> dict[str, Turn]:
        """Act for each seat in `acting`. After a `UsageError` the episode is as it was."""
        self.send(actions, infos)
        return await self.answer()

    def send(self, actions: Mapping[str, Any], infos: _Infos = None) -> None:
        """Send the actions of a step, without waiting for its result."""
        self.check_steppable()
        if [*actions] != (acting := self.acting) and actions.keys() != set(acting):
            given = ", ".join(actions) or "none"
            raise UsageError(f"This step needs actions for {', '.join(acting)}, but has {given}.")
        if len(actions) > 1 or self.validator:  # check every action before any is sent
            for name, action in actions.items():
                self.plan.catalog.spaces(self.seats[name].actor_class).action.encode(action)
        # A server validates an action by playing it, and in a paced trial it could then be late.
        if self.validator and self.trial and not self.trial.tick_interval:
            self._unvalidated = actions, infos
        else:
            self._act(actions, infos)
        self._refusal = _UNDER_WAY

    def _act(self, actions: Mapping[str, Any], infos: _Infos) -> None:
        self.late = []
        for name, action in actions.items():
            if not self._playing[name].act(action, infos.get(name) if infos else None):
                self.late.append(name)
        self.steps += 1

    def check_steppable(self) -> None:
        if self._refusal:
            raise OutOfOrder(self._refusal)

    async def close(self, reason: str = "The caller closed the episode.") -> None:
        """Like `abandon`, but returns only once a trial that it stopped is on disk."""
        trial = self.trial
        self.abandon(reason)
        if trial and trial.ending and not trial.ended.done():
            await asyncio.wait([trial.ended])

    def abandon(self, reason: str) -> None:
        """Stop the trial, unless it is over. A second call changes nothing."""
        trial = self.trial
        self._refusal = f"{reason} Reset to start again."
        if trial is None or trial.ending:
            return
        if self.done:  # the caller's seats were dismissed
            stop = partial(trial.stop, reason, hard=True)
            self._engine.deadlines.add(monotonic() + SECONDS_FOR_OTHER_ACTORS, stop)
        else:
            trial.stop(reason, hard=True)

    async def answer(self) -> dict[str, Turn]:
        """Wait for the result of the last `begin` or `send`, and return the turns."""
        trial, playing = self.trial, self._playing
        assert trial is not None
        try:
            if self._unvalidated:
                await self._act_if_accepted(trial, *self._unvalidated)
            while pause := self._wait_for(trial, playing):
                await pause
        except asyncio.CancelledError:
            if trial is self.trial:
                self.abandon(GAVE_UP)
            raise
        if trial is not self.trial:
            raise OutOfOrder("The episode was reset while this call was waiting.")
        ended = trial.ended.done()
        if ended and (failure := trial.ended.result().error):
            self.done = True
            self._refusal = f"The episode is over, since {failure} Reset to start another."
            raise TrialFailed(failure)
        self.turns, self.acting = {}, []
        for name, seat in [*playing.items()]:
            turn = self.turns[name] = seat.take(keep_reward=not (self.steps or seat.over))
            self._returned[name] += turn.reward
            if turn.coaching:  # which is in no return
                self._returned[name] -= turn.coaching.reward
            if ended:
                self._add_final_reward(name, turn, trial)
            if turn.done:
                del playing[name]
            elif turn.must_act:
                self.acting.append(name)
        self.done = not playing
        self._refusal = "The episode is done. Reset to start another." if self.done else ""
        return self.turns

    async def _act_if_accepted(
        self, trial: LiveTrial, actions: Mapping[str, Any], infos: _Infos
    ) -> None:
        assert self.validator is not None
        self._unvalidated = None
        try:
            for action in actions.values():
                await self.validator.check_elsewhere(trial.id, action)
            if trial is self.trial:
                self._act(actions, infos)
        except UsageError:
            if trial is self.trial and self._refusal is _UNDER_WAY:
                self._refusal = ""
            raise

    def _wait_for(
        self, trial: LiveTrial, playing: Mapping[str, ExternalSeat]
    ) -> Awaitable[None] | None:
        """Return what to await before checking again, or None if the turns are ready."""
        asked, over, caught_up = False, True, True
        for seat in playing.values():
            if not seat.over:
                over = False
                if (driver := seat.driver) is not None:
                    asked |= driver.due is not None
                    caught_up &= driver.is_caught_up
        # The end is reported only once it is on disk.
        if trial.ended.done() if trial.ending else asked or over:
            return None if caught_up else asyncio.sleep(0)
        if self._changed is None or self._changed.done():
            self._changed = trial.ended.get_loop().create_future()
        return self._changed

    def _add_final_reward(self, name: str, turn: Turn, trial: LiveTrial) -> None:
        """Add reward that the session never got, as after a hard end or a dismissal."""
        result, cast = trial.ended.result(), trial.cast
        if turn.done and cast.names.index(name) in cast.dismissed and result.ticks > turn.tick:
            return  # it played on without the seat, and only by chance is it over already
        if not isclose(result.returns[name], self._returned[name], abs_tol=1e-9):
            turn.reward += result.returns[name] - self._returned[name]
        if not turn.done:  # it was stopped before the seat had started
            turn.done = turn.truncated = True
            turn.outcome, turn.reason = result.outcome, result.reason

    def _wake(self, _: object = None) -> None:
        if self._changed and not self._changed.done():
            self._changed.set_result(None)


def _with_owner(plan: Plan, owner: InstanceOwner) -> Plan:
    """Return the plan with its adapter bound to an owner."""
    name, catalog = plan.spec.environment.implementation, plan.catalog
    hosted = catalog.environments[name]
    bound = replace(hosted, run=partial(hosted.run, owner=owner))
    return replace(
        plan, catalog=replace(catalog, environments={**catalog.environments, name: bound})
    )
