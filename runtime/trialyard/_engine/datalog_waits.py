"""`DatalogWaits`: holds the answer to a start until the trial's datastore has the trial."""

import asyncio
import logging
from contextlib import suppress

from trialyard._base.settings import Settings
from trialyard._links.cogment.datalog import Datalog

log = logging.getLogger("trialyard")

_WAITS_PER_LIVENESS = 60
_MOST_LATE = 1_000


class DatalogWaits:
    """Until a datastore has a trial, it gives its readers the previous one with that id."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.liveness / _WAITS_PER_LIVENESS
        self._late: set[str] = set()
        """The endpoints that are not waited for, until they answer in time again."""

    async def wait(self, datalog: Datalog, endpoint: str, trial_id: str) -> None:
        """Wait briefly for a log that has yet to run."""
        if endpoint in self._late:
            asyncio.get_running_loop().call_later(self._seconds, self._review, datalog, endpoint)
            return
        datalog.is_awaited = True
        with suppress(TimeoutError):
            await asyncio.wait_for(datalog.opened.wait(), self._seconds)
        if not (datalog.opened.is_set() or endpoint in self._late):
            if len(self._late) >= _MOST_LATE:
                self._late.pop()
            self._late.add(endpoint)
            log.warning(
                "The datalog of trial %s did not answer within %.2g s. Until it is quicker, starts "
                "do not wait for it, and a reader of a reused id may get the previous trial.",
                trial_id,
                self._seconds,
                extra={"trial": trial_id},
            )

    def _review(self, datalog: Datalog, endpoint: str) -> None:
        if datalog.opened.is_set():
            self._late.discard(endpoint)
