from trialyard._wire import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Frame(_message.Message):
    __slots__ = ("version", "codes", "numbers", "names", "payloads", "parts")
    class PartsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    PAYLOADS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    version: int
    codes: _containers.RepeatedScalarFieldContainer[int]
    numbers: _containers.RepeatedScalarFieldContainer[float]
    names: _containers.RepeatedScalarFieldContainer[str]
    payloads: _containers.RepeatedScalarFieldContainer[bytes]
    parts: _containers.ScalarMap[int, str]
    def __init__(self, version: _Optional[int] = ..., codes: _Optional[_Iterable[int]] = ..., numbers: _Optional[_Iterable[float]] = ..., names: _Optional[_Iterable[str]] = ..., payloads: _Optional[_Iterable[bytes]] = ..., parts: _Optional[_Mapping[int, str]] = ...) -> None: ...

class Opening(_message.Message):
    __slots__ = ("trial_id", "name", "implementation", "actor_class", "environment_name", "actor_names", "actor_classes", "actor_teams", "seed", "config", "types", "action_shape", "observation_shape", "args", "default_action", "record_pictures", "orchestrator", "past_release_1")
    TRIAL_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    IMPLEMENTATION_FIELD_NUMBER: _ClassVar[int]
    ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_NAME_FIELD_NUMBER: _ClassVar[int]
    ACTOR_NAMES_FIELD_NUMBER: _ClassVar[int]
    ACTOR_CLASSES_FIELD_NUMBER: _ClassVar[int]
    ACTOR_TEAMS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    ACTION_SHAPE_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_SHAPE_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_ACTION_FIELD_NUMBER: _ClassVar[int]
    RECORD_PICTURES_FIELD_NUMBER: _ClassVar[int]
    ORCHESTRATOR_FIELD_NUMBER: _ClassVar[int]
    PAST_RELEASE_1_FIELD_NUMBER: _ClassVar[int]
    trial_id: str
    name: str
    implementation: str
    actor_class: str
    environment_name: str
    actor_names: _containers.RepeatedScalarFieldContainer[str]
    actor_classes: _containers.RepeatedScalarFieldContainer[str]
    actor_teams: _containers.RepeatedScalarFieldContainer[str]
    seed: int
    config: bytes
    types: _containers.RepeatedScalarFieldContainer[str]
    action_shape: str
    observation_shape: str
    args: str
    default_action: bytes
    record_pictures: bool
    orchestrator: str
    past_release_1: bool
    def __init__(self, trial_id: _Optional[str] = ..., name: _Optional[str] = ..., implementation: _Optional[str] = ..., actor_class: _Optional[str] = ..., environment_name: _Optional[str] = ..., actor_names: _Optional[_Iterable[str]] = ..., actor_classes: _Optional[_Iterable[str]] = ..., actor_teams: _Optional[_Iterable[str]] = ..., seed: _Optional[int] = ..., config: _Optional[bytes] = ..., types: _Optional[_Iterable[str]] = ..., action_shape: _Optional[str] = ..., observation_shape: _Optional[str] = ..., args: _Optional[str] = ..., default_action: _Optional[bytes] = ..., record_pictures: bool = ..., orchestrator: _Optional[str] = ..., past_release_1: bool = ...) -> None: ...

class VectorCall(_message.Message):
    __slots__ = ("opening", "reset", "orders", "turns", "weights", "slot", "more")
    OPENING_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    ORDERS_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    opening: VectorOpening
    reset: VectorReset
    orders: VectorOrders
    turns: VectorTurns
    weights: bytes
    slot: int
    more: _containers.RepeatedCompositeFieldContainer[VectorCall]
    def __init__(self, opening: _Optional[_Union[VectorOpening, _Mapping]] = ..., reset: _Optional[_Union[VectorReset, _Mapping]] = ..., orders: _Optional[_Union[VectorOrders, _Mapping]] = ..., turns: _Optional[_Union[VectorTurns, _Mapping]] = ..., weights: _Optional[bytes] = ..., slot: _Optional[int] = ..., more: _Optional[_Iterable[_Union[VectorCall, _Mapping]]] = ...) -> None: ...

class VectorReply(_message.Message):
    __slots__ = ("version", "opened", "refusal", "result", "answer", "fault", "weights", "draining", "slot", "more", "has_slots")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    HAS_SLOTS_FIELD_NUMBER: _ClassVar[int]
    version: int
    opened: str
    refusal: str
    result: VectorResult
    answer: VectorAnswer
    fault: VectorFault
    weights: bytes
    draining: bool
    slot: int
    more: _containers.RepeatedCompositeFieldContainer[VectorReply]
    has_slots: bool
    def __init__(self, version: _Optional[int] = ..., opened: _Optional[str] = ..., refusal: _Optional[str] = ..., result: _Optional[_Union[VectorResult, _Mapping]] = ..., answer: _Optional[_Union[VectorAnswer, _Mapping]] = ..., fault: _Optional[_Union[VectorFault, _Mapping]] = ..., weights: _Optional[bytes] = ..., draining: bool = ..., slot: _Optional[int] = ..., more: _Optional[_Iterable[_Union[VectorReply, _Mapping]]] = ..., has_slots: bool = ...) -> None: ...

class VectorOpening(_message.Message):
    __slots__ = ("name", "implementation", "is_environment", "seats", "size", "config", "config_type", "seconds", "late", "orchestrator", "sample", "args", "reuse", "record_state", "stacked", "is_exact", "may_seed_itself")
    class Seat(_message.Message):
        __slots__ = ("name", "actor_class", "observation_type", "action_type", "observation_shape", "action_shape")
        NAME_FIELD_NUMBER: _ClassVar[int]
        ACTOR_CLASS_FIELD_NUMBER: _ClassVar[int]
        OBSERVATION_TYPE_FIELD_NUMBER: _ClassVar[int]
        ACTION_TYPE_FIELD_NUMBER: _ClassVar[int]
        OBSERVATION_SHAPE_FIELD_NUMBER: _ClassVar[int]
        ACTION_SHAPE_FIELD_NUMBER: _ClassVar[int]
        name: str
        actor_class: str
        observation_type: str
        action_type: str
        observation_shape: str
        action_shape: str
        def __init__(self, name: _Optional[str] = ..., actor_class: _Optional[str] = ..., observation_type: _Optional[str] = ..., action_type: _Optional[str] = ..., observation_shape: _Optional[str] = ..., action_shape: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    IMPLEMENTATION_FIELD_NUMBER: _ClassVar[int]
    IS_ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    SEATS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CONFIG_TYPE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    ORCHESTRATOR_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    REUSE_FIELD_NUMBER: _ClassVar[int]
    RECORD_STATE_FIELD_NUMBER: _ClassVar[int]
    STACKED_FIELD_NUMBER: _ClassVar[int]
    IS_EXACT_FIELD_NUMBER: _ClassVar[int]
    MAY_SEED_ITSELF_FIELD_NUMBER: _ClassVar[int]
    name: str
    implementation: str
    is_environment: bool
    seats: _containers.RepeatedCompositeFieldContainer[VectorOpening.Seat]
    size: int
    config: bytes
    config_type: str
    seconds: float
    late: str
    orchestrator: str
    sample: int
    args: str
    reuse: bool
    record_state: bool
    stacked: _containers.RepeatedScalarFieldContainer[int]
    is_exact: bool
    may_seed_itself: bool
    def __init__(self, name: _Optional[str] = ..., implementation: _Optional[str] = ..., is_environment: bool = ..., seats: _Optional[_Iterable[_Union[VectorOpening.Seat, _Mapping]]] = ..., size: _Optional[int] = ..., config: _Optional[bytes] = ..., config_type: _Optional[str] = ..., seconds: _Optional[float] = ..., late: _Optional[str] = ..., orchestrator: _Optional[str] = ..., sample: _Optional[int] = ..., args: _Optional[str] = ..., reuse: bool = ..., record_state: bool = ..., stacked: _Optional[_Iterable[int]] = ..., is_exact: bool = ..., may_seed_itself: bool = ...) -> None: ...

class VectorArrays(_message.Message):
    __slots__ = ("numbers", "text", "objects", "dict", "tuple")
    class Objects(_message.Message):
        __slots__ = ("payloads", "is_own")
        PAYLOADS_FIELD_NUMBER: _ClassVar[int]
        IS_OWN_FIELD_NUMBER: _ClassVar[int]
        payloads: _containers.RepeatedScalarFieldContainer[bytes]
        is_own: _containers.RepeatedScalarFieldContainer[bool]
        def __init__(self, payloads: _Optional[_Iterable[bytes]] = ..., is_own: _Optional[_Iterable[bool]] = ...) -> None: ...
    class Parts(_message.Message):
        __slots__ = ("keys", "parts")
        KEYS_FIELD_NUMBER: _ClassVar[int]
        PARTS_FIELD_NUMBER: _ClassVar[int]
        keys: _containers.RepeatedScalarFieldContainer[str]
        parts: _containers.RepeatedCompositeFieldContainer[VectorArrays]
        def __init__(self, keys: _Optional[_Iterable[str]] = ..., parts: _Optional[_Iterable[_Union[VectorArrays, _Mapping]]] = ...) -> None: ...
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    DICT_FIELD_NUMBER: _ClassVar[int]
    TUPLE_FIELD_NUMBER: _ClassVar[int]
    numbers: _value_pb2.Tensor
    text: _value_pb2.Tensor
    objects: VectorArrays.Objects
    dict: VectorArrays.Parts
    tuple: VectorArrays.Parts
    def __init__(self, numbers: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., text: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., objects: _Optional[_Union[VectorArrays.Objects, _Mapping]] = ..., dict: _Optional[_Union[VectorArrays.Parts, _Mapping]] = ..., tuple: _Optional[_Union[VectorArrays.Parts, _Mapping]] = ...) -> None: ...

class VectorShown(_message.Message):
    __slots__ = ("observation", "info", "choices")
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    observation: bytes
    info: bytes
    choices: bytes
    def __init__(self, observation: _Optional[bytes] = ..., info: _Optional[bytes] = ..., choices: _Optional[bytes] = ...) -> None: ...

class VectorFault(_message.Message):
    __slots__ = ("kind", "message", "traceback")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    kind: str
    message: str
    traceback: str
    def __init__(self, kind: _Optional[str] = ..., message: _Optional[str] = ..., traceback: _Optional[str] = ...) -> None: ...

class VectorReset(_message.Message):
    __slots__ = ("rows", "seeds")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    rows: _value_pb2.Tensor
    seeds: _value_pb2.Tensor
    def __init__(self, rows: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., seeds: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ...) -> None: ...

class VectorOrders(_message.Message):
    __slots__ = ("actions", "asked", "live", "last")
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedCompositeFieldContainer[VectorArrays]
    asked: _value_pb2.Tensor
    live: _value_pb2.Tensor
    last: _value_pb2.Tensor
    def __init__(self, actions: _Optional[_Iterable[_Union[VectorArrays, _Mapping]]] = ..., asked: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., live: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., last: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ...) -> None: ...

class VectorResult(_message.Message):
    __slots__ = ("views", "rewards", "rewarded", "flags", "seen", "failures", "ready", "has_turns")
    class View(_message.Message):
        __slots__ = ("observations", "masks", "info", "exact", "has_mask")
        OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
        MASKS_FIELD_NUMBER: _ClassVar[int]
        INFO_FIELD_NUMBER: _ClassVar[int]
        EXACT_FIELD_NUMBER: _ClassVar[int]
        HAS_MASK_FIELD_NUMBER: _ClassVar[int]
        observations: VectorArrays
        masks: VectorArrays
        info: VectorArrays
        exact: _containers.RepeatedCompositeFieldContainer[VectorShown]
        has_mask: bool
        def __init__(self, observations: _Optional[_Union[VectorArrays, _Mapping]] = ..., masks: _Optional[_Union[VectorArrays, _Mapping]] = ..., info: _Optional[_Union[VectorArrays, _Mapping]] = ..., exact: _Optional[_Iterable[_Union[VectorShown, _Mapping]]] = ..., has_mask: bool = ...) -> None: ...
    class FailuresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: VectorFault
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[VectorFault, _Mapping]] = ...) -> None: ...
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    REWARDED_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    HAS_TURNS_FIELD_NUMBER: _ClassVar[int]
    views: _containers.RepeatedCompositeFieldContainer[VectorResult.View]
    rewards: _value_pb2.Tensor
    rewarded: _value_pb2.Tensor
    flags: _value_pb2.Tensor
    seen: _value_pb2.Tensor
    failures: _containers.MessageMap[int, VectorFault]
    ready: _value_pb2.Tensor
    has_turns: bool
    def __init__(self, views: _Optional[_Iterable[_Union[VectorResult.View, _Mapping]]] = ..., rewards: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., rewarded: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., flags: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., seen: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., failures: _Optional[_Mapping[int, VectorFault]] = ..., ready: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., has_turns: bool = ...) -> None: ...

class VectorTurns(_message.Message):
    __slots__ = ("numbers", "observations", "masks", "shown")
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    numbers: _value_pb2.Tensor
    observations: VectorArrays
    masks: VectorArrays
    shown: _containers.RepeatedCompositeFieldContainer[VectorShown]
    def __init__(self, numbers: _Optional[_Union[_value_pb2.Tensor, _Mapping]] = ..., observations: _Optional[_Union[VectorArrays, _Mapping]] = ..., masks: _Optional[_Union[VectorArrays, _Mapping]] = ..., shown: _Optional[_Iterable[_Union[VectorShown, _Mapping]]] = ...) -> None: ...

class VectorAnswer(_message.Message):
    __slots__ = ("actions", "info", "exact", "failures", "versions")
    class Sent(_message.Message):
        __slots__ = ("action", "info")
        ACTION_FIELD_NUMBER: _ClassVar[int]
        INFO_FIELD_NUMBER: _ClassVar[int]
        action: bytes
        info: bytes
        def __init__(self, action: _Optional[bytes] = ..., info: _Optional[bytes] = ...) -> None: ...
    class FailuresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: VectorFault
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[VectorFault, _Mapping]] = ...) -> None: ...
    class VersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    actions: VectorArrays
    info: VectorArrays
    exact: _containers.RepeatedCompositeFieldContainer[VectorAnswer.Sent]
    failures: _containers.MessageMap[int, VectorFault]
    versions: _containers.ScalarMap[str, int]
    def __init__(self, actions: _Optional[_Union[VectorArrays, _Mapping]] = ..., info: _Optional[_Union[VectorArrays, _Mapping]] = ..., exact: _Optional[_Iterable[_Union[VectorAnswer.Sent, _Mapping]]] = ..., failures: _Optional[_Mapping[int, VectorFault]] = ..., versions: _Optional[_Mapping[str, int]] = ...) -> None: ...
