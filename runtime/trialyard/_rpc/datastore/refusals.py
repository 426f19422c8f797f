"""The gRPC statuses of the datastore's errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from trialyard._base.errors import Draining, NoRoom, StoreError, TrialyardError, UsageError
from trialyard._links.grpc.rpc import CallContext, refuse
from trialyard._rpc.datastore.logged_trial import LogClosed

_STATUSES = {
    LogClosed: grpc.StatusCode.FAILED_PRECONDITION,
    Draining: grpc.StatusCode.UNAVAILABLE,
    NoRoom: grpc.StatusCode.RESOURCE_EXHAUSTED,
    UsageError: grpc.StatusCode.INVALID_ARGUMENT,
    StoreError: grpc.StatusCode.INTERNAL,
}


@asynccontextmanager
async def refusing(context: CallContext) -> AsyncIterator[None]:
    """End the call with a status and a reason if the block raises one of our errors."""
    try:
        yield
    except TrialyardError as error:
        await refuse(context, _STATUSES.get(type(error), grpc.StatusCode.UNKNOWN), error)
