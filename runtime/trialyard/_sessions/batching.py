"""Batching: the observations that wait for one policy, across trials, go to it in one call."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from itertools import islice
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.loops import is_from_outside
from trialyard._base.tracebacks import calls_user_code
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.seat_driver import SeatDriver


class Sessions(list[ActorSession]):
    """The sessions of one batch, in the order of its observations."""

    async def fetch(self, name: str, version: int | None = None) -> Any:
        """Fetch one version for the whole batch. Each session records that it played with it."""
        first = self[0]
        data = await first.fetch(name, version)
        fetched = first.versions[name]
        for session in self:
            session._note_version(name, fetched)
        return data


BatchFunction = Callable[[list[Any], Sessions], Any]


class Batcher:
    """One policy's batch queues. Seats share a queue if they are on one loop and in one group."""

    def __init__(self, size: int) -> None:
        self.queues: dict[Hashable, BatchQueue] = {}
        self.size = size

    def __reduce__(self) -> tuple[Any, ...]:
        return Batcher, (self.size,)  # a policy may be sent to a worker while it plays here

    async def play(self, driver: SeatDriver, decide: BatchFunction, group: Hashable) -> None:
        """Play one seat to its end. The batches act for it, so this sleeps through most ticks."""
        key = asyncio.get_running_loop(), group
        if (queue := self.queues.get(key)) is None:
            queue = self.queues[key] = BatchQueue(decide, self.size)
        queue.seats.add(driver)
        try:
            await driver.run_pushed(queue.add)
        finally:
            queue.remove(driver)
            if not queue.seats:
                del self.queues[key]


class BatchQueue:
    """The seats that wait for a policy, and the task that calls it, for one batch at a time."""

    def __init__(self, decide: BatchFunction, size: int) -> None:
        self.seats: set[SeatDriver] = set()
        self.waiting: dict[SeatDriver, None] = {}
        """The seats whose action is due, in order of arrival."""
        self._decide = decide
        self._size = size
        self._task: asyncio.Task[None] | None = None
        self._in_call: set[SeatDriver] = set()

    def add(self, driver: SeatDriver) -> None:
        self.waiting[driver] = None
        if self._task is None:
            self._start()

    def remove(self, driver: SeatDriver) -> None:
        self.seats.remove(driver)
        self.waiting.pop(driver, None)
        self._in_call.discard(driver)
        if driver.paused_for and not self._in_call:  # or a call that hangs would block later trials
            driver.paused_for.cancel()

    def _start(self) -> None:
        self._task = asyncio.create_task(self._run(), name=next(iter(self.waiting)).session.name)

    async def _run(self) -> None:
        batch: list[SeatDriver] = []
        try:
            gathered = 0
            while gathered < len(self.waiting) < self._size:  # until a turn of the loop adds none
                gathered = len(self.waiting)
                await asyncio.sleep(0)
            if batch := self._take():
                await self._answer(batch)
        except BaseException as error:
            # Caught here, since a `GeneratorExit` from an awaited future skips the inner frames.
            if isinstance(error, GeneratorExit) and is_from_outside(error, self._task):
                raise
            for driver in batch:  # each session raises it, as if it had made the call
                driver.fail(error)
            if not batch:
                raise
        finally:
            for driver in batch:
                driver.paused_for = None
            self._task = None
            if self.waiting:
                self._start()

    def _take(self) -> list[SeatDriver]:
        waiting, batch = self.waiting, list[SeatDriver]()
        while waiting and len(batch) < self._size:
            for driver in list(islice(waiting, self._size - len(batch))):
                del waiting[driver]
                if not driver.is_late:
                    driver.paused_for = self._task  # what comes meanwhile is for the next action
                    batch.append(driver)
        return batch

    @calls_user_code
    async def _answer(self, batch: list[SeatDriver]) -> None:
        observations = [driver.due.observation for driver in batch if driver.due is not None]
        answers = self._decide(observations, Sessions([driver.session for driver in batch]))
        if hasattr(answers, "__await__"):
            self._in_call = set(batch)
            answers = await answers
        for driver, answer in zip(batch, one_each(answers, len(batch)), strict=True):
            try:
                if driver.is_late:
                    driver.clear()
                else:
                    driver.submit(answer)
            except BaseException as error:
                driver.fail(error)


@calls_user_code
def one_each(answers: Any, count: int) -> list[Any]:
    """Return what a batched policy returned as a list, or raise unless it has `count` answers."""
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
