"""`Caller`, which calls one participant's code and keeps it to its deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, NamedTuple, TypeVar

from trialyard._base import background
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.limits import Limits
from trialyard._base.loops import is_from_outside
from trialyard._base.threads import CallThread, check_room
from trialyard._base.tracebacks import calls_user_code, fault_of

T = TypeVar("T")
_Pending = Awaitable[Any] | futures.Future[Any]

_SECONDS_TO_CLOSE = 5.0
_SECONDS_TO_BLOCK = 0.005
"""How long the loop stands still for a call on a thread. Awaiting a quick one would cost more."""
_USUAL_TIMEOUT = 600.0
"""The default. Whoever sets a shorter one wants it kept, which takes a thread to leave behind."""


class CallDeadline(NamedTuple):
    """The seconds that each call may take, or 0 for any, and the fault of one that is late."""

    seconds: float
    late: Fault

    @property
    def is_short(self) -> bool:
        return 0 < self.seconds < _USUAL_TIMEOUT


def caller_for(
    owner: str, limits: Limits, deadline: CallDeadline, blocks: bool, has_loop: bool = True
) -> "Caller":
    """Code that `blocks` is kept off the loop. Without a loop, use `run_without_loop`."""
    kind, on_thread = Caller if has_loop else BlockingCaller, blocks and has_loop
    seconds, late = deadline
    return kind(owner, limits, seconds=seconds, late=late, on_thread=on_thread or deadline.is_short)


def run_without_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on this thread. All that it awaits must block, as `BlockingCaller` does."""
    try:
        work.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    work.close()
    raise AssertionError("it waits for an event loop")


class _ReplyQueue(SimpleQueue[tuple[Any, BaseException | None]]):
    """The way back from a thread. A future would cost a quick call several times as much."""

    def add(self, result: Any, error: BaseException | None) -> None:
        self.put((result, error))


class Caller:
    """Makes calls on the loop, or on a thread of its own. Their exceptions become `KnownFault`.

    Only a call on the thread can be left behind when it is late. One on the loop is faster, and is
    found to be late when it returns.
    """

    def __init__(
        self, owner: str, limits: Limits, *, seconds: float, late: Fault, on_thread: bool
    ) -> None:
        """`seconds` is the time that each call may take, or 0 for any."""
        self._owner = owner
        self._limits = limits
        self._seconds = seconds or inf
        self._late = late
        self._on_thread = on_thread
        self._thread: CallThread | None = None

    @calls_user_code
    async def call(self, function: Callable[..., Any], *arguments: Any, least: float = 0) -> Any:
        """Call a function, and await what it returns if need be. It gets `least` seconds anyway."""
        deadline, task = monotonic() + max(self._seconds, least), None
        try:
            if self._on_thread:
                thread, replies = self._own_thread(), _ReplyQueue()
                thread.post(copy_context().run, (function, *arguments), replies.add)
                try:
                    result, failure = replies.get(timeout=_SECONDS_TO_BLOCK)
                except Empty:  # the thread makes its calls in order, so this one finds the reply
                    task = self._task()
                    result, failure = await self._until(deadline, thread.submit(replies.get_nowait))
                if failure:
                    raise failure
            else:
                result = function(*arguments)
            if hasattr(result, "__await__"):
                task = self._task()
                result = await self._until(deadline, result)
        except asyncio.CancelledError as error:
            if type(error) is not asyncio.CancelledError or (task and task.cancelling()):
                raise
            raise KnownFault(Fault("code", "its task was cancelled.")) from None
        except BaseException as error:
            if is_from_outside(error, task):
                raise
            raise KnownFault(fault_of(error)) from None
        if monotonic() > deadline:
            raise KnownFault(self._late)
        return result

    async def finish(
        self, last_call: Callable[[], object] | None = None, wait: bool = True
    ) -> None:
        """Make a last call, which must not raise, and end the thread. A later call gets a new one.

        Without `wait`, the last call follows whenever one that is stuck returns.
        """
        thread, self._thread = self._thread, None
        if thread is None:
            if last_call:
                last_call()
            return
        try:
            if last_call and wait:
                await self._call_last(thread, last_call)
            elif last_call:
                thread.submit(last_call)
        finally:
            thread.abandon(self._owner)

    async def _call_last(self, thread: CallThread, last_call: Callable[[], object]) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(thread.call(last_call), _SECONDS_TO_CLOSE)

    def _own_thread(self) -> CallThread:
        if self._thread is None:
            check_room(self._owner, self._limits)
            self._thread = CallThread(self._owner)
        return self._thread

    def _task(self) -> asyncio.Task[Any] | None:
        return asyncio.current_task()

    @calls_user_code
    async def _until(self, deadline: float, pending: _Pending) -> Any:
        if isinstance(pending, futures.Future):
            pending = asyncio.wrap_future(pending)
        limit = asyncio.timeout(None if deadline == inf else deadline - monotonic())
        try:
            async with limit:
                return await pending
        except TimeoutError:
            if not limit.expired():
                raise
        raise KnownFault(self._late)


class BlockingCaller(Caller):
    """A `Caller` for a thread with no loop. Only what a function gives to await needs one."""

    async def _call_last(self, thread: CallThread, last_call: Callable[[], object]) -> None:
        futures.wait([thread.submit(last_call)], _SECONDS_TO_CLOSE)

    def _task(self) -> None:
        return None

    async def _until(self, deadline: float, pending: _Pending) -> Any:
        if not isinstance(pending, futures.Future):
            pending = background.submit(self._awaited(pending))
        try:
            return pending.result(None if deadline == inf else deadline - monotonic())
        except TimeoutError:
            raise KnownFault(self._late) from None
        finally:
            pending.cancel()

    def _awaited(self, pending: Awaitable[Any]) -> Coroutine[Any, Any, Any]:
        on_loop = Caller(self._owner, self._limits, seconds=0, late=self._late, on_thread=False)
        return on_loop.call(lambda: pending)
