"""Many trials, a limited number at a time."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Any

from trialyard._base.errors import Draining, PeerError, UsageError
from trialyard._base.limits import Limits
from trialyard._core.seeds import checked_seed
from trialyard._engine.stopping import STOP_GRACE_SECONDS, Started, drain_trials, stop_trials
from trialyard._run.planner import TrialOptions
from trialyard._store.results import TrialResult

DEFAULT_PARALLEL = 16


Starter = Callable[[TrialOptions, int], Awaitable[Started]]
"""Starts one trial of a request, with a seed."""
Order = tuple[TrialOptions, int]


def new_run_id() -> str:
    return secrets.token_hex(4)


def whole_number(value: Any, what: str, least: int = 0) -> int:
    """NumPy's integers will do. Raises `UsageError`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{what} is a whole number from {least} up, not {value!r:.80}.")
    return int(value)


def seeds(trials: int, seed: int | None) -> range:
    """Trial i has the seed S + i."""
    trials, first = whole_number(trials, "The number of trials"), checked_seed(seed)
    checked_seed(first + max(trials - 1, 0))
    return range(first, first + trials)


def lost_connection(result: TrialResult) -> bool:
    """Only such a failure says nothing about the participants, and so is worth another try."""
    return result.error is not None and result.error.kind == "connection"


class Run:
    def __init__(
        self,
        start: Starter,
        wanted: Iterable[Order],
        limits: Limits,
        parallel: int | None = None,
        retries: int = 0,
    ) -> None:
        parallel = min(DEFAULT_PARALLEL, limits.trials.value) if parallel is None else parallel
        parallel = whole_number(parallel, "parallel", 1)
        if parallel > limits.trials.value:
            raise UsageError(f"{parallel:,} trials at once are over the limit of {limits.trials}.")
        self._seconds = 0.0
        self._start = start
        self._wanted = enumerate(wanted)
        self._parallel = parallel
        self.retried = 0
        """How many attempts failed and were made again."""
        self._retries = whole_number(retries, "retries")
        self._attempts: dict[int, tuple[Order, int]] = {}
        self._refusal: Draining | None = None
        self._running: dict[int, Started] = {}
        self._ended: asyncio.Queue[int] = asyncio.Queue()
        self._began: float | None = None
        self._stop_reason = ""

    @property
    def seconds(self) -> float:
        """From the first trial's start to the latest end."""
        return self._seconds

    async def gathered(self) -> dict[int, TrialResult]:
        """All of `results`, in the order of starting."""
        async with aclosing(self.results()) as results:
            return dict(sorted([each async for each in results]))

    async def results(self) -> AsyncGenerator[tuple[int, TrialResult], None]:
        """Each trial's place in the order and its result, as it ends.

        A trial starts only when the caller is back for more, so that its order can depend on the
        results so far. Those still going when the caller leaves are stopped.
        """
        try:
            while await self._fill():
                index = await self._ended.get()
                result = self._running.pop(index).ended.result()
                order, attempts = self._attempts.pop(index)
                again = attempts <= self._retries and lost_connection(result)
                if again and await self._attempt(index, order, attempts + 1):
                    self.retried += 1
                else:
                    yield index, result
            if self._refusal:
                raise PeerError(str(self._refusal))
        finally:
            for trial in self._running.values():
                trial.stop("The run was abandoned.", hard=True)

    async def stop(self, reason: str, grace: float = STOP_GRACE_SECONDS) -> None:
        """Start no more trials, and end those under way. `results` still yields them."""
        self._stop_reason = reason
        await stop_trials(self._running.values(), reason, grace)

    async def drain(self, reason: str, grace: float) -> None:
        """As `stop`, but the trials first get time to end by themselves."""
        self._stop_reason = reason
        await drain_trials(self._running.values(), reason, grace)

    def start_no_more(self) -> None:
        self._wanted = enumerate(())

    async def _fill(self) -> bool:
        while len(self._running) < self._parallel and not (self._stop_reason or self._refusal):
            index, order = next(self._wanted, (0, None))
            if order is None:
                break
            await self._attempt(index, order, 1)
        return bool(self._running)

    async def _attempt(self, index: int, order: Order, number: int) -> bool:
        if self._stop_reason or self._refusal:
            return False
        try:
            trial = self._running[index] = await self._start(*order)
        except Draining as refusal:  # the trials under way still have their grace
            self._refusal = refusal
            return False
        self._attempts[index] = order, number
        if self._began is None:
            self._began = perf_counter()
        trial.ended.add_done_callback(partial(self._note_end, index))
        if self._stop_reason:
            trial.stop(self._stop_reason, hard=True)
        return True

    def _note_end(self, index: int, _: object) -> None:
        assert self._began is not None
        self._seconds = perf_counter() - self._began
        self._ended.put_nowait(index)
