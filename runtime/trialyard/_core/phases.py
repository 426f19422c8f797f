"""How one trial moves from phase to phase. `trial.py` has the events that move it."""

from typing import Final

from trialyard._base.faults import Fault
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import (
    Announce,
    Contact,
    DeliverActions,
    Delivery,
    Observe,
    Release,
)
from trialyard._core.observations import ending_of, last_extras
from trialyard._core.outcomes import Ending, Outcome, TrialState
from trialyard._core.stages import (
    ACTING,
    CLOSING,
    CONTACTED,
    DONE,
    FINISHING,
    GATHERING,
    GONE,
    HELD,
    LEAVING,
    OVER,
    PLAYING,
    RELEASED,
    STEPPING,
)
from trialyard._core.standing import Standing
from trialyard._core.ticks import (
    ACT,
    AWAITED,
    DEFAULT,
    LAST,
    UNAVAILABLE,
    VIEW,
    Extras,
    ObservationSet,
    SentSignal,
)

ENVIRONMENT_ACK_SECONDS: Final = 60.0
ACTOR_ACK_SECONDS: Final = 30.0
LEAVING_SECONDS: Final = 2.0
"""How long a trial waits for its participants' code to return, to learn of a late crash."""


class Phases(Standing):
    def _move_on(self, now: float) -> None:
        """Leave the current phase if it no longer waits for anything."""
        if self._phase == GATHERING and not self.awaited:
            self._phase = STEPPING
            self._contact(ENVIRONMENT, now)
        elif self._phase == HELD:
            self._open_when_due(now)
        elif self._phase == ACTING and not self._awaited:
            self._close_tick(now)
        elif self._phase == CLOSING and FINISHING not in self._presence:
            self._phase = LEAVING
            for who in self._having(DONE):
                self._release(who, now)
        if self._phase == LEAVING and RELEASED not in self._presence:
            self._finish()

    def _contact(self, who: int, now: float) -> None:
        self._presence[who] = CONTACTED
        self._allow(who, self._participants[who].connection_timeout, now)
        self.effects.append(Contact(who))

    # Ticks

    def _open_when_due(self, now: float) -> None:
        if not self._stop_reason and now < self.pace.opens_at:
            self._wake_by(self.pace.opens_at)
        elif self._stop_reason or not self._holds:
            self._open_tick(now)

    def _open_tick(self, now: float) -> None:
        tick = self.tick
        observations = tick.observations
        assert observations is not None
        payloads, acting, extras = observations.payloads, observations.acting, observations.extras
        was_held = self._phase == HELD
        self._phase = ACTING
        if self.pace.engaged:
            self._start_pace(now)
        tick.opened_at = self._opened_at = self._asked_at = self._active_at = now
        deliveries: list[Delivery] = []
        presence, ledger = self._presence, self.ledger
        for who in self.cast.remaining:
            if (payload := payloads[who]) is None:
                continue
            role = ACT if acting is None or who in acting else VIEW
            if presence[who] != PLAYING:
                if role == ACT:
                    self._stand_in_for(who, self._lost[who])
                continue
            if role == ACT:
                tick.statuses[who] = AWAITED
                self._awaited.add(who)
            # What came for this tick while it was held must still merge with what is yet to come.
            rewards = ledger.take_before(who, tick.number) if was_held else ledger.take(who)
            deliveries.append(
                (who, payload, role, rewards, None if extras is None else extras.get(who))
            )
        self.effects.append(Observe(tick.number, deliveries))
        if not self._awaited:
            self._close_tick(now)
        elif now + self._shortest_wait < self._alarm:
            self._wake_by(now + self._shortest_wait)

    def _start_pace(self, now: float) -> None:
        self._announce(self.pace.open(now))
        if self._on_the_clock:
            self._wake_by(self.pace.closes_at)

    def _announce(self, signals: tuple[SentSignal, ...]) -> None:
        self.tick.signals = signals
        for signal in signals:
            addressed = (*signal.receivers, ENVIRONMENT)
            listening = [who for who in addressed if self._presence[who] == PLAYING]
            self.effects.append(Announce(signal, listening))

    def _stand_in_for(self, who: int, fault: Fault) -> None:
        """Deal with an actor that was asked to act and will not."""
        self._substitute(who, defaulted=self.spec.actors[who].optional)
        self._blame(who, fault)

    def _substitute(self, who: int, defaulted: bool) -> None:
        self._awaited.discard(who)
        action = self.tick.actions[who] = (
            self.spec.actors[who].default_action if defaulted else None
        )
        self.tick.statuses[who] = UNAVAILABLE if action is None else DEFAULT
        self.meters[who].defaults += action is not None

    def _close_tick(self, now: float) -> None:
        if self.failure:
            self._fail(now)
            return
        self._phase = STEPPING
        self._asked_at = now
        if self.pace.interval:  # time spent on the pace is no inactivity
            self._active_at = now
        self.steps += 1
        self.tick.stepped = True
        if self._stop_reason or self.steps == self.spec.max_ticks:
            self._last_step = self._cut_off(self.steps)
            self._enter(TrialState.TERMINATING)
        self.effects.append(DeliverActions(self.tick, self._last_step is not None))
        if now + self._shortest_wait < self._alarm:
            self._wake_by(now + self._shortest_wait)

    def _cut_off(self, ticks: int) -> Ending | None:
        if self._stop_reason:
            return Ending(Outcome.STOPPED, self._stop_reason)
        if 0 < (limit := self.spec.max_ticks) <= ticks:
            return Ending(Outcome.TRUNCATED, f"The trial reached its limit, max_ticks: {limit}.")
        return None

    # Losing a participant

    def _lose(self, who: int, fault: Fault, now: float) -> None:
        self.meters[who].note(fault)
        self._blame(who, fault)
        if self._presence[who] != GONE:
            self._presence[who] = GONE
            self.effects.append(Release(who, Ending(Outcome.FAILED, str(self._named(who, fault)))))
        if who != ENVIRONMENT:
            self._forget(who, fault)
        if self.failure and (who == ENVIRONMENT or self._phase != ACTING):
            self._fail(now)
        else:
            self._move_on(now)

    def _forget(self, actor: int, fault: Fault) -> None:
        self._lost[actor] = fault
        self._due.pop(actor, None)
        self._holds.pop(actor, None)
        self._mail.pop(actor, None)
        self.ledger.close(actor)
        if actor in self._awaited:
            self._stand_in_for(actor, fault)

    # Ending

    def _send_final_observations(self, observations: ObservationSet, now: float) -> None:
        self.ending = ending_of(observations, self._last_step)
        self._phase = CLOSING
        self.tick.opened_at = now
        self._start_pace(now)
        self._enter(TrialState.TERMINATING)
        self._presence[ENVIRONMENT] = FINISHING
        self._allow(ENVIRONMENT, ENVIRONMENT_ACK_SECONDS, now)
        observations.extras = last_extras(observations, self.ending, self.cast)
        deliveries = [
            self._last_delivery(who, observations.payloads[who], extras, now)
            for who, extras in observations.extras.items()
            if self._presence[who] == PLAYING
        ]
        self.effects.append(Observe(self.tick.number, deliveries))

    def _last_delivery(
        self, who: int, payload: bytes | None, extras: Extras, now: float
    ) -> Delivery:
        self._presence[who] = FINISHING
        self._holds.pop(who, None)
        self._allow(who, ACTOR_ACK_SECONDS, now)
        return who, payload, LAST, self.ledger.take(who), extras

    def _release(self, who: int, now: float) -> None:
        self._presence[who] = RELEASED
        self._allow(who, LEAVING_SECONDS, now)
        rewards = () if who == ENVIRONMENT else self.ledger.take(who)
        self.effects.append(Release(who, self._ending_for(who), rewards))

    def _ending_for(self, who: int) -> Ending:
        ending = self._farewells.get(who, self.ending)
        assert ending is not None
        return ending

    def _fail(self, now: float) -> None:
        self._end_hard(Ending(Outcome.FAILED, str(self.failure)), now)

    def _end_hard(self, ending: Ending, now: float) -> None:
        if self._phase == OVER:
            return
        self.ending = self.ending or ending
        if self.state is TrialState.RUNNING:
            self._enter(TrialState.TERMINATING)
        for who in self._having(*range(CONTACTED, RELEASED)):
            self.effects.append(Release(who, self._ending_for(who)))
        self._finish()

    def _finish(self) -> None:
        self._phase = OVER
        self._presence = [GONE] * len(self._presence)
        self._awaited.clear()
        self._holds.clear()
        self._due.clear()
        self.effects.append(self.tick)
        self._enter(TrialState.ENDED)
