"""The rules of one trial.

Each public method is an event. It changes the trial and appends to `effects`, which the driver
carries out in order. No event raises: what a peer may not send is dropped with a warning.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from math import inf, isfinite
from operator import itemgetter
from typing import Final

from trialyard._core import faults
from trialyard._core.cast import ENVIRONMENT, cast_of
from trialyard._core.effects import (
    Alarm,
    Announce,
    Contact,
    Delivery,
    Effect,
    Enter,
    Forward,
    Observe,
    Release,
    Step,
)
from trialyard._core.endpoints import CLIENT
from trialyard._core.ledger import Ledger, Warnings
from trialyard._core.limits import SENDS_PER_TICK, SENT_BYTES
from trialyard._core.meters import Meter
from trialyard._core.observations import covers_those_asked, ending_of, last_extras
from trialyard._core.outcomes import Ending, Failure, Fault, Outcome, TrialState
from trialyard._core.pace import LATE_TICKS_BEFORE_WARNING, Pace, TickInterval
from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    AWAITED,
    DEFAULT,
    IDLE,
    LAST,
    NOW,
    UNAVAILABLE,
    VIEW,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Reward,
    SentSignal,
    Tick,
)

ENVIRONMENT_ACK_SECONDS: Final = 60.0
ACTOR_ACK_SECONDS: Final = 30.0
LEAVING_SECONDS: Final = 2.0
"""How long a trial waits for its participants' code to return, to learn of a late crash."""

# What the trial is waiting for.
_QUEUED: Final = -1  # a place among the trials at play
_GATHERING: Final = 0  # the actors to start
_STEPPING: Final = 1  # observations
_HELD: Final = 2  # the pace, or a slow reader or store, before the next tick opens
_ACTING: Final = 3  # actions
_CLOSING: Final = 4  # everyone to be done sending
_LEAVING: Final = 5  # everyone's code to return
_OVER: Final = 6

# How far one participant has come.
_UNCONTACTED: Final = 0
_CONTACTED: Final = 1
_REACHED: Final = 2
_PLAYING: Final = 3
_FINISHING: Final = 4  # has had its last data
_DONE: Final = 5  # will send no more
_RELEASED: Final = 6
_GONE: Final = 7

_when = itemgetter(0)


class Trial:
    def __init__(self, spec: TrialSpec) -> None:
        self.spec = spec
        self.effects: deque[Effect] = deque()
        self.state = TrialState.INITIALIZING
        self.cast = cast_of(
            spec.environment.name, tuple((actor.name, actor.actor_class) for actor in spec.actors)
        )
        self._size = len(spec.actors)
        self.tick = Tick(0, self._size)
        self.steps = 0
        """Action sets given to the environment."""
        self.ledger = Ledger(self._size)
        self.warnings = Warnings()
        self.meters = [Meter() for _ in spec.participants]
        self.pace = Pace(spec.tick_interval)
        self.dismissals: list[Dismissal] = []
        self.ending: Ending | None = None
        self.failure: Failure | None = None

        self._participants = spec.participants
        self._phase = _QUEUED
        self._presence = [_UNCONTACTED] * (self._size + 1)
        self._awaited: set[int] = set()
        self._lost: dict[int, Fault] = {}
        self._farewells: dict[int, Ending] = {}
        self._mail: dict[int, list[Message]] = {}  # for those who have not started yet
        self._next_state: bytes | None = None
        self._stop_reason = ""
        self._last_step: Ending | None = None  # set once the environment has had its last actions
        self._holds: dict[int | str, float] = {}

        self._due: dict[int, float] = {}  # deadlines of everything but actions and observations
        self._blocked: dict[int, tuple[int, float]] = {}  # in which tick, and for how long
        self._asked_at = self._active_at = 0.0
        self._opened_at = -inf  # of the latest tick to have opened
        self._alarm = inf
        waits = [spec.max_inactivity, *(each.response_timeout for each in self._participants)]
        self._shortest_wait = min(filter(None, waits), default=inf)
        self._send_limit = SENDS_PER_TICK.value * len(self._participants)
        self._sent_bytes = (0, 0)  # a tick, and the size of its messages and user data

    @property
    def is_held_up(self) -> bool:
        """Whether the next tick waits for a backlog to clear, as against for the pace."""
        return self._phase == _HELD and bool(self._holds)

    @property
    def awaited(self) -> frozenset[int | str]:
        """The participants and holds whose next move the trial needs. Empty once it has ended."""
        if self._phase == _ACTING:
            return frozenset(self._awaited)
        if self._phase == _STEPPING:
            return frozenset([ENVIRONMENT])
        if self._phase == _HELD:
            return frozenset(self._holds or ["pace"])
        if self._phase == _GATHERING:
            return frozenset(self._having(_CONTACTED, _REACHED))
        return frozenset(self._having(_FINISHING if self._phase == _CLOSING else _RELEASED))

    @property
    def tick_interval(self) -> TickInterval:
        return self.pace.tick_interval

    @property
    def next_to_open(self) -> int:
        return self.tick.number + (self._phase != _HELD and self.tick.observations is not None)

    @property
    def is_ending(self) -> bool:
        """Whether the end has come, or can no longer be put off."""
        return bool(self.ending or self.failure or self._last_step or self._stop_reason)

    # Starting

    def begin(self, now: float) -> None:
        self._phase = _GATHERING
        self._enter(TrialState.PENDING)
        self._active_at = now
        for who in range(self._size):
            self._contact(who, now)
        self._wake_by(now + (self.spec.max_inactivity or inf))

    def free_seats(self) -> list[int]:
        """The client seats that can be joined now."""
        return [i for i in self._having(_CONTACTED) if self._participants[i].endpoint == CLIENT]

    def vacated_seats(self) -> list[int]:
        """The client seats of optional actors that were lost, while there are ticks to come."""
        if self._phase >= _CLOSING or self.failure:
            return []
        lost = ((who, self.spec.actors[who]) for who in self.cast.remaining if who in self._lost)
        return [who for who, actor in lost if actor.optional and actor.endpoint == CLIENT]

    def rejoin(self, who: int) -> None:
        """A vacated seat is taken again. It plays from the next observations on."""
        del self._lost[who]
        self._presence[who] = _PLAYING
        self.ledger.reopen(who)

    def reached(self, who: int, now: float) -> None:
        if self._presence[who] == _CONTACTED:
            self._presence[who] = _REACHED
            if (seconds := self._participants[who].start_timeout) is not None:
                self._allow(who, seconds, now)

    def ready(self, who: int, now: float) -> None:
        if self._presence[who] not in (_CONTACTED, _REACHED):
            return
        self._presence[who] = _PLAYING
        self._due.pop(who, None)
        self.effects.extend(Forward(message, (who,)) for message in self._mail.pop(who, ()))
        if who == ENVIRONMENT:
            self._asked_at = now
            self._wake_by(now + self._shortest_wait)
        self._move_on(now)

    def _contact(self, who: int, now: float) -> None:
        self._presence[who] = _CONTACTED
        self._allow(who, self._participants[who].connection_timeout, now)
        self.effects.append(Contact(who))

    # Ticks

    def observe(self, who: int, observations: ObservationSet, now: float) -> None:
        due = who == ENVIRONMENT and self._phase == _STEPPING and self._presence[who] == _PLAYING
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
            self._phase = _HELD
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
        if self._phase == _HELD:
            self._open_tick(now)
        if self.failure:
            self._fail(now)
        if self._phase == _ACTING:  # no step will tell it of the end, so the limit counts its ticks
            self._last_step = self._last_step or self._cut_off(self.tick.number + 1)
        self._awaited.clear()
        return self._presence[who] == _PLAYING

    def _open_tick(self, now: float) -> None:
        tick = self.tick
        observations = tick.observations
        assert observations is not None
        payloads, acting, extras = observations.payloads, observations.acting, observations.extras
        was_held = self._phase == _HELD
        self._phase = _ACTING
        if self.pace.engaged:
            self._start_pace(now)
        tick.opened_at = self._opened_at = self._asked_at = self._active_at = now
        deliveries: list[Delivery] = []
        presence, ledger = self._presence, self.ledger
        for who in self.cast.remaining:
            payload = payloads[who]
            if payload is None:
                continue
            asked = acting is None or who in acting
            if presence[who] != _PLAYING:
                if asked:
                    self._stand_in_for(who, self._lost[who])
                continue
            if asked:
                tick.statuses[who] = AWAITED
                self._awaited.add(who)
            # What came for this tick while it was held must still merge with what is yet to come.
            rewards = ledger.take_before(who, tick.number) if was_held else ledger.take(who)
            side = extras.get(who) if extras else None
            deliveries.append((who, payload, ACT if asked else VIEW, rewards, side))
        self.effects.append(Observe(tick.number, deliveries))
        if not self._awaited:
            self._close_tick(now)
        elif now + self._shortest_wait < self._alarm:
            self._wake_by(now + self._shortest_wait)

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
        self._phase = _STEPPING
        self._asked_at = now
        if self.pace.interval:  # time spent on the pace is no inactivity
            self._active_at = now
        self.steps += 1
        self.tick.stepped = True
        if self._stop_reason or self.steps == self.spec.max_ticks:
            self._last_step = self._cut_off(self.steps)
            self._enter(TrialState.TERMINATING)
        self.effects.append(Step(self.tick, self._last_step is not None))
        if now + self._shortest_wait < self._alarm:
            self._wake_by(now + self._shortest_wait)

    def _cut_off(self, ticks: int) -> Ending | None:
        if self._stop_reason:
            return Ending(Outcome.STOPPED, self._stop_reason)
        if 0 < (limit := self.spec.max_ticks) <= ticks:
            return Ending(Outcome.TRUNCATED, f"The trial reached its limit, max_ticks: {limit}.")
        return None

    def dismiss(self, who: int, dismissal: Dismissal, now: float) -> None:
        actor = dismissal.actor
        if who == ENVIRONMENT and self._phase == _HELD and not self.pace.tick_interval:
            self._open_tick(now)
        if (
            who != ENVIRONMENT
            or self._presence[who] != _PLAYING
            or actor not in self.cast.remaining
        ):
            self._drop(who, "a dismissal")
            return
        self.cast = self.cast.without(actor)
        dismissal.tick = self.tick.number + (self.tick.observations is not None)
        self.tick.dismissals += (dismissal,)
        self.dismissals.append(dismissal)
        extras = dismissal.extras
        extras.outcome = Outcome.TRUNCATED if extras.truncated else Outcome.FINISHED
        self._farewells[actor] = Ending(extras.outcome, "The environment dismissed this actor.")
        if self._presence[actor] == _PLAYING:
            delivery = self._last_delivery(actor, dismissal.payload, extras, now)
            self.effects.append(Observe(dismissal.tick, [delivery]))
        self.ledger.close(actor)
        if actor in self._awaited:
            self._awaited.remove(actor)
            self.tick.statuses[actor] = IDLE
        self._move_on(now)

    def set_state(self, who: int, state: bytes) -> None:
        """Set while the environment works on a tick, it describes the world after that tick."""
        if who != ENVIRONMENT or self._presence[who] > _FINISHING:
            self._drop(who, "a state")
        elif self._phase == _STEPPING:
            self._next_state = state
        else:
            self.tick.state = state

    def hold(self, holder: int | str, held: bool, now: float) -> None:
        """Delay the next tick for a participant with a backlog, or for anything else by name."""
        if isinstance(holder, int) and self._presence[holder] == _REACHED:
            seat = self._participants[holder]  # it is queueing behind other trials, not slow
            usual = seat.connection_timeout if seat.start_timeout is None else seat.start_timeout
            self._allow(holder, 0 if held else usual, now)
        elif not held:
            self._holds.pop(holder, None)
            self._move_on(now)
        elif isinstance(holder, str):
            self._holds[holder] = inf
        elif self._presence[holder] == _PLAYING and holder not in self._holds:
            self._holds[holder] = now + (self._participants[holder].response_timeout or inf)
            self._wake_by(self._holds[holder])

    # Pace and signals

    def set_pace(self, interval: TickInterval, now: float) -> None:
        """The new interval counts from the opening of the latest tick."""
        if self._on_the_clock:  # the time so far was the pace's, and counts against no timeout
            self._asked_at = self._active_at = now
        self.pace.change(interval, self._opened_at)
        self._move_on(now)
        self._wake_by(min(map(_when, self._deadlines()), default=inf))

    def ask_for_tick(self, signals: Iterable[SentSignal], now: float) -> None:
        """Open one more tick, with these signals, without waiting for the pace."""
        self.pace.ask(signals)
        self._move_on(now)

    def signal(self, signals: Iterable[SentSignal], now: float) -> None:
        """They ride on the next tick, which then opens without waiting for the pace."""
        self.pace.signal(signals)
        self._move_on(now)

    @property
    def _on_the_clock(self) -> bool:
        return self._phase == _ACTING and self.pace.interval > 0

    def _start_pace(self, now: float) -> None:
        self._announce(self.pace.open(now))
        if self._on_the_clock:
            self._wake_by(self.pace.closes_at)

    def _announce(self, signals: tuple[SentSignal, ...]) -> None:
        self.tick.signals = signals
        for signal in signals:
            addressed = (*signal.receivers, ENVIRONMENT)
            listening = [who for who in addressed if self._presence[who] == _PLAYING]
            self.effects.append(Announce(signal, listening))

    def _open_when_due(self, now: float) -> None:
        if not self._stop_reason and now < self.pace.opens_at:
            self._wake_by(self.pace.opens_at)
        elif self._stop_reason or not self._holds:
            self._open_tick(now)

    def _miss_tick(self, who: int, now: float) -> None:
        self._substitute(who, defaulted=True)
        meter, interval = self.meters[who], self.pace.interval
        meter.timeouts += 1
        meter.last_error = faults.missed_tick(self.tick.number, interval)
        meter.missed_in_a_row += 1
        if meter.missed_in_a_row == LATE_TICKS_BEFORE_WARNING:
            text = faults.behind_the_pace(self.spec.actors[who], self.tick.number, interval)
            self.warnings.add(text, (who, "pace"))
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
        if number == NOW:
            number = tick.number
        elif number == tick.number + 1 and who in cast.dismissed:
            number = tick.number  # its last observation was numbered ahead of the trial
        if not _PLAYING <= self._presence[who] <= _FINISHING or not 0 <= number <= tick.number:
            self._drop(who, f"a reward for tick {number}", "reward")
        elif not isfinite(value * confidence):
            self._drop(who, "a reward that is not finite")
        elif len(tick.rewards) >= self._send_limit:
            self._drop(who, f"more than {SENDS_PER_TICK} rewards in a tick")
        else:
            receivers = cast.targets.get(target)
            if receivers is None:
                self._drop(who, f'a reward for "{target:.80}", who is no actor of this trial')
            if user_data and not self._has_room_for(who, user_data):
                user_data = None
            reward = Reward(
                cast.names[who], number, value, confidence, user_data, target, receivers or ()
            )
            tick.rewards.append(reward)
            self.ledger.add(reward)

    def message(self, who: int, target: str, number: int, payload: bytes) -> None:
        tick = self.tick
        if not _PLAYING <= self._presence[who] <= _FINISHING or number not in (NOW, tick.number):
            self._drop(who, f"a message for tick {number}", "message")
            return
        if len(tick.messages) >= self._send_limit:
            self._drop(who, f"more than {SENDS_PER_TICK} messages in a tick")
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
        if size > SENT_BYTES.value:
            self._drop(who, f"a message or user data past the tick's limit of {SENT_BYTES}")
            return False
        self._sent_bytes = self.tick.number, size
        return True

    def _post(self, message: Message) -> None:
        self.tick.messages.append(message)
        listening = []
        for receiver in message.receivers:
            if self._presence[receiver] < _PLAYING:
                self._mail.setdefault(receiver, []).append(message)
            elif self._presence[receiver] <= _DONE:
                listening.append(receiver)
        if listening:
            self.effects.append(Forward(message, listening))

    def _drop(self, who: int, what: str, subject: str = "") -> None:
        if self._presence[who] < _DONE and self._phase < _CLOSING:  # else it just crossed the end
            text = f'At tick {self.tick.number}, "{self.cast.names[who]}" sent {what}: dropped.'
            self.warnings.add(text, (who, subject or what))

    # Ending

    def stop(self, reason: str, now: float, *, hard: bool = False) -> None:
        """A soft stop makes the next action set the last. A hard one is at once."""
        if not hard and self._phase != _QUEUED:
            self._stop_reason = self._stop_reason or reason
            self._move_on(now)
        elif self.failure:
            self._fail(now)
        else:
            self._end_hard(Ending(Outcome.STOPPED, reason), now)

    def done(self, who: int, now: float) -> None:
        """The participant has had its last data, and will send no more."""
        if self._presence[who] != _FINISHING:
            return
        self._presence[who] = _DONE
        self._due.pop(who, None)
        if who in self.cast.dismissed:
            self._release(who, now)
        self._move_on(now)

    def left(self, who: int, fault: Fault | None, now: float) -> None:
        """The participant's code returned or raised, or its link broke."""
        presence = self._presence[who]
        if presence in (_UNCONTACTED, _GONE):
            return
        self._presence[who] = _GONE
        if presence > _PLAYING:
            self._due.pop(who, None)
            if fault:
                self.meters[who].note(fault)
                self._warn_of(who, fault, "after its last observation")
            self._move_on(now)
        elif fault or presence < _PLAYING or who == ENVIRONMENT:
            returned = faults.NEVER_STARTED if presence < _PLAYING else faults.NEVER_ENDED
            self._lose(who, fault or returned, now)
        else:  # an actor may return early, as long as it is not needed again
            self._forget(who, faults.RETURNED)
            self._move_on(now)

    def _lose(self, who: int, fault: Fault, now: float) -> None:
        self.meters[who].note(fault)
        self._blame(who, fault)
        if self._presence[who] != _GONE:
            self._presence[who] = _GONE
            self.effects.append(Release(who, Ending(Outcome.FAILED, str(self._named(who, fault)))))
        if who != ENVIRONMENT:
            self._forget(who, fault)
        if self.failure and (who == ENVIRONMENT or self._phase != _ACTING):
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

    def _blame(self, who: int, fault: Fault) -> None:
        if who != ENVIRONMENT and self.spec.actors[who].optional:
            self._warn_of(who, fault, "but is optional")
        elif self.failure is None:
            self.failure = self._named(who, fault)

    def _warn_of(self, who: int, fault: Fault, excuse: str) -> None:
        failure = self._named(who, fault)
        text = f'"{failure.participant}" failed at tick {failure.tick}, {excuse}: {fault.message}'
        text = str(failure) if fault.ours else text
        self.warnings.add(f"{text}\n{fault.traceback}".rstrip(), (who, fault.kind, fault.traceback))

    def _named(self, who: int, fault: Fault) -> Failure:
        tick = self.tick.number if fault.tick is None else fault.tick
        name = "orchestrator" if fault.ours else self.cast.names[who]
        return Failure(name, tick, fault.kind, fault.message, fault.traceback)

    def _send_final_observations(self, observations: ObservationSet, now: float) -> None:
        self.ending = ending_of(observations, self._last_step)
        self._phase = _CLOSING
        self.tick.opened_at = now
        self._start_pace(now)
        self._enter(TrialState.TERMINATING)
        self._presence[ENVIRONMENT] = _FINISHING
        self._allow(ENVIRONMENT, ENVIRONMENT_ACK_SECONDS, now)
        observations.extras = last_extras(observations, self.ending, self.cast)
        deliveries = [
            self._last_delivery(who, observations.payloads[who], extras, now)
            for who, extras in observations.extras.items()
            if self._presence[who] == _PLAYING
        ]
        self.effects.append(Observe(self.tick.number, deliveries))

    def _last_delivery(
        self, who: int, payload: bytes | None, extras: Extras, now: float
    ) -> Delivery:
        self._presence[who] = _FINISHING
        self._holds.pop(who, None)
        self._allow(who, ACTOR_ACK_SECONDS, now)
        return who, payload, LAST, self.ledger.take(who), extras

    def _release(self, who: int, now: float) -> None:
        self._presence[who] = _RELEASED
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
        if self._phase == _OVER:
            return
        self.ending = self.ending or ending
        if self.state is TrialState.RUNNING:
            self._enter(TrialState.TERMINATING)
        for who in self._having(*range(_CONTACTED, _RELEASED)):
            self.effects.append(Release(who, self._ending_for(who)))
        self._finish()

    def _finish(self) -> None:
        self._phase = _OVER
        self._presence = [_GONE] * len(self._presence)
        self._awaited.clear()
        self._holds.clear()
        self._due.clear()
        self.effects.append(self.tick)
        self._enter(TrialState.ENDED)

    def _move_on(self, now: float) -> None:
        """Leave the current phase if it no longer waits for anything."""
        if self._phase == _GATHERING and not self.awaited:
            self._phase = _STEPPING
            self._contact(ENVIRONMENT, now)
        elif self._phase == _HELD:
            self._open_when_due(now)
        elif self._phase == _ACTING and not self._awaited:
            self._close_tick(now)
        elif self._phase == _CLOSING and _FINISHING not in self._presence:
            self._phase = _LEAVING
            for who in self._having(_DONE):
                self._release(who, now)
        if self._phase == _LEAVING and _RELEASED not in self._presence:
            self._finish()

    # Time

    def expire(self, now: float) -> None:
        """Act on every deadline that has passed, the oldest first."""
        while (soonest := min(self._deadlines(), key=_when, default=None)) and soonest[0] <= now:
            _, missed, who = soonest
            missed(who, now)
        self._alarm = inf
        if soonest:
            self._wake_by(soonest[0])

    def postpone(self, seconds: float, now: float) -> None:
        """The driver stood still for this long, which counts against nobody."""
        self._asked_at = min(self._asked_at + seconds, now)
        self._active_at = min(self._active_at + seconds, now)
        for who in self._due:
            self._due[who] += seconds
        for holder in self._holds:
            self._holds[holder] += seconds
        if self._on_the_clock:
            self.pace.postpone(seconds, now)

    def charge(self, who: int, seconds: float, now: float) -> None:
        """It was this participant that held the driver still, so that time does count for it."""
        patience = self._participants[who].response_timeout
        if who in self._due:
            self._due[who] -= seconds
            self._wake_by(self._due[who])
        elif patience and who in self.awaited and self._presence[who] == _PLAYING:
            tick, before = self._blocked.get(who, (0, 0.0))
            seconds += before if tick == self.tick.number else 0
            self._blocked[who] = self.tick.number, seconds
            timed = self._phase in (_ACTING, _STEPPING) and not self._on_the_clock
            if timed and now - self._asked_at + seconds > patience:
                self._late(who, now)

    def _deadlines(self) -> Iterator[tuple[float, Callable[[int, float], None], int]]:
        for who, when in self._due.items():
            yield when, self._overdue, who
        if not _QUEUED < self._phase < _CLOSING:
            return
        for holder, when in self._holds.items():
            if isinstance(holder, int):
                yield when, self._not_reading, holder
        if self._phase == _HELD:
            if not self._holds and self.pace.interval:
                yield self.pace.opens_at, lambda _, now: self._open_tick(now), ENVIRONMENT
            return
        awaited = sorted(who for who in self.awaited if isinstance(who, int))
        if self._on_the_clock:
            yield from ((self.pace.closes_at, self._miss_tick, who) for who in awaited)
            return
        for who in awaited:
            if self._presence[who] == _PLAYING and self._participants[who].response_timeout:
                yield self._asked_at + self._participants[who].response_timeout, self._late, who
        if self.spec.max_inactivity:
            yield self._active_at + self.spec.max_inactivity, self._inactive, awaited[0]

    def _overdue(self, who: int, now: float) -> None:
        del self._due[who]
        presence = self._presence[who]
        if presence < _PLAYING:
            self._lose(who, faults.absent(self._participants[who], presence == _REACHED), now)
            return
        self._presence[who] = _GONE
        if presence == _FINISHING:
            self._warn_of(who, faults.NEVER_DONE, "after its last observation")
            self.effects.append(Release(who, self._ending_for(who)))
        self._move_on(now)

    def _not_reading(self, who: int, now: float) -> None:
        self._lose(who, faults.not_reading(self._participants[who]), now)

    def _late(self, who: int, now: float) -> None:
        if who == ENVIRONMENT:
            last = self._last_step is not None
            self._lose(who, faults.late_environment(self.spec.environment, last), now)
            return
        fault = faults.late_actor(self.spec.actors[who])
        self.meters[who].note(fault)
        self._stand_in_for(who, fault)
        self._move_on(now)

    def _inactive(self, who: int, now: float) -> None:
        fault = faults.inactive(self.spec)
        self.meters[who].note(fault)
        self.failure = self.failure or self._named(who, fault)
        self._fail(now)

    def _allow(self, who: int, seconds: float, now: float) -> None:
        if seconds:
            self._due[who] = now + seconds
            self._wake_by(now + seconds)
        else:
            self._due.pop(who, None)

    def _wake_by(self, when: float) -> None:
        # An early alarm only costs a look at the deadlines, so a busy trial sets almost none.
        if when < self._alarm:
            self._alarm = when
            self.effects.append(Alarm(when))

    def _enter(self, state: TrialState) -> None:
        if state is not self.state:
            self.state = state
            self.effects.append(Enter(state))

    def _having(self, *presences: int) -> list[int]:
        everyone = range(ENVIRONMENT, self._size)
        return [who for who in everyone if self._presence[who] in presences]
