"""The conversion of a datalog's samples into the ticks of a logged trial."""

from time import time

from trialyard._core.ticks import ACTIVE, DEFAULT, NO_TICK, NOW, UNAVAILABLE, Message, Reward, Tick
from trialyard._links.cogment import messages
from trialyard._links.cogment.sample_notes import read_notes
from trialyard._rpc.datastore.logged_trial import LoggedTrial
from trialyard._wire import cogment_pb2 as wire


class DatalogReader:
    """Adds the samples of one datalog stream to its trial."""

    def __init__(self, trial: LoggedTrial) -> None:
        self._trial = trial
        self._held: Tick | None = None
        """With `info` excluded, only what follows a sample tells whether it was the last."""
        self.holds_last_tick = False
        """Whether the held sample shows that its tick was never played, as a last one is not."""

    def add(self, sample: wire.DatalogSample) -> None:
        trial, info = self._trial, sample.info
        if not sample.HasField("info"):
            if self._is_late(sample):
                trial.add_late(_rewards(sample, trial, trial.count))
            else:
                self._release(is_last=False)
                self._held = _tick(sample, trial)
                self.holds_last_tick = self._shows_the_end(sample)
        elif info.out_of_sync:
            trial.add_late(_rewards(sample, trial, info.tick_id))
        else:
            tick = _tick(sample, trial)
            tick.number = info.tick_id
            trial.add(tick, is_last=info.state == wire.ENDED, told=read_notes(info, tick))

    @property
    def holds_tick(self) -> bool:
        """Whether `end` would add a last tick, and so end the trial well."""
        return self._held is not None

    def end(self) -> None:
        """The sender has closed the stream."""
        self._release(is_last=True)

    def _release(self, *, is_last: bool) -> None:
        held, self._held = self._held, None
        if held:
            self._trial.add(held, is_last=is_last)

    def _shows_the_end(self, sample: wire.DatalogSample) -> bool:
        """Whether an action is missing, with no mark to say why."""
        excluded = {name.lower() for name in self._trial.spec.datalog.exclude_fields}
        missing = {who for who, action in enumerate(sample.actions) if action.tick_id == NO_TICK}
        has_marks = excluded.isdisjoint({"default_actors", "unavailable_actors"})
        return has_marks and bool(missing - {*sample.default_actors, *sample.unavailable_actors})

    def _is_late(self, sample: wire.DatalogSample) -> bool:
        """Whether a sample with no `info` has nothing but rewards for earlier ticks."""
        number = self._trial.count + (self._held is not None)
        only_rewards = [field.name for field, _ in sample.ListFields()] == ["rewards"]
        return only_rewards and all(0 <= each.tick_id < number for each in sample.rewards)


def _tick(sample: wire.DatalogSample, trial: LoggedTrial) -> Tick:
    tick = trial.new_tick()
    assert tick.observations
    tick.opened_at = (sample.info.timestamp or sample.observations.timestamp) / 1e9 or time()
    seen, actions = dict(enumerate(messages.payloads_of(sample.observations))), sample.actions
    defaults, unavailable = set(sample.default_actors), set(sample.unavailable_actors)
    for who, actor in enumerate(trial.spec.actors):
        tick.observations.payloads[who] = seen.get(who)
        if who in defaults:
            tick.statuses[who], tick.actions[who] = DEFAULT, actor.default_action or b""
        elif who in unavailable:
            tick.statuses[who] = UNAVAILABLE
        elif who < len(actions) and actions[who].tick_id != NO_TICK:
            tick.statuses[who], tick.actions[who] = ACTIVE, actions[who].content
    tick.rewards = _rewards(sample, trial, tick.number)
    tick.messages = [
        Message(
            each.sender_name,
            tick.number,
            each.payload.SerializeToString(),
            each.receiver_name,
            trial.cast.message_receivers(each.receiver_name) or (),
        )
        for each in sample.messages
    ]
    return tick


def _rewards(sample: wire.DatalogSample, trial: LoggedTrial, number: int) -> list[Reward]:
    rewards = []
    for logged in sample.rewards:
        for source in messages.sources_of(logged):
            source.tick = number if source.tick == NOW else source.tick
            source.target = logged.receiver_name
            source.receivers = trial.cast.targets.get(source.target, ())
            rewards.append(source)
    return rewards
