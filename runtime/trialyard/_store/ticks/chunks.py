"""The encoding of ticks in their stored form, `trialyard.v1.Chunk`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice

from trialyard._base.extras import require
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import (
    ACTIVE,
    DEFAULT,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Picture,
    Reward,
    SentSignal,
    Tick,
)
from trialyard._store.decoding import Types
from trialyard._store.ticks.compression import decompress
from trialyard._wire import record_pb2 as stored

_OBSERVED, _STEPPED, _FINAL = 1, 2, 4


def encode_chunk(ticks: Sequence[Tick], epoch: float) -> stored.Chunk:
    """Encode consecutive ticks. `epoch` is added to their times, to make Unix times."""
    nobody: list[bytes | None] = [None] * len(ticks[0].statuses)
    places: dict[bytes | None, int] = {None: 0}
    routes: dict[tuple[str, str, tuple[int, ...], str], int] = {}
    rewards = [reward for tick in ticks for reward in tick.rewards]
    chunk = stored.Chunk(
        first_tick=ticks[0].number,
        opened_at=[tick.opened_at and epoch + tick.opened_at for tick in ticks],
        flags=[
            _STEPPED * tick.stepped + (_OBSERVED + _FINAL * seen.final if seen else 0)
            for tick in ticks
            for seen in [tick.observations]
        ],
        reward_counts=[len(tick.rewards) for tick in ticks],
        observation_places=[
            places.setdefault(payload, len(places))
            for tick in ticks
            for payload in (tick.observations.payloads if tick.observations else nobody)
        ],
        observations=[payload for payload in places if payload is not None],
        statuses=[status for tick in ticks for status in tick.statuses],
        actions=[action for tick in ticks for action in tick.actions if action is not None],
        reward_ticks=[reward.tick for reward in rewards],
        reward_route_places=[
            routes.setdefault((each.sender, each.target, each.receivers, each.part), len(routes))
            for each in rewards
        ],
        reward_values=[reward.value for reward in rewards],
        reward_confidences=[reward.confidence for reward in rewards],
    )
    for sender, target, receivers, part in routes:
        chunk.routes.add(sender=sender, target=target, receivers=receivers, part=part)
    with_user_data = any(reward.user_data is not None for reward in rewards)
    for tick in ticks:
        seen = tick.observations
        if (
            (seen and (seen.extras or seen.acting is not None))
            or tick.action_info
            or tick.state is not None
            or tick.has_rare_parts()
            or with_user_data
        ):
            _fill_details(chunk.details.add(), tick)
    return chunk


def decode_chunk(data: bytes, spec: TrialSpec, types: Types) -> Iterator[Tick]:
    """Yield the ticks of a serialized chunk, compressed or not. Their times are Unix times."""
    chunk = stored.Chunk.FromString(decompress(data))
    if not chunk.HasField("block"):
        return ticks_in(chunk, len(spec.actors))
    require("gym", "numpy")
    from trialyard._store.ticks.blocks import decode_block

    return decode_block(chunk, spec, types)


def observed_ticks(data: bytes, spec: TrialSpec, types: Types) -> int:
    """Return how many ticks a trial has had observations for, by the end of this chunk."""
    chunk = stored.Chunk.FromString(decompress(data))
    if chunk.HasField("block"):
        return chunk.first_tick + sum(bool(t.observations) for t in decode_chunk(data, spec, types))
    return chunk.first_tick + sum(flags & _OBSERVED for flags in chunk.flags)


def ticks_in(chunk: stored.Chunk, actors: int) -> Iterator[Tick]:
    """The inverse of `encode_chunk`."""
    observations = [None, *chunk.observations]
    routes = [(each.sender, each.target, tuple(each.receivers), each.part) for each in chunk.routes]
    rewards = (
        Reward(routes[place][0], number, value, confidence, None, *routes[place][1:])
        for number, place, value, confidence in zip(
            chunk.reward_ticks,
            chunk.reward_route_places,
            chunk.reward_values,
            chunk.reward_confidences,
            strict=True,
        )
    )
    places, statuses = iter(chunk.observation_places), iter(chunk.statuses)
    actions = iter(chunk.actions)
    details = {each.tick: each for each in chunk.details}
    rows = zip(chunk.opened_at, chunk.flags, chunk.reward_counts, strict=True)
    for number, (opened_at, flags, reward_count) in enumerate(rows, chunk.first_tick):
        tick = Tick(number, actors)
        tick.opened_at, tick.stepped = opened_at, bool(flags & _STEPPED)
        payloads = [observations[place] for place in islice(places, actors)]
        if flags & _OBSERVED:
            tick.observations = ObservationSet(payloads, final=bool(flags & _FINAL))
        tick.statuses = list(islice(statuses, actors))
        tick.actions = [
            next(actions) if each in (ACTIVE, DEFAULT) else None for each in tick.statuses
        ]
        tick.rewards = list(islice(rewards, reward_count))
        if number in details:
            _read_details(details[number], tick)
        yield tick


def _fill_details(details: stored.TickDetails, tick: Tick) -> None:
    details.tick = tick.number
    if seen := tick.observations:
        details.has_acting = seen.acting is not None
        details.acting.extend(who for who in seen.acting or () if 0 <= who < len(tick.statuses))
        details.extras.extend(
            _stored_extras(who, extras)
            for who, extras in (seen.extras or {}).items()
            if 0 <= who < len(tick.statuses)
        )
    for each in tick.dismissals:
        extras = _stored_extras(each.actor, each.extras)
        details.dismissals.add(observation=each.payload, extras=extras, tick=each.tick)
    for message in tick.messages:
        route = stored.Route(
            sender=message.sender, target=message.target, receivers=message.receivers
        )
        details.messages.add(
            route=route, payload=message.payload, after_actions=message.after_actions
        )
    for signal in tick.signals:
        details.signals.add(**asdict(signal))
    details.action_info.update(tick.action_info or {})
    if tick.corrections:
        for who, proposal in tick.corrections.items():
            details.corrections[who].CopyFrom(stored.Correction(proposed_action=proposal))
    if tick.coach_info:
        details.coach_info.update(tick.coach_info)
    for who, info in tick.unplayed_info:
        details.unplayed_info.add(player=who, info=info)
    for place, reward in enumerate(tick.rewards):
        if reward.user_data is not None:
            details.reward_user_data[place] = reward.user_data
    if tick.state is not None:
        details.state = tick.state
    if tick.picture:
        details.picture_type, details.picture = tick.picture.media_type, tick.picture.data


def _read_details(details: stored.TickDetails, tick: Tick) -> None:
    if seen := tick.observations:
        seen.acting = tuple(details.acting) if details.has_acting else None
        seen.extras = {each.actor: _extras(each) for each in details.extras} or None
    tick.dismissals = tuple(
        Dismissal(each.extras.actor, each.observation, _extras(each.extras), each.tick)
        for each in details.dismissals
    )
    tick.messages = [
        Message(
            each.route.sender,
            tick.number,
            each.payload,
            each.route.target,
            tuple(each.route.receivers),
            each.after_actions,
        )
        for each in details.messages
    ]
    tick.signals = tuple(
        SentSignal(
            each.text,
            each.source,
            each.data if each.HasField("data") else None,
            tuple(each.receivers),
        )
        for each in details.signals
    )
    tick.action_info = dict(details.action_info) or None
    if details.corrections:
        tick.corrections = {
            who: each.proposed_action if each.HasField("proposed_action") else None
            for who, each in details.corrections.items()
        }
    if details.coach_info:
        tick.coach_info = dict(details.coach_info)
    if details.unplayed_info:
        tick.unplayed_info = tuple((each.player, each.info) for each in details.unplayed_info)
    for place, user_data in details.reward_user_data.items():
        tick.rewards[place].user_data = user_data
    tick.picture = Picture(details.picture_type, details.picture) if details.picture else None
    tick.state = details.state if details.HasField("state") else None


def _stored_extras(who: int, extras: Extras) -> stored.ObservationExtras:
    return stored.ObservationExtras(
        actor=who,
        info=extras.info,
        choices=extras.choices,
        terminated=extras.terminated,
        truncated=extras.truncated,
        outcome=extras.outcome,
    )


def _extras(extras: stored.ObservationExtras) -> Extras:
    return Extras(
        extras.info if extras.HasField("info") else None,
        extras.choices if extras.HasField("choices") else None,
        extras.terminated,
        extras.truncated,
        Outcome(extras.outcome) if extras.outcome else None,
    )
