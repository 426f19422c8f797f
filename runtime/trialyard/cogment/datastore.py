"""Read trials and their samples from a datastore, Cogment's or trialyard's, or an orchestrator."""

from collections.abc import AsyncGenerator, Generator, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, Self

import grpc
from google.protobuf import any_pb2

from trialyard._base.errors import UsageError, whole_number
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.outcomes import TrialState
from trialyard._links.grpc.rpc import explain
from trialyard._wire import datastore_pb2 as wire
from trialyard.cogment._arguments import checked_properties
from trialyard.cogment._client import ServiceConnection
from trialyard.cogment._settings import decode
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.parameters import TrialParameters
from trialyard.cogment.utils import logger

__all__ = [
    "Datastore",
    "DatastoreActorData",
    "DatastoreFields",
    "DatastoreMessage",
    "DatastoreReward",
    "DatastoreSample",
    "DatastoreTrialInfo",
]

_UINT32_MAX = 2**32 - 1


class DatastoreFields(Enum):
    """The parts of an actor's data that `all_samples` can select."""

    UNKNOWN = 0
    OBSERVATION = 1
    ACTION = 2
    REWARD = 3
    RECEIVED_REWARDS = 4
    SENT_REWARDS = 5
    RECEIVED_MESSAGES = 6
    SENT_MESSAGES = 7


class DatastoreTrialInfo:
    """A stored trial, as it was when it was listed."""

    def __init__(self, cog_settings: Any, info: wire.StoredTrialInfo) -> None:
        self.trial_id = info.trial_id
        self.trial_state = TrialState(info.last_state)
        self.user_id = info.user_id
        self.sample_count = info.samples_count
        self.parameters = TrialParameters._of(cog_settings, info.params)

    def has_specs(self) -> bool:
        return self.parameters.has_specs()

    def __repr__(self) -> str:
        state, count = self.trial_state.name, self.sample_count
        return f"DatastoreTrialInfo({self.trial_id!r}, {state}, sample_count={count})"


class DatastoreReward:
    """One reward, from one sender to one actor."""

    def __init__(
        self, sender: str, receiver: str, value: float, confidence: float, data: bytes | None
    ) -> None:
        self.sender, self.receiver = sender, receiver
        self.value, self.confidence = value, confidence
        self._data = data

    @property
    def user_data(self) -> Any:
        """A `google.protobuf.Any`, or None."""
        return None if self._data is None else decode(self._data, any_pb2.Any, "The user data")

    def __repr__(self) -> str:
        return f"DatastoreReward({self.value!r}, from {self.sender!r} to {self.receiver!r})"


class DatastoreMessage:
    """One message, from one sender to one receiver."""

    def __init__(self, sender: str, receiver: str, data: bytes) -> None:
        self.sender, self.receiver = sender, receiver
        self._data = data

    @property
    def payload(self) -> Any:
        """A `google.protobuf.Any`."""
        return decode(self._data, any_pb2.Any, "The message's payload")

    def __repr__(self) -> str:
        return f"DatastoreMessage(from {self.sender!r} to {self.receiver!r})"


class DatastoreActorData:
    """What one actor saw, did, got and sent on one tick. What the sample lacks is None."""

    def __init__(
        self,
        sample: wire.StoredTrialActorSample,
        payloads: Sequence[bytes],
        parameters: TrialParameters,
    ) -> None:
        self._raw_sample = sample
        self._payloads = payloads
        self._parameters = parameters
        self.name = self._name_of(sample.actor)
        self.reward = sample.reward
        """The mean of the received rewards, weighted by confidence, or 0.0 if there are none."""

    def has_specs(self) -> bool:
        return self._parameters.has_specs()

    @property
    def observation(self) -> Any:
        return self._decoded("observation")

    @property
    def observation_serialized(self) -> bytes | None:
        return self._payload(self._raw_sample, "observation")

    @property
    def action(self) -> Any:
        return self._decoded("action")

    @property
    def action_serialized(self) -> bytes | None:
        return self._payload(self._raw_sample, "action")

    def all_received_rewards(self) -> Iterator[DatastoreReward]:
        for each in self._raw_sample.received_rewards:
            yield self._reward(self._name_of(each.sender), self.name, each)

    def all_sent_rewards(self) -> Iterator[DatastoreReward]:
        for each in self._raw_sample.sent_rewards:
            yield self._reward(self.name, self._name_of(each.receiver), each)

    def all_received_messages(self) -> Iterator[DatastoreMessage]:
        for each in self._raw_sample.received_messages:
            sender = self._name_of(each.sender)
            yield DatastoreMessage(sender, self.name, self._payloads[each.payload])

    def all_sent_messages(self) -> Iterator[DatastoreMessage]:
        for each in self._raw_sample.sent_messages:
            receiver = self._name_of(each.receiver)
            yield DatastoreMessage(self.name, receiver, self._payloads[each.payload])

    def _reward(self, sender: str, receiver: str, raw: Any) -> DatastoreReward:
        data = self._payload(raw, "user_data")
        return DatastoreReward(sender, receiver, raw.reward, raw.confidence, data)

    def _name_of(self, index: int) -> str:
        params = self._parameters._raw
        if index == ENVIRONMENT:
            return params.environment.name or "env"
        return params.actors[index].name

    def _payload(self, holder: Any, field: str) -> bytes | None:
        place: int = getattr(holder, field)
        return self._payloads[place] if holder.HasField(field) else None

    def _decoded(self, field: str) -> Any:
        if (data := self._payload(self._raw_sample, field)) is None:
            return None
        spec = self._parameters.actors[self._raw_sample.actor].actor_class_spec
        return decode(data, getattr(spec, f"{field}_space"), f'The {field} of "{self.name}"')

    def __repr__(self) -> str:
        return f"DatastoreActorData({self.name!r}, reward={self.reward!r})"


class DatastoreSample:
    """One tick of a stored trial. `timestamp` is in nanoseconds."""

    def __init__(self, sample: wire.StoredTrialSample, params: TrialParameters) -> None:
        self.trial_id = sample.trial_id
        self.trial_state = TrialState(sample.state)
        self.tick_id = sample.tick_id
        self.timestamp = sample.timestamp
        data = (DatastoreActorData(each, sample.payloads, params) for each in sample.actor_samples)
        self.actors_data = {each.name: each for each in data}
        self._parameters = params

    def has_specs(self) -> bool:
        return self._parameters.has_specs()

    def __repr__(self) -> str:
        return f"DatastoreSample({self.trial_id!r}, {self.trial_state.name}, tick {self.tick_id})"


class Datastore:
    """A client that lists, reads and deletes trials. Get one from `Context.get_datastore`.

    It needs no closing. A server that refuses a call or cannot be reached raises
    `grpc.aio.AioRpcError`.
    """

    def __init__(
        self, endpoint: Endpoint | None, cog_settings: Any, metadata: GrpcMetadata
    ) -> None:
        self._service = ServiceConnection("TrialDatastoreSP", endpoint, metadata)
        self._cog_settings = cog_settings

    def __await__(self) -> Generator[None, None, Self]:
        """Return the datastore itself, since programs may await `get_datastore()`."""
        yield from ()
        return self

    def has_specs(self) -> bool:
        return self._cog_settings is not None

    async def get_trials(
        self, ids: Iterable[str] = (), properties: Mapping[str, str] | None = None
    ) -> list[DatastoreTrialInfo]:
        """Return the trials with these ids, by default all, that have all these properties."""
        reply = await self._service.call("RetrieveTrials", _trials_request(ids, properties))
        return [DatastoreTrialInfo(self._cog_settings, each) for each in reply.trial_infos]

    async def all_trials(
        self,
        bundle_size: int = 1,
        wait_for_trials: float = 0,
        properties: Mapping[str, str] | None = None,
        ids: Iterable[str] = (),
    ) -> AsyncGenerator[DatastoreTrialInfo, None]:
        """Yield trials, oldest first, until a bundle is not full after `wait_for_trials` s."""
        if not (isinstance(wait_for_trials, int | float) and wait_for_trials >= 0):
            raise UsageError(f"wait_for_trials takes seconds, from 0 up, not {wait_for_trials!r}.")
        request = _trials_request(ids, properties)
        request.trials_count = min(whole_number(bundle_size, "bundle_size"), _UINT32_MAX)
        request.timeout = int(min(wait_for_trials * 1000, _UINT32_MAX))
        unseen = set(request.trial_ids)
        while True:
            reply = await self._service.call("RetrieveTrials", request)
            for each in reply.trial_infos:
                unseen.discard(each.trial_id)
                yield DatastoreTrialInfo(self._cog_settings, each)
            request.trial_handle = reply.next_trial_handle
            is_short = len(reply.trial_infos) < max(bundle_size, 1)
            if is_short or not request.trial_handle or (request.trial_ids and not unseen):
                return

    async def all_samples(
        self,
        trial_infos: Iterable[DatastoreTrialInfo],
        actor_names: Iterable[str] = (),
        actor_classes: Iterable[str] = (),
        actor_implementations: Iterable[str] = (),
        fields: Iterable[DatastoreFields] = (),
    ) -> AsyncGenerator[DatastoreSample, None]:
        """Yield these trials' samples, following those that run. An empty filter passes all.

        If the server is lost, an error is logged and the samples end, as in Cogment.
        """
        infos = _listed(trial_infos, DatastoreTrialInfo, "trial_infos")
        if not infos:
            raise UsageError("all_samples() needs at least one trial, from get_trials().")
        parameters = {each.trial_id: each.parameters for each in infos}
        request = wire.RetrieveSamplesRequest(
            trial_ids=list(parameters),
            actor_names=_listed(actor_names, str, "actor_names"),
            actor_classes=_listed(actor_classes, str, "actor_classes"),
            actor_implementations=_listed(actor_implementations, str, "actor_implementations"),
            selected_sample_fields=[e.value for e in _listed(fields, DatastoreFields, "fields")],
        )
        stream = self._service.call("RetrieveSamples", request)
        try:
            while (reply := await stream.read()) is not grpc.aio.EOF:
                yield DatastoreSample(reply.trial_sample, parameters[reply.trial_sample.trial_id])
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise
            logger.error("The samples end early: %s", explain(error, self._service.url))
        finally:
            stream.cancel()

    async def delete_trials(self, ids: Iterable[str]) -> None:
        """Delete trials for good. Unknown ids are skipped."""
        if not (trial_ids := _listed(ids, str, "ids")):
            raise UsageError("delete_trials() needs at least one id.")
        await self._service.call("DeleteTrials", wire.DeleteTrialsRequest(trial_ids=trial_ids))

    def __repr__(self) -> str:
        return f"Datastore({self._service.url!r})"


def _listed(given: object, kind: type, name: str) -> list[Any]:
    """Return the items of a list argument. A lone one counts as a list of one."""
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, kind) for each in items):
        raise UsageError(f"{name} takes a list of {kind.__name__}, not {given!r:.80}.")
    return items


def _trials_request(ids: object, properties: Any) -> wire.RetrieveTrialsRequest:
    trial_ids = _listed(ids, str, "ids")
    return wire.RetrieveTrialsRequest(
        trial_ids=trial_ids, properties=checked_properties(properties)
    )
