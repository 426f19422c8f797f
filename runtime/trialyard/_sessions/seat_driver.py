"""`SeatDriver`, which plays an actor's session for a player that is not a coroutine."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import EventType, RecvEvent, RecvObservation
from trialyard._sessions.inbox import PushListener
from trialyard._sessions.internals import action_space_of
from trialyard._spaces.model import ValueType
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import Space
from trialyard._spaces.validation import conform

_ACTIVE = EventType.ACTIVE


class InterruptiblePlayer(Protocol):
    """A slow player, such as a person or a language model, that the trial may not wait for."""

    def on_event(self, event: RecvEvent) -> None:
        """Called for every event in order, also while `take_turn` runs."""

    async def take_turn(self, seen: RecvObservation) -> None:
        """Decide, and call `SeatDriver.act`. This is cancelled if the trial moves on or ends."""

    def on_missed(self, seen: RecvObservation) -> None:
        """Called when an observation went unanswered, before the event that replaces it."""


class SeatDriver(PushListener):
    """The state of one seat between actions: what has arrived, and whether an action is due.

    It gathers reward, views, messages and signals in the session's attributes of those names,
    where a policy reads them. There are three ways to feed it:

    - a loop of one's own over `all_events()`, which calls `receive`: a policy, a web seat;
    - `run_pushed`, when something else acts for the seat: a batch, a reset/step caller;
    - `run_interruptible`: a language model, a person at the terminal.
    """

    def __init__(self, session: ActorSession, keep: int | None = None) -> None:
        """`keep` bounds each list that is gathered. A player that reads every event needs 0."""
        super().__init__(session._inbox)
        self.session = session
        self.latest: RecvObservation | None = None
        """The latest observation or view."""
        self.due: RecvObservation | None = None
        """The observation that awaits an action."""
        self.total_reward = 0.0
        self._keep = keep
        self._on_due: Callable[[SeatDriver], None] | None = None
        self._has_info = _info_test(action_space_of(session))

    @property
    def is_late(self) -> bool:
        """Whether an action would miss its tick. Events that are still unread count too."""
        due, inbox = self.due, self._inbox
        return due is None or due.tick_id != inbox.tick or inbox.done

    @property
    def is_busy(self) -> bool:
        return self.due is not None

    @property
    def is_caught_up(self) -> bool:
        """Whether it has received all that the trial has sent."""
        return self._inbox.is_waiting

    def receive(self, event: RecvEvent) -> None:
        session = self.session
        if event.rewards:
            reward = event.rewards[0].total
            session.reward += reward
            self.total_reward += reward
        elif (seen := event.observation) is not None:
            if event.signals:
                self._gather(event)
            self.latest, session.info, session.choices = seen, seen.info, seen.choices
            if event.type is _ACTIVE:
                self.due = seen
                if self._on_due is not None:
                    self._on_due(self)
            else:
                self.due = None
        else:
            self._gather(event)

    def _gather(self, event: RecvEvent) -> None:
        session = self.session
        if event.signals:
            session.signals += event.signals
        if event.view is not None:
            self.latest, self.due = event.view, None
            session.views.append(event.view)
        elif event.messages:
            session.messages += event.messages
        if self._keep is not None:
            for gathered in (session.views, session.messages, session.signals):
                if len(gathered) > self._keep:
                    del gathered[0 : len(gathered) - self._keep]

    def clear(self, keep_reward: bool = False) -> None:
        """Start gathering afresh. The old lists stay as they are, for whoever has them."""
        session = self.session
        session.views, session.messages, session.signals = [], [], []
        if not keep_reward:
            session.reward = 0.0

    def act(self, action: Any, info: Mapping[str, Any] | None = None) -> None:
        """Answer the observation that is due. After a `UsageError` it is still due."""
        due, self.due = self.due, None  # first, since acting may push the next observation
        try:
            self.session.do_action(action, info)
        except BaseException:
            self.due = due
            raise

    def submit(self, answer: Any) -> None:
        """Act on what a policy returned, an action or `(action, info)`, and gather afresh."""
        session = self.session
        self.due = None  # this is `act` and `clear` without the calls, which every tick would pay
        if type(answer) is tuple and self._has_info(answer):
            session.do_action(answer[0], answer[1])
        else:
            if answer is None:
                session._check_no_action()
            session.do_action(answer)
        session.reward, session.views, session.messages, session.signals = 0.0, [], [], []

    def expire(self, tick: int) -> bool:
        """Note that a tick has closed. Return whether its action was still due.

        A session learns that only from its next observation or view, which may be ticks away.
        """
        if self.due is None or self.due.tick_id != tick:
            return False
        self.due = None
        return True

    async def run_pushed(self, on_due: Callable[["SeatDriver"], None]) -> None:
        """Play to the end by push delivery, and call `on_due` whenever an action becomes due.

        The trial may still be sending then, so `on_due` should only wake whoever is to act.
        """
        self._on_due = on_due
        with self:
            self.session.start()
            async for event in self.session.all_events():
                if self.paused_for:
                    await asyncio.wait([self.paused_for])
                if self.is_listening:
                    self.receive(event)

    async def run_interruptible(self, player: InterruptiblePlayer) -> None:
        """Play to the end, with each of the player's turns in a task of its own."""
        turn: asyncio.Task[None] | None = None
        self.session.start()
        try:
            async with asyncio.TaskGroup() as tasks:
                async for event in self.session.all_events():
                    was_due = self.due
                    self.receive(event)
                    if turn and was_due and self.due is not was_due:
                        turn.cancel()
                        player.on_missed(was_due)
                    player.on_event(event)
                    if self.due and self.due is not was_due:
                        turn = tasks.create_task(player.take_turn(self.due))
                if turn:
                    turn.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


def has_info(space: Space, answer: Any) -> bool:
    """Whether this is `(action, info)`. One action of a Gymnasium space may look like that."""
    return _info_test(space)(answer)


def _info_test(space: Space) -> Callable[[Any], bool]:
    if not space.shape or (model := space.model).array or model.gym is None:
        return _is_pair
    return lambda answer: _is_pair(answer) and not _is_element(model, answer)


def _is_pair(answer: Any) -> bool:
    return type(answer) is tuple and len(answer) == 2 and isinstance(answer[1], dict)


def _is_element(model: ValueType, answer: Any) -> bool:
    try:
        conform(model, answer, bounds=False)
    except ShapeError:
        return False
    return True
