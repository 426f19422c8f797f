"""Conversions between ticks and the datastore's samples."""

from collections import defaultdict
from time import time
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.rewards import COACH_PART, weighted_mean
from trialyard._core.ticks import ACTIVE, IDLE, Message, Reward, Tick
from trialyard._rpc.datastore.logged_trial import LoggedTrial
from trialyard._store.history import PlacedTick, observed, rewards_for
from trialyard._store.reads.following import ListedTrial
from trialyard._wire import cogment_pb2
from trialyard._wire import datastore_pb2 as wire

_FIELD_PREFIX = "STORED_TRIAL_SAMPLE_FIELD_"
_FIELDS = {
    number: name.removeprefix(_FIELD_PREFIX).lower()
    for name, number in wire.StoredTrialSampleField.items()
}
"""Each is named as in `StoredTrialActorSample`."""


class SampleMaker:
    """Makes the samples of one trial, with the actors and fields that a request selects."""

    def __init__(self, trial: ListedTrial, request: wire.RetrieveSamplesRequest) -> None:
        self._trial = trial
        spec = trial.spec
        self._chosen = [
            who
            for who, actor in enumerate(spec.actors)
            if actor.name in (request.actor_names or [actor.name])
            and actor.actor_class in (request.actor_classes or [actor.actor_class])
            and actor.implementation in (request.actor_implementations or [actor.implementation])
        ]
        self._fields = {_FIELDS.get(each) for each in request.selected_sample_fields or _FIELDS}
        self._indexes = {actor.name: who for who, actor in enumerate(spec.actors)}
        self._coaches = {coach.name for coach in spec.coaches}

    def sample(self, placed: PlacedTick, *, is_last: bool) -> wire.StoredTrialSample:
        (tick, late, dismissed), fields = placed, self._fields
        sample = wire.StoredTrialSample(
            user_id=self._trial.spec.logged_by,
            trial_id=self._trial.id,
            tick_id=tick.number,
            timestamp=int(tick.opened_at * 1e9),
            state=cogment_pb2.ENDED if is_last else cogment_pb2.RUNNING,
        )
        entries = {who: sample.actor_samples.add(actor=who) for who in self._chosen}
        places: dict[bytes, int] = {}

        def place(payload: bytes) -> int:
            return places.setdefault(payload, len(places))

        def add(kind: str, sender: int, receiver: int, data: bytes | None, **values: float) -> None:
            for who, field in ((receiver, f"received_{kind}"), (sender, f"sent_{kind}")):
                if who in entries and field in fields:
                    items = getattr(entries[who], field)
                    item = items.add(sender=sender, receiver=receiver, **values)
                    if data is not None:
                        setattr(item, "user_data" if kind == "rewards" else "payload", place(data))

        seen, _ = observed(tick, dismissed)
        for who, entry in entries.items():
            if "observation" in fields and (payload := seen[who]) is not None:
                entry.observation = place(payload)
            # Cogment's readers count on an empty action for one that never came, and in the last
            # sample. An actor that was not asked has none, since an empty one reads as a move.
            if "action" in fields and (tick.statuses[who] != IDLE or is_last):
                entry.action = place(tick.actions[who] or b"")
        sources = defaultdict(list)
        for each in rewards_for(tick, late):
            sender = self._indexes.get(each.sender, ENVIRONMENT)
            values = {"reward": each.value, "confidence": each.confidence}
            for who in each.receivers if each.part != COACH_PART else ():
                sources[who].append(each)
                add("rewards", sender, who, each.user_data, **values)
        for who in sources.keys() & entries.keys() if "reward" in fields else ():
            entries[who].reward = weighted_mean(sources[who])
        for message in tick.messages:
            sender = self._indexes.get(message.sender, ENVIRONMENT)
            for who in message.receivers if message.sender not in self._coaches else ():
                if who < len(seen):  # or else it is a coach, for which a sample has no place
                    add("messages", sender, who, message.payload)
        sample.payloads.extend(places)
        return sample


def add_sample(trial: LoggedTrial, sample: wire.StoredTrialSample) -> None:
    """Add a sample as the trial's next tick. Raises `UsageError` if it is malformed."""
    tick, is_last = trial.new_tick(), sample.state == cogment_pb2.ENDED
    tick.number, tick.opened_at = sample.tick_id, sample.timestamp / 1e9 or time()
    try:
        _fill(tick, sample, trial.cast.names, is_last)
    except KeyError as error:
        raise UsageError(
            f'The sample of tick {sample.tick_id} of trial "{trial.id}" has the index {error}, '
            "where it has no such actor or payload."
        ) from None
    trial.add(tick, is_last=is_last)


def _fill(tick: Tick, sample: wire.StoredTrialSample, cast: tuple[str, ...], is_last: bool) -> None:
    assert tick.observations
    payloads, actors = dict(enumerate(sample.payloads)), dict(enumerate(cast[:-1]))
    names = actors | {ENVIRONMENT: cast[-1]}
    for entry in sample.actor_samples:
        who, name = entry.actor, actors[entry.actor]
        if entry.HasField("observation"):
            tick.observations.payloads[who] = payloads[entry.observation]
        if entry.HasField("action") and (payloads[entry.action] or not is_last):
            tick.statuses[who], tick.actions[who] = ACTIVE, payloads[entry.action]
        if entry.HasField("reward") and not entry.received_rewards:
            tick.rewards.append(Reward(cast[-1], tick.number, entry.reward, 1, None, name, (who,)))
    merged = {each.receivers[0] for each in tick.rewards}
    for sender, who, item in _exchanged(sample, "rewards"):
        if who not in merged:
            data = payloads[item.user_data] if item.HasField("user_data") else None
            values = item.reward, item.confidence, data
            receivers = () if who == ENVIRONMENT else (who,)
            tick.rewards.append(Reward(names[sender], tick.number, *values, names[who], receivers))
    for sender, who, item in _exchanged(sample, "messages"):
        payload = payloads[item.payload]
        tick.messages.append(Message(names[sender], tick.number, payload, names[who], (who,)))


def _exchanged(sample: wire.StoredTrialSample, kind: str) -> list[tuple[int, int, Any]]:
    """List each reward or message once, with its sender and receiver, though both may have it."""
    entries = sample.actor_samples
    received = [(i.sender, e.actor, i) for e in entries for i in getattr(e, f"received_{kind}")]
    routes = {each[:2] for each in received}
    sent = [(e.actor, i.receiver, i) for e in entries for i in getattr(e, f"sent_{kind}")]
    return received + [each for each in sent if each[:2] not in routes]
