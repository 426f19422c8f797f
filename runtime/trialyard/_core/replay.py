"""A trial whose first ticks, or all of them, are played by a record in place of its actors."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from trialyard._base.errors import TrialyardError
from trialyard._base.limits import Limits
from trialyard._core import faults
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.spec import TrialSpec
from trialyard._core.stages import CLOSING, GONE
from trialyard._core.ticks import DEFAULT, NOW, UNAVAILABLE, Message, ObservationSet, Reward, Tick
from trialyard._core.trial import Rules

_SPARE_SECONDS = 2.0
"""An environment that moved on by itself gets twice the recorded time to do so again, and this."""


@dataclass(frozen=True, slots=True)
class Divergence:
    """The first thing that an environment does otherwise than in a record."""

    tick: int
    field: str
    """A path such as `observation[ana].board[3]` or `rewards[0].value`, or `error`."""
    recorded: str
    present: str
    """The two values, as short texts."""
    note: str = ""
    """What may explain it, if the record knows."""

    def __str__(self) -> str:
        values = f"recorded {self.recorded}, now {self.present}"
        return f"At tick {self.tick}, {self.field} differs: {values}. {self.note}".rstrip()


class Extent(Enum):
    """How much of a tick two plays can be expected to have in common."""

    WHOLE = auto()
    BEGINNING = auto()
    """As far as the one came that was cut off."""
    OBSERVATIONS = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Script:
    ticks: Callable[[], Generator[Tick, None, None]]
    until: int | None
    """The first tick that the actors play. With None they do not run at all."""
    compare: Callable[[Tick, Tick, Extent], Divergence | None]
    """Takes the recorded tick, then the present one."""
    unasked: frozenset[int] = frozenset()
    """The actors that only watch the replayed ticks."""
    paced: bool = False
    raised: bool = False
    """The record ends where the environment's code failed."""


class ReplayedTrial(Rules):
    def __init__(self, spec: TrialSpec, script: Script, limits: Limits) -> None:
        super().__init__(spec, limits)
        self.divergence: Divergence | None = None
        self.unreadable: TrialyardError | None = None
        self._script = script
        self._alone = script.until is None
        self._record = script.ticks()
        self._present = self.tick
        self._recorded: Tick | None = None
        self._following: Tick | None = self._read() or Tick(0, self._size)
        self._messages: deque[Message] = deque()  # the actors', still to be put in
        self._rewards: list[Reward] = []
        self._patience = 0.0
        self._turn_page()

    @property
    def replaying(self) -> bool:
        return self.replays(self.tick.number)

    def replays(self, number: int) -> bool:
        return self._script.until is None or number < self._script.until

    def record_of(self, number: int) -> Tick | None:
        """For the present tick or the next, if it carries the signals of a recorded one."""
        ticks = self._recorded, self._following
        return next((each for each in ticks if each and each.number == number), None)

    # What the actors themselves send

    def act(self, who: int, number: int, action: bytes, info: bytes | None, now: float) -> None:
        if not self.replaying:
            super().act(who, number, action, info, now)
        elif who != ENVIRONMENT and who in self._awaited and number in (NOW, self.tick.number):
            self._excuse(who, now)

    def reward(
        self,
        who: int,
        target: str,
        number: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
    ) -> None:
        if who == ENVIRONMENT or not self.replaying:
            super().reward(who, target, number, value, confidence, user_data)

    def message(self, who: int, target: str, number: int, payload: bytes) -> None:
        if who == ENVIRONMENT or not self.replaying:
            super().message(who, target, number, payload)
        elif self.tick.observations is None:
            # The record does not say which messages came before the first observations. This does.
            sent = self.cast.names[who], target, payload
            for each in self._messages:
                if (each.sender, each.target, each.payload) == sent:
                    self._messages.remove(each)
                    self._post(each)
                    break

    def _late(self, who: int, now: float) -> None:
        if who == ENVIRONMENT or not self.replaying:
            super()._late(who, now)
        else:
            self._excuse(who, now)

    def _excuse(self, who: int, now: float) -> None:
        self._awaited.remove(who)
        self._active_at = now
        self._move_on(now)

    # Replayed ticks have no pace, and only the record's signals. Others wait for a live tick.

    @property
    def next_to_open(self) -> int:
        return max(super().next_to_open, self._script.until or 0)

    @property
    def _on_the_clock(self) -> bool:
        return not self.replaying and super()._on_the_clock

    def _start_pace(self, now: float) -> None:
        if not self.replaying:
            super()._start_pace(now)

    def _open_when_due(self, now: float) -> None:
        self._catch_up()
        if not self.replaying:
            super()._open_when_due(now)
        elif self._stop_reason or not self._holds:
            self._open_tick(now)

    # Ticks

    def begin(self, now: float) -> None:
        super().begin(now)
        assert self._recorded is not None
        if self._alone and self._recorded.observations is None and not self._script.raised:
            self._leave_off(now)
        elif self._alone:
            self._move_on(now)

    def _contact(self, who: int, now: float) -> None:
        if who != ENVIRONMENT and self._alone:
            self._presence[who] = GONE
            self._forget(who, faults.RETURNED)
        else:
            super()._contact(who, now)

    def ready(self, who: int, now: float) -> None:
        super().ready(who, now)
        if who == ENVIRONMENT and self.tick.observations is None:  # it may wait for a message
            self._put_in_messages(
                lambda each: not each.after_actions and (self._alone or each.receivers == (who,))
            )

    def _open_tick(self, now: float) -> None:
        self._catch_up()
        recorded, seen = self._recorded, self.tick.observations
        if not self.replaying:
            super()._open_tick(now)
            return
        if recorded is None or (self._alone and self.divergence):
            self._leave_off(now)
            return
        assert seen is not None
        acting = seen.acting
        asked = self.cast.remaining if acting is None else acting
        if asked:
            self._wait_for_environment(recorded, now)
        unasked = range(self._size) if self._alone else self._script.unasked
        seen.acting = tuple(who for who in asked if who not in unasked)
        self._announce(recorded.signals)
        super()._open_tick(now)
        seen.acting = acting
        self._put_in_messages(lambda each: not each.after_actions)
        for who, actor in enumerate(self.spec.actors):
            timed_out = actor.optional and actor.response_timeout and not self._script.paced
            if recorded.statuses[who] in (DEFAULT, UNAVAILABLE) and not timed_out:
                self._awaited.discard(who)  # it was silent then, and nothing would end the wait

    def _wait_for_environment(self, recorded: Tick, now: float) -> None:
        """Keep the tick open while the environment's code runs on, as it did while actors thought.

        If the recorded tick had no step and yet was not the last, or ended in a crash, then the
        environment went on without the actions, and must be given the time to do so again.
        """
        seconds = 0.0
        if not recorded.stepped and self._following:
            seconds = 2 * max(self._following.opened_at - recorded.opened_at, 0) + _SPARE_SECONDS
        elif not recorded.stepped and self._script.raised:
            seconds = _SPARE_SECONDS
        self._awaited.add(ENVIRONMENT)
        self._patience = now + seconds
        self._wake_by(self._patience)

    def _deadlines(self) -> Iterator[tuple[float, Callable[[int, float], None], int]]:
        if ENVIRONMENT not in self._awaited:
            yield from super()._deadlines()
            return
        yield self._patience, self._excuse, ENVIRONMENT
        yield from (each for each in super()._deadlines() if each[2] != ENVIRONMENT)

    def _close_tick(self, now: float) -> None:
        if not self.replaying or self.failure:
            super()._close_tick(now)
            return
        if self._alone and not (self._following or self._script.raised):
            self._leave_off(now)
            return
        if self._alone and self._following and Outcome.STOPPED in _outcomes(self._following):
            self._stop_reason = "The recorded trial was stopped here."
        self._put_in_actions()
        super()._close_tick(now)
        self._put_in_messages(lambda each: True)

    def _accept_early_observations(self, who: int, now: float) -> bool:
        accepted = super()._accept_early_observations(who, now)
        if accepted and self.replaying and self.tick.observations:
            self._put_in_actions()
        return accepted

    def _send_final_observations(self, observations: ObservationSet, now: float) -> None:
        self._catch_up()
        if self.replaying and self._recorded:
            self._announce(self._recorded.signals)
        super()._send_final_observations(observations, now)
        if self._alone:
            self._put_in_actions()

    def _leave_off(self, now: float) -> None:
        reason = str(self.unreadable or "There is no more to replay.")
        self._end_hard(Ending(Outcome.FAILED if self.unreadable else Outcome.STOPPED, reason), now)

    def _finish(self) -> None:
        self._catch_up()
        self._judge(cut_off=self._phase < CLOSING)
        self._record.close()
        super()._finish()

    # The record

    def _put_in_actions(self) -> None:
        """And all that the actors sent before them."""
        tick, recorded = self.tick, self._recorded
        if recorded is None:
            return
        tick.actions, tick.statuses = list(recorded.actions), list(recorded.statuses)
        tick.action_info = recorded.action_info
        self._put_in_messages(lambda each: not each.after_actions)
        while self._rewards:
            tick.rewards.append(reward := self._rewards.pop())
            self.ledger.add(reward, reward.value * reward.confidence)

    def _put_in_messages(self, is_due: Callable[[Message], bool]) -> None:
        while self._messages and is_due(self._messages[0]):
            self._post(self._messages.popleft())

    def _catch_up(self) -> None:
        if self._present is not self.tick:
            self._judge(cut_off=False)
            self._present = self.tick
            self._turn_page()

    def _turn_page(self) -> None:
        recorded = self._recorded = self._following
        self._messages, self._rewards = deque(), []
        if recorded is None or not self.replaying:
            if recorded:  # the first live tick starts as it did in the parent
                self.pace.signal(recorded.signals)
            self._following = None
            self._record.close()
            return
        self._following = self._read()
        environment = self.spec.environment.name
        self._messages.extend(each for each in recorded.messages if each.sender != environment)
        self._rewards = [each for each in reversed(recorded.rewards) if each.sender != environment]

    def _read(self) -> Tick | None:
        try:
            return next(self._record, None)
        except TrialyardError as error:
            self.unreadable = error
            return None

    def _judge(self, *, cut_off: bool) -> None:
        """Compare the tick that is now complete with the recorded one."""
        recorded, present, script = self._recorded, self._present, self._script
        if recorded is None or self.divergence:
            return
        record_cut_off = not (self._following or _is_last(recorded))
        if present.number == script.until:
            if _is_cut_short(recorded) or _is_cut_short(present):
                return  # a fork may go on where its parent was made to end, or the other way round
            extent = Extent.OBSERVATIONS
        elif record_cut_off and script.raised and self.failure and self._alone:
            extent = Extent.WHOLE
        else:
            extent = Extent.BEGINNING if cut_off or record_cut_off else Extent.WHOLE
        self.divergence = script.compare(recorded, present, extent)
        if self.divergence and not self._alone:
            self.warnings.add(
                f"The environment no longer plays as it did in the parent trial. {self.divergence}"
            )


def _outcomes(tick: Tick) -> set[Outcome]:
    extras = (tick.observations and tick.observations.extras) or {}
    return {each.outcome for each in extras.values() if each.outcome}


def _is_last(tick: Tick) -> bool:
    return bool(_outcomes(tick) or (tick.observations and tick.observations.final))


def _is_cut_short(tick: Tick) -> bool:
    return not _outcomes(tick).isdisjoint({Outcome.STOPPED, Outcome.TRUNCATED})
