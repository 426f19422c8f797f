"""`MockTrial`, which runs one implementation on a real session, in step with a test."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from functools import partial
from types import TracebackType
from typing import Any, Self

from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._base.faults import Fault
from trialyard._base.loops import is_from_outside
from trialyard._base.settings import read_limits
from trialyard._base.tracebacks import fault_of
from trialyard._core import ticks
from trialyard._core.outcomes import Ending, Outcome
from trialyard._sessions.events import RecvEvent
from trialyard._sessions.host import run_implementation
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.internals import inbox_of, init_of
from trialyard._sessions.ports import SessionInit
from trialyard._sessions.session import Session, names_in
from trialyard._sessions.signals import SignalsLike, read_signals
from trialyard._sessions.weights import (
    Latest,
    WeightSource,
    check_name,
    encode_weights,
    unknown_name,
)
from trialyard._spaces.space import UntypedConfig, pack
from trialyard._testing.classes import ENVIRONMENT_NAME
from trialyard._testing.sent import SentMessage, SentReward, snapshot

PATIENCE = 0.25
"""Seconds in which code that waits for an event may still send, from a timer or another task."""
STOPPED = Ending(Outcome.STOPPED, "The test ended the trial.")


class SpySession(Session):
    """A real session that also records the arguments of its sends, for the test to read."""

    def __init__(self, init: SessionInit, trial: "MockTrial", *arguments: Any) -> None:
        super().__init__(init, trial, *arguments)
        self._trial = trial

    def all_events(self) -> AsyncGenerator[RecvEvent, None]:
        return self._trial.watch(super().all_events())

    def add_reward(
        self,
        value: float,
        confidence: float,
        to: Iterable[str],
        tick_id: int = ticks.NOW,
        user_data: Message | None = None,
        part: str | None = None,
    ) -> None:
        if self._trial.inbox.done:
            return
        to = names_in(to, "add_reward")
        super().add_reward(value, confidence, to, tick_id, user_data, part)
        sent = SentReward(value, confidence, to, tick_id, snapshot(user_data), part)
        self._trial.rewards.append(sent)

    def send_message(
        self, payload: Message, to: Iterable[str] = (), to_environment: bool = False
    ) -> None:
        if self._trial.inbox.done:
            return
        to = names_in(to, "send_message") + [ENVIRONMENT_NAME] * bool(to_environment)
        super().send_message(payload, to)
        self._trial.messages.append(SentMessage(snapshot(payload), to))


class ListedWeights(WeightSource):
    """An in-memory `WeightSource`. Publishing needs no await, so it can precede the first tick."""

    def __init__(self) -> None:
        self.versions: dict[str, list[bytes]] = {}

    async def latest(self, name: str) -> Latest:
        if name not in self.versions:
            raise unknown_name(name, list(self.versions))
        return Latest(len(self.versions[name]))

    async def data(self, name: str, version: int) -> bytes:
        return self.versions[name][version - 1]


class MockTrial:
    """The `Uplink` that stands in for a trial in a test.

    It holds back what the test sends until the implementation asks for an event. A real trial never
    runs ahead of its participants either, so a test that does gets the same ticks.
    """

    session: Session
    inbox: Inbox

    def __init__(self, role: str, patience: float) -> None:
        try:
            self._loop = asyncio.get_running_loop()
        except RuntimeError:
            raise UsageError(
                "A mock session needs a running event loop. Build it in an async test or fixture, "
                "or in a coroutine given to asyncio.run()."
            ) from None
        self.rewards: list[SentReward] = []
        self.messages: list[SentMessage] = []
        self.weights = ListedWeights()
        self.ending = STOPPED
        self.changed = asyncio.Event()
        self.limits = read_limits()
        self._role = role
        self._patience = patience
        self._deliveries: deque[Callable[[], None]] = deque()
        self._test_mistake: UsageError | None = None
        self._crash: BaseException | None = None
        self._crash_reported = False

    def launch(self, implementation: Callable[..., Any], session: Session) -> None:
        self.session, self.inbox = session, inbox_of(session)
        self.task = self._loop.create_task(self._run(implementation), name=session.name)
        self.task.add_done_callback(lambda _: self.changed.set())

    async def _run(self, implementation: Callable[..., Any]) -> None:
        try:
            await run_implementation(implementation, self.session)
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # pytest.fail() raises no Exception
            if is_from_outside(error, self.task):
                raise
            self._crash = error
        finally:
            self.inbox.done = True

    async def watch(
        self, events: AsyncGenerator[RecvEvent, None]
    ) -> AsyncGenerator[RecvEvent, None]:
        async with aclosing(events):
            self._loop.call_soon(self._deliver_later)
            async for event in events:
                yield event
                self._loop.call_soon(self._deliver_later)

    def post(self, delivery: Callable[[], None]) -> None:
        self._deliveries.append(delivery)
        self._deliver()

    def post_message(self, payload: Message, sender: str) -> None:
        packed, cast = pack(payload), init_of(self.session).cast
        if cast and sender not in cast.names:
            raise UsageError(f'Nobody is named "{sender}". {suggest(sender, cast.names)}')
        self.post(lambda: self.inbox.message(ticks.Message(sender, self.tick, packed)))

    @property
    def tick(self) -> int:
        """The tick that the implementation is at."""
        return self.inbox.read_tick

    def _deliver(self) -> None:
        self.changed.set()
        while self._deliveries and self.inbox.is_waiting:
            self._deliveries.popleft()()

    def _deliver_later(self) -> None:
        try:
            self._deliver()
        except UsageError as error:
            self._test_mistake = error

    @property
    def is_idle(self) -> bool:
        """Whether the implementation has read all that was posted, and waits for more."""
        return self._wants_event and not self._deliveries

    @property
    def _wants_event(self) -> bool:
        listener = self.inbox.listener
        return self.inbox.is_waiting and not (listener and listener.is_busy)

    async def until(self, happened: Callable[[], object], goal: str, advice: str) -> None:
        """Wait for `happened`, or raise if the implementation is idle or done without `goal`."""
        while not happened():
            if self._test_mistake:
                raise self._test_mistake
            if self.task.done():
                self.raise_crash()
                if self.task.cancelled():
                    raise RuntimeError(f"The {self._role} was terminated without {goal}.")
                over = " Its trial is over." if self.session.is_trial_over() else ""
                raise RuntimeError(f"The {self._role} returned without {goal}.{over}")
            self.changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._patience if self.is_idle else None):
                    await self.changed.wait()
            if self.is_idle and not self.changed.is_set():
                raise RuntimeError(
                    f"The {self._role} is waiting for an event without {goal}. {advice}"
                )

    def raise_crash(self) -> None:
        if self._crash:
            self._crash_reported = True
            message = fault_of(self._crash).message
            raise RuntimeError(f"The {self._role} raised {message}") from self._crash

    def raise_unreported(self) -> None:
        if not self._crash_reported:
            self.raise_crash()

    async def terminate(self) -> None:
        self.task.cancel()
        self.inbox.end(STOPPED, ())  # for code that swallows the cancellation
        await asyncio.wait([self.task])

    def done(self, who: int) -> None:
        self.inbox.end(self.ending, ())
        self.changed.set()

    # The rest of `Uplink`: a subclass or `SpySession` records these, or they need no answer.

    def reached(self, who: int) -> None: ...
    def ready(self, who: int) -> None: ...
    def observe(self, who: int, observations: ticks.ObservationSet) -> None: ...
    def dismiss(self, who: int, dismissal: ticks.Dismissal) -> None: ...
    def set_state(self, who: int, state: bytes) -> None: ...
    def drawn(self, who: int, *picture: object) -> None: ...
    def act(self, who: int, tick: int, action: bytes, info: bytes | None) -> None: ...

    def accept(self, who: int, tick: int, info: bytes | None) -> None: ...
    def reward(self, who: int, *reward: object) -> None: ...
    def message(self, who: int, target: str, tick: int, payload: bytes) -> None: ...
    def played(self, who: int, name: str, version: int, tick: int) -> None: ...
    def congested(self, who: int, congested: bool) -> None: ...
    def left(self, who: int, fault: Fault | None) -> None: ...


def session_config(config: Any) -> Any:
    """Return the config as a trial passes it: a dict's keys read as attributes too."""
    return UntypedConfig(config) if type(config) is dict else config


class MockSession:
    """The methods that the mock sessions of actors and environments share."""

    _trial: MockTrial

    def get_trial_id(self) -> str:
        return self._trial.session.get_trial_id()

    def signal(self, signals: SignalsLike) -> None:
        """Send a text, a `Signal` or a list, to come with the next observation, view or actions."""
        for each in read_signals(signals, self._trial.limits):
            sent = ticks.SentSignal(each.text, each.source, each.data)
            self._trial.post(partial(self._trial.inbox.signal, sent))

    def publish(self, name: str, data: Any) -> int:
        """Give `session.fetch` a new version of a model. Returns its number."""
        check_name(name)
        encoded = encode_weights(data, self._trial.limits)
        versions = self._trial.weights.versions.setdefault(name, [])
        versions.append(encoded)
        return len(versions)

    def is_trial_over(self) -> bool:
        trial = self._trial
        return trial.inbox.last_data or trial.session.is_trial_over() or trial.task.done()

    async def terminate(self) -> None:
        """Cancel the implementation, if it still runs, and wait for it to clean up."""
        await self._trial.terminate()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """Terminate, and raise any crash of the implementation that the test has not seen."""
        await self.terminate()
        if error is None:
            self._trial.raise_unreported()
