"""`Stepper`, which turns the ticks of a trial into the steps of a hosted instance."""

import asyncio
from typing import Any

from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.threads import ResultCallback, on_loop
from trialyard._hosted.games import GameStep, no_seat, refused_action
from trialyard._hosted.instances import Instance
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.events import ActorStatus, EventType, RecvEvent
from trialyard._sessions.inbox import PushListener
from trialyard._sessions.internals import current_cast, inbox_of, init_of
from trialyard._spaces.model import WHOLE_ACTION
from trialyard._spaces.own_values import carried
from trialyard._spaces.plain_forms import plain

_ACTED = ActorStatus.ACTIVE  # looking up an enum member on every step would be slow


class Stepper(PushListener):
    """Plays one trial on an instance.

    If the instance has a thread, steps go there and back by callbacks, while the task sleeps.
    """

    def __init__(self, session: EnvironmentSession, instance: Instance) -> None:
        super().__init__(inbox_of(session))
        self._session = session
        self._init = init_of(session)
        self._cast = current_cast(session)
        self._instance = instance
        self._acting: list[str] = []
        self._is_stepping = False
        self._reply: ResultCallback | None = None
        self._last_step: asyncio.Future[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._is_stepping

    async def play_from(self, step: GameStep) -> None:
        """Send the result of the reset, then step until the trial is over."""
        self._show(step)
        if not self._instance.steps_on_thread:
            await self._step_on_task()
            return
        self._reply = on_loop(self._on_stepped)
        try:
            with self:
                await self._step_on_task()
                if self._is_stepping:  # the trial ended hard, but the instance may be used again
                    self._last_step = asyncio.get_running_loop().create_future()
                    await self._last_step
        finally:
            self._reply = None  # a reference cycle

    async def _step_on_task(self) -> None:
        async for event in self._session.all_events():
            if event.actions:
                last = event.type is EventType.ENDING
                self._show(await self._instance.call("step", self._actions(event), last))

    def receive(self, event: RecvEvent) -> None:
        if event.actions and self._reply:
            self._instance.post_step(self._actions(event), self._reply)
            self._is_stepping = True

    def _on_stepped(self, step: GameStep, error: BaseException | None) -> None:
        self._is_stepping = False
        if error:
            self.fail(error)
        elif self.is_listening:
            self._instance.sound = True
            try:
                self._show(step)
            except Exception as mistake:
                self.fail(mistake)
        if self._last_step and not self._last_step.done():
            self._last_step.set_result(None)

    def _actions(self, event: RecvEvent) -> dict[str, Any]:
        names, actions = self._cast.names, {}
        for each in event.actions:
            if each.status is _ACTED:
                actions[names[each.actor_index]] = each.action
        for seat in self._acting:
            if seat not in actions:
                raise refused_action(seat, "none at all. Give the seat a default_action.")
        return actions

    def _show(self, step: GameStep) -> None:
        session, self._acting = self._session, step.acting
        cast, seen, infos = self._cast, step.observations, step.infos
        if (nesting := self._init.limits.value_nesting) is not DEFAULT_LIMITS.value_nesting:
            infos = {seat: plain(info, nesting.value) for seat, info in infos.items()}
            step.state = plain(step.state, nesting.value)
        for seat in seen:
            if seat not in cast.targets:
                raise no_seat(seat)
        if step.own:
            for seat, own in step.own.items():
                seen[seat] = carried(seen[seat], own, self._init.limits)
        for seat, reward in step.rewards.items():
            session.add_reward(reward, 1.0, [seat])
        if step.state is not None and self._init.wants_state:
            session.set_state(step.state)
        if not step.acting:
            session.end(
                list(seen.items()),
                acting=None if len(seen) == len(cast.remaining) else [],
                info=infos,
                terminated={seat: flags[0] for seat, flags in step.ended.items()},
                truncated={seat: flags[1] for seat, flags in step.ended.items()},
            )
            return
        for seat, (terminated, truncated) in step.ended.items():
            last, info = seen.pop(seat), infos.pop(seat, None)
            session.dismiss(seat, last, info=info, terminated=terminated, truncated=truncated)
            self._cast = current_cast(session)
        choices = None
        if step.choices:
            choices = {seat: {WHOLE_ACTION: allowed} for seat, allowed in step.choices.items()}
        session.produce_observations(
            list(seen.items()),
            acting=None if len(step.acting) == len(self._cast.remaining) else step.acting,
            info=infos,
            choices=choices,
        )
