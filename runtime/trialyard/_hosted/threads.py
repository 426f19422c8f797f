"""Threads that take calls one at a time. Unlike an executor's, a stuck one cannot delay an exit."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from trialyard._sessions.tracebacks import KnownFault, fault_of

_Reply = Callable[[Any, BaseException | None], None]


class _Replies:
    """Carries results to one loop. Those that are ready together cost it one wake-up."""

    def __init__(self) -> None:
        self._ready: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._woken = False

    def add(self, future: asyncio.Future[Any], result: Any, error: BaseException | None) -> None:
        self._ready.append((future, result, error))
        if not self._woken:
            self._woken = True
            with suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(self._deliver)

    def _deliver(self) -> None:
        self._woken = False
        while self._ready:
            future, result, error = self._ready.popleft()
            if not future.done():
                _settle(future, result, error)


_replies: WeakKeyDictionary[asyncio.AbstractEventLoop, _Replies] = WeakKeyDictionary()


def _settle(future: Any, result: Any, error: BaseException | None) -> None:
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)


class CallThread:
    def __init__(self, name: str) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[..., Any], Any, _Reply] | None]
        self._calls = queue.SimpleQueue()
        threading.Thread(target=self._serve, name=name, daemon=True).start()

    def call(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        loop = asyncio.get_running_loop()
        replies = _replies.get(loop) or _replies.setdefault(loop, _Replies())
        future = loop.create_future()
        self._calls.put((function, arguments, partial(replies.add, future)))
        return future

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """For callers that have no loop. The call cannot be cancelled."""
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        self._calls.put((function, arguments, partial(_settle, future)))
        return future

    def stop(self) -> None:
        """End after the calls made so far."""
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            function, arguments, reply = call
            try:
                result = function(*arguments)
            except KnownFault as error:
                reply(None, error)
            except BaseException as error:  # a future cannot carry StopIteration or SystemExit
                reply(None, KnownFault(fault_of(error)))
            else:
                reply(result, None)
