"""Push delivery: a session's events handed to a callback, without waking the session's task."""

import asyncio
from abc import ABC, abstractmethod
from types import TracebackType
from typing import TYPE_CHECKING, Self

from trialyard._sessions.events import RecvEvent

if TYPE_CHECKING:
    from trialyard._sessions.session import Session


class PushListener(ABC):
    """The receiver of a session's pushed events, for the length of a `with` block.

    Waking a task costs more than most events take to handle. So while the session's task waits in
    `all_events()`, each ACTIVE event goes straight to `receive`. The task still has to run that
    loop inside the block. It gets the ENDING and FINAL events, and those that came while it was
    not waiting or the listener was paused. Between them, the two see each event once, in order.

    After `fail`, the loop ends and the block raises the error.
    """

    def __init__(self, session: "Session") -> None:
        self.paused_for: asyncio.Future[None] | None = None
        """While this is set, nothing is pushed: events wait until this task or future is done."""
        self.is_listening = False
        """True inside the block, until a failure."""
        self._inbox = session._inbox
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
