"""`CoachedRules`: what coaches add to the rules. A trial without one runs none of this.

A coach is a participant whose index comes after the actors'. It is in no cast, so no target reaches
it. It gets a copy of all that its seat gets, but the observation of a tick on which the seat must
act is held back until it can go with the proposal.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import Delivery, Observe, Overrule
from trialyard._core.faults import with_sender
from trialyard._core.outcomes import Ending
from trialyard._core.replay import Replay
from trialyard._core.rewards import COACH_PART, CoachedLedger
from trialyard._core.rules import ACTING, HELD, OVER, PLAYING, Expiry, Rules
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    DEFAULT,
    NOW,
    VIEW,
    Dismissal,
    Extras,
    ObservationSet,
    Tick,
)


def rules_for(
    spec: TrialSpec, limits: Limits = DEFAULT_LIMITS, replay: Replay | None = None
) -> Rules:
    return (CoachedRules if spec.coaches else Rules)(spec, limits, replay)


class CoachedRules(Rules):
    """The rules of a trial with coaches.

    From the opening of a tick, the coach of each seat that must act is among the awaited.
    """

    __slots__ = ("_answers", "_asked", "_coach_of", "_proposals", "_seat_of", "_unasked")

    def __init__(
        self, spec: TrialSpec, limits: Limits = DEFAULT_LIMITS, replay: Replay | None = None
    ) -> None:
        super().__init__(spec, limits, replay)
        self._coach_of = spec.coach_of
        self._seat_of = {coach: seat for seat, coach in self._coach_of.items()}
        self.ledger = CoachedLedger(self._size, self._coach_of)

        # These are about the open tick.
        self._unasked: dict[int, Delivery] = {}  # by coach: what is held back
        self._asked: dict[int, float] = {}  # by coach: when it was asked
        self._proposals: dict[int, bytes] = {}  # by seat: what the actor sent
        self._answers: dict[int, bytes] = {}  # by seat: what its coach gave instead

    @property
    def awaited(self) -> frozenset[int | str]:
        return super().awaited.difference(self._unasked)

    # What a coach is shown

    def _audience(self, receivers: Sequence[int]) -> Sequence[int]:
        return (*receivers, *(self._coach_of[who] for who in receivers if who in self._coach_of))

    def _open_tick(self, now: float) -> None:
        tick, cue, views = self.tick, self._cue, list[Delivery]()
        observations = tick.observations
        assert observations is not None
        for seat, coach in self._coach_of.items():
            if seat in self.cast.dismissed or (payload := observations.payloads[seat]) is None:
                continue
            must_act = observations.acting is None or seat in observations.acting
            if self._stages[coach] != PLAYING:
                if must_act:
                    self._stand_in_for(coach, self._lost[coach])
                continue
            if self._phase == HELD:
                rewards = self.ledger.take_before(coach, tick.number)
            else:
                rewards = self.ledger.take(coach)
            view = coach, payload, VIEW, rewards, (observations.extras or {}).get(seat)
            if must_act and not (cue and coach in cue.unasked):
                self._unasked[coach] = view
                self._awaited.add(coach)
            else:
                views.append(view)
        super()._open_tick(now)
        if views and self._phase != OVER:  # after the tick's signals, which ride on them
            self.effects.append(Observe(tick.number, views))
        if self._unasked and self._is_on_the_clock:
            self._timers.wake_by(self._half_time)
        self._move_on(now)

    def _send_off(self, who: int, dismissal: Dismissal, ending: Ending, now: float) -> None:
        super()._send_off(who, dismissal, ending, now)
        if (coach := self._coach_of.get(who)) is not None:
            if who in self._awaited:  # it will not act, so there is nothing to replace
                self._answers.pop(who, None)
            self._excuse(coach)
            super()._send_off(coach, dismissal, ending, now)

    def _send_final_observations(self, observations: ObservationSet, now: float) -> None:
        super()._send_final_observations(observations, now)
        deliveries = [
            self._last_delivery(coach, observations.payloads[seat], extras, now)
            for seat, extras in (observations.extras or {}).items()
            if (coach := self._coach_of.get(seat)) is not None and self._stages[coach] == PLAYING
        ]
        self.effects.append(Observe(self.tick.number, deliveries))

    # Asking

    def _move_on(self, now: float) -> None:
        if self._phase == ACTING and self.failure:  # no action of this tick will be played
            for coach in self._seat_of:
                self._excuse(coach)
        for coach in [each for each in self._unasked if self._seat_of[each] not in self._awaited]:
            self._ask(coach, now)
        super()._move_on(now)

    def _ask(self, coach: int, now: float) -> None:
        _, payload, _, rewards, extras = self._unasked.pop(coach)
        seat = self._seat_of[coach]
        proposal = _proposal(self._cue.recorded, seat) if self._cue else self._proposals.get(seat)
        extras = replace(extras or Extras(), proposal=proposal)
        self.effects.append(Observe(self.tick.number, [(coach, payload, ACT, rewards, extras)]))
        self._asked[coach] = now
        if timeout := self.participants[coach].response_timeout:
            self._timers.wake_by(now + timeout)

    def _excuse(self, coach: int) -> None:
        """Stop waiting for a coach. If it has yet to see the tick, it gets a view."""
        self._awaited.discard(coach)
        if (view := self._unasked.pop(coach, None)) and self._stages[coach] == PLAYING:
            self.effects.append(Observe(self.tick.number, [view]))

    # Answers

    def act(self, who: int, number: int, action: bytes, info: bytes | None, now: float) -> None:
        if who in self._seat_of:
            self._answer(who, number, action, info, now)
            return
        was_awaited = who in self._awaited
        if was_awaited and who in self._coach_of and self._is_open(number):
            self._proposals[who] = action
        super().act(who, number, action, info, now)
        if (coach := self._coach_of.get(who)) in self._unasked and who not in self._awaited:
            self._ask(coach, now)

    def accept(self, who: int, number: int, info: bytes | None, now: float) -> None:
        if who in self._seat_of:
            self._answer(who, number, None, info, now)
        else:
            super().accept(who, number, info, now)

    def _is_open(self, number: int) -> bool:
        return number in (self.tick.number, NOW)

    def _answer(
        self, coach: int, number: int, action: bytes | None, info: bytes | None, now: float
    ) -> None:
        if coach not in self._awaited or coach in self._unasked or not self._is_open(number):
            return  # its silence has been taken as its answer
        if self._cue is None:
            tick, seat = self.tick, self._seat_of[coach]
            if action is not None:
                self._answers[seat] = action
            if info is not None:
                tick.coach_info = tick.coach_info or {}
                tick.coach_info[seat] = info
            self.meters[coach].latencies.append(now - self._asked[coach])
        self._awaited.remove(coach)
        self._timers.active_at = now
        if not self._awaited:
            self._move_on(now)

    def mark_default(self, who: int, reason: str) -> None:
        super().mark_default(who, reason)
        if who in (self.tick.corrections or ()):  # the fallback closed the tick, and was replaced
            self._mark_active(who)

    def _mark_active(self, seat: int) -> None:
        self.meters[seat].defaults -= self.tick.statuses[seat] == DEFAULT
        self.tick.statuses[seat] = ACTIVE

    def reward(
        self,
        who: int,
        target: str,
        number: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
        part: str = "",
    ) -> None:
        if (seat := self._seat_of.get(who)) is None:
            super().reward(who, target, number, value, confidence, user_data, part)
        elif target == self._names[seat]:
            super().reward(who, target, number, value, confidence, user_data, COACH_PART)
        else:
            self._drop(who, "a reward for another than the actor that it coaches")

    def _may_add_part(self, who: int, part: str) -> bool:
        return who in self._seat_of or super()._may_add_part(who, part)

    def message(self, who: int, target: str, number: int, payload: bytes) -> None:
        if who in self._seat_of:
            self._drop(who, "a message, which a coach cannot do")
        else:
            super().message(who, target, number, payload)

    # The end of a tick

    def _settle(self) -> None:
        """Put the coaches' actions into the tick, and wait for no more."""
        tick = self.tick
        for seat, action in self._answers.items():
            tick.corrections = tick.corrections or {}
            tick.corrections[seat] = self._proposals.get(seat)
            tick.actions[seat] = action
            self._mark_active(seat)
            if self._stages[seat] == PLAYING:
                self.effects.append(Overrule(seat, tick.number, action))
        for coach in self._seat_of:
            self._excuse(coach)
        self._asked.clear()
        self._proposals.clear()
        self._answers.clear()

    def _close_tick(self, now: float) -> None:
        self._settle()
        super()._close_tick(now)

    def _accept_early_observations(self, who: int, now: float) -> bool:
        is_accepted = super()._accept_early_observations(who, now)
        if who == ENVIRONMENT:
            self._settle()
        return is_accepted

    def _finish(self) -> None:
        self._unasked.clear()
        self._settle()
        super()._finish()

    # Deadlines and failures

    @property
    def _half_time(self) -> float:
        return self.pace.closes_at - self.pace.interval / 2

    def _deadlines(self) -> Iterator[Expiry]:
        if self._is_on_the_clock:
            yield from ((self._half_time, self._ask, coach) for coach in self._unasked)
        yield from super()._deadlines()

    def _asked_at(self, who: int) -> float:
        return max(self._timers.asked_at, self._asked.get(who, -inf))

    def postpone(self, seconds: float, now: float) -> None:
        super().postpone(seconds, now)
        self._asked = {coach: min(when + seconds, now) for coach, when in self._asked.items()}

    def _on_missed_tick(self, who: int, now: float) -> None:
        if who in self._seat_of:  # no fault, but a coach that is always too slow should show
            self.meters[who].timeouts += 1
            self._excuse(who)
            self._move_on(now)
        else:
            super()._on_missed_tick(who, now)

    def _lose(self, who: int, fault: Fault, now: float) -> None:
        if who == ENVIRONMENT:  # it knows nothing of coaches
            for seat in self._coach_of.keys() & (self.tick.corrections or {}).keys():
                fault = with_sender(fault, self._names[seat], self._names[self._coach_of[seat]])
        super()._lose(who, fault, now)

    def _stand_in_for(self, who: int, fault: Fault) -> None:
        if who in self._seat_of:
            self._excuse(who)
            self._blame(who, fault)
        else:
            super()._stand_in_for(who, fault)


def _proposal(recorded: Tick, seat: int) -> bytes | None:
    """What the actor proposed on a recorded tick. A default action came from the rules."""
    if recorded.corrections and seat in recorded.corrections:
        return recorded.corrections[seat]
    is_own = recorded.statuses[seat] == ACTIVE or seat in (recorded.action_info or ())
    return recorded.actions[seat] if is_own else None
