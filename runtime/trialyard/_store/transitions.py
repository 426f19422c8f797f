"""A trial as rows for a learner: one for each action."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from trialyard._core.ticks import Extras
from trialyard._spaces.space import DECODE_ERRORS, Opaque
from trialyard._spaces.values import decode_info
from trialyard._store.decoding import as_json
from trialyard._store.history import History, side_data
from trialyard._store.outlines import (
    ATTRIBUTIONS,
    EXTRAS,
    NUMBER,
    STEPPED,
    TickOutline,
    column_starts,
)

_blank = object.__new__  # the constructor takes as long as all the decoding of a row


@dataclass(slots=True, kw_only=True)
class Transition:
    """One action of one actor, with its observation, its reward and what followed."""

    trial: str
    tick: int
    actor: str
    observation: Any
    action: Any
    """What was played."""
    reward: float
    """All that the actor earned from this action until its next one, from a coach too."""
    next_observation: Any = None
    """The one that it next acted on, or its last. None if the trial ended hard before any came."""
    terminated: bool = False
    truncated: bool = False
    """Also true for the last action of a trial that ended hard."""
    info: dict[str, Any] = field(default_factory=dict)
    """That of `next_observation`."""
    action_info: dict[str, Any] = field(default_factory=dict)
    """The actor's own, so after a correction it is about `proposed_action`."""
    parts: dict[str, float] = field(default_factory=dict)
    """How much of `reward` came under each name."""
    task: str | None = None
    sample: int = 0
    variant: dict[str, Any] = field(default_factory=dict)
    """These three are the trial's. Its rows share one `variant`."""
    chosen_by: str = "actor"
    """One of "actor", "coach" or "default", which a model's fallback is too."""
    proposed_action: Any = None
    """The action that a coach replaced. None if it stood, or if the actor had yet to act."""

    def to_json(self) -> dict[str, Any]:
        """The row of `trialyard export OUT.jsonl`."""
        return {each.name: as_json(getattr(self, each.name)) for each in fields(self)}


def transitions(
    history: History,
    ticks: Iterable[TickOutline],
    actors: Sequence[str],
    place: tuple[str, str | None, int, dict[str, Any]],
    has_ended: bool,
) -> Iterator[Transition]:
    """Yield each row once it is complete. An action counts if the environment received it.

    Only these actors' payloads are decoded. `place` is the trial's id, task, sample and variant.
    """
    seats = [_seat(history, name) for name in actors]
    latest: list[Transition | None] = [None] * len(history.spec.actors)
    acted: list[int] = []
    before_acting = [0.0] * len(history.spec.actors)
    parts_before_acting: dict[int, dict[str, float]] = {}
    trial_id, task, sample, variant = place
    for tick in ticks:
        for name, who, seen_at, action_at, info_at, reward_at, read_seen, read_action in seats:
            row, observation = latest[who], None
            if (payload := tick[seen_at]) is not None:
                try:
                    observation = read_seen(payload)
                except DECODE_ERRORS:
                    observation = Opaque(payload)
                if row is not None:
                    row.next_observation = observation
                    if row.info:
                        row.info = {}
            if tick[EXTRAS] and row is not None and who in tick[EXTRAS]:
                _add_extras(row, tick[EXTRAS][who], with_info=payload is not None)
            if (payload := tick[action_at]) is not None and tick[STEPPED]:
                if row is None:
                    earned, parts = before_acting[who], parts_before_acting.get(who, {})
                    acted.append(who)
                else:
                    earned, parts = 0.0, {}
                    yield row
                row = latest[who] = _blank(Transition)
                row.trial, row.tick, row.actor = trial_id, tick[NUMBER], name
                row.observation, row.next_observation, row.info = observation, None, {}
                row.task, row.sample, row.variant = task, sample, variant
                row.parts, row.chosen_by, row.proposed_action = parts, "actor", None
                row.terminated = row.truncated = False
                row.reward = earned + tick[reward_at]
                try:
                    row.action = read_action(payload)
                except DECODE_ERRORS:
                    row.action = Opaque(payload)
                info = tick[info_at]
                try:
                    row.action_info = {} if info is None else decode_info(info)
                except DECODE_ERRORS:
                    row.action_info = side_data(decode_info, info)
            elif row is None:
                before_acting[who] += tick[reward_at]
            else:
                row.reward += tick[reward_at]
            if tick[ATTRIBUTIONS] and (attribution := tick[ATTRIBUTIONS].get(who)):
                parts = parts_before_acting.setdefault(who, {}) if row is None else row.parts
                for part, amount in attribution.parts.items():
                    parts[part] = parts.get(part, 0.0) + amount
                if row is not None and row.tick == tick[NUMBER]:
                    action_type = history.spec.actors[who].action_type
                    row.chosen_by = attribution.chosen_by
                    row.proposed_action = history.types.decode(action_type, attribution.proposal)
    if has_ended:
        for row in sorted(filter(None, map(latest.__getitem__, acted)), key=lambda row: row.tick):
            row.truncated |= not row.terminated
            yield row


def _seat(history: History, name: str) -> tuple[Any, ...]:
    """An actor's name and index, its place in each column of an outline, and its two decoders."""
    actors = history.spec.actors
    who = [each.name for each in actors].index(name)
    places = [start + who for start in column_starts(len(actors))[:4]]
    types = actors[who].observation_type, actors[who].action_type
    return name, who, *places, *map(history.types.decoder, types)


def _add_extras(row: Transition, extras: Extras, with_info: bool) -> None:
    if with_info and extras.info is not None:
        row.info = side_data(decode_info, extras.info)
    if extras.outcome:
        row.terminated, row.truncated = extras.terminated, extras.truncated
