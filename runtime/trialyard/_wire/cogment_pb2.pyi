from google.protobuf import any_pb2 as _any_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CommunicationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNKNOWN_COM_STATE: _ClassVar[CommunicationState]
    NORMAL: _ClassVar[CommunicationState]
    HEARTBEAT: _ClassVar[CommunicationState]
    LAST: _ClassVar[CommunicationState]
    LAST_ACK: _ClassVar[CommunicationState]
    END: _ClassVar[CommunicationState]

class TrialState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNKNOWN: _ClassVar[TrialState]
    INITIALIZING: _ClassVar[TrialState]
    PENDING: _ClassVar[TrialState]
    RUNNING: _ClassVar[TrialState]
    TERMINATING: _ClassVar[TrialState]
    ENDED: _ClassVar[TrialState]
UNKNOWN_COM_STATE: CommunicationState
NORMAL: CommunicationState
HEARTBEAT: CommunicationState
LAST: CommunicationState
LAST_ACK: CommunicationState
END: CommunicationState
UNKNOWN: TrialState
INITIALIZING: TrialState
PENDING: TrialState
RUNNING: TrialState
TERMINATING: TrialState
ENDED: TrialState

class VersionRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class VersionInfo(_message.Message):
    __slots__ = ("versions",)
    class Version(_message.Message):
        __slots__ = ("name", "version")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        name: str
        version: str
        def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[VersionInfo.Version]
    def __init__(self, versions: _Optional[_Iterable[_Union[VersionInfo.Version, _Mapping]]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class StatusReply(_message.Message):
    __slots__ = ("statuses",)
    class StatusesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    statuses: _containers.ScalarMap[str, str]
    def __init__(self, statuses: _Optional[_Mapping[str, str]] = ...) -> None: ...

class SerializedMessage(_message.Message):
    __slots__ = ("content",)
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    def __init__(self, content: _Optional[bytes] = ...) -> None: ...

class TrialParams(_message.Message):
    __slots__ = ("trial_config", "datalog", "environment", "actors", "max_steps", "max_inactivity", "nb_buffered_ticks", "properties")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TRIAL_CONFIG_FIELD_NUMBER: _ClassVar[int]
    DATALOG_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    ACTORS_FIELD_NUMBER: _ClassVar[int]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    MAX_INACTIVITY_FIELD_NUMBER: _ClassVar[int]
    NB_BUFFERED_TICKS_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    trial_config: SerializedMessage
    datalog: DatalogParams
    environment: EnvironmentParams
    actors: _containers.RepeatedCompositeFieldContainer[ActorParams]
    max_steps: int
    max_inactivity: int
    nb_buffered_ticks: int
    properties: _containers.ScalarMap[str, str]
    def __init__(self, trial_config: _Optional[_Union[SerializedMessage, _Mapping]] = ..., datalog: _Optional[_Union[DatalogParams, _Mapping]] = ..., environment: _Optional[_Union[EnvironmentParams, _Mapping]] = ..., actors: _Optional[_Iterable[_Union[ActorParams, _Mapping]]] = ..., max_steps: _Optional[int] = ..., max_inactivity: _Optional[int] = ..., nb_buffered_ticks: _Optional[int] = ..., properties: _Optional[_Mapping[str, str]] = ...) -> None: ...

class DatalogParams(_message.Message):
    __slots__ = ("endpoint", "exclude_fields")
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELDS_FIELD_NUMBER: _ClassVar[int]
    endpoint: str
    exclude_fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, endpoint: _Optional[str] = ..., exclude_fields: _Optional[_Iterable[str]] = ...) -> None: ...

class EnvironmentParams(_message.Message):
    __slots__ = ("name", "endpoint", "implementation", "config")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    IMPLEMENTATION_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    name: str
    endpoint: str
    implementation: str
    config: SerializedMessage
    def __init__(self, name: _Optional[str] = ..., endpoint: _Optional[str] = ..., implementation: _Optional[str] = ..., config: _Optional[_Union[SerializedMessage, _Mapping]] = ...) -> None: ...

class ActorParams(_message.Message):
    __slots__ = ("name", "actor_class", "endpoint", "implementation", "config", "initial_connection_timeout", "response_timeout", "optional", "default_action")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    IMPLEMENTATION_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    INITIAL_CONNECTION_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ACTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    actor_class: str
    endpoint: str
    implementation: str
    config: SerializedMessage
    initial_connection_timeout: float
    response_timeout: float
    optional: bool
    default_action: SerializedMessage
    def __init__(self, name: _Optional[str] = ..., actor_class: _Optional[str] = ..., endpoint: _Optional[str] = ..., implementation: _Optional[str] = ..., config: _Optional[_Union[SerializedMessage, _Mapping]] = ..., initial_connection_timeout: _Optional[float] = ..., response_timeout: _Optional[float] = ..., optional: bool = ..., default_action: _Optional[_Union[SerializedMessage, _Mapping]] = ...) -> None: ...

class PreTrialParams(_message.Message):
    __slots__ = ("params",)
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    params: TrialParams
    def __init__(self, params: _Optional[_Union[TrialParams, _Mapping]] = ...) -> None: ...

class TrialActor(_message.Message):
    __slots__ = ("name", "actor_class")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    name: str
    actor_class: str
    def __init__(self, name: _Optional[str] = ..., actor_class: _Optional[str] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ("tick_id", "timestamp", "content")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    timestamp: int
    content: bytes
    def __init__(self, tick_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., content: _Optional[bytes] = ...) -> None: ...

class Action(_message.Message):
    __slots__ = ("tick_id", "timestamp", "content")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    timestamp: int
    content: bytes
    def __init__(self, tick_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., content: _Optional[bytes] = ...) -> None: ...

class ObservationSet(_message.Message):
    __slots__ = ("tick_id", "timestamp", "observations", "actors_map")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    ACTORS_MAP_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    timestamp: int
    observations: _containers.RepeatedScalarFieldContainer[bytes]
    actors_map: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, tick_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., observations: _Optional[_Iterable[bytes]] = ..., actors_map: _Optional[_Iterable[int]] = ...) -> None: ...

class ActionSet(_message.Message):
    __slots__ = ("tick_id", "timestamp", "actions", "unavailable_actors")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_ACTORS_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    timestamp: int
    actions: _containers.RepeatedScalarFieldContainer[bytes]
    unavailable_actors: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, tick_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., actions: _Optional[_Iterable[bytes]] = ..., unavailable_actors: _Optional[_Iterable[int]] = ...) -> None: ...

class Reward(_message.Message):
    __slots__ = ("tick_id", "receiver_name", "value", "sources")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    receiver_name: str
    value: float
    sources: _containers.RepeatedCompositeFieldContainer[RewardSource]
    def __init__(self, tick_id: _Optional[int] = ..., receiver_name: _Optional[str] = ..., value: _Optional[float] = ..., sources: _Optional[_Iterable[_Union[RewardSource, _Mapping]]] = ...) -> None: ...

class RewardSource(_message.Message):
    __slots__ = ("sender_name", "value", "confidence", "user_data")
    SENDER_NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    USER_DATA_FIELD_NUMBER: _ClassVar[int]
    sender_name: str
    value: float
    confidence: float
    user_data: _any_pb2.Any
    def __init__(self, sender_name: _Optional[str] = ..., value: _Optional[float] = ..., confidence: _Optional[float] = ..., user_data: _Optional[_Union[_any_pb2.Any, _Mapping]] = ...) -> None: ...

class Message(_message.Message):
    __slots__ = ("tick_id", "sender_name", "receiver_name", "payload")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    SENDER_NAME_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_NAME_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    sender_name: str
    receiver_name: str
    payload: _any_pb2.Any
    def __init__(self, tick_id: _Optional[int] = ..., sender_name: _Optional[str] = ..., receiver_name: _Optional[str] = ..., payload: _Optional[_Union[_any_pb2.Any, _Mapping]] = ...) -> None: ...

class ActorRunTrialInput(_message.Message):
    __slots__ = ("state", "init_input", "observation", "reward", "message", "details")
    STATE_FIELD_NUMBER: _ClassVar[int]
    INIT_INPUT_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    state: CommunicationState
    init_input: ActorInitialInput
    observation: Observation
    reward: Reward
    message: Message
    details: str
    def __init__(self, state: _Optional[_Union[CommunicationState, str]] = ..., init_input: _Optional[_Union[ActorInitialInput, _Mapping]] = ..., observation: _Optional[_Union[Observation, _Mapping]] = ..., reward: _Optional[_Union[Reward, _Mapping]] = ..., message: _Optional[_Union[Message, _Mapping]] = ..., details: _Optional[str] = ...) -> None: ...

class ActorRunTrialOutput(_message.Message):
    __slots__ = ("state", "init_output", "action", "reward", "message", "details")
    STATE_FIELD_NUMBER: _ClassVar[int]
    INIT_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    state: CommunicationState
    init_output: ActorInitialOutput
    action: Action
    reward: Reward
    message: Message
    details: str
    def __init__(self, state: _Optional[_Union[CommunicationState, str]] = ..., init_output: _Optional[_Union[ActorInitialOutput, _Mapping]] = ..., action: _Optional[_Union[Action, _Mapping]] = ..., reward: _Optional[_Union[Reward, _Mapping]] = ..., message: _Optional[_Union[Message, _Mapping]] = ..., details: _Optional[str] = ...) -> None: ...

class ActorInitialInput(_message.Message):
    __slots__ = ("actor_name", "actor_class", "impl_name", "env_name", "config")
    ACTOR_NAME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    IMPL_NAME_FIELD_NUMBER: _ClassVar[int]
    ENV_NAME_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    actor_name: str
    actor_class: str
    impl_name: str
    env_name: str
    config: SerializedMessage
    def __init__(self, actor_name: _Optional[str] = ..., actor_class: _Optional[str] = ..., impl_name: _Optional[str] = ..., env_name: _Optional[str] = ..., config: _Optional[_Union[SerializedMessage, _Mapping]] = ...) -> None: ...

class ActorInitialOutput(_message.Message):
    __slots__ = ("actor_class", "actor_name")
    ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    ACTOR_NAME_FIELD_NUMBER: _ClassVar[int]
    actor_class: str
    actor_name: str
    def __init__(self, actor_class: _Optional[str] = ..., actor_name: _Optional[str] = ...) -> None: ...

class EnvRunTrialInput(_message.Message):
    __slots__ = ("state", "init_input", "action_set", "message", "details")
    STATE_FIELD_NUMBER: _ClassVar[int]
    INIT_INPUT_FIELD_NUMBER: _ClassVar[int]
    ACTION_SET_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    state: CommunicationState
    init_input: EnvInitialInput
    action_set: ActionSet
    message: Message
    details: str
    def __init__(self, state: _Optional[_Union[CommunicationState, str]] = ..., init_input: _Optional[_Union[EnvInitialInput, _Mapping]] = ..., action_set: _Optional[_Union[ActionSet, _Mapping]] = ..., message: _Optional[_Union[Message, _Mapping]] = ..., details: _Optional[str] = ...) -> None: ...

class EnvRunTrialOutput(_message.Message):
    __slots__ = ("state", "init_output", "observation_set", "reward", "message", "details")
    STATE_FIELD_NUMBER: _ClassVar[int]
    INIT_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_SET_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    state: CommunicationState
    init_output: EnvInitialOutput
    observation_set: ObservationSet
    reward: Reward
    message: Message
    details: str
    def __init__(self, state: _Optional[_Union[CommunicationState, str]] = ..., init_output: _Optional[_Union[EnvInitialOutput, _Mapping]] = ..., observation_set: _Optional[_Union[ObservationSet, _Mapping]] = ..., reward: _Optional[_Union[Reward, _Mapping]] = ..., message: _Optional[_Union[Message, _Mapping]] = ..., details: _Optional[str] = ...) -> None: ...

class EnvInitialInput(_message.Message):
    __slots__ = ("name", "impl_name", "tick_id", "actors_in_trial", "config")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IMPL_NAME_FIELD_NUMBER: _ClassVar[int]
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    ACTORS_IN_TRIAL_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    name: str
    impl_name: str
    tick_id: int
    actors_in_trial: _containers.RepeatedCompositeFieldContainer[TrialActor]
    config: SerializedMessage
    def __init__(self, name: _Optional[str] = ..., impl_name: _Optional[str] = ..., tick_id: _Optional[int] = ..., actors_in_trial: _Optional[_Iterable[_Union[TrialActor, _Mapping]]] = ..., config: _Optional[_Union[SerializedMessage, _Mapping]] = ...) -> None: ...

class EnvInitialOutput(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrialStartRequest(_message.Message):
    __slots__ = ("config", "params", "user_id", "trial_id_requested")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    USER_ID_FIELD_NUMBER: _ClassVar[int]
    TRIAL_ID_REQUESTED_FIELD_NUMBER: _ClassVar[int]
    config: SerializedMessage
    params: TrialParams
    user_id: str
    trial_id_requested: str
    def __init__(self, config: _Optional[_Union[SerializedMessage, _Mapping]] = ..., params: _Optional[_Union[TrialParams, _Mapping]] = ..., user_id: _Optional[str] = ..., trial_id_requested: _Optional[str] = ...) -> None: ...

class TrialStartReply(_message.Message):
    __slots__ = ("trial_id",)
    TRIAL_ID_FIELD_NUMBER: _ClassVar[int]
    trial_id: str
    def __init__(self, trial_id: _Optional[str] = ...) -> None: ...

class TerminateTrialRequest(_message.Message):
    __slots__ = ("hard_termination",)
    HARD_TERMINATION_FIELD_NUMBER: _ClassVar[int]
    hard_termination: bool
    def __init__(self, hard_termination: bool = ...) -> None: ...

class TerminateTrialReply(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TrialInfoRequest(_message.Message):
    __slots__ = ("get_latest_observation", "get_actor_list")
    GET_LATEST_OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    GET_ACTOR_LIST_FIELD_NUMBER: _ClassVar[int]
    get_latest_observation: bool
    get_actor_list: bool
    def __init__(self, get_latest_observation: bool = ..., get_actor_list: bool = ...) -> None: ...

class TrialInfoReply(_message.Message):
    __slots__ = ("trial",)
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    trial: _containers.RepeatedCompositeFieldContainer[TrialInfo]
    def __init__(self, trial: _Optional[_Iterable[_Union[TrialInfo, _Mapping]]] = ...) -> None: ...

class TrialInfo(_message.Message):
    __slots__ = ("trial_id", "state", "env_name", "tick_id", "trial_duration", "latest_observation", "actors_in_trial", "properties")
    class PropertiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TRIAL_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ENV_NAME_FIELD_NUMBER: _ClassVar[int]
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TRIAL_DURATION_FIELD_NUMBER: _ClassVar[int]
    LATEST_OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    ACTORS_IN_TRIAL_FIELD_NUMBER: _ClassVar[int]
    PROPERTIES_FIELD_NUMBER: _ClassVar[int]
    trial_id: str
    state: TrialState
    env_name: str
    tick_id: int
    trial_duration: int
    latest_observation: ObservationSet
    actors_in_trial: _containers.RepeatedCompositeFieldContainer[TrialActor]
    properties: _containers.ScalarMap[str, str]
    def __init__(self, trial_id: _Optional[str] = ..., state: _Optional[_Union[TrialState, str]] = ..., env_name: _Optional[str] = ..., tick_id: _Optional[int] = ..., trial_duration: _Optional[int] = ..., latest_observation: _Optional[_Union[ObservationSet, _Mapping]] = ..., actors_in_trial: _Optional[_Iterable[_Union[TrialActor, _Mapping]]] = ..., properties: _Optional[_Mapping[str, str]] = ...) -> None: ...

class TrialListRequest(_message.Message):
    __slots__ = ("filter", "full_info")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    FULL_INFO_FIELD_NUMBER: _ClassVar[int]
    filter: _containers.RepeatedScalarFieldContainer[TrialState]
    full_info: bool
    def __init__(self, filter: _Optional[_Iterable[_Union[TrialState, str]]] = ..., full_info: bool = ...) -> None: ...

class TrialListEntry(_message.Message):
    __slots__ = ("trial_id", "state", "info")
    TRIAL_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    trial_id: str
    state: TrialState
    info: TrialInfo
    def __init__(self, trial_id: _Optional[str] = ..., state: _Optional[_Union[TrialState, str]] = ..., info: _Optional[_Union[TrialInfo, _Mapping]] = ...) -> None: ...

class RunTrialDatalogInput(_message.Message):
    __slots__ = ("trial_params", "sample")
    TRIAL_PARAMS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    trial_params: TrialParams
    sample: DatalogSample
    def __init__(self, trial_params: _Optional[_Union[TrialParams, _Mapping]] = ..., sample: _Optional[_Union[DatalogSample, _Mapping]] = ...) -> None: ...

class RunTrialDatalogOutput(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DatalogSample(_message.Message):
    __slots__ = ("info", "observations", "actions", "rewards", "messages", "default_actors", "unavailable_actors")
    INFO_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ACTORS_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_ACTORS_FIELD_NUMBER: _ClassVar[int]
    info: SampleInfo
    observations: ObservationSet
    actions: _containers.RepeatedCompositeFieldContainer[Action]
    rewards: _containers.RepeatedCompositeFieldContainer[Reward]
    messages: _containers.RepeatedCompositeFieldContainer[Message]
    default_actors: _containers.RepeatedScalarFieldContainer[int]
    unavailable_actors: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, info: _Optional[_Union[SampleInfo, _Mapping]] = ..., observations: _Optional[_Union[ObservationSet, _Mapping]] = ..., actions: _Optional[_Iterable[_Union[Action, _Mapping]]] = ..., rewards: _Optional[_Iterable[_Union[Reward, _Mapping]]] = ..., messages: _Optional[_Iterable[_Union[Message, _Mapping]]] = ..., default_actors: _Optional[_Iterable[int]] = ..., unavailable_actors: _Optional[_Iterable[int]] = ...) -> None: ...

class SampleInfo(_message.Message):
    __slots__ = ("tick_id", "timestamp", "state", "special_events", "out_of_sync")
    TICK_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_EVENTS_FIELD_NUMBER: _ClassVar[int]
    OUT_OF_SYNC_FIELD_NUMBER: _ClassVar[int]
    tick_id: int
    timestamp: int
    state: TrialState
    special_events: _containers.RepeatedScalarFieldContainer[str]
    out_of_sync: bool
    def __init__(self, tick_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., state: _Optional[_Union[TrialState, str]] = ..., special_events: _Optional[_Iterable[str]] = ..., out_of_sync: bool = ...) -> None: ...
