"""The registration of the datastore's handlers, for the service and for an orchestrator."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import grpc

from trialyard._base.limits import Limits
from trialyard._links.grpc.rpc import CallContext, refuse
from trialyard._links.grpc.server import Server
from trialyard._project.cogment_files import SpecTypes
from trialyard._rpc.datastore.access import StoreAccess
from trialyard._rpc.datastore.additions import Additions
from trialyard._rpc.datastore.intake import Intake
from trialyard._rpc.datastore.readers import SampleReaders
from trialyard._rpc.datastore.retrieval import Retrieval
from trialyard._rpc.datastore.specs import LoggedSpecs
from trialyard._rpc.datastore.temporary import SizeBound
from trialyard._rpc.refusals import NO_STORE
from trialyard._store.recorder import Recorder
from trialyard._store.writer import Writer

_SERVICE = "cogmentAPI.TrialDatastoreSP"
_ONLY_ITS_OWN = (
    "An orchestrator's store takes only its own trials. Send others to "
    "`trialyard services trial_datastore`."
)
_NO_DELETION = "An orchestrator's records cannot be deleted remotely. Use `trialyard trials prune`."


@asynccontextmanager
async def serving_datastore(
    server: Server,
    stopping: asyncio.Event,
    path: Path,
    types: SpecTypes | None,
    limits: Limits,
    most_bytes: int | None = None,
) -> AsyncIterator[None]:
    """Add the datastore and its datalog to a server. At the end, open trials are interrupted."""
    access = StoreAccess(Recorder(Writer(path)))
    intake = Intake(access, LoggedSpecs(types, limits), limits, stopping)
    retrieval = Retrieval(access, SampleReaders(stopping), limits)
    additions = Additions(access, intake, limits)
    server.add("cogmentAPI.DatalogSP", RunTrialDatalog=intake.datalog)
    server.add(
        _SERVICE,
        RetrieveTrials=retrieval.trials,
        RetrieveSamples=retrieval.samples,
        AddTrial=additions.add_trial,
        AddSample=additions.add_samples,
        DeleteTrials=additions.delete_trials,
    )

    async def stop_waiting() -> None:
        await stopping.wait()
        additions.stop_waiting()

    tasks = [asyncio.create_task(stop_waiting())]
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


def register_read_only_datastore(
    server: Server, recorder: Recorder | None, readers: SampleReaders, limits: Limits
) -> None:
    """Let the datastore's clients read an orchestrator's store, and refuse them any change."""
    retrieval = recorder and Retrieval(StoreAccess(recorder), readers, limits)
    server.add(
        _SERVICE,
        RetrieveTrials=retrieval.trials if retrieval else _refusal(NO_STORE),
        RetrieveSamples=retrieval.samples if retrieval else _refusal(NO_STORE),
        AddTrial=_refusal(_ONLY_ITS_OWN),
        AddSample=_refusal(_ONLY_ITS_OWN),
        DeleteTrials=_refusal(_NO_DELETION),
    )


def _refusal(reason: str) -> Callable[..., Any]:
    async def handler(_: object, context: CallContext) -> None:
        await refuse(context, grpc.StatusCode.FAILED_PRECONDITION, reason)

    return handler
