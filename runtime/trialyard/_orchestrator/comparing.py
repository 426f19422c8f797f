"""Finds where two plays of one trial part ways."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from google.protobuf.message import Message

from trialyard._core.cast import ENVIRONMENT
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Extras, Tick
from trialyard._sessions.catalog import ClassSpaces
from trialyard._sessions.events import ActorStatus
from trialyard._sessions.spaces import ANYTHING, DECODE_ERRORS, VALUE, Space

_SHOWN = 200
_STATUSES = {status.value: status.name for status in ActorStatus}
_ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "nothing"})()


@dataclass(frozen=True, slots=True)
class Difference:
    tick: int
    participant: str
    """Who sent the values."""
    field: str
    """A path, such as `action.move` or `observation[ana].board[3]`."""
    first: str
    second: str

    def __str__(self) -> str:
        return (
            f'At tick {self.tick}, "{self.participant}" differs in {self.field}: '
            f"{self.first}, then {self.second}."
        )


@dataclass(frozen=True, slots=True)
class _Encoded:
    """Opened only if the bytes differ, which those of equal maps may."""

    data: bytes
    space: Space


def first_difference(
    spec: TrialSpec,
    classes: Mapping[str, ClassSpaces],
    first: Sequence[Tick],
    second: Sequence[Tick],
) -> Difference | None:
    """Times, and the order in which different participants sent things, do not count."""
    spaces = [classes[actor.actor_class] for actor in spec.actors]
    for number, ticks in enumerate(zip_longest(first, second)):
        stages = (_stages(spec, spaces, tick or Tick(number, len(spaces))) for tick in ticks)
        for (who, one), (_, other) in zip(*stages, strict=True):
            for path, ours, theirs in _mismatches("", one, other):
                name = spec.participants[who].name
                return Difference(number, name, path.lstrip("."), _brief(ours), _brief(theirs))
    return None


def _stages(
    spec: TrialSpec, spaces: Sequence[ClassSpaces], tick: Tick
) -> Iterator[tuple[int, dict[str, Any]]]:
    """What was sent in a tick and by whom, causes before their effects."""
    names = [each.name for each in spec.participants]

    def seen(actor: int, payload: bytes | None, extras: Extras | None) -> dict[str, Any]:
        extras = extras or Extras()
        parts = {
            "observation": _encoded(payload, spaces[actor].observation),
            "info": _encoded(extras.info, VALUE),
            "choices": _encoded(extras.choices, VALUE),
            "terminated": extras.terminated,
            "truncated": extras.truncated,
        }
        return {f"{part}[{names[actor]}]": value for part, value in parts.items()}

    def sent(who: int) -> dict[str, Any]:
        rewards = [
            {
                "to": each.target,
                "tick": each.tick,
                "value": each.value,
                "confidence": each.confidence,
                "user_data": _encoded(each.user_data, ANYTHING),
            }
            for each in tick.rewards
            if each.sender == names[who]
        ]
        messages = [
            {"to": each.target, "payload": _encoded(each.payload, ANYTHING)}
            for each in tick.messages
            if each.sender == names[who]
        ]
        return {"rewards": rewards, "messages": messages}

    opening: dict[str, Any] = {}
    if given := tick.observations:
        for actor, payload in enumerate(given.payloads):
            opening |= seen(actor, payload, (given.extras or {}).get(actor))
        opening["acting"] = given.acting and [names[actor] for actor in sorted(given.acting)]
        opening["end"] = given.final
    yield ENVIRONMENT, opening

    for actor, action in enumerate(tick.actions):
        info = (tick.action_info or {}).get(actor)
        acted = {
            "action": _encoded(action, spaces[actor].action),
            "action_info": _encoded(info, VALUE),
            "status": _STATUSES.get(tick.statuses[actor], _ABSENT),
        }
        yield actor, acted | sent(actor)

    closing = sent(ENVIRONMENT) | {"state": _encoded(tick.state, ANYTHING)}
    for each in tick.dismissals:
        last = seen(each.actor, each.payload, each.extras)
        closing |= {f"dismissal.{part}": value for part, value in last.items()}
    yield ENVIRONMENT, closing


def _encoded(data: bytes | None, space: Space) -> Any:
    return _ABSENT if data is None else _Encoded(data, space)


def _mismatches(path: str, one: Any, other: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(one, _Encoded) and one == other:
        return
    one, other = _opened(one), _opened(other)
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _mismatches(f"{path}.{key}", one.get(key, _ABSENT), other.get(key, _ABSENT))
    elif isinstance(one, list) and isinstance(other, list):
        for index, pair in enumerate(zip_longest(one, other, fillvalue=_ABSENT)):
            yield from _mismatches(f"{path}[{index}]", *pair)
    elif one != other and not all(isinstance(x, float) and math.isnan(x) for x in (one, other)):
        yield path, one, other


def _opened(value: Any) -> Any:
    """As dicts, lists and scalars."""
    if isinstance(value, _Encoded):
        try:
            return _opened(value.space.decode(value.data))
        except DECODE_ERRORS:
            return value.data
    if isinstance(value, Message):
        return _fields(value)
    if isinstance(value, Mapping):
        return {key: _opened(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(map(_opened, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _fields(message: Message) -> Any:
    if message.DESCRIPTOR.full_name == "google.protobuf.Any":
        return _opened(_Encoded(message.SerializeToString(), ANYTHING))
    fields = {}
    for field in message.DESCRIPTOR.fields:
        if not field.has_presence or message.HasField(field.name):
            value = getattr(message, field.name)
            if field.enum_type and isinstance(value, int):
                value = getattr(field.enum_type.values_by_number.get(value), "name", value)
            fields[field.name] = _opened(value)
    return fields


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
