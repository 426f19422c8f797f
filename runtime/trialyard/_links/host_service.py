"""The gRPC services through which any orchestrator plays this process's implementations."""

from functools import partial
from typing import Any

import grpc

from trialyard._base.errors import PeerError
from trialyard._base.limits import Limits
from trialyard._core.outcomes import Ending, Outcome
from trialyard._links.batched.handshake import COACHES, check_caller, greeting
from trialyard._links.batched.host import BatchedTrials, Opener
from trialyard._links.cogment.host import CogmentTrial
from trialyard._links.cogment.messages import ORCHESTRATOR_KEY, PAST_RELEASE_1
from trialyard._links.grpc.rpc import CallContext, metadata_value, refuse
from trialyard._links.grpc.server import Server
from trialyard._links.grpc.streams import converse_as_server
from trialyard._links.vector.host import VectorHost
from trialyard._sessions.catalog import Catalog
from trialyard._sessions.host import Host
from trialyard._wire import cogment_pb2 as wire

ORCHESTRATOR_LOST = Ending(Outcome.INTERRUPTED, "The connection to the orchestrator was lost.")


def add_participant_services(
    server: Server,
    catalog: Catalog,
    host: Host,
    *,
    batched: bool = True,
    vectors: VectorHost | None = None,
) -> None:
    opener = partial(host.open, catalog)
    server.statuses["nb_sessions"] = host.__len__
    if batched:
        handlers = {"Host": _batched_handler(opener, host.limits)}
        if vectors is not None:
            handlers["Vector"] = vectors.handle
        server.add("trialyard.v1.Participants", **handlers)
    server.add(
        "cogmentAPI.EnvironmentSP", RunTrial=_cogment_handler(opener, wire.EnvRunTrialOutput)
    )
    server.add(
        "cogmentAPI.ServiceActorSP", RunTrial=_cogment_handler(opener, wire.ActorRunTrialOutput)
    )


def _batched_handler(opener: Opener, limits: Limits) -> Any:
    async def host(_: object, context: CallContext) -> None:
        await check_caller(context)
        await context.write(greeting(COACHES))
        trials = BatchedTrials(opener, limits)
        try:
            await converse_as_server(context, trials, trials.receive)
        except PeerError as error:
            await refuse(context, grpc.StatusCode.INVALID_ARGUMENT, f"Orchestrator: {error}")
        finally:
            trials.end_all(ORCHESTRATOR_LOST)

    return host


def _cogment_handler(opener: Opener, output: Any) -> Any:
    async def run_trial(_: object, context: CallContext) -> None:
        trial_id = metadata_value(context, "trial-id")
        if not trial_id:
            await refuse(context, grpc.StatusCode.UNKNOWN, "The call has no trial-id metadata.")
        ours = metadata_value(context, ORCHESTRATOR_KEY)
        trial = CogmentTrial(
            trial_id, output, opener, asides=bool(ours), past_release_1=ours == PAST_RELEASE_1
        )
        try:
            await converse_as_server(context, trial.outgoing, trial.receive)
        except PeerError as error:
            await refuse(context, grpc.StatusCode.UNKNOWN, f"Orchestrator: {error}")
        finally:
            trial.end(ORCHESTRATOR_LOST)
        await trial.gone.wait()
        if trial.fault:
            await refuse(context, grpc.StatusCode.UNKNOWN, trial.fault.message)

    return run_trial
