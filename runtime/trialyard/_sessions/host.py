"""`Host`, which runs participants' code. It is the local link, and services use it too."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.extras import require
from trialyard._base.faults import Fault
from trialyard._base.limits import Limits
from trialyard._base.loops import is_from_outside
from trialyard._base.tracebacks import calls_user_code, fault_of
from trialyard._core.frozen_texts import DECLINED
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import Extras, Message, Reward, SentSignal
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Catalog, Implementation, check_types
from trialyard._sessions.coach import CoachSession
from trialyard._sessions.environment import EnvironmentSession
from trialyard._sessions.policy import Policy
from trialyard._sessions.ports import Downlink, SessionInit, Uplink
from trialyard._sessions.session import Session
from trialyard._sessions.vector.vector_step import is_vector_class
from trialyard._sessions.watchdog import Watchdog
from trialyard._sessions.weights import WeightCache

log = logging.getLogger("trialyard")

# How long code may go on once its trial is over, before it is cancelled.
SECONDS_AFTER_ORDERLY_END = 60.0
SECONDS_AFTER_HARD_END = 1.0
_SECONDS_TO_CLOSE = 5.0
_SECONDS_TO_CANCEL = 2.0

ErrorHandler = Callable[[SessionInit, BaseException, Fault], None]

EVICTED = Fault(
    "connection",
    "its service was stopped before the trial had ended. Raise its --grace, or use --retries.",
)


class Interrupted(asyncio.CancelledError):
    """Raised inside code that still blocks the loop when the grace period is over."""


class Host:
    """A runner of implementations on one event loop, each with a session and a task of its own."""

    def __init__(
        self,
        limits: Limits,
        on_error: ErrorHandler | None = None,
        weights: WeightCache | None = None,
    ) -> None:
        """`on_error` is called with each exception of user code, which also fails its trial."""
        self.limits = limits
        self._on_error = on_error
        self._weights = weights or WeightCache()
        self.blockers: dict[object, float] = {}
        """The seconds for which each task has blocked the loop, since they were last taken."""
        self._tasks: dict[asyncio.Task[None], Session] = {}
        self._draining = False
        self._evicted: set[Session] = set()
        self._cancel_timers: dict[asyncio.Task[None], asyncio.TimerHandle] = {}
        self._closers: set[Callable[[], Awaitable[None]]] = set()
        self._watchdog: Watchdog | None = None
        self.on_leave: Callable[[Session, Fault | None], None] | None = None

    @property
    def sessions(self) -> list[Session]:
        return list(self._tasks.values())

    def __len__(self) -> int:
        return len(self._tasks)

    def open(self, catalog: Catalog, init: SessionInit, uplink: Uplink, who: int) -> Downlink:
        """Start a participant. `uplink.left` is always called once, after this has returned."""
        loop = asyncio.get_running_loop()
        if self._draining:
            loop.call_soon(uplink.left, who, DECLINED)
            return Nobody()
        init.limits = self.limits
        try:
            implementation, session = _prepare(catalog, init, uplink, who)
        except UsageError as error:
            fault = Fault("code", str(error))
            if self._on_error:
                self._on_error(init, error, fault)
            loop.call_soon(uplink.left, who, fault)
            return Nobody()
        session._weights = self._weights
        if implementation.close:
            self._closers.add(implementation.close)
        task = loop.create_task(self._run(implementation, session), name=init.name)
        self._tasks[task] = session
        self._watchdog = self._watchdog or Watchdog(self._tasks, self.blockers)
        session._inbox.on_end = partial(self._cancel_later, task)
        return session._inbox

    def take_blockers(self) -> list[tuple[Session | None, float]]:
        """Return and reset the time that each session blocked the loop. None is other code."""
        taken = []
        while self.blockers:
            task: Any
            task, seconds = self.blockers.popitem()
            taken.append((self._tasks.get(task), seconds))
        return taken

    async def vacated(self) -> None:
        """Wait until the code of every present participant has returned."""
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def drain(self, grace: float) -> None:
        """For a service: take no more participants, and evict those left after `grace` seconds."""
        self._draining = True
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=grace)
        finally:
            for session in list(self._tasks.values()):
                if not (session._inbox.ending or session._inbox.last_data):
                    self._evicted.add(session)
                session._inbox.end(Ending(Outcome.STOPPED, "The service is stopping."), ())

    async def close(self) -> None:
        """Let code whose trial is over finish for a moment, then cancel all that is left."""
        if self._watchdog:
            self._watchdog.close()
        if self._cancel_timers:
            last = max(timer.when() for timer in self._cancel_timers.values())
            left = max(last - asyncio.get_running_loop().time(), 0) + _SECONDS_TO_CANCEL
            await asyncio.wait(self._cancel_timers, timeout=min(left, _SECONDS_TO_CLOSE))
        # Code that has ignored one cancellation is not waited for again.
        cancellable = [task for task in self._tasks if not task.cancelling()]
        for task in self._tasks:
            task.cancel()
        if cancellable:
            await asyncio.wait(cancellable, timeout=_SECONDS_TO_CLOSE)
        await asyncio.gather(*(close() for close in self._closers))

    @calls_user_code
    async def _run(self, implementation: Implementation, session: Session) -> None:
        uplink, who, fault = session._uplink, session._who, None
        task = asyncio.current_task()
        assert task is not None
        try:
            uplink.reached(who)
            try:
                await run_implementation(implementation.run, session, implementation.blocking)
            except Interrupted:  # it is not at fault, and its trial is about to be stopped
                await asyncio.get_running_loop().create_future()
            if session._inbox.renderer:
                await session._inbox.renderer.finish()
        except asyncio.CancelledError:
            if not session.is_trial_over():
                fault = Fault("code", "its task was cancelled.")
            raise
        except BaseException as error:
            if is_from_outside(error, task):
                raise
            inbox = session._inbox
            tick = inbox.read_tick if isinstance(session, ActorSession) else inbox.tick
            fault = fault_of(error, tick)
            if self._on_error:
                self._on_error(session._init, error, fault)
        finally:
            del self._tasks[task]
            if self.on_leave:
                self.on_leave(session, fault)
            if timer := self._cancel_timers.pop(task, None):
                timer.cancel()
            session._inbox.done = True
            if session._inbox.renderer:
                session._inbox.renderer.close()
            uplink.left(who, EVICTED if session in self._evicted else fault)

    def _cancel_later(self, task: asyncio.Task[None], orderly: bool) -> None:
        if task in self._tasks:
            seconds = SECONDS_AFTER_ORDERLY_END if orderly else SECONDS_AFTER_HARD_END
            loop, session = task.get_loop(), self._tasks[task]
            self._cancel_timers[task] = loop.call_later(seconds, _cancel, task, session, orderly)


def _cancel(task: asyncio.Task[None], session: Session, orderly: bool) -> None:
    if orderly:
        about = {"trial": session.get_trial_id(), "participant": session.name}
        log.warning('Cancelled "%s": it still ran long after its trial.', session.name, extra=about)
    task.cancel()


@calls_user_code
def run_implementation(run: Callable[..., Any], session: Session, blocking: bool = False) -> Any:
    """Return the awaitable that plays a session."""
    if isinstance(run, Policy):
        assert isinstance(session, ActorSession)
        if not run._indexes:
            return run._play(session, blocking)
        require("gym", "numpy")
        from trialyard._sessions.vector.one_row import play_policy

        return play_policy(run, session, blocking)
    if is_vector_class(run):
        from trialyard._sessions.vector.one_row import play_class

        assert isinstance(session, EnvironmentSession)
        return play_class(run, session)
    running = run(session)
    if not hasattr(running, "__await__"):
        raise UsageError("An implementation is `async def NAME(session)`, or a @trialyard.policy.")
    return running


def _prepare(
    catalog: Catalog, init: SessionInit, uplink: Uplink, who: int
) -> tuple[Implementation, Session]:
    session_type: type[ActorSession | EnvironmentSession]
    if init.actor_class:
        spaces = catalog.spaces(init.actor_class)
        implementation = catalog.actor(init.implementation, init.actor_class)
        config_space = implementation.config_space or spaces.config
        own_spaces = [config_space, spaces.observation, spaces.action]
        session_type = CoachSession if init.coached else ActorSession
    else:
        assert init.cast is not None
        for _, actor_class in init.cast.actors:
            catalog.spaces(actor_class)
        implementation = catalog.environment(init.implementation)
        config_space = implementation.config_space
        own_spaces = [config_space]
        session_type = EnvironmentSession
    check_types(init.types, own_spaces)
    init.implementation = implementation.name
    config = implementation.config_from(init.config, config_space)
    session = session_type(init, uplink, who, catalog.classes, config)
    return implementation, session


class Nobody:
    """A `Downlink` that drops everything, for a participant that is absent."""

    def observe(
        self,
        tick: int,
        payload: bytes | None,
        role: int,
        rewards: Sequence[Reward],
        extras: Extras | None,
    ) -> None:
        pass

    def step(
        self, tick: int, actions: Sequence[bytes | None], statuses: Sequence[int], last: bool
    ) -> None:
        pass

    def message(self, message: Message) -> None:
        pass

    def signal(self, signal: SentSignal) -> None:
        pass

    def overrule(self, tick: int, action: bytes) -> None:
        pass

    def draw(self, seat: str) -> bool:
        return False

    def end(self, ending: Ending, rewards: Sequence[Reward]) -> None:
        pass
