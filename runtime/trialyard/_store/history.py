"""A trial's history: its ticks decoded and keyed by name, each reward under its own tick."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import starmap
from operator import attrgetter
from typing import Any, Literal

from trialyard._core.rewards import COACH_PART
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import DEFAULT, Dismissal, Extras, Picture, Reward, Tick
from trialyard._spaces.space import ANYTHING, DECODE_ERRORS, VALUE
from trialyard._spaces.values import decode_choices, decode_info
from trialyard._store.decoding import Types, as_json

_STATUSES = ("unanswered", "active", "unavailable", "default", "idle")
_sender = attrgetter("sender")

Chooser = Literal["actor", "coach", "default"]
PlacedTick = tuple[Tick, Sequence[Reward], Sequence[Dismissal]]
"""A tick, the rewards for it that came later, and the dismissals for it that came before."""


@dataclass(slots=True, kw_only=True)
class TickRecord:
    """One tick. Each dict is keyed by actor name, and leaves out those that it has nothing for."""

    tick: int
    observations: dict[str, Any] = field(default_factory=dict)
    """Views and last observations too."""
    actions: dict[str, Any] = field(default_factory=dict)
    """What was played."""
    chosen_by: dict[str, str] = field(default_factory=dict)
    """Who chose each action: "actor", "coach" or "default", which a model's fallback is too."""
    proposed_actions: dict[str, Any] = field(default_factory=dict)
    """The actions that coaches replaced."""
    rewards: dict[str, float] = field(default_factory=dict)
    """What this tick adds to each return, whenever it was sent. A coach's rewards add nothing."""
    info: dict[str, Any] = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)
    """active, default, unavailable, idle (not asked), or unanswered (the tick never closed)."""
    stepped: bool = False
    """Whether the environment received these actions."""
    choices: dict[str, Any] = field(default_factory=dict)
    action_info: dict[str, Any] = field(default_factory=dict)
    """The actor's own, even if its action was replaced."""
    coach_info: dict[str, Any] = field(default_factory=dict)
    """What each actor's coach attached to its answer."""
    endings: dict[str, dict[str, bool]] = field(default_factory=dict)
    """`terminated` and `truncated`, for each actor whose last observation this is."""
    reward_sources: list[dict[str, Any]] = field(default_factory=list)
    """Each with `sender`, `to`, `value`, `confidence`, `user_data` and `part`."""
    messages: list[dict[str, Any]] = field(default_factory=list)
    """Each with `sender`, `to`, `type` and `payload`."""
    signals: list[dict[str, Any]] = field(default_factory=list)
    """Each with `text`, `source`, `data` and `to`."""
    state: Any = None
    picture: Picture | None = None
    """The whole world, if the trial recorded its pictures."""
    unplayed_info: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """What each actor or coach reported of its model with no action, or with a late one."""

    def to_json(self) -> dict[str, Any]:
        """The tick's item in `trialyard trials show --json`."""
        item = {each.name: getattr(self, each.name) for each in fields(self)}
        if picture := item.pop("picture"):
            item["picture"] = asdict(picture)
        if not self.unplayed_info:
            del item["unplayed_info"]
        return {key: as_json(value) for key, value in item.items()}

    def reaction(self) -> dict[str, Any]:
        """The tick's entry in the reaction log, as JSON. Only addressees' actions are in it."""
        addressees = {name for signal in self.signals for name in signal["to"]}
        actions = {name: action for name, action in self.actions.items() if name in addressees}
        parts = {"signals": self.signals, "actions": actions, "rewards": self.rewards}
        return {"tick": self.tick, **as_json(parts)}


@dataclass(frozen=True, slots=True)
class History:
    """A trial's ticks, wherever they are kept."""

    spec: TrialSpec
    types: Types
    ticks: Callable[[], Iterable[Tick]]
    ticks_with_late_rewards: Callable[[], Iterable[Tick]] | None = None
    """Spares a first pass over all the ticks."""
    records_with_signals: Callable[[], Iterable[TickRecord]] | None = None
    """Spares `reactions` a pass over them."""
    outlines: Callable[[], Sequence[tuple[Any, ...]]] = tuple
    """Gives the ticks' outlines if they are at hand, and otherwise none."""

    def __iter__(self) -> Iterator[TickRecord]:
        return starmap(self.record_of, self.placed())

    def placed(self) -> Iterator[PlacedTick]:
        """Yield the ticks undecoded, each with what other ticks hold for it."""
        late: dict[int, list[Reward]] = defaultdict(list)
        for tick in (self.ticks_with_late_rewards or self.ticks)():
            for reward in tick.rewards:
                if reward.tick != tick.number:
                    late[reward.tick].append(reward)
        dismissed: tuple[Dismissal, ...] = ()
        number = 0
        for tick in self.ticks():
            number = tick.number
            if tick.observations or tick.rewards or tick.messages:
                yield tick, late.pop(number, ()), dismissed
            dismissed = tick.dismissals and tuple(
                each for each in tick.dismissals if each.tick != number
            )
        if dismissed:  # the trial ended before the set that they belong to
            yield Tick(number + 1, len(self.spec.actors)), (), dismissed

    def reactions(self) -> list[dict[str, Any]]:
        records = self.records_with_signals() if self.records_with_signals else self
        return [record.reaction() for record in records if record.signals]

    def record_of(
        self, tick: Tick, late: Iterable[Reward] = (), dismissed: Iterable[Dismissal] = ()
    ) -> TickRecord:
        """Decode a tick, with its `late` rewards and those `dismissed` in the tick before."""
        decode, actors = self.types.decode, self.spec.actors
        names = [each.name for each in self.spec.participants]
        record = TickRecord(tick=tick.number, stepped=tick.stepped, picture=tick.picture)
        payloads, extras = observed(tick, dismissed)
        for who, actor in enumerate(actors):
            record.statuses[actor.name] = _STATUSES[tick.statuses[who]]
            if payloads[who] is not None:
                record.observations[actor.name] = decode(actor.observation_type, payloads[who])
            if tick.actions[who] is not None:
                record.actions[actor.name] = decode(actor.action_type, tick.actions[who])
                record.chosen_by[actor.name] = chooser(tick, who)
            if tick.corrections and (proposal := tick.corrections.get(who)) is not None:
                record.proposed_actions[actor.name] = decode(actor.action_type, proposal)
            if tick.coach_info and who in tick.coach_info:
                record.coach_info[actor.name] = side_data(decode_info, tick.coach_info[who])
            if tick.action_info and who in tick.action_info:
                record.action_info[actor.name] = side_data(decode_info, tick.action_info[who])
            if who in extras:
                self._add_extras(record, actor.name, extras[who])
        for who, info in tick.unplayed_info:
            record.unplayed_info.setdefault(names[who], []).append(side_data(decode_info, info))
        for reward in rewards_for(tick, late):
            receivers = [names[who] for who in reward.receivers]
            for name in receivers if reward.part != COACH_PART else ():
                record.rewards[name] = (
                    record.rewards.get(name, 0.0) + reward.value * reward.confidence
                )
            record.reward_sources.append(
                {
                    "sender": reward.sender,
                    "to": receivers,
                    "value": reward.value,
                    "confidence": reward.confidence,
                    "user_data": decode(ANYTHING.name, reward.user_data),
                    "part": reward.part or None,
                }
            )
        record.messages = [
            {
                "sender": message.sender,
                "to": [names[who] for who in message.receivers],
                "type": self.types.packed_type(message.payload),
                "payload": decode(ANYTHING.name, message.payload),
            }
            for message in sorted(tick.messages, key=_sender)
        ]
        record.signals = [
            {
                "text": signal.text,
                "source": signal.source,
                "data": decode(VALUE.name, signal.data),
                "to": [names[who] for who in signal.receivers],
            }
            for signal in tick.signals
        ]
        record.state = decode(ANYTHING.name, tick.state)
        return record

    def _add_extras(self, record: TickRecord, name: str, extras: Extras) -> None:
        if extras.info is not None:
            record.info[name] = side_data(decode_info, extras.info)
        if extras.choices is not None:
            record.choices[name] = side_data(decode_choices, extras.choices)
        if extras.outcome:
            record.endings[name] = {"terminated": extras.terminated, "truncated": extras.truncated}


def chooser(tick: Tick, who: int) -> Chooser:
    """Who chose the action that this actor has on a tick."""
    if tick.corrections and who in tick.corrections:
        return "coach"
    return "default" if tick.statuses[who] == DEFAULT else "actor"


def observed(
    tick: Tick, dismissed: Iterable[Dismissal]
) -> tuple[list[bytes | None], dict[int, Extras]]:
    """A tick's observations and their extras, with the last ones of those who leave on it."""
    seen = tick.observations
    payloads: list[bytes | None] = list(seen.payloads) if seen else [None] * len(tick.statuses)
    extras = dict(seen.extras or {}) if seen else {}
    for each in (*dismissed, *(each for each in tick.dismissals if each.tick == tick.number)):
        payloads[each.actor], extras[each.actor] = each.payload, each.extras
    return payloads, extras


def rewards_for(tick: Tick, late: Iterable[Reward]) -> list[Reward]:
    """A tick's rewards, sorted by sender, because the order among senders depends on the link."""
    own = [reward for reward in tick.rewards if reward.tick == tick.number]
    return sorted([*own, *late], key=_sender)


def side_data(decode: Callable[[bytes], dict[str, Any]], data: bytes) -> dict[str, Any]:
    """Decode info or choices as a mapping, whatever a peer sent."""
    try:
        return decode(data)
    except DECODE_ERRORS:
        return {"content": data}
