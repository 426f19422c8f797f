"""Start, watch and stop trials on an orchestrator, trialyard's or Cogment's."""

from collections.abc import AsyncGenerator, Generator, Iterable
from dataclasses import dataclass
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._core.outcomes import TrialState
from trialyard._links.grpc.rpc import trial_metadata
from trialyard._sessions.events import ActorInfo
from trialyard._spaces.space import type_name
from trialyard._wire import cogment_pb2 as wire
from trialyard.cogment._arguments import checked_trial_id
from trialyard.cogment._client import ServiceConnection
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.parameters import TrialParameters
from trialyard.cogment.utils import logger

__all__ = ["Controller", "TrialInfo", "TrialState"]


@dataclass
class TrialInfo:
    """The status of a trial. `duration` is in nanoseconds.

    A watch without `full_info` sets only `trial_id` and `state`.
    """

    trial_id: str
    state: TrialState
    properties: dict[str, str] | None = None
    env_name: str | None = None
    tick_id: int | None = None
    duration: int | None = None


class Controller:
    """A client that starts, watches and stops trials. Get one from `Context.get_controller`.

    It needs no closing. An orchestrator that refuses a call or cannot be reached raises
    `grpc.aio.AioRpcError`.
    """

    def __init__(self, endpoint: Endpoint | None, user_id: str, metadata: GrpcMetadata) -> None:
        self._connection = ServiceConnection("TrialLifecycleSP", endpoint, metadata)
        self._url = self._connection.url
        self._user_id = user_id

    def __await__(self) -> Generator[None, None, Self]:
        """Return the controller itself, since programs may await `get_controller()`."""
        yield from ()
        return self

    def has_specs(self) -> bool:
        """Always true: a controller needs no types."""
        return True

    async def start_trial(
        self,
        trial_config: Message | bytes | None = None,
        trial_id_requested: str | None = None,
        trial_params: TrialParameters | None = None,
    ) -> str:
        """Start a trial and return its id, or "" if the requested one is taken.

        `trial_params` are used as given. Without them the orchestrator's defaults, with
        `trial_config`, pass through its hooks.
        """
        request = wire.TrialStartRequest(user_id=self._user_id)
        if trial_id_requested is not None:
            request.trial_id_requested = checked_trial_id(trial_id_requested)
        if trial_params is not None:
            if trial_config is not None:
                raise UsageError("start_trial() takes trial_config or trial_params, not both.")
            if not isinstance(trial_params, TrialParameters):
                raise UsageError(f"trial_params takes TrialParameters, not {trial_params!r}.")
            request.params.CopyFrom(trial_params._raw)
        elif trial_config is not None:
            request.config.content = _serialized(trial_config)
        reply: wire.TrialStartReply = await self._call("StartTrial", request)
        if not reply.trial_id:
            logger.warning("No trial was started: the id %r is taken.", trial_id_requested)
        return reply.trial_id

    async def terminate_trial(self, trial_ids: Iterable[str] | str, hard: bool = False) -> None:
        """End trials after their next actions or, if `hard`, at once. Unknown ids are skipped."""
        request = wire.TerminateTrialRequest(hard_termination=bool(hard))
        await self._call("TerminateTrial", request, trial_ids)

    async def get_trial_info(self, trial_ids: Iterable[str] | str | None = None) -> list[TrialInfo]:
        """Return the status of these trials, by default all. Unknown ids are left out."""
        reply = await self._call("GetTrialInfo", wire.TrialInfoRequest(), trial_ids)
        return [_full_info(trial) for trial in reply.trial]

    async def get_actors(self, trial_id: str) -> list[ActorInfo]:
        request = wire.TrialInfoRequest(get_actor_list=True)
        reply = await self._call("GetTrialInfo", request, [trial_id])
        if not reply.trial:
            raise UsageError(f"The orchestrator at {self._url} has no trial {trial_id!r}.")
        return [ActorInfo(each.name, each.actor_class) for each in reply.trial[0].actors_in_trial]

    async def watch_trials(
        self, trial_state_filters: Iterable[TrialState] | None = (), full_info: bool = False
    ) -> AsyncGenerator[TrialInfo, None]:
        """Yield the present state of every trial, then each change. Filters select states."""
        states = _state_names(trial_state_filters or ())
        request = wire.TrialListRequest(filter=states, full_info=bool(full_info))
        stream = self._call("WatchTrials", request)
        try:
            # Iterating over the stream would leave a generator of gRPC's own to be finalized.
            while (entry := await stream.read()) is not grpc.aio.EOF:
                if entry.HasField("info"):
                    yield _full_info(entry.info)
                else:
                    yield TrialInfo(entry.trial_id, TrialState(entry.state))
        finally:
            stream.cancel()

    async def get_remote_versions(self) -> dict[str, str]:
        reply = await self._call("Version", wire.VersionRequest())
        return {each.name: each.version for each in reply.versions}

    def _call(
        self, name: str, request: Message, trial_ids: Iterable[str] | str | None = None
    ) -> Any:
        if trial_ids is None:
            trial_ids = ()
        elif isinstance(trial_ids, str) or not isinstance(trial_ids, Iterable):
            trial_ids = [trial_ids]
        metadata = trial_metadata(*map(checked_trial_id, trial_ids))
        return self._connection.call(name, request, metadata)

    def __repr__(self) -> str:
        return f"Controller({self._url!r}, user_id={self._user_id!r})"


def _state_names(filters: object) -> list[str]:
    states: list[Any] = list(filters) if isinstance(filters, Iterable) else [None]
    if not all(isinstance(state, TrialState) for state in states):
        raise UsageError(f"watch_trials() takes a list of cogment.TrialState, not {filters!r}.")
    return [state.name for state in states]


def _serialized(config: object) -> bytes:
    if isinstance(config, Message):
        return config.SerializeToString()
    if not isinstance(config, bytes):
        raise UsageError(
            f"trial_config takes a protobuf message, not a {type_name(config)}. "
            "Pass parameters as trial_params=."
        )
    return config


def _full_info(trial: wire.TrialInfo) -> TrialInfo:
    return TrialInfo(
        trial.trial_id,
        TrialState(trial.state),
        dict(trial.properties),
        trial.env_name,
        trial.tick_id,
        trial.trial_duration,
    )
