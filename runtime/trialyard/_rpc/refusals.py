"""How the datastore and the registry refuse a call: the status of each error, and bad handles."""

import asyncio
import re
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress

from grpc import StatusCode

from trialyard._base.errors import Draining, NoRoom, StoreError, TrialyardError, UsageError
from trialyard._links.grpc.rpc import CallContext, refuse
from trialyard._store.model_registry import NotInRegistry

NO_STORE = "This orchestrator keeps no records. Start it with --store FILE."
_SECONDS_TO_FINISH_WRITING = 5.0


class NotInDatastore(UsageError):
    """A request for a trial that the store does not have."""


class LogClosed(TrialyardError):
    """A refusal of a sample, because its trial has ended or was deleted."""


_STATUSES: dict[type, StatusCode] = {
    NotInDatastore: StatusCode.NOT_FOUND,
    NotInRegistry: StatusCode.NOT_FOUND,
    LogClosed: StatusCode.FAILED_PRECONDITION,
    Draining: StatusCode.UNAVAILABLE,
    NoRoom: StatusCode.RESOURCE_EXHAUSTED,
    UsageError: StatusCode.INVALID_ARGUMENT,
    StoreError: StatusCode.INTERNAL,
    TrialyardError: StatusCode.UNKNOWN,
}


@asynccontextmanager
async def refusing(context: CallContext, request: object = None) -> AsyncIterator[None]:
    """End the call with a status and a reason if the block raises one of our errors.

    If `request` is a stream, its rest is discarded first: a client whose write crosses the end of
    the call gets gRPC's own error in place of the reason.
    """
    try:
        yield
    except TrialyardError as error:
        if isinstance(request, AsyncIterable):
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_FINISH_WRITING):
                    async for _ in request:
                        pass
        status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
        await refuse(context, status, error)


def place_in(handle: str) -> int:
    """Return where the next page of a listing starts."""
    if not re.fullmatch("[0-9]{0,18}", handle):
        raise UsageError(f"{handle!r:.60} is not a handle. Pass the last reply's, or none.")
    return int(handle or 0)
