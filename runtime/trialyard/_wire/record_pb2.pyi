from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Chunk(_message.Message):
    __slots__ = ("first_tick", "opened_at", "flags", "reward_counts", "observation_places", "statuses", "observations", "actions", "reward_ticks", "reward_route_places", "reward_values", "reward_confidences", "routes", "details", "block")
    FIRST_TICK_FIELD_NUMBER: _ClassVar[int]
    OPENED_AT_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    REWARD_COUNTS_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_PLACES_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    REWARD_TICKS_FIELD_NUMBER: _ClassVar[int]
    REWARD_ROUTE_PLACES_FIELD_NUMBER: _ClassVar[int]
    REWARD_VALUES_FIELD_NUMBER: _ClassVar[int]
    REWARD_CONFIDENCES_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    first_tick: int
    opened_at: _containers.RepeatedScalarFieldContainer[float]
    flags: _containers.RepeatedScalarFieldContainer[int]
    reward_counts: _containers.RepeatedScalarFieldContainer[int]
    observation_places: _containers.RepeatedScalarFieldContainer[int]
    statuses: _containers.RepeatedScalarFieldContainer[int]
    observations: _containers.RepeatedScalarFieldContainer[bytes]
    actions: _containers.RepeatedScalarFieldContainer[bytes]
    reward_ticks: _containers.RepeatedScalarFieldContainer[int]
    reward_route_places: _containers.RepeatedScalarFieldContainer[int]
    reward_values: _containers.RepeatedScalarFieldContainer[float]
    reward_confidences: _containers.RepeatedScalarFieldContainer[float]
    routes: _containers.RepeatedCompositeFieldContainer[Route]
    details: _containers.RepeatedCompositeFieldContainer[TickDetails]
    block: Block
    def __init__(self, first_tick: _Optional[int] = ..., opened_at: _Optional[_Iterable[float]] = ..., flags: _Optional[_Iterable[int]] = ..., reward_counts: _Optional[_Iterable[int]] = ..., observation_places: _Optional[_Iterable[int]] = ..., statuses: _Optional[_Iterable[int]] = ..., observations: _Optional[_Iterable[bytes]] = ..., actions: _Optional[_Iterable[bytes]] = ..., reward_ticks: _Optional[_Iterable[int]] = ..., reward_route_places: _Optional[_Iterable[int]] = ..., reward_values: _Optional[_Iterable[float]] = ..., reward_confidences: _Optional[_Iterable[float]] = ..., routes: _Optional[_Iterable[_Union[Route, _Mapping]]] = ..., details: _Optional[_Iterable[_Union[TickDetails, _Mapping]]] = ..., block: _Optional[_Union[Block, _Mapping]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("forms", "entries", "cells", "opened_at", "is_continued", "outcome", "failed", "is_stepped")
    FORMS_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    OPENED_AT_FIELD_NUMBER: _ClassVar[int]
    IS_CONTINUED_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    IS_STEPPED_FIELD_NUMBER: _ClassVar[int]
    forms: bytes
    entries: bytes
    cells: _containers.RepeatedScalarFieldContainer[bytes]
    opened_at: float
    is_continued: bool
    outcome: str
    failed: _containers.RepeatedScalarFieldContainer[int]
    is_stepped: bool
    def __init__(self, forms: _Optional[bytes] = ..., entries: _Optional[bytes] = ..., cells: _Optional[_Iterable[bytes]] = ..., opened_at: _Optional[float] = ..., is_continued: bool = ..., outcome: _Optional[str] = ..., failed: _Optional[_Iterable[int]] = ..., is_stepped: bool = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("sender", "target", "receivers", "part")
    SENDER_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    RECEIVERS_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    sender: str
    target: str
    receivers: _containers.RepeatedScalarFieldContainer[int]
    part: str
    def __init__(self, sender: _Optional[str] = ..., target: _Optional[str] = ..., receivers: _Optional[_Iterable[int]] = ..., part: _Optional[str] = ...) -> None: ...

class TickDetails(_message.Message):
    __slots__ = ("tick", "has_acting", "acting", "extras", "dismissals", "messages", "action_info", "reward_user_data", "state", "signals", "picture", "picture_type", "corrections", "coach_info", "unplayed_info")
    class ActionInfoEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: bytes
        def __init__(self, key: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...
    class RewardUserDataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: bytes
        def __init__(self, key: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...
    class CorrectionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Correction
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Correction, _Mapping]] = ...) -> None: ...
    class CoachInfoEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: bytes
        def __init__(self, key: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...
    TICK_FIELD_NUMBER: _ClassVar[int]
    HAS_ACTING_FIELD_NUMBER: _ClassVar[int]
    ACTING_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    DISMISSALS_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    ACTION_INFO_FIELD_NUMBER: _ClassVar[int]
    REWARD_USER_DATA_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    PICTURE_TYPE_FIELD_NUMBER: _ClassVar[int]
    CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    COACH_INFO_FIELD_NUMBER: _ClassVar[int]
    UNPLAYED_INFO_FIELD_NUMBER: _ClassVar[int]
    tick: int
    has_acting: bool
    acting: _containers.RepeatedScalarFieldContainer[int]
    extras: _containers.RepeatedCompositeFieldContainer[ObservationExtras]
    dismissals: _containers.RepeatedCompositeFieldContainer[StoredDismissal]
    messages: _containers.RepeatedCompositeFieldContainer[StoredMessage]
    action_info: _containers.ScalarMap[int, bytes]
    reward_user_data: _containers.ScalarMap[int, bytes]
    state: bytes
    signals: _containers.RepeatedCompositeFieldContainer[StoredSignal]
    picture: bytes
    picture_type: str
    corrections: _containers.MessageMap[int, Correction]
    coach_info: _containers.ScalarMap[int, bytes]
    unplayed_info: _containers.RepeatedCompositeFieldContainer[UnplayedInfo]
    def __init__(self, tick: _Optional[int] = ..., has_acting: bool = ..., acting: _Optional[_Iterable[int]] = ..., extras: _Optional[_Iterable[_Union[ObservationExtras, _Mapping]]] = ..., dismissals: _Optional[_Iterable[_Union[StoredDismissal, _Mapping]]] = ..., messages: _Optional[_Iterable[_Union[StoredMessage, _Mapping]]] = ..., action_info: _Optional[_Mapping[int, bytes]] = ..., reward_user_data: _Optional[_Mapping[int, bytes]] = ..., state: _Optional[bytes] = ..., signals: _Optional[_Iterable[_Union[StoredSignal, _Mapping]]] = ..., picture: _Optional[bytes] = ..., picture_type: _Optional[str] = ..., corrections: _Optional[_Mapping[int, Correction]] = ..., coach_info: _Optional[_Mapping[int, bytes]] = ..., unplayed_info: _Optional[_Iterable[_Union[UnplayedInfo, _Mapping]]] = ...) -> None: ...

class UnplayedInfo(_message.Message):
    __slots__ = ("player", "info")
    PLAYER_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    player: int
    info: bytes
    def __init__(self, player: _Optional[int] = ..., info: _Optional[bytes] = ...) -> None: ...

class Correction(_message.Message):
    __slots__ = ("proposed_action",)
    PROPOSED_ACTION_FIELD_NUMBER: _ClassVar[int]
    proposed_action: bytes
    def __init__(self, proposed_action: _Optional[bytes] = ...) -> None: ...

class StoredSignal(_message.Message):
    __slots__ = ("text", "source", "data", "receivers")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    RECEIVERS_FIELD_NUMBER: _ClassVar[int]
    text: str
    source: str
    data: bytes
    receivers: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, text: _Optional[str] = ..., source: _Optional[str] = ..., data: _Optional[bytes] = ..., receivers: _Optional[_Iterable[int]] = ...) -> None: ...

class ObservationExtras(_message.Message):
    __slots__ = ("actor", "info", "choices", "terminated", "truncated", "outcome")
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    actor: int
    info: bytes
    choices: bytes
    terminated: bool
    truncated: bool
    outcome: str
    def __init__(self, actor: _Optional[int] = ..., info: _Optional[bytes] = ..., choices: _Optional[bytes] = ..., terminated: bool = ..., truncated: bool = ..., outcome: _Optional[str] = ...) -> None: ...

class StoredDismissal(_message.Message):
    __slots__ = ("observation", "extras", "tick")
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    EXTRAS_FIELD_NUMBER: _ClassVar[int]
    TICK_FIELD_NUMBER: _ClassVar[int]
    observation: bytes
    extras: ObservationExtras
    tick: int
    def __init__(self, observation: _Optional[bytes] = ..., extras: _Optional[_Union[ObservationExtras, _Mapping]] = ..., tick: _Optional[int] = ...) -> None: ...

class StoredMessage(_message.Message):
    __slots__ = ("route", "payload", "after_actions")
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    AFTER_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    route: Route
    payload: bytes
    after_actions: bool
    def __init__(self, route: _Optional[_Union[Route, _Mapping]] = ..., payload: _Optional[bytes] = ..., after_actions: bool = ...) -> None: ...

class TickIndex(_message.Message):
    __slots__ = ("scanned", "width", "sums", "marks", "very_late")
    class Sums(_message.Message):
        __slots__ = ("buckets",)
        BUCKETS_FIELD_NUMBER: _ClassVar[int]
        buckets: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, buckets: _Optional[_Iterable[float]] = ...) -> None: ...
    class Arrivals(_message.Message):
        __slots__ = ("blocks",)
        BLOCKS_FIELD_NUMBER: _ClassVar[int]
        blocks: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, blocks: _Optional[_Iterable[int]] = ...) -> None: ...
    class MarksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class VeryLateEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: TickIndex.Arrivals
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[TickIndex.Arrivals, _Mapping]] = ...) -> None: ...
    SCANNED_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    SUMS_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    VERY_LATE_FIELD_NUMBER: _ClassVar[int]
    scanned: int
    width: int
    sums: _containers.RepeatedCompositeFieldContainer[TickIndex.Sums]
    marks: _containers.ScalarMap[str, bytes]
    very_late: _containers.MessageMap[int, TickIndex.Arrivals]
    def __init__(self, scanned: _Optional[int] = ..., width: _Optional[int] = ..., sums: _Optional[_Iterable[_Union[TickIndex.Sums, _Mapping]]] = ..., marks: _Optional[_Mapping[str, bytes]] = ..., very_late: _Optional[_Mapping[int, TickIndex.Arrivals]] = ...) -> None: ...
