"""Keeps a group of replicas in step with what a directory lists."""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic

from trialyard._base.discovery_queries import DiscoveryQuery
from trialyard._base.errors import TrialyardError
from trialyard._base.settings import Settings
from trialyard._links.discovery import DirectoryClient, DirectoryDown
from trialyard._links.replicas import Replicas

log = logging.getLogger("trialyard")

_SECONDS_BETWEEN_INQUIRIES = 0.5
_SECONDS_BEFORE_NOTICE = 2.0
_IDLE_SECONDS = 600.0


class DirectoryFollower:
    """A task that asks the directory one question again and again, while trials need the answer."""

    def __init__(
        self,
        query: DiscoveryQuery,
        settings: Settings,
        replicas: Replicas,
        on_change: Callable[[], None],
        on_idle: Callable[[], None],
    ) -> None:
        self._query = query
        self._settings = settings
        self._replicas = replicas
        self._used_at = monotonic()
        self._task = asyncio.create_task(self._follow(on_change, on_idle))

    def note_use(self) -> None:
        self._used_at = monotonic()

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _follow(self, on_change: Callable[[], None], on_idle: Callable[[], None]) -> None:
        fine_at, has_warned = monotonic(), False
        while self._replicas.waiting or monotonic() < self._used_at + _IDLE_SECONDS:
            problem = await self._inquire()
            on_change()
            is_needed = self._replicas.waiting or self._used_at > fine_at
            if not problem:
                fine_at, has_warned = monotonic(), False
            elif is_needed and monotonic() > fine_at + _SECONDS_BEFORE_NOTICE and not has_warned:
                has_warned = True
                log.warning("%s", problem)
            await asyncio.sleep(_SECONDS_BETWEEN_INQUIRIES)
        on_idle()

    async def _inquire(self) -> str:
        """Update the replicas. Return what is amiss, if trials may be waiting because of it."""
        replicas = self._replicas
        try:
            directory = DirectoryClient(self._settings)
            urls = await directory.locate_services(self._query)
        except DirectoryDown as error:  # those that it last listed will do
            replicas.update(replicas.endpoints, (str(error), True))
            return str(error)
        except TrialyardError as error:
            replicas.update((), (str(error), False))
            return ""
        vacancy = directory.no_match(self._query)
        replicas.update(urls, (vacancy, True))
        return "" if urls else vacancy
