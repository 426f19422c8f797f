"""The ticks of one trial, as steps of an instance."""

import asyncio
from functools import partial
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.faults import KnownFault
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.threads import Reply, on_loop
from trialyard._hosted.games import GameStep, plain, refused_action
from trialyard._hosted.instances import Instance
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.events import ActorStatus, EventType, RecvEvent
from trialyard._spaces.sampling import WHOLE_ACTION


class Stepper:
    """Most steps go to the instance's thread and back by callbacks, while the task sleeps."""

    def __init__(self, session: EnvironmentSession, instance: Instance) -> None:
        self._session = session
        self._instance = instance
        self._acting: list[str] = []
        self._task = asyncio.current_task()
        self._is_stepping = False
        self._error: BaseException | None = None
        self._last_reply: asyncio.Future[None] | None = None

    async def play_from(self, turn: GameStep) -> None:
        session, instance = self._session, self._instance
        self._show(turn)
        if instance.steps_on_thread:
            session._inbox.listener = partial(self._post, on_loop(self._stepped))
            session._is_at_work = lambda: self._is_stepping  # so that a mock waits for it
        try:
            async for event in session.all_events():
                if event.actions:
                    last = event.type is EventType.ENDING
                    self._show(await instance.call("step", self._actions(event), last))
            if self._is_stepping:  # the trial ended hard, but the instance may yet be of use
                self._last_reply = asyncio.get_running_loop().create_future()
                await self._last_reply
        except asyncio.CancelledError:
            if self._error is None or (self._task and self._task.uncancel()):
                raise
        finally:
            session._inbox.listener = session._is_at_work = self._task = None
        if self._error:
            raise self._error

    def _post(self, reply: Reply, event: RecvEvent) -> None:
        try:
            if event.actions:
                self._instance.post_step(self._actions(event), reply)
                self._is_stepping = True
        except KnownFault as error:
            self._fail(error)

    def _stepped(self, turn: GameStep, error: BaseException | None) -> None:
        self._is_stepping = False
        if self._task is None:
            return
        if error:
            self._fail(error)
            return
        self._instance.sound = True
        try:
            self._show(turn)
        except Exception as mistake:
            self._fail(mistake)
        if self._last_reply and not self._last_reply.done():
            self._last_reply.set_result(None)

    def _fail(self, error: BaseException) -> None:
        assert self._task is not None
        self._error = error
        self._task.cancel()

    def _actions(self, event: RecvEvent) -> dict[str, Any]:
        names, actions = self._session._cast.names, {}
        for each in event.actions:
            if each.status is ActorStatus.ACTIVE:
                actions[names[each.actor_index]] = each.action
        for seat in self._acting:
            if seat not in actions:
                raise refused_action(seat, "none at all. Give the seat a default_action.")
        return actions

    def _show(self, turn: GameStep) -> None:
        session, self._acting = self._session, turn.acting
        cast, seen, infos = session._cast, turn.observations, turn.infos
        if (nesting := session._init.limits.value_nesting) is not DEFAULT_LIMITS.value_nesting:
            infos = {seat: plain(info, nesting.value) for seat, info in infos.items()}
            turn.state = plain(turn.state, nesting.value)
        for seat in seen:
            if seat not in cast.targets:
                raise UsageError(f'The agent "{seat}" has no seat. List it under "actors".')
        for seat, reward in turn.rewards.items():
            session.add_reward(reward, 1.0, [seat])
        if turn.state is not None and session._init.wants_state:
            session.set_state(turn.state)
        if not turn.acting:
            session.end(
                list(seen.items()),
                acting=None if len(seen) == len(cast.remaining) else [],
                info=infos,
                terminated={seat: flags[0] for seat, flags in turn.ended.items()},
                truncated={seat: flags[1] for seat, flags in turn.ended.items()},
            )
            return
        for seat, (terminated, truncated) in turn.ended.items():
            last, info = seen.pop(seat), infos.pop(seat, None)
            session.dismiss(seat, last, info=info, terminated=terminated, truncated=truncated)
        choices = None
        if turn.choices:
            choices = {seat: {WHOLE_ACTION: allowed} for seat, allowed in turn.choices.items()}
        session.produce_observations(
            list(seen.items()),
            acting=None if len(turn.acting) == len(session._cast.remaining) else turn.acting,
            info=infos,
            choices=choices,
        )
