"""The receiving half of a session: turns what a trial sends into events, to be read or pushed."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial
from time import time_ns
from types import SimpleNamespace, TracebackType
from typing import Any, Self

from google.protobuf import any_pb2

from trialyard._base.errors import PeerError, UsageError
from trialyard._base.limits import UNREAD_EVENTS
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.rewards import by_tick
from trialyard._core.ticks import LAST, VIEW, Extras, Message, Reward, SentSignal
from trialyard._sessions.events import (
    ActorStatus,
    EventType,
    RecvAction,
    RecvEvent,
    RecvMessage,
    RecvObservation,
    RecvReward,
    Signal,
)
from trialyard._sessions.pictures import Renderer
from trialyard._sessions.ports import SessionInit, Uplink
from trialyard._spaces.own_values import OWN_VALUE
from trialyard._spaces.space import DECODE_ERRORS, VALUE, Space
from trialyard._spaces.values import decode_choices, decode_info, decode_value

NOTHING_READ, ANSWERED = -1, -2

_ACTIVE, _ENDING = EventType.ACTIVE, EventType.ENDING
_ACTED = ActorStatus.ACTIVE
_EVENTS_BETWEEN_PAUSES = 64
_blank = object.__new__  # the constructors of events are Cogment's, and slower


class Inbox:
    """A session's event queue and its `Downlink`, with the state that its sends depend on."""

    def __init__(
        self, init: SessionInit, uplink: Uplink, who: int, spaces: Sequence[Space]
    ) -> None:
        """`spaces` is an actor's observation space, or every actor's action space in order."""
        self._init = init
        self._uplink = uplink
        self.who = who
        self._spaces = spaces
        self._events: deque[RecvEvent] = deque()
        self._reader: asyncio.Future[None] | None = None
        self._unread: RecvEvent | None = None
        """The event of an observation that is still queued, which the next one replaces."""
        self._unread_tick = 0
        self._signals: list[Signal] = []
        self._closed = False
        """Whether new events are dropped, after `abort` or a payload that cannot be decoded."""
        self._undecodable: PeerError | None = None
        self._congested = False
        self._type = _ACTIVE

        self.tick = -1 if init.actor_class else 0
        """The tick of the latest observation, view or action set, read or not."""
        self.read_tick = 0
        """The tick of the latest observation, view or message that an actor's code has read."""
        self.tick_to_answer = NOTHING_READ
        """The tick of the latest observation read, or `ANSWERED` once the actor has acted."""
        self.sends = 0
        """The number of rewards and messages sent in this tick."""
        self.auto_done = True
        self.last_data = False
        """Whether an actor has had its last observation, or the environment has sent its own."""
        self.before_done: Callable[[], None] | None = None
        """The last chance to send, since the trial may end before its last event is read."""
        self.done = False
        """Whether the participant may send no more."""
        self.extras = Extras()
        self.outcome: Outcome | None = None
        self.ending: Ending | None = None
        self.overruled: deque[tuple[int, bytes]] | None = None
        """For a player that sets this: each tick whose action another chose, with that action."""
        self.renderer: Renderer | None = None
        self.on_end: Callable[[bool], None] = lambda orderly: None
        self.listener: PushListener | None = None
        """Only a `PushListener` sets this, for the length of its `with` block."""

    def read_own_values(self) -> None:
        """Decode payloads to an `Own` where they have one. All its spaces must be plain."""
        self._spaces = [OWN_VALUE] * len(self._spaces)

    @property
    def is_ending(self) -> bool:
        return self._type is _ENDING

    @property
    def unread(self) -> int:
        return len(self._events)

    @property
    def is_waiting(self) -> bool:
        """Whether the session's code is waiting for an event, and so has read all there are."""
        return self._reader is not None and not self._reader.done()

    async def events(self) -> AsyncGenerator[RecvEvent, None]:
        events, loop, unpaused = self._events, asyncio.get_running_loop(), 0
        while True:
            if events:
                unpaused += 1
                if unpaused > _EVENTS_BETWEEN_PAUSES:  # or a busy trial would starve the loop
                    unpaused = 0
                    await asyncio.sleep(0)
                    continue
                event = events.popleft()
                if event is self._unread:
                    self._unread = None
                    self.read_tick = self.tick_to_answer = self._unread_tick
                elif event.view is not None or event.messages:
                    self._note_read(event)
                yield event
            elif self._closed or self.ending is not None:
                if self._undecodable is not None:
                    raise self._undecodable
                return
            elif self._congested:
                self._congested = False
                self.report_congestion(False)
            elif self._reader is not None and not self._reader.done():
                raise UsageError("Another task is already waiting for this session's events.")
            else:
                unpaused = 0
                self._reader = reader = loop.create_future()
                await reader

    def _note_read(self, event: RecvEvent) -> None:
        if event.view:
            self.read_tick = event.view.tick_id
        elif event.messages:
            self.read_tick = event.messages[0].tick_id

    def _push(self, event: RecvEvent) -> None:
        reader = self._reader
        if not self._closed:
            listener = self.listener
            if (
                listener is not None
                and listener.paused_for is None
                and event.type is _ACTIVE
                and reader is not None
                and not reader.done()
            ):
                if event is self._unread:
                    self._unread = None
                    self.read_tick = self.tick_to_answer = self._unread_tick
                elif not event.rewards:
                    self._note_read(event)
                try:
                    listener.receive(event)
                except Exception as error:
                    listener.fail(error)
                return
            self._events.append(event)
        if reader is not None:
            self._reader = None
            if not reader.done():
                reader.set_result(None)
        elif len(self._events) > UNREAD_EVENTS and not self._congested:
            self._congested = True
            self.report_congestion(True)

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        if rewards:
            self.reward(rewards)
        self.tick = tick
        self.sends = 0
        if role == LAST:
            self._type = _ENDING
            self.last_data = True
            if extras:
                self.extras, self.outcome = extras, extras.outcome
        if role != VIEW and self._unread is not None:
            self._events.remove(self._unread)
            self._signals[:0] = self._unread.signals
            del self._signals[: -self._init.limits.unread_signals.value]
            self._unread = None
        if payload is not None:
            seen = _blank(RecvObservation)
            seen.tick_id = tick
            seen.timestamp = time_ns()
            try:
                seen.observation = self._spaces[0].decode(payload)
                seen.info = decode_info(extras.info) if extras and extras.info else {}
                seen.choices = decode_choices(extras.choices) if extras and extras.choices else {}
            except DECODE_ERRORS as error:
                self._cannot_decode(f"The observation of tick {tick}", self._spaces[0], error)
            event = RecvEvent(self._type)
            if self._signals:
                event.signals, self._signals = self._signals, []
            if role == VIEW:
                event.view = seen
            else:
                event.observation = seen
                if not self._closed:
                    self._unread, self._unread_tick = event, tick
            self._push(event)
        if role == LAST and self.auto_done:
            self.finish_sending()

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        if self.last_data:
            return
        if self.renderer and self.renderer.defer(partial(self.step, tick, actions, statuses, last)):
            return
        self.tick = tick
        if last:
            self._type = _ENDING
        event, spaces, now = RecvEvent(self._type), self._spaces, time_ns()
        if self._signals:
            event.signals, self._signals = self._signals, []
        received, index = event.actions, 0
        try:
            for index, action in enumerate(actions):
                if action is None:
                    received.append(RecvAction(index, tick, ActorStatus(statuses[index]), now))
                else:
                    entry = _blank(RecvAction)
                    entry.actor_index, entry.tick_id, entry.status = index, tick, _ACTED
                    entry.timestamp, entry.action = now, spaces[index].decode(action)
                    received.append(entry)
        except DECODE_ERRORS as error:
            assert self._init.cast is not None
            what = f'The action of "{self._init.cast.names[index]}" for tick {tick}'
            self._cannot_decode(what, spaces[index], error)
        self._push(event)

    def reward(self, rewards: Sequence[Reward]) -> None:
        for sources in (rewards,) if len(rewards) == 1 else by_tick(rewards):
            merged = _blank(RecvReward)
            merged.tick_id = sources[0].tick
            merged.receiver_name = self._init.name
            merged._sources = sources
            merged._value = None
            event = _blank(RecvEvent)
            event.type, event.rewards = self._type, [merged]
            event.observation = event.view = None
            event.actions, event.messages, event.signals = [], [], []
            self._push(event)

    def message(self, message: Message) -> None:
        event = RecvEvent(self._type)
        try:
            payload = any_pb2.Any.FromString(message.payload)
        except DECODE_ERRORS:
            self._closed = True
            self._undecodable = PeerError(f'The message from "{message.sender}" is corrupt.')
        else:
            fields = SimpleNamespace(
                tick_id=message.tick,
                sender_name=message.sender,
                receiver_name=self._init.name,
                payload=payload,
            )
            event.messages.append(RecvMessage(fields))
        self._push(event)

    def signal(self, signal: SentSignal) -> None:
        try:
            data = None if signal.data is None else decode_value(signal.data)
        except DECODE_ERRORS as error:
            self._cannot_decode("The data of a signal", VALUE, error)
        else:
            self._signals.append(Signal(signal.text, signal.source, data))
            del self._signals[: -self._init.limits.unread_signals.value]

    @property
    def proposal(self) -> Any:
        """None, since only a coach gets proposals."""
        return None

    def overrule(self, tick: int, action: bytes) -> None:
        if self.overruled is not None:
            self.overruled.append((tick, action))

    def draw(self, seat: str) -> bool:
        if self.renderer:
            self.renderer.request(seat)
        return self.renderer is not None

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        if self.ending:
            return
        self.ending = ending
        if self.renderer:
            self.renderer.close()
        self.outcome = ending.outcome or self.outcome
        if self.last_data and self.outcome and not self.extras.outcome:
            finished = self.outcome is Outcome.FINISHED  # Cogment's protocol has no flags
            self.extras = Extras(terminated=finished, truncated=not finished)
        self.done = True
        if rewards:
            self.reward(rewards)
        if self._type is _ENDING:
            self._push(RecvEvent(EventType.FINAL))
        elif self._reader is not None and not self._reader.done():
            self._reader.set_result(None)
        self.on_end(self._type is _ENDING)

    def abort(self) -> None:
        """Drop all events, unread and future, and end the reader's loop."""
        self._closed, self._unread, self._undecodable = True, None, None
        self._events.clear()
        if self._reader is not None and not self._reader.done():
            self._reader.set_result(None)

    def report_congestion(self, congested: bool) -> None:
        """Apply backpressure to the trial, or release it."""
        self._uplink.congested(self.who, congested)

    def begin_ending(self) -> None:
        self._type = _ENDING

    def finish_sending(self) -> None:
        if not self.done:
            self.done = True
            if self.before_done:
                self.before_done()
            if not (self.renderer and self.renderer.defer(partial(self._uplink.done, self.who))):
                self._uplink.done(self.who)

    def _cannot_decode(self, what: str, space: Space, error: Exception) -> None:
        self._closed = True
        self._undecodable = PeerError(
            f"{what} is not a {space.name} ({error}). Give both sides the same protos."
        )


class PushListener(ABC):
    """The receiver of a session's pushed events, for the length of a `with` block.

    Waking a task costs more than most events take to handle. So while the session's task waits in
    `all_events()`, each ACTIVE event goes straight to `receive`. The task still has to run that
    loop inside the block. It gets the ENDING and FINAL events, and those that came while it was
    not waiting or the listener was paused. Between them, the two see each event once, in order.

    After `fail`, the loop ends and the block raises the error.
    """

    def __init__(self, inbox: Inbox) -> None:
        self.paused_for: asyncio.Future[None] | None = None
        """While this is set, nothing is pushed: events wait until this task or future is done."""
        self.is_listening = False
        """True inside the block, until a failure."""
        self._inbox = inbox
        self._failure: tuple[BaseException, TracebackType | None] | None = None

    @abstractmethod
    def receive(self, event: RecvEvent) -> None:
        """Handle one event. An exception goes to `fail`.

        The trial is in the middle of sending, so this must not wait or run user code.
        """

    @property
    @abstractmethod
    def is_busy(self) -> bool:
        """Whether an answer is being worked out elsewhere, although the session's task is idle."""

    def fail(self, error: BaseException) -> None:
        """Fail the participant with this error. It is ignored unless `is_listening`."""
        if self.is_listening:
            self.is_listening = False
            # Several sessions may raise one error, and each raise adds to its traceback.
            self._failure = error, error.__traceback__
            self._inbox.abort()

    def __enter__(self) -> Self:
        self._inbox.listener, self.is_listening = self, True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._inbox.listener, self.is_listening = None, False
        if self._failure and kind is None:
            raise self._failure[0].with_traceback(self._failure[1])
