"""The registration of the datastore's handlers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from trialyard._base.limits import Limits
from trialyard._links.grpc.server import Server
from trialyard._project.cogment_files import SpecTypes
from trialyard._rpc.datastore.access import StoreAccess
from trialyard._rpc.datastore.intake import Intake
from trialyard._rpc.datastore.specs import LoggedSpecs
from trialyard._rpc.datastore.temporary import SizeBound
from trialyard._store.recorder import Recorder
from trialyard._store.writer import Writer


@asynccontextmanager
async def serving_datastore(
    server: Server,
    stopping: asyncio.Event,
    path: Path,
    types: SpecTypes | None,
    limits: Limits,
    most_bytes: int | None = None,
) -> AsyncIterator[None]:
    """Add the datastore's datalog to a server. At the end, open trials are interrupted."""
    access = StoreAccess(Recorder(Writer(path)))
    intake = Intake(access, LoggedSpecs(types, limits), limits, stopping)
    server.add("cogmentAPI.DatalogSP", RunTrialDatalog=intake.datalog)
    tasks = []
    if most_bytes is not None:
        tasks.append(asyncio.create_task(SizeBound(access, most_bytes).enforce()))
    try:
        with access.connected():  # for as long as the service runs, so no call has to connect
            yield
    finally:
        for task in tasks:
            task.cancel()
        intake.close()
        await access.recorder.close()
