"""Daemon threads for blocking calls. Unlike an executor's, a stuck one cannot delay an exit."""

import asyncio
import contextvars
import os
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from trialyard._base.faults import Fault, KnownFault
from trialyard._base.limits import Limits
from trialyard._base.tracebacks import fault_of

T = TypeVar("T")
ResultCallback = Callable[[Any, BaseException | None], None]


class _Replies:
    """A queue of results for one loop. Those that are ready together cost it one wake-up."""

    def __init__(self) -> None:
        self._ready: deque[tuple[ResultCallback, Any, BaseException | None]] = deque()
        self._woken = False

    def add(
        self,
        loop: asyncio.AbstractEventLoop,
        reply: ResultCallback,
        result: Any,
        error: BaseException | None,
    ) -> None:
        self._ready.append((reply, result, error))
        if not self._woken:
            self._woken = True
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._woken = False
        for _ in range(len(self._ready)):  # no more, or quick trials could keep the loop here
            reply, result, error = self._ready.popleft()
            reply(result, error)


_replies: WeakKeyDictionary[asyncio.AbstractEventLoop, _Replies] = WeakKeyDictionary()


def on_loop(reply: ResultCallback) -> ResultCallback:
    """Wrap a callback so that any thread can schedule it on this loop. It must not raise."""
    loop = asyncio.get_running_loop()
    replies = _replies.get(loop) or _replies.setdefault(loop, _Replies())
    return partial(replies.add, loop, reply)


def _settle(future: Any, result: Any, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)


_abandoned: defaultdict[str, set["CallThread"]] = defaultdict(set)


def check_room(owner: str, limits: Limits) -> None:
    """Refuse another thread to an implementation that has too many stuck already."""
    if len(_abandoned.get(owner, ())) >= limits.abandoned_threads.value:
        message = (
            f"{limits.abandoned_threads} threads are stuck in earlier calls of {owner}, so it "
            "gets no more until some return. Give what it waits for a timeout, or restart this "
            "process."
        )
        raise KnownFault(Fault("code", message))


class CallThread:
    """A thread that makes calls in order. Their exceptions come back as `KnownFault`."""

    def __init__(self, name: str) -> None:
        self._busy = False
        self._abandoned_by: set[CallThread] = set()
        self._calls: queue.SimpleQueue[tuple[Callable[..., Any], Any, ResultCallback] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._serve, name=name, daemon=True).start()

    def call(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self.post(function, arguments, on_loop(partial(_settle, future)))
        return future

    def post(self, function: Callable[..., Any], arguments: Any, reply: ResultCallback) -> None:
        self._calls.put((function, arguments, reply))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Queue a call for a caller that has no loop. It cannot be cancelled."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        self.post(function, arguments, partial(_settle, future))
        return future

    def stop(self) -> None:
        """End the thread after the calls that are queued."""
        self._calls.put(None)

    def abandon(self, owner: str) -> None:
        """Stop the thread. If it is in a call, it counts as `owner`'s stuck thread."""
        if self._busy:
            self._abandoned_by = _abandoned[owner]
            self._abandoned_by.add(self)
        self.stop()

    def _serve(self) -> None:
        self._take_calls()
        self._abandoned_by.discard(self)

    def _take_calls(self) -> None:
        while call := self._calls.get():
            function, arguments, reply = call
            try:
                self._busy = True
                try:
                    result = function(*arguments)
                finally:
                    self._busy = False
            except KnownFault as error:
                reply(None, error)
            except BaseException as error:  # a future cannot carry StopIteration or SystemExit
                reply(None, KnownFault(fault_of(error)))
            else:
                reply(result, None)


class SerialExecutor(Executor):
    """An executor with one thread, which takes work even after the main thread has ended."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread: CallThread | None = None

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        future: Future[Any] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments, **keywords))
                except BaseException as error:
                    future.set_exception(error)

        self._thread = self._thread or CallThread(self._name)
        self._thread.submit(run)
        return future

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self, function, *arguments)

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = False) -> None:
        """Let the thread end after its queued work. This never waits."""
        thread, self._thread = self._thread, None
        if thread:
            thread.stop()


_MOST_IDLE = 32
_idle: deque[CallThread] = deque()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


async def call_in_thread(
    owner: str, limits: Limits, function: Callable[..., Any], *arguments: Any
) -> Any:
    """Like `asyncio.to_thread`, but no call waits for another, and cancelling abandons it."""

    def attempt() -> tuple[Any, BaseException | None]:
        try:
            return function(*arguments), None
        except BaseException as error:  # a debugger needs the exception itself
            return None, error

    check_room(owner, limits)
    try:
        thread = _idle.pop()
    except IndexError:
        thread = CallThread("trialyard-blocking")
    try:
        result, error = await thread.call(contextvars.copy_context().run, attempt)
    except asyncio.CancelledError:
        thread.abandon(owner)
        raise
    if len(_idle) < _MOST_IDLE:
        _idle.append(thread)
    else:
        thread.stop()
    if error is not None:
        raise error
    return result
