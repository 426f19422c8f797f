"""The rules of one trial.

Each public method is an event. It changes the trial and appends to `effects`, which the driver
carries out in order. No event raises: what a peer may not send is dropped with a warning.

`Rules` is built in layers, each calling only those below it: `Standing` holds the state, `Phases`
moves it on, `Timing` takes the events of the clock, and this file those of everyone else.
"""

from collections.abc import Iterable
from math import inf, isfinite

from trialyard._base.endpoints import CLIENT
from trialyard._base.faults import Fault
from trialyard._core import faults
from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import (
    Forward,
    Observe,
)
from trialyard._core.observations import covers_those_asked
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
    PLAYING,
    QUEUED,
    REACHED,
    SENDING,
    STEPPING,
    UNCONTACTED,
)
from trialyard._core.ticks import (
    ACTIVE,
    DEFAULT,
    IDLE,
    NOW,
    Dismissal,
    Message,
    ObservationSet,
    Reward,
    SentSignal,
    Tick,
)
from trialyard._core.timing import Timing


class Rules(Timing):
    # Starting

    def begin(self, now: float) -> None:
        self._phase = GATHERING
        self._enter(TrialState.PENDING)
        self._active_at = now
        for who in range(self._size):
            self._contact(who, now)
        self._wake_by(now + (self.spec.max_inactivity or inf))

    def free_seats(self) -> list[int]:
        """The client seats that can be joined now."""
        return [i for i in self._having(CONTACTED) if self._participants[i].endpoint == CLIENT]

    def vacated_seats(self) -> list[int]:
        """The client seats of optional actors that were lost, while there are ticks to come."""
        if self._phase >= CLOSING or self.failure:
            return []
        lost = ((who, self.spec.actors[who]) for who in self.cast.remaining if who in self._lost)
        return [who for who, actor in lost if actor.optional and actor.endpoint == CLIENT]

    def rejoin(self, who: int) -> None:
        """A vacated seat is taken again. It plays from the next observations on."""
        del self._lost[who]
        self._presence[who] = PLAYING
        self.ledger.reopen(who)

    def reached(self, who: int, now: float) -> None:
        if self._presence[who] == CONTACTED:
            self._presence[who] = REACHED
            if (seconds := self._participants[who].start_timeout) is not None:
                self._allow(who, seconds, now)

    def unreached(self, who: int, now: float) -> None:
        """Its service turned out to take no trials, so the wait for a connection starts again."""
        if self._presence[who] == REACHED:
            self._presence[who] = CONTACTED
            self._allow(who, self._participants[who].connection_timeout, now)

    def ready(self, who: int, now: float) -> None:
        if self._presence[who] not in (CONTACTED, REACHED):
            return
        self._presence[who] = PLAYING
        self._due.pop(who, None)
        self.effects.extend(Forward(message, (who,)) for message in self._mail.pop(who, ()))
        if who == ENVIRONMENT:
            self._asked_at = now
            self._wake_by(now + self._shortest_wait)
        self._move_on(now)

    # Ticks

    def observe(self, who: int, observations: ObservationSet, now: float) -> None:
        due = who == ENVIRONMENT and self._phase == STEPPING and self._presence[who] == PLAYING
        if not due and not self._accept_early_observations(who, now):
            return
        if len(observations.payloads) != self._size or (
            not observations.final
            and (observations.acting is not None or None in observations.payloads)
            and not covers_those_asked(observations, self.cast)
        ):
            self._lose(ENVIRONMENT, faults.MISSING_OBSERVATION, now)
            return
        self.meters[ENVIRONMENT].latencies.append(now - self._asked_at)
        tick = self.tick
        if tick.observations is None:
            self._enter(TrialState.RUNNING)
        else:
            self.effects.append(tick)
            tick = self.tick = Tick(tick.number + 1, self._size)
        tick.observations = observations
        tick.state, self._next_state = self._next_state, None
        if observations.final or self._last_step:
            unaware = not (due or observations.final)
            self._send_final_observations(observations, now)
            if unaware:
                self.done(who, now)
        elif self.pace.engaged or (self._holds and tick.number):
            self._phase = HELD
            self._move_on(now)
        else:
            self._open_tick(now)

    def _accept_early_observations(self, who: int, now: float) -> bool:
        """An environment may move on, or end, without waiting for the actions."""
        if who != ENVIRONMENT:
            self._drop(who, "observations")
            return False
        self.ready(who, now)
        self.done(who, now)  # if it is past its last observations, it has not noticed the end
        if self._phase == HELD:
            self._open_tick(now)
        if self.failure:
            self._fail(now)
        if self._phase == ACTING:  # no step will tell it of the end, so the limit counts its ticks
            self._last_step = self._last_step or self._cut_off(self.tick.number + 1)
        self._awaited.clear()
        return self._presence[who] == PLAYING

    def act(self, who: int, number: int, action: bytes, info: bytes | None, now: float) -> None:
        tick, awaited = self.tick, self._awaited
        if who not in awaited or (number != tick.number and number != NOW):
            if not self.meters[who].missed_in_a_row:
                self._drop(who, f"an action for tick {number} that was not due", "action")
            return
        awaited.remove(who)
        tick.actions[who] = action
        tick.statuses[who] = ACTIVE
        if info is not None:
            if tick.action_info is None:
                tick.action_info = {}
            tick.action_info[who] = info
        self._active_at = now
        meter = self.meters[who]
        meter.latencies.append(now - tick.opened_at)
        meter.missed_in_a_row = 0
        if not awaited:
            self._close_tick(now)

    def mark_default(self, who: int, reason: str) -> None:
        """The action just taken from this actor was its own stand-in for a real one."""
        self.tick.statuses[who] = DEFAULT
        self.meters[who].defaults += 1
        text = faults.fell_back(self.spec.actors[who], self.tick.number, reason)
        self.warnings.add(text, (who, "fallback"))

    def dismiss(self, who: int, dismissal: Dismissal, now: float) -> None:
        actor = dismissal.actor
        if who == ENVIRONMENT and self._phase == HELD and not self.pace.tick_interval:
            self._open_tick(now)
        if who != ENVIRONMENT or self._presence[who] != PLAYING or actor not in self.cast.remaining:
            self._drop(who, "a dismissal")
            return
        self.cast = self.cast.without(actor)
        dismissal.tick = self.tick.number + (self.tick.observations is not None)
        self.tick.dismissals += (dismissal,)
        self.dismissals.append(dismissal)
        extras = dismissal.extras
        extras.outcome = Outcome.TRUNCATED if extras.truncated else Outcome.FINISHED
        self._farewells[actor] = Ending(extras.outcome, "The environment dismissed this actor.")
        if self._presence[actor] == PLAYING:
            delivery = self._last_delivery(actor, dismissal.payload, extras, now)
            self.effects.append(Observe(dismissal.tick, [delivery]))
        self.ledger.close(actor)
        if actor in self._awaited:
            self._awaited.remove(actor)
            self.tick.statuses[actor] = IDLE
        self._move_on(now)

    def set_state(self, who: int, state: bytes) -> None:
        """Set while the environment works on a tick, it describes the world after that tick."""
        if who != ENVIRONMENT or self._presence[who] > FINISHING:
            self._drop(who, "a state")
        elif self._phase == STEPPING:
            self._next_state = state
        else:
            self.tick.state = state

    def hold(self, holder: int | str, held: bool, now: float) -> None:
        """Delay the next tick for a participant with a backlog, or for anything else by name."""
        if isinstance(holder, int) and self._presence[holder] == REACHED:
            seat = self._participants[holder]  # it is queueing behind other trials, not slow
            usual = seat.connection_timeout if seat.start_timeout is None else seat.start_timeout
            self._allow(holder, 0 if held else usual, now)
        elif not held:
            self._holds.pop(holder, None)
            self._move_on(now)
        elif isinstance(holder, str):
            self._holds[holder] = inf
        elif self._presence[holder] == PLAYING and holder not in self._holds:
            self._holds[holder] = now + (self._participants[holder].response_timeout or inf)
            self._wake_by(self._holds[holder])

    def ask_for_tick(self, signals: Iterable[SentSignal], now: float) -> None:
        """Open one more tick, with these signals, without waiting for the pace."""
        self.pace.ask(signals)
        self._move_on(now)

    def signal(self, signals: Iterable[SentSignal], now: float) -> None:
        """They ride on the next tick, which then opens without waiting for the pace."""
        self.pace.signal(signals)
        self._move_on(now)

    # Rewards and messages

    def reward(
        self,
        who: int,
        target: str,
        number: int,
        value: float,
        confidence: float,
        user_data: bytes | None,
    ) -> None:
        tick, cast = self.tick, self.cast
        rewarded = number if number == tick.number else self._rewarded_tick(who, number)
        if rewarded is None or self._presence[who] not in SENDING:
            self._drop(who, f"a reward for tick {number}", "reward")
        elif not isfinite(worth := value * confidence):
            self._drop(who, "a reward that is not finite")
        elif len(tick.rewards) >= self._send_limit:
            self._drop(who, f"more than {self._limits.sends_per_tick} rewards in a tick")
        else:
            if (receivers := cast.targets.get(target)) is None:
                self._drop(who, f'a reward for "{target:.80}", who is no actor of this trial')
                receivers = ()
            if user_data is not None and not self._has_room_for(who, user_data):
                user_data = None
            sender = cast.names[who]
            reward = Reward(sender, rewarded, value, confidence, user_data, target, receivers)
            tick.rewards.append(reward)
            self.ledger.add(reward, worth)

    def _rewarded_tick(self, who: int, number: int) -> int | None:
        current = self.tick.number
        # The last observation of a dismissed actor is numbered ahead of the trial.
        if number == NOW or (number == current + 1 and who in self.cast.dismissed):
            return current
        return number if 0 <= number <= current else None

    def message(self, who: int, target: str, number: int, payload: bytes) -> None:
        tick = self.tick
        if self._presence[who] not in SENDING or number not in (NOW, tick.number):
            self._drop(who, f"a message for tick {number}", "message")
            return
        if len(tick.messages) >= self._send_limit:
            self._drop(who, f"more than {self._limits.sends_per_tick} messages in a tick")
            return
        if not self._has_room_for(who, payload):
            return
        receivers = self.cast.message_receivers(target)
        if receivers is None:
            self._drop(who, f'a message for "{target:.80}", who is not in this trial')
        sender = self.cast.names[who]
        self._post(Message(sender, tick.number, payload, target, receivers or (), tick.stepped))

    def _has_room_for(self, who: int, payload: bytes) -> bool:
        number, size = self._sent_bytes
        size = len(payload) + (size if number == self.tick.number else 0)
        if size > self._limits.sent_bytes.value:
            self._drop(
                who, f"a message or user data past the tick's limit of {self._limits.sent_bytes}"
            )
            return False
        self._sent_bytes = self.tick.number, size
        return True

    def _post(self, message: Message) -> None:
        self.tick.messages.append(message)
        listening = []
        for receiver in message.receivers:
            if self._presence[receiver] < PLAYING:
                self._mail.setdefault(receiver, []).append(message)
            elif self._presence[receiver] <= DONE:
                listening.append(receiver)
        if listening:
            self.effects.append(Forward(message, listening))

    # Ending

    def stop(self, reason: str, now: float, *, hard: bool = False) -> None:
        """A soft stop makes the next action set the last. A hard one is at once."""
        if not hard and self._phase != QUEUED:
            self._stop_reason = self._stop_reason or reason
            self._move_on(now)
        elif self.failure:
            self._fail(now)
        else:
            self._end_hard(Ending(Outcome.STOPPED, reason), now)

    def done(self, who: int, now: float) -> None:
        """The participant has had its last data, and will send no more."""
        if self._presence[who] != FINISHING:
            return
        self._presence[who] = DONE
        self._due.pop(who, None)
        if who in self.cast.dismissed:
            self._release(who, now)
        self._move_on(now)

    def left(self, who: int, fault: Fault | None, now: float) -> None:
        """The participant's code returned or raised, or its link broke."""
        presence = self._presence[who]
        if presence in (UNCONTACTED, GONE):
            return
        self._presence[who] = GONE
        if presence > PLAYING:
            self._due.pop(who, None)
            if fault:
                self.meters[who].note(fault)
                self._warn_of(who, fault, "after its last observation")
            self._move_on(now)
        elif fault or presence < PLAYING or who == ENVIRONMENT:
            returned = faults.NEVER_STARTED if presence < PLAYING else faults.NEVER_ENDED
            self._lose(who, fault or returned, now)
        else:  # an actor may return early, as long as it is not needed again
            self._forget(who, faults.RETURNED)
            self._move_on(now)
