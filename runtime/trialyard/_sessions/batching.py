"""Gathers the observations that wait for one policy, across trials, into single calls."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from itertools import islice
from types import TracebackType
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.events import RecvEvent
from trialyard._sessions.seat_driver import gather

calls: set[asyncio.Task[None]] = set()
"""The tasks that run batched policies."""
_queues: dict[Hashable, "_Queue"] = {}


class Sessions(list[ActorSession]):
    """The sessions of one batch, in the order of its observations."""

    async def fetch(self, name: str, version: int | None = None) -> Any:
        """One version for the whole batch, which each session notes as if it had fetched it."""
        first = self[0]
        data = await first.fetch(name, version)
        fetched = first.versions[name]
        for session in self:
            session._note_version(name, fetched)
        return data


Decide = Callable[[list[Any], Sessions], Any]


class Place:
    """One session's place in the queue of a policy, for the length of a `with` block.

    It hears the session's events and the batch acts for it, so its task sleeps through most ticks.
    A failure has to wake it, so that comes as a cancellation, for which `failure` is then raised.
    """

    __slots__ = ("_key", "_queue", "_task", "call", "failure", "observation", "session", "tick")

    def __init__(self, session: ActorSession, kind: Hashable, decide: Decide, size: int) -> None:
        """The sessions of one `kind` on one loop share their batches."""
        self.session = session
        self.observation: Any = None
        self.tick = 0
        self.call: asyncio.Task[None] | None = None
        """Set while the policy has this observation."""
        self.failure: tuple[BaseException, TracebackType | None] | None = None
        self._task = asyncio.current_task()
        self._key = asyncio.get_running_loop(), kind
        self._queue = _queues.setdefault(self._key, _Queue(decide, size))

    def __enter__(self) -> "Place":
        self._queue.places.add(self)
        self.session._is_at_work = self._is_at_work
        self.session._inbox.listener = self.hear
        return self

    def __exit__(self, *_: object) -> None:
        self.session._is_at_work = self.session._inbox.listener = None
        self._queue.leave(self)
        if not self._queue.places:
            del _queues[self._key]

    def hear(self, event: RecvEvent) -> None:
        """An ACTIVE event. Its observation takes the place of any that still waits."""
        gather(self.session, event)
        if (seen := event.observation) is not None:
            self.observation, self.tick = seen.observation, seen.tick_id
            queue = self._queue
            queue.waiting[self] = None
            if queue.task is None:
                queue.start()

    def fail(self, error: BaseException, traceback: TracebackType | None) -> None:
        if self._task and self in self._queue.places:
            self.failure = error, traceback
            self._task.cancel()

    def raise_failure(self) -> None:
        if self._task and self.failure:
            self._task.uncancel()
            raise self.failure[0].with_traceback(self.failure[1])

    def _is_at_work(self) -> bool:
        return self.call is not None or self in self._queue.waiting


class _Queue:
    def __init__(self, decide: Decide, size: int) -> None:
        self.places: set[Place] = set()
        self.waiting: dict[Place, None] = {}
        self.task: asyncio.Task[None] | None = None
        self._decide = decide
        self._size = size
        self._wanted_by: set[Place] = set()

    def start(self) -> None:
        self.task = asyncio.create_task(self._run(), name=next(iter(self.waiting)).session.name)
        calls.add(self.task)
        self.task.add_done_callback(calls.discard)

    def leave(self, place: Place) -> None:
        self.places.remove(place)
        self.waiting.pop(place, None)
        self._wanted_by.discard(place)
        if place.call and not self._wanted_by:  # or a call that hangs would hold up later trials
            place.call.cancel()

    async def _run(self) -> None:
        batch: list[Place] = []
        try:
            gathered = 0
            while gathered < len(self.waiting) < self._size:  # until a turn of the loop adds none
                gathered = len(self.waiting)
                await asyncio.sleep(0)
            if batch := self._take():
                await self._answer(batch)
        finally:
            for place in batch:
                place.call = place.observation = None
                if place in self.places:
                    place.session._inbox.listener = place.hear
            self.task = None
            if self.waiting:
                self.start()

    def _take(self) -> list[Place]:
        waiting, batch = self.waiting, list[Place]()
        while waiting and len(batch) < self._size:
            for place in list(islice(waiting, self._size - len(batch))):
                del waiting[place]
                inbox = place.session._inbox
                if inbox.tick == place.tick and not inbox.done:
                    place.call, inbox.listener = self.task, None
                    batch.append(place)
        return batch

    async def _answer(self, batch: list[Place]) -> None:
        try:
            sessions = Sessions([place.session for place in batch])
            answers = self._decide([place.observation for place in batch], sessions)
            if hasattr(answers, "__await__"):
                self._wanted_by = set(batch)
                answers = await answers
            answers = _one_each(answers, len(batch))
        except GeneratorExit:
            raise
        except BaseException as error:  # each session raises it, as if it had made the call
            for place in batch:
                place.fail(error, error.__traceback__)
            return
        for place, answer in zip(batch, answers, strict=True):
            session = place.session
            try:
                session._answer(answer, is_late=session._inbox.tick != place.tick)
            except Exception as error:
                place.fail(error, error.__traceback__)


def _one_each(answers: Any, count: int) -> list[Any]:
    dimensions = getattr(answers, "ndim", None)
    if type(answers) is not list:
        is_one = dimensions == 0 or isinstance(answers, str | bytes | Mapping)
        if is_one or not hasattr(answers, "__iter__"):
            raise UsageError(
                "A batched policy returns a list with one action for each observation, "
                f"not {answers!r:.60}."
            )
    listed: list[Any] = answers.tolist() if dimensions == 1 else list(answers)
    if len(listed) != count:
        raise UsageError(
            f"A batched policy returns one action for each observation. It was given {count}, "
            f"and returned {len(listed)}."
        )
    return listed
