"""Comparison of two plays of one trial, a tick at a time.

Times, and the order in which different participants sent things, do not count.
"""

from collections.abc import Iterable, Iterator
from ctypes import c_float
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest
from typing import Any

from trialyard._core.cast import ENVIRONMENT
from trialyard._core.replay import Divergence, Extent
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Extras, Tick
from trialyard._hosted.libraries import traits_of
from trialyard._run.ignoring import IgnoredPaths
from trialyard._sessions.events import ActorStatus
from trialyard._spaces.space import ANYTHING, VALUE
from trialyard._store.decoding import Types, as_json

NOTHING = "nothing"

_SHOWN = 200
_STATUSES = {status.value: status.name for status in ActorStatus}
_ABSENT: Any = type("Absent", (), {"__repr__": lambda _: NOTHING})()
_Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Difference:
    """A value that differs between two plays of one trial."""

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


def differences(
    spec: TrialSpec, first: Iterable[Tick], second: Iterable[Tick], ignored: IgnoredPaths
) -> Iterator[Difference]:
    """Compare everything that every participant sent, and yield each difference in order."""
    fields = TickFields(spec, Types(), ignored)
    for number, ticks in enumerate(zip_longest(first, second)):
        parts = (fields.by_sender(tick or Tick(number, len(spec.actors))) for tick in ticks)
        for (who, one), (_, other) in zip(*parts, strict=True):
            for mismatch in fields.mismatches(one, other):
                yield Difference(number, spec.participants[who].name, *mismatch)


def match_ignored(
    spec: TrialSpec, types: Types, ticks: Iterable[Tick], ignored: IgnoredPaths
) -> None:
    """Look for the ignored paths in a whole trial, of which a comparison saw only the start."""
    fields = TickFields(spec, types, ignored)
    for tick in takewhile(lambda _: ignored.unmatched, ticks):
        for _, sent in fields.by_sender(tick):
            fields.compared(sent)


def divergence(
    then: "TickFields", now: "TickFields", recorded: Tick, present: Tick, extent: Extent
) -> Divergence | None:
    """Compare what the environment sent in one tick with what its record shows."""
    if extent is not Extent.WHOLE and not (recorded.observations and present.observations):
        return None
    one, other = then.observation_fields(recorded), now.observation_fields(present)
    if extent is not Extent.OBSERVATIONS:
        one |= then.step_fields(recorded)
        other |= now.step_fields(present)
    if extent is Extent.BEGINNING:
        one["waited_for_actions"] = other["waited_for_actions"]
        for key in ("rewards", "messages", "dismissals"):
            common = min(len(one[key]), len(other[key]))
            del one[key][common:], other[key][common:]
    for mismatch in then.mismatches(one, other):
        return Divergence(recorded.number, *mismatch)
    return None


@dataclass(frozen=True, slots=True)
class _Encoded:
    """A serialized value. It is decoded only if the bytes differ, as those of equal maps may."""

    data: bytes
    type_name: str
    types: Types = field(compare=False)


class TickFields:
    """A converter of ticks to the named fields that are compared."""

    def __init__(
        self, spec: TrialSpec, types: Types, ignored: IgnoredPaths, *, as_cogment: bool = False
    ) -> None:
        """`as_cogment` keeps only what an environment can send over Cogment's protocol."""
        self._actors = spec.actors
        self._names = [each.name for each in spec.participants]
        self._coach_of = spec.coach_of
        self._types = types
        self._ignored = ignored
        self._as_cogment = as_cogment
        self._has_episode_id = traits_of(spec.environment.adapter).has_episode_id

    def mismatches(self, one: _Fields, other: _Fields) -> Iterator[tuple[str, str, str]]:
        """Yield each path that differs, with both values. No two trials share an episode's id."""
        for mismatch in _mismatches("", self.compared(one), self.compared(other)):
            if not (self._has_episode_id and mismatch[0].endswith(".episode_id")):
                yield mismatch

    def compared(self, fields: _Fields) -> _Fields:
        """Return the fields without those that are ignored."""
        if not self._ignored.paths:
            return fields
        sent = {key: value for key, value in fields.items() if value is not _ABSENT}
        return self._ignored.strip(sent, _decoded)

    def by_sender(self, tick: Tick) -> Iterator[tuple[int, _Fields]]:
        """Yield each sender with the fields that it sent, causes before their effects."""
        yield ENVIRONMENT, self.observation_fields(tick)
        for who, actor in enumerate(self._actors):
            acted = {
                "action": self._encoded(tick.actions[who], actor.action_type),
                "action_info": self._encoded((tick.action_info or {}).get(who), VALUE.name),
                "status": _STATUSES.get(tick.statuses[who], _ABSENT),
            }
            if (coach := self._coach_of.get(who)) is None:
                yield who, acted | self._sent(tick, who)
                continue
            coached = {
                "action": _ABSENT,
                "action_info": self._encoded((tick.coach_info or {}).get(who), VALUE.name),
            }
            if tick.corrections and who in tick.corrections:
                coached["action"] = acted["action"]
                acted["action"] = self._encoded(tick.corrections[who], actor.action_type)
            status = acted.pop("status")  # a correction changes it, so the coach is named first
            yield who, acted | self._sent(tick, who)
            yield coach, coached | self._sent(tick, coach)
            yield who, {"status": status}
        yield ENVIRONMENT, self.step_fields(tick)

    def observation_fields(self, tick: Tick) -> _Fields:
        """Return the fields of the tick's observations."""
        fields: _Fields = {}
        if given := tick.observations:
            extras = given.extras or {}
            seen = [self._seen(who, given.payloads[who], extras.get(who)) for who in self._seats]
            for who, parts in enumerate(seen):
                fields[f"observation[{self._names[who]}]"] = parts.pop("observation")
            fields["end"] = given.final
            for who, parts in enumerate(seen):
                fields |= {f"{part}[{self._names[who]}]": value for part, value in parts.items()}
            acting = given.acting
            fields["acting"] = "all" if acting is None else tuple(self._names[i] for i in acting)
        return fields

    def step_fields(self, tick: Tick) -> _Fields:
        """Return the rest of what the environment sent during the tick."""
        dismissals = [
            {"actor": self._names[each.actor], **self._seen(each.actor, each.payload, each.extras)}
            for each in sorted(tick.dismissals, key=lambda each: each.actor)
        ]
        return {
            "state": self._encoded(None if self._as_cogment else tick.state, ANYTHING.name),
            "waited_for_actions": tick.stepped,
            **self._sent(tick, ENVIRONMENT),
            "dismissals": dismissals,
        }

    @property
    def _seats(self) -> range:
        return range(len(self._actors))

    def _seen(self, who: int, payload: bytes | None, extras: Extras | None) -> _Fields:
        extras = Extras() if extras is None or self._as_cogment else extras
        return {
            "observation": self._encoded(payload, self._actors[who].observation_type),
            "info": self._encoded(extras.info, VALUE.name),
            "choices": self._encoded(extras.choices, VALUE.name),
            "terminated": extras.terminated,
            "truncated": extras.truncated,
        }

    def _sent(self, tick: Tick, who: int) -> _Fields:
        rewards = [
            {
                "to": each.target,
                "tick": each.tick,
                "value": self._number(each.value),
                "confidence": self._number(each.confidence),
                "user_data": self._encoded(each.user_data, ANYTHING.name),
                "part": each.part or _ABSENT,
            }
            for each in tick.rewards
            if each.sender == self._names[who]
        ]
        messages = [
            {
                "to": each.target,
                "type": self._types.packed_type(each.payload),
                "payload": self._encoded(each.payload, ANYTHING.name),
            }
            for each in tick.messages
            if each.sender == self._names[who]
        ]
        return {"rewards": rewards, "messages": messages}

    def _number(self, value: float) -> float:
        return c_float(value).value if self._as_cogment else value

    def _encoded(self, data: bytes | None, type_name: str) -> Any:
        return _ABSENT if data is None else _Encoded(data, type_name, self._types)


def _mismatches(path: str, one: Any, other: Any) -> Iterator[tuple[str, str, str]]:
    if one == other:
        return
    if isinstance(one, _Encoded) or isinstance(other, _Encoded):
        yield from _mismatches(path, _decoded(one), _decoded(other))
    elif isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _mismatches(f"{path}.{key}", one.get(key, _ABSENT), other.get(key, _ABSENT))
    elif isinstance(one, list) and isinstance(other, list):
        for index, pair in enumerate(zip_longest(one, other, fillvalue=_ABSENT)):
            yield from _mismatches(f"{path}[{index}]", *pair)
    else:
        yield path.lstrip("."), _brief(one), _brief(other)


def _decoded(value: Any) -> Any:
    if isinstance(value, _Encoded):
        return as_json(value.types.decode(value.type_name, value.data))
    return value


def _brief(value: Any) -> str:
    if isinstance(value, dict):  # a whole reward, message or dismissal
        value = {key: _decoded(item) for key, item in value.items() if item is not _ABSENT}
    text = repr(list(value) if isinstance(value, tuple) else value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
