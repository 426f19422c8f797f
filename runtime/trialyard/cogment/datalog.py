"""The session of a datalog, which receives every tick of a trial."""

import asyncio
from collections.abc import AsyncGenerator
from functools import cached_property

from trialyard._base.limits import UNREAD_EVENTS
from trialyard._sessions.session import not_started
from trialyard.cogment._samples import LogParams, LogSample
from trialyard.cogment.parameters import TrialParameters

__all__ = ["DatalogSession", "LogParams", "LogSample"]


class DatalogSession:
    """The session of a datalog: one trial's parameters, and its samples as they arrive."""

    def __init__(self, trial_id: str, user_id: str, trial_parameters: TrialParameters) -> None:
        self.trial_id = trial_id
        self.user_id = user_id
        self.trial_parameters = trial_parameters
        self._started = False
        self._samples: asyncio.Queue[LogSample | None] = asyncio.Queue()
        # A semaphore bounds the queue, so that the end marker can always be added at once.
        self._room = asyncio.Semaphore(UNREAD_EVENTS)

    @cached_property
    def trial_params(self) -> LogParams:
        """Cogment's old form of `trial_parameters`."""
        params = LogParams(None)
        params._parameters = self.trial_parameters
        return params

    def start(self) -> None:
        self._started = True

    def all_samples(self) -> AsyncGenerator[LogSample, None]:
        """Yield samples until the trial has ended, or the orchestrator has gone."""
        if not self._started:
            raise not_started("all_samples")
        return self._read()

    def get_all_samples(self) -> AsyncGenerator[LogSample, None]:
        """Cogment's old name for `all_samples`."""
        return self.all_samples()

    async def _read(self) -> AsyncGenerator[LogSample, None]:
        while (sample := await self._samples.get()) is not None:
            self._room.release()
            yield sample
        self._end()  # for any later loop

    async def _add(self, sample: LogSample) -> None:
        await self._room.acquire()
        self._samples.put_nowait(sample)

    def _end(self) -> None:
        self._samples.put_nowait(None)
        self._room.release()

    def __repr__(self) -> str:
        return f"DatalogSession(trial_id={self.trial_id!r}, user_id={self.user_id!r})"
