from trialyard._wire import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StartRequest(_message.Message):
    __slots__ = ("scenario", "seed", "max_ticks", "settings", "environment", "actors", "trial_id", "run", "label", "task", "task_digest", "sample", "variant", "row", "coaches")
    class ActorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Placement
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Placement, _Mapping]] = ...) -> None: ...
    class CoachesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Placement
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Placement, _Mapping]] = ...) -> None: ...
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    MAX_TICKS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    ACTORS_FIELD_NUMBER: _ClassVar[int]
    TRIAL_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TASK_DIGEST_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    ROW_FIELD_NUMBER: _ClassVar[int]
    COACHES_FIELD_NUMBER: _ClassVar[int]
    scenario: str
    seed: int
    max_ticks: int
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    environment: Placement
    actors: _containers.MessageMap[str, Placement]
    trial_id: str
    run: str
    label: str
    task: str
    task_digest: str
    sample: int
    variant: str
    row: TaskRow
    coaches: _containers.MessageMap[str, Placement]
    def __init__(self, scenario: _Optional[str] = ..., seed: _Optional[int] = ..., max_ticks: _Optional[int] = ..., settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., environment: _Optional[_Union[Placement, _Mapping]] = ..., actors: _Optional[_Mapping[str, Placement]] = ..., trial_id: _Optional[str] = ..., run: _Optional[str] = ..., label: _Optional[str] = ..., task: _Optional[str] = ..., task_digest: _Optional[str] = ..., sample: _Optional[int] = ..., variant: _Optional[str] = ..., row: _Optional[_Union[TaskRow, _Mapping]] = ..., coaches: _Optional[_Mapping[str, Placement]] = ...) -> None: ...

class TaskRow(_message.Message):
    __slots__ = ("where", "values", "separator")
    WHERE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    SEPARATOR_FIELD_NUMBER: _ClassVar[int]
    where: str
    values: _value_pb2.Value
    separator: str
    def __init__(self, where: _Optional[str] = ..., values: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., separator: _Optional[str] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("path", "text", "value")
    PATH_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    path: str
    text: str
    value: _value_pb2.Value
    def __init__(self, path: _Optional[str] = ..., text: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("implementation", "endpoint", "config")
    IMPLEMENTATION_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    implementation: str
    endpoint: str
    config: _value_pb2.Value
    def __init__(self, implementation: _Optional[str] = ..., endpoint: _Optional[str] = ..., config: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...

class WaitRequest(_message.Message):
    __slots__ = ("trial",)
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    trial: str
    def __init__(self, trial: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("trials",)
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, trials: _Optional[_Iterable[str]] = ...) -> None: ...

class StopRequest(_message.Message):
    __slots__ = ("trials", "hard")
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    HARD_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedScalarFieldContainer[str]
    hard: bool
    def __init__(self, trials: _Optional[_Iterable[str]] = ..., hard: bool = ...) -> None: ...

class ShowRequest(_message.Message):
    __slots__ = ("trial", "history")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    trial: str
    history: bool
    def __init__(self, trial: _Optional[str] = ..., history: bool = ...) -> None: ...

class TrialRequest(_message.Message):
    __slots__ = ("trial",)
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    trial: str
    def __init__(self, trial: _Optional[str] = ...) -> None: ...

class RefreshRequest(_message.Message):
    __slots__ = ("trial", "source")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    trial: str
    source: str
    def __init__(self, trial: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class PublishRequest(_message.Message):
    __slots__ = ("name", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class PruneRequest(_message.Message):
    __slots__ = ("name", "keep")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    name: str
    keep: int
    def __init__(self, name: _Optional[str] = ..., keep: _Optional[int] = ...) -> None: ...

class SignalRequest(_message.Message):
    __slots__ = ("trial", "signals", "wait")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    trial: str
    signals: _containers.RepeatedCompositeFieldContainer[OutsideSignal]
    wait: bool
    def __init__(self, trial: _Optional[str] = ..., signals: _Optional[_Iterable[_Union[OutsideSignal, _Mapping]]] = ..., wait: bool = ...) -> None: ...

class TickRequest(_message.Message):
    __slots__ = ("trial", "signals")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    trial: str
    signals: _containers.RepeatedCompositeFieldContainer[OutsideSignal]
    def __init__(self, trial: _Optional[str] = ..., signals: _Optional[_Iterable[_Union[OutsideSignal, _Mapping]]] = ...) -> None: ...

class OutsideSignal(_message.Message):
    __slots__ = ("text", "source", "data", "to")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    text: str
    source: str
    data: _value_pb2.Value
    to: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., source: _Optional[str] = ..., data: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., to: _Optional[_Iterable[str]] = ...) -> None: ...

class PaceRequest(_message.Message):
    __slots__ = ("trial", "tick_interval")
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    TICK_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    trial: str
    tick_interval: str
    def __init__(self, trial: _Optional[str] = ..., tick_interval: _Optional[str] = ...) -> None: ...

class Document(_message.Message):
    __slots__ = ("json",)
    JSON_FIELD_NUMBER: _ClassVar[int]
    json: str
    def __init__(self, json: _Optional[str] = ...) -> None: ...

class TrialEntries(_message.Message):
    __slots__ = ("trials",)
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    trials: _containers.RepeatedCompositeFieldContainer[TrialEntry]
    def __init__(self, trials: _Optional[_Iterable[_Union[TrialEntry, _Mapping]]] = ...) -> None: ...

class TrialEntry(_message.Message):
    __slots__ = ("id", "scenario", "seed", "state", "outcome", "reason", "ticks", "actors", "returns", "error", "warnings", "task", "sample", "variant", "run", "is_coached", "teams", "team_returns", "totals")
    ID_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TICKS_FIELD_NUMBER: _ClassVar[int]
    ACTORS_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    IS_COACHED_FIELD_NUMBER: _ClassVar[int]
    TEAMS_FIELD_NUMBER: _ClassVar[int]
    TEAM_RETURNS_FIELD_NUMBER: _ClassVar[int]
    TOTALS_FIELD_NUMBER: _ClassVar[int]
    id: str
    scenario: str
    seed: int
    state: str
    outcome: str
    reason: str
    ticks: int
    actors: _containers.RepeatedScalarFieldContainer[str]
    returns: _containers.RepeatedScalarFieldContainer[float]
    error: Failure
    warnings: _containers.RepeatedScalarFieldContainer[str]
    task: str
    sample: int
    variant: str
    run: str
    is_coached: bool
    teams: _containers.RepeatedScalarFieldContainer[str]
    team_returns: _containers.RepeatedScalarFieldContainer[float]
    totals: _containers.RepeatedCompositeFieldContainer[ActorTotal]
    def __init__(self, id: _Optional[str] = ..., scenario: _Optional[str] = ..., seed: _Optional[int] = ..., state: _Optional[str] = ..., outcome: _Optional[str] = ..., reason: _Optional[str] = ..., ticks: _Optional[int] = ..., actors: _Optional[_Iterable[str]] = ..., returns: _Optional[_Iterable[float]] = ..., error: _Optional[_Union[Failure, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., task: _Optional[str] = ..., sample: _Optional[int] = ..., variant: _Optional[str] = ..., run: _Optional[str] = ..., is_coached: bool = ..., teams: _Optional[_Iterable[str]] = ..., team_returns: _Optional[_Iterable[float]] = ..., totals: _Optional[_Iterable[_Union[ActorTotal, _Mapping]]] = ...) -> None: ...

class ActorTotal(_message.Message):
    __slots__ = ("actor", "kind", "name", "value")
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    actor: str
    kind: str
    name: str
    value: float
    def __init__(self, actor: _Optional[str] = ..., kind: _Optional[str] = ..., name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("participant", "tick", "kind", "message", "traceback")
    PARTICIPANT_FIELD_NUMBER: _ClassVar[int]
    TICK_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    participant: str
    tick: int
    kind: str
    message: str
    traceback: str
    def __init__(self, participant: _Optional[str] = ..., tick: _Optional[int] = ..., kind: _Optional[str] = ..., message: _Optional[str] = ..., traceback: _Optional[str] = ...) -> None: ...
