"""The state machine of one trial. It does no I/O and reads no clock.

A public method of `Rules` is a query or an event. An event changes the trial and appends to
`effects`, which the driver carries out in order. No event raises: what a peer may not send is
dropped with a warning.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf, isfinite
from operator import itemgetter
from typing import Final

from trialyard._base.endpoints import CLIENT
from trialyard._base.faults import Fault, FaultCode
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._core import faults, frozen_texts
from trialyard._core.cast import ENVIRONMENT, Cast, cast_of
from trialyard._core.effects import (
    Announce,
    Contact,
    DeliverActions,
    Delivery,
    Effect,
    Enter,
    Forward,
    Observe,
    Overrule,
    Release,
)
from trialyard._core.endings import at_limit, ending_of, last_extras
from trialyard._core.outcomes import Ending, Failure, Outcome, TrialState
from trialyard._core.pace import Pace, TickInterval
from trialyard._core.replay import Cue, Replay
from trialyard._core.rewards import COACH_PART, Ledger, is_part_name
from trialyard._core.spec import TrialSpec, teams_by_actor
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
from trialyard._core.timing import Meter, Timers
from trialyard._core.warnings import TrialWarning, WarningLog

# The phases of a trial, and what it waits for in each. STEPPING, HELD and ACTING repeat for each
# tick, and a failure or a hard stop leads from any phase to OVER. These and the stages are plain
# integers, because enum members are slower to look up.
QUEUED: Final = -1  # admission to the engine
GATHERING: Final = 0  # the actors to start
STEPPING: Final = 1  # the environment's observations
HELD: Final = 2  # the pace, or a slow reader or store, before the tick opens
ACTING: Final = 3  # the actions
CLOSING: Final = 4  # everyone to be done sending
LEAVING: Final = 5  # everyone's code to return
OVER: Final = 6

# The stages of one participant. Any stage can lead to GONE.
UNCONTACTED: Final = 0
CONTACTED: Final = 1  # it is being started, or its seat is open
REACHED: Final = 2  # its code is running
PLAYING: Final = 3  # it has called start()
FINISHING: Final = 4  # it has had its last data
DONE: Final = 5  # it will send no more
RELEASED: Final = 6  # it has been told how the trial ended
GONE: Final = 7

ENVIRONMENT_ACK_SECONDS: Final = 60.0
ACTOR_ACK_SECONDS: Final = 30.0
LEAVING_SECONDS: Final = 2.0
"""How long a trial waits for its participants' code to return, to learn of a late crash."""

Expiry = tuple[float, Callable[[int, float], None], int]
"""A deadline: its time, what to call when it passes, and the participant to call that with."""
_when = itemgetter(0)


class Rules:
    """The rules of one trial: events and the time go in, effects come out.

    A participant, `who`, is an actor's index or `ENVIRONMENT`. `now` is a time in seconds.
    A trial with coaches needs `CoachedRules`, which `rules_for` chooses.
    """

    # With over 30 attributes in a dict, CPython would look each one up by name.
    __slots__ = (
        "_awaited",
        "_cue",
        "_dismissal_endings",
        "_imposed_ending",
        "_last",
        "_limits",
        "_linger_until",
        "_lost",
        "_names",
        "_next_state",
        "_opened_at",
        "_phase",
        "_send_limit",
        "_sent_bytes",
        "_size",
        "_stages",
        "_step_latencies",
        "_stop_reason",
        "_timers",
        "_undelivered",
        "cast",
        "dismissals",
        "effects",
        "ending",
        "failure",
        "failure_code",
        "ledger",
        "meters",
        "pace",
        "participants",
        "replay",
        "spec",
        "state",
        "steps",
        "tick",
        "warnings",
    )

    def __init__(
        self, spec: TrialSpec, limits: Limits = DEFAULT_LIMITS, replay: Replay | None = None
    ) -> None:
        self.spec = spec
        self.replay = replay
        self.effects: deque[Effect] = deque()
        self.state = TrialState.INITIALIZING
        self.cast = cast_of(
            spec.environment.name,
            tuple((actor.name, actor.actor_class) for actor in spec.actors),
            teams_by_actor([actor.name for actor in spec.actors], spec.teams) if spec.teams else (),
        )
        self._size = len(spec.actors)
        self.participants = spec.participants
        self._last = len(self.participants) - 1  # the environment's place from the front
        self._names = [e.name for e in self.participants] if spec.coaches else self.cast.names
        self.tick = Tick(0, self._size)
        self.steps = 0
        """The action sets that the environment has been given."""
        self.ledger = Ledger(self._size)
        self.warnings = WarningLog()
        self.meters = [Meter() for _ in self.participants]
        self.pace = Pace(spec.tick_interval)
        self.dismissals: list[Dismissal] = []
        self.ending: Ending | None = None
        self.failure: Failure | None = None
        self.failure_code: FaultCode | None = None

        self._phase = QUEUED
        self._stages = [UNCONTACTED] * len(self.participants)
        self._timers = Timers(spec.max_inactivity, self.participants, self.effects)
        self._step_latencies = self.meters[ENVIRONMENT].latencies
        self._awaited: set[int] = set()  # the actors that have yet to act
        self._lost: dict[int, Fault] = {}
        self._dismissal_endings: dict[int, Ending] = {}
        self._undelivered: dict[int, list[Message]] = {}  # for those who have not started yet
        self._next_state: bytes | None = None
        self._opened_at = -inf  # of the latest tick to have opened
        self._stop_reason = ""
        self._imposed_ending: Ending | None = None  # by a stop or max_ticks, from the last step on

        self._limits = limits
        self._send_limit = limits.sends_per_tick.value * len(self.participants)
        self._sent_bytes = (0, 0)  # a tick, and the size of its messages and user data

        self._cue: Cue | None = None  # set while the present tick is a replayed one
        self._linger_until: float | None = None  # set while that tick waits for the environment
        if replay is not None:
            self._take_cue(replay)

    # Queries

    @property
    def awaited(self) -> frozenset[int | str]:
        """The participants and holds whose next move the trial needs. Empty once it has ended."""
        if self._phase == ACTING:
            lingering = () if self._linger_until is None else (ENVIRONMENT,)
            return frozenset(self._awaited).union(lingering)
        if self._phase == STEPPING:
            return frozenset([ENVIRONMENT])
        if self._phase == HELD:
            return frozenset(self._timers.holds or ["pace"])
        if self._phase == GATHERING:
            return frozenset(self._in_stages(CONTACTED, REACHED))
        return frozenset(self._in_stages(FINISHING if self._phase == CLOSING else RELEASED))

    @property
    def has_backpressure(self) -> bool:
        """Whether the next tick waits for a backlog to clear, rather than for the pace."""
        return self._phase == HELD and bool(self._timers.holds)

    @property
    def is_ending(self) -> bool:
        """Whether the trial has ended, or is bound to."""
        return bool(self.ending or self.failure or self._imposed_ending or self._stop_reason)

    @property
    def tick_interval(self) -> TickInterval:
        return self.pace.tick_interval

    @property
    def next_to_open(self) -> int:
        """The number of the next live tick to open, which is the one that new signals ride on."""
        number = self.tick.number + (self._phase != HELD and self.tick.observations is not None)
        return max(number, self.replay.first_live_tick or 0) if self.replay else number

    def free_seats(self) -> list[int]:
        """Return the client seats that can be joined now."""
        return [i for i in self._in_stages(CONTACTED) if self.participants[i].endpoint == CLIENT]

    def vacated_seats(self) -> list[int]:
        """Return the client seats of optional actors that were lost, while ticks are to come."""
        if self._phase >= CLOSING or self.failure:
            return []
        lost = ((who, self.spec.actors[who]) for who in self.cast.remaining if who in self._lost)
        return [who for who, actor in lost if actor.optional and actor.endpoint == CLIENT]

    def _in_stages(self, *stages: int) -> list[int]:
        return [who for who in range(ENVIRONMENT, self._last) if self._stages[who] in stages]

    @property
    def _is_on_the_clock(self) -> bool:
        """Whether the open tick closes when its interval is over, in place of any timeout."""
        return self._phase == ACTING and self.pace.interval > 0 and self._cue is None

    # Phases

    def _move_on(self, now: float) -> None:
        """Leave the current phase if it no longer waits for anything."""
        if self._phase == GATHERING and not self.awaited:
            self._phase = STEPPING
            self._contact(ENVIRONMENT, now)
        elif self._phase == HELD:
            self._open_when_due(now)
        elif self._phase == ACTING and not self._awaited:
            if self._cue is None:
                self._close_tick(now)
            elif self._linger_until is None:
                self._close_replayed_tick(self._cue, now)
        elif self._phase == CLOSING and FINISHING not in self._stages:
            self._phase = LEAVING
            for who in self._in_stages(DONE):
                self._release(who, now)
        if self._phase == LEAVING and RELEASED not in self._stages:
            self._finish()

    def _enter(self, state: TrialState) -> None:
        if state is not self.state:
            self.state = state
            self.effects.append(Enter(state))

    # Starting

    def begin(self, now: float) -> None:
        """Contact the actors. The environment is contacted once they have all started."""
        self._phase = GATHERING
        self._enter(TrialState.PENDING)
        self._timers.active_at = now
        has_actors = self.replay is None or self.replay.has_actors
        for who in range(self._last):
            if has_actors:
                self._contact(who, now)
            else:
                self._stages[who] = GONE
                self._forget(who, faults.RETURNED_EARLY)
        self._timers.wake_by(now + (self.spec.max_inactivity or inf))
        if self.replay and self.replay.is_empty:
            self._end_replay(now)
        elif not has_actors:
            self._move_on(now)

    def _contact(self, who: int, now: float) -> None:
        self._stages[who] = CONTACTED
        self._timers.allow(who, self.participants[who].connection_timeout, now)
        self.effects.append(Contact(who))

    def reached(self, who: int, now: float) -> None:
        """The participant's code is running."""
        if self._stages[who] == CONTACTED:
            self._stages[who] = REACHED
            if (seconds := self.participants[who].start_timeout) is not None:
                self._timers.allow(who, seconds, now)

    def unreached(self, who: int, now: float) -> None:
        """The participant's service declined it, so the wait for a connection starts again."""
        if self._stages[who] == REACHED:
            self._stages[who] = CONTACTED
            self._timers.allow(who, self.participants[who].connection_timeout, now)

    def ready(self, who: int, now: float) -> None:
        """The participant has called `start()`."""
        if self._stages[who] not in (CONTACTED, REACHED):
            return
        timers = self._timers
        self._stages[who] = PLAYING
        timers.due.pop(who, None)
        self.effects.extend(Forward(message, (who,)) for message in self._undelivered.pop(who, ()))
        if who == ENVIRONMENT:
            timers.asked_at = now
            timers.wake_by(now + timers.shortest_timeout)
            if self._cue is not None:
                self._replay_first_messages(self._cue)
        self._move_on(now)

    def rejoin(self, who: int) -> None:
        """A client has taken a vacated seat. It plays from the next observations on."""
        del self._lost[who]
        self._stages[who] = PLAYING
        self.ledger.reopen(who)

    # Observations: a tick opens

    def observe(self, who: int, observations: ObservationSet, now: float) -> None:
        """The environment has sent a set of observations, which completes the previous tick."""
        is_early = False
        # The environment's stage is read from the front, since a negative index is slower.
        if who != ENVIRONMENT or self._phase != STEPPING or self._stages[self._last] != PLAYING:
            is_early = True
            if not self._accept_early_observations(who, now):
                return
        if len(observations.payloads) != self._size or (
            not observations.final
            and (observations.acting is not None or None in observations.payloads)
            and not _covers_those_asked(observations, self.cast)
        ):
            self._lose(ENVIRONMENT, faults.MISSING_OBSERVATION, now)
            return
        timers, tick = self._timers, self.tick
        self._step_latencies.append(now - timers.asked_at)
        if tick.observations is None:
            self._enter(TrialState.RUNNING)
        else:
            self.effects.append(tick)
            self.tick = Tick(tick.number + 1, self._size)
            if self.replay is not None:
                self._compare_with_record(self.replay, tick, cut_off=False)
                self._take_cue(self.replay)
            tick = self.tick
        tick.observations = observations
        tick.state, self._next_state = self._next_state, None
        if observations.final or self._imposed_ending:
            self._send_final_observations(observations, now)
            if is_early and not observations.final:  # no step will tell it of the end
                self.done(who, now)
        elif self.pace.is_active or (timers.holds and tick.number):
            self._phase = HELD
            self._move_on(now)
        else:
            self._open_tick(now)

    def _accept_early_observations(self, who: int, now: float) -> bool:
        """Let an environment move on, or end, without the actions. False if it may not."""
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
            self._imposed_ending = self._imposed_ending or self._cut_off(self.tick.number + 1)
        self._awaited.clear()
        self._linger_until = None
        if self._stages[who] != PLAYING:
            return False
        if self._cue is not None and self.tick.observations:
            self._replay_actions(self._cue)
        return True

    def _open_when_due(self, now: float) -> None:
        if not self._stop_reason and self._cue is None and now < self.pace.opens_at:
            self._timers.wake_by(self.pace.opens_at)
        elif self._stop_reason or not self._timers.holds:
            self._open_tick(now)

    def _open_tick(self, now: float) -> None:
        """Send each actor its observation, with the rewards that it has yet to get."""
        tick, timers, cue = self.tick, self._timers, self._cue
        observations = tick.observations
        assert observations is not None
        payloads, acting, extras = observations.payloads, observations.acting, observations.extras
        previous_phase, self._phase = self._phase, ACTING
        if cue is not None:
            if not cue.can_open:
                self._end_replay(now)
                return
            acting = self._start_replayed_tick(cue, acting, now)
        elif self.pace.is_active:
            self._start_pace(now)
        tick.opened_at = self._opened_at = timers.asked_at = timers.active_at = now
        deliveries: list[Delivery] = []
        stages, ledger, awaited = self._stages, self.ledger, self._awaited
        for who in self.cast.remaining:
            if (payload := payloads[who]) is None:
                continue
            if acting is None or who in acting:
                if stages[who] != PLAYING:
                    self._stand_in_for(who, self._lost[who])
                    continue
                role = ACT
                tick.statuses[who] = AWAITED
                awaited.add(who)
            elif stages[who] == PLAYING:
                role = VIEW
            else:
                continue
            if previous_phase != HELD:
                rewards = ledger.take(who)
            else:  # what came for this tick meanwhile must still merge with what is yet to come
                rewards = ledger.take_before(who, tick.number)
            deliveries.append(
                (who, payload, role, rewards, None if extras is None else extras.get(who))
            )
        self.effects.append(Observe(tick.number, deliveries))
        if now + timers.shortest_timeout < timers.alarm:
            timers.wake_by(now + timers.shortest_timeout)
        if cue is not None:
            self._replay_messages(cue, _came_before_actions)
            awaited -= cue.silent
            self._move_on(now)
        elif not awaited:
            self._close_tick(now)

    def _start_pace(self, now: float) -> None:
        self._announce(self.pace.open(now))
        if self._is_on_the_clock:
            self._timers.wake_by(self.pace.closes_at)

    def _announce(self, signals: tuple[SentSignal, ...]) -> None:
        self.tick.signals = signals
        for signal in signals:
            addressed = (*self._audience(signal.receivers), ENVIRONMENT)
            listening = [who for who in addressed if self._stages[who] == PLAYING]
            self.effects.append(Announce(signal, listening))

    def _audience(self, receivers: Sequence[int]) -> Sequence[int]:
        """Return all who get what is sent to these participants."""
        return receivers

    # Actions: a tick closes

    def act(self, who: int, number: int, action: bytes, info: bytes | None, now: float) -> None:
        """An actor has sent its action for tick `number`."""
        tick, awaited = self.tick, self._awaited
        if who not in awaited or (number != tick.number and number != NOW):
            if self._cue is None and not self.meters[who].missed_in_a_row:
                self._drop(who, f"an action for tick {number} that was not due", "action")
            return
        if self._cue is not None:
            self._stop_waiting_for(who, now)
            return
        awaited.remove(who)
        tick.actions[who] = action
        tick.statuses[who] = ACTIVE
        if info is not None:
            if tick.action_info is None:
                tick.action_info = {}
            tick.action_info[who] = info
        meter = self.meters[who]
        meter.latencies.append(now - tick.opened_at)
        meter.missed_in_a_row = 0
        self._timers.active_at = now
        if not awaited:
            self._close_tick(now)

    def accept(self, who: int, number: int, info: bytes | None, now: float) -> None:
        """A coach lets its actor's action for tick `number` stand."""
        self._drop(who, "an acceptance, which only a coach can do")

    def keep_unplayed(self, who: int, info: bytes) -> bool:
        """Record a player's info that belongs to no action. Return whether it was kept."""
        if self._cue is not None:
            return False  # the record has what the actors sent
        if len(self.tick.unplayed_info) >= self._send_limit:
            self._drop(who, f"more than {self._limits.sends_per_tick} reports in a tick")
        elif self._has_room_for(who, info):
            self.tick.unplayed_info += ((who, info),)
            return True
        return False

    def mark_default(self, who: int, reason: str) -> None:
        """The action just taken from this actor was a fallback of its own, not a real choice."""
        self.tick.statuses[who] = DEFAULT
        self.meters[who].defaults += 1
        warning = faults.model_fell_back(self.spec.actors[who], self.tick.number, reason)
        self.warnings.add(warning, (who, warning.code))

    def _stand_in_for(self, who: int, fault: Fault) -> None:
        """Handle an actor that was asked to act and will not: a default action, or a failure."""
        self._substitute(who, use_default=self.spec.actors[who].optional)
        self.meters[who].absences += 1
        self._blame(who, fault)

    def _substitute(self, who: int, use_default: bool) -> None:
        self._awaited.discard(who)
        action = self.spec.actors[who].default_action if use_default else None
        self.tick.actions[who] = action
        self.tick.statuses[who] = UNAVAILABLE if action is None else DEFAULT
        self.meters[who].defaults += action is not None

    def _close_tick(self, now: float) -> None:
        """Send the environment the tick's actions."""
        if self.failure:
            self._fail(now)
            return
        timers, tick = self._timers, self.tick
        self._phase = STEPPING
        timers.asked_at = now
        if self.pace.interval > 0.0:  # time spent on the pace is no inactivity
            timers.active_at = now
        self.steps = steps = self.steps + 1
        tick.stepped = True
        if self._stop_reason or steps == self.spec.max_ticks:
            self._imposed_ending = self._cut_off(steps)
            self._enter(TrialState.TERMINATING)
        self.effects.append(DeliverActions(tick, self._imposed_ending is not None))
        if now + timers.shortest_timeout < timers.alarm:
            timers.wake_by(now + timers.shortest_timeout)

    def _cut_off(self, ticks: int) -> Ending | None:
        """Return the ending that a stop or `max_ticks` imposes after this many ticks, if any."""
        if self._stop_reason:
            return Ending(Outcome.STOPPED, self._stop_reason)
        if 0 < (limit := self.spec.max_ticks) <= ticks:
            return at_limit(limit)
        return None

    # Dismissals, state, rewards and messages

    def dismiss(self, who: int, dismissal: Dismissal, now: float) -> None:
        """The environment has given one actor its last observation."""
        actor = dismissal.actor
        if who == ENVIRONMENT and self._phase == HELD and not self.pace.tick_interval:
            self._open_tick(now)
        if who != ENVIRONMENT or self._stages[who] != PLAYING or actor not in self.cast.remaining:
            self._drop(who, "a dismissal")
            return
        self.cast = self.cast.without(actor)
        dismissal.tick = self.tick.number + (self.tick.observations is not None)
        self.tick.dismissals += (dismissal,)
        self.dismissals.append(dismissal)
        extras = dismissal.extras
        extras.outcome = Outcome.TRUNCATED if extras.truncated else Outcome.FINISHED
        ending = Ending(extras.outcome, "The environment dismissed this actor.")
        self._send_off(actor, dismissal, ending, now)
        if actor in self._awaited:
            self._awaited.remove(actor)
            self.tick.statuses[actor] = IDLE
        self._move_on(now)

    def _send_off(self, who: int, dismissal: Dismissal, ending: Ending, now: float) -> None:
        self._dismissal_endings[who] = ending
        if self._stages[who] == PLAYING:
            delivery = self._last_delivery(who, dismissal.payload, dismissal.extras, now)
            self.effects.append(Observe(dismissal.tick, [delivery]))
        self.ledger.close(who)

    def set_state(self, who: int, state: bytes) -> None:
        """The environment has shown its world. During a step, that is the world after the step."""
        if who != ENVIRONMENT or self._stages[who] > FINISHING:
            self._drop(who, "a state")
        elif self._phase == STEPPING:
            self._next_state = state
        else:
            self.tick.state = state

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
        """A participant has sent a reward for tick `number`."""
        if self._cue is not None and who != ENVIRONMENT:
            return  # the record has the actors' rewards
        tick, cast = self.tick, self.cast
        rewarded = number if number == tick.number else self._rewarded_tick(who, number)
        stage = self._stages[who]
        if rewarded is None or (stage != PLAYING and stage != FINISHING):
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
            if part and part not in self.ledger.parts and not self._may_add_part(who, part):
                part = ""
            reward = Reward(
                self._names[who], rewarded, value, confidence, user_data, target, receivers, part
            )
            tick.rewards.append(reward)
            self.ledger.add(reward, worth)

    def _may_add_part(self, who: int, part: str) -> bool:
        """Whether the trial takes this new name. If not, warn that its reward goes without."""
        if not is_part_name(part):
            problem = "is no short line of text"
        elif part == COACH_PART:
            problem = "is reserved for coaches"
        elif len(self.ledger.parts) >= self._limits.parts.value:
            problem = f"is past the trial's limit of {self._limits.parts} names"
        else:
            return True
        warning = faults.part_dropped(self._names[who], self.tick.number, part, problem)
        self.warnings.add(warning, (who, problem))
        return False

    def _rewarded_tick(self, who: int, number: int) -> int | None:
        current = self.tick.number
        # The last observation of a dismissed actor is numbered ahead of the trial.
        if number == NOW or (number == current + 1 and who in self._dismissal_endings):
            return current
        return number if 0 <= number <= current else None

    def message(self, who: int, target: str, number: int, payload: bytes) -> None:
        """A participant has sent a message during tick `number`."""
        tick, sender = self.tick, self._names[who]
        if self._cue is not None and who != ENVIRONMENT:
            # The record does not say which messages came before the first observations. This does.
            is_early = tick.observations is None
            if is_early and (recorded := self._cue.take_match(sender, target, payload)):
                self._post(recorded)
        elif self._stages[who] not in (PLAYING, FINISHING) or number not in (NOW, tick.number):
            self._drop(who, f"a message for tick {number}", "message")
        elif len(tick.messages) >= self._send_limit:
            self._drop(who, f"more than {self._limits.sends_per_tick} messages in a tick")
        elif self._has_room_for(who, payload):
            receivers = self.cast.message_receivers(target)
            if receivers is None:
                self._drop(who, f'a message for "{target:.80}", who is not in this trial')
            self._post(Message(sender, tick.number, payload, target, receivers or (), tick.stepped))

    def _has_room_for(self, who: int, payload: bytes) -> bool:
        """Count a payload toward the tick's limit in bytes, or drop it with a warning."""
        limit = self._limits.sent_bytes
        number, size = self._sent_bytes
        size = len(payload) + (size if number == self.tick.number else 0)
        if size > limit.value:
            self._drop(who, f"a message or user data past the tick's limit of {limit}")
            return False
        self._sent_bytes = self.tick.number, size
        return True

    def _post(self, message: Message) -> None:
        self.tick.messages.append(message)
        listening = []
        for receiver in self._audience(message.receivers):
            if self._stages[receiver] < PLAYING:
                self._undelivered.setdefault(receiver, []).append(message)
            elif self._stages[receiver] <= DONE:
                listening.append(receiver)
        if listening:
            self.effects.append(Forward(message, listening))

    def _drop(self, who: int, what: str, subject: str = "") -> None:
        """Warn that something was dropped, unless it merely crossed with the trial's end."""
        if self._stages[who] < DONE and self._phase < CLOSING:
            warning = faults.send_dropped(self._names[who], self.tick.number, what)
            self.warnings.add(warning, (who, subject or what))

    # Pace, signals and backpressure

    def set_pace(self, interval: TickInterval, now: float) -> None:
        """Change the tick interval. The new one counts from the opening of the latest tick."""
        if self._is_on_the_clock:  # the time so far was the pace's, and counts against no timeout
            self._timers.asked_at = self._timers.active_at = now
        self.pace.change(interval, self._opened_at)
        self._move_on(now)
        self._timers.wake_by(min(map(_when, self._deadlines()), default=inf))

    def ask_for_tick(self, signals: Iterable[SentSignal], now: float) -> None:
        """Open one more tick, with these signals, without waiting for the pace."""
        self.pace.ask(signals)
        self._move_on(now)

    def signal(self, signals: Iterable[SentSignal], now: float) -> None:
        """Add signals to the next tick, which then opens without waiting for the pace."""
        self.pace.signal(signals)
        self._move_on(now)

    def hold(self, holder: int | str, held: bool, now: float) -> None:
        """Delay the next tick for a participant with a backlog, or for anything else by name."""
        timers = self._timers
        if isinstance(holder, int) and self._stages[holder] == REACHED:
            seat = self.participants[holder]  # it is queueing behind other trials, not slow
            usual = seat.connection_timeout if seat.start_timeout is None else seat.start_timeout
            timers.allow(holder, 0 if held else usual, now)
        elif not held:
            timers.holds.pop(holder, None)
            self._move_on(now)
        elif isinstance(holder, str):
            timers.holds[holder] = inf
        elif self._stages[holder] == PLAYING and holder not in timers.holds:
            timers.holds[holder] = now + (self.participants[holder].response_timeout or inf)
            timers.wake_by(timers.holds[holder])

    # Deadlines

    def expire(self, now: float) -> None:
        """The alarm has gone off. Act on every deadline that has passed, the oldest first."""
        while (soonest := min(self._deadlines(), key=_when, default=None)) and soonest[0] <= now:
            _, on_expiry, who = soonest
            on_expiry(who, now)
        self._timers.alarm = inf
        if soonest:
            self._timers.wake_by(soonest[0])

    def postpone(self, seconds: float, now: float) -> None:
        """The driver stalled for this long, which counts against no participant."""
        self._timers.postpone(seconds, now)
        if self._is_on_the_clock:
            self.pace.postpone(seconds, now)

    def charge(self, who: int, seconds: float, now: float) -> None:
        """This participant caused a stall of the driver, so that time does count against it."""
        timers, timeout = self._timers, self.participants[who].response_timeout
        if who in timers.due:
            timers.due[who] -= seconds
            timers.wake_by(timers.due[who])
        elif timeout and who in self.awaited and self._stages[who] == PLAYING:
            blocked = timers.add_blocked(who, self.tick.number, seconds)
            timed = self._phase in (ACTING, STEPPING) and not self._is_on_the_clock
            if timed and now - self._asked_at(who) + blocked > timeout:
                self._on_response_timeout(who, now)

    def _asked_at(self, who: int) -> float:
        """Return the time from which an awaited participant's response timeout counts."""
        return self._timers.asked_at

    def _deadlines(self) -> Iterator[Expiry]:
        """Yield every deadline that applies at this moment."""
        timers = self._timers
        if self._linger_until is not None:
            yield self._linger_until, self._stop_lingering, ENVIRONMENT
        # While a replayed tick lingers, the environment has no other deadline.
        exempt = None if self._linger_until is None else ENVIRONMENT
        for who, when in timers.due.items():
            yield when, self._on_stage_timeout, who
        if not QUEUED < self._phase < CLOSING:
            return
        for holder, when in timers.holds.items():
            if isinstance(holder, int) and holder != exempt:
                yield when, self._on_backlog_timeout, holder
        if self._phase == HELD:
            if not timers.holds and self.pace.interval:
                yield self.pace.opens_at, lambda _, now: self._open_tick(now), ENVIRONMENT
            return
        awaited = sorted(who for who in self.awaited if isinstance(who, int) and who != exempt)
        if self._is_on_the_clock:
            yield from ((self.pace.closes_at, self._on_missed_tick, who) for who in awaited)
            return
        for who in awaited:
            timeout = self.participants[who].response_timeout
            if timeout and self._stages[who] == PLAYING:
                yield self._asked_at(who) + timeout, self._on_response_timeout, who
        if self.spec.max_inactivity and exempt is None:
            yield timers.active_at + self.spec.max_inactivity, self._on_inactivity, awaited[0]

    def _on_stage_timeout(self, who: int, now: float) -> None:
        del self._timers.due[who]
        stage = self._stages[who]
        if stage < PLAYING:
            self._lose(who, faults.absent(self.participants[who], stage == REACHED), now)
            return
        self._stages[who] = GONE
        if stage == FINISHING:
            self._warn_of(who, faults.NEVER_DONE, frozen_texts.late_failure)
            self.effects.append(Release(who, self._ending_for(who)))
        self._move_on(now)

    def _on_backlog_timeout(self, who: int, now: float) -> None:
        self._lose(who, faults.not_reading(self.participants[who]), now)

    def _on_missed_tick(self, who: int, now: float) -> None:
        self._substitute(who, use_default=True)
        meter, interval = self.meters[who], self.pace.interval
        meter.note(faults.missed_tick(self.tick.number, interval))
        meter.missed_in_a_row += 1
        if meter.missed_in_a_row == faults.LATE_TICKS_BEFORE_WARNING:
            warning = faults.behind_the_pace(self.spec.actors[who], self.tick.number, interval)
            self.warnings.add(warning, (who, warning.code))
        self._move_on(now)

    def _on_response_timeout(self, who: int, now: float) -> None:
        if who == ENVIRONMENT:
            last = self._imposed_ending is not None
            self._lose(who, faults.late_environment(self.spec.environment, last), now)
        elif self._cue is not None:
            self._stop_waiting_for(who, now)
        else:
            fault = faults.late_actor(self.spec.players[who])
            self.meters[who].note(fault)
            self._stand_in_for(who, fault)
            self._move_on(now)

    def _on_inactivity(self, who: int, now: float) -> None:
        fault = faults.inactive(self.spec)
        self.meters[who].note(fault)
        self._note_failure(who, fault)
        self._fail(now)

    # Losing a participant

    def left(self, who: int, fault: Fault | None, now: float) -> None:
        """The participant's code returned or raised, or its link broke."""
        stage = self._stages[who]
        if stage in (UNCONTACTED, GONE):
            return
        self._stages[who] = GONE
        if stage > PLAYING:
            self._timers.due.pop(who, None)
            if fault:
                self.meters[who].note(fault)
                self._warn_of(who, fault, frozen_texts.late_failure)
            self._move_on(now)
        elif fault or stage < PLAYING or who == ENVIRONMENT:
            returned = faults.NEVER_STARTED if stage < PLAYING else faults.NEVER_ENDED
            self._lose(who, fault or returned, now)
        else:  # an actor may return early, as long as it is not needed again
            self._forget(who, faults.RETURNED_EARLY)
            self._move_on(now)

    def _lose(self, who: int, fault: Fault, now: float) -> None:
        """Remove a participant for a fault. The trial fails unless it was an optional actor."""
        self.meters[who].note(fault)
        self._blame(who, fault)
        if self._stages[who] != GONE:
            self._stages[who] = GONE
            ending = Ending(Outcome.FAILED, str(self._failure_of(who, fault)))
            self.effects.append(Release(who, ending))
        if who != ENVIRONMENT:
            self._forget(who, fault)
        if self.failure and (who == ENVIRONMENT or self._phase != ACTING):
            self._fail(now)
        else:
            self._move_on(now)

    def _forget(self, actor: int, fault: Fault) -> None:
        """Discard all that waits on an actor that is gone, or for it."""
        self._lost[actor] = fault
        self._timers.due.pop(actor, None)
        self._timers.holds.pop(actor, None)
        self._undelivered.pop(actor, None)
        self.ledger.close(actor)
        if actor in self._awaited:
            self._stand_in_for(actor, fault)

    def _blame(self, who: int, fault: Fault) -> None:
        if 0 <= who < self._size and self.spec.actors[who].optional:
            self._warn_of(who, fault, faults.optional_actor_failed)
        else:
            self._note_failure(who, fault)

    def _note_failure(self, who: int, fault: Fault) -> None:
        if self.failure is None:
            self.failure, self.failure_code = self._failure_of(who, fault), fault.code

    def _warn_of(self, who: int, fault: Fault, word: Callable[[Failure], TrialWarning]) -> None:
        failure = self._failure_of(who, fault)
        warning = word(failure)
        if fault.code is FaultCode.ORCHESTRATOR_STALLED:  # the usual words would blame the peer
            warning = replace(warning, text=str(failure), participant=self._names[who])
        self.warnings.add(warning, (who, fault.kind, fault.traceback))

    def _failure_of(self, who: int, fault: Fault) -> Failure:
        tick = self.tick.number if fault.tick is None else fault.tick
        is_ours = fault.code is FaultCode.ORCHESTRATOR_STALLED
        name = "orchestrator" if is_ours else self._names[who]
        return Failure(name, tick, fault.kind, fault.message, fault.traceback)

    # Ending

    def stop(self, reason: str, now: float, *, hard: bool = False) -> None:
        """Stop the trial: softly, with the next action set as its last, or hard, at once."""
        if not hard and self._phase != QUEUED:
            self._stop_reason = self._stop_reason or reason
            self._move_on(now)
        elif self.failure:
            self._fail(now)
        else:
            self._end_hard(Ending(Outcome.STOPPED, reason), now)

    def done(self, who: int, now: float) -> None:
        """The participant has had its last data, and will send no more."""
        if self._stages[who] != FINISHING:
            return
        self._stages[who] = DONE
        self._timers.due.pop(who, None)
        if who in self._dismissal_endings:
            self._release(who, now)
        self._move_on(now)

    def _send_final_observations(self, observations: ObservationSet, now: float) -> None:
        self.ending = ending_of(observations, self._imposed_ending)
        self._phase = CLOSING
        self.tick.opened_at = now
        if self._cue is None:
            self._start_pace(now)
        else:
            self._announce(self._cue.recorded.signals)
        self._enter(TrialState.TERMINATING)
        self._stages[ENVIRONMENT] = FINISHING
        self._timers.allow(ENVIRONMENT, ENVIRONMENT_ACK_SECONDS, now)
        observations.extras = last_extras(observations, self.ending.outcome, self.cast)
        deliveries = [
            self._last_delivery(who, observations.payloads[who], extras, now)
            for who, extras in observations.extras.items()
            if self._stages[who] == PLAYING
        ]
        self.effects.append(Observe(self.tick.number, deliveries))
        if self._cue and self.replay and not self.replay.has_actors:
            self._replay_actions(self._cue)  # for the actors' parting rewards and messages

    def _last_delivery(
        self, who: int, payload: bytes | None, extras: Extras, now: float
    ) -> Delivery:
        self._stages[who] = FINISHING
        self._timers.holds.pop(who, None)
        self._timers.allow(who, ACTOR_ACK_SECONDS, now)
        return who, payload, LAST, self.ledger.take(who), extras

    def _release(self, who: int, now: float) -> None:
        self._stages[who] = RELEASED
        self._timers.allow(who, LEAVING_SECONDS, now)
        rewards = () if who == ENVIRONMENT else self.ledger.take(who)
        self.effects.append(Release(who, self._ending_for(who), rewards))

    def _ending_for(self, who: int) -> Ending:
        ending = self._dismissal_endings.get(who, self.ending)
        assert ending is not None
        return ending

    def _fail(self, now: float) -> None:
        self._end_hard(Ending(Outcome.FAILED, str(self.failure)), now)

    def _end_hard(self, ending: Ending, now: float) -> None:
        """End the trial at once, with no last observations."""
        if self._phase == OVER:
            return
        self.ending = self.ending or ending
        if self.state is TrialState.RUNNING:
            self._enter(TrialState.TERMINATING)
        for who in self._in_stages(*range(CONTACTED, RELEASED)):
            self.effects.append(Release(who, self._ending_for(who)))
        self._finish()

    def _finish(self) -> None:
        if self.replay is not None:
            self._compare_with_record(self.replay, self.tick, cut_off=self._phase < CLOSING)
            self.replay.close()
        self._phase = OVER
        self._stages = [GONE] * len(self._stages)
        self._awaited.clear()
        self._linger_until = None
        self._timers.holds.clear()
        self._timers.due.clear()
        self.effects.append(self.tick)
        self._enter(TrialState.ENDED)

    # Replayed ticks
    #
    # A replayed tick has no pace, and takes its signals and all that the actors sent from its cue.
    # The actors of a fork are still asked to act, so that they build up their own state, but what
    # they send is discarded.

    def _take_cue(self, replay: Replay) -> None:
        self._cue = replay.cue(self.tick.number)
        if self._cue is None and (recorded := replay.record_of(self.tick.number)):
            self.pace.repeat(recorded.signals)  # the first live tick starts as the parent's did

    def _compare_with_record(self, replay: Replay, tick: Tick, cut_off: bool) -> None:
        divergence = replay.compare(tick, cut_off=cut_off, failed=self.failure is not None)
        if divergence and replay.has_actors:
            self.warnings.add(faults.fork_diverged(divergence))

    def _start_replayed_tick(
        self, cue: Cue, acting: tuple[int, ...] | None, now: float
    ) -> tuple[int, ...]:
        """Announce the recorded signals, and return the actors to ask for an action."""
        asked = self.cast.remaining if acting is None else acting
        if asked:  # the environment's code ran on while they thought, and gets to do so again
            self._linger_until = now + cue.linger
            self._timers.wake_by(self._linger_until)
        self._announce(cue.recorded.signals)
        return tuple(who for who in asked if who not in cue.unasked)

    def _stop_waiting_for(self, actor: int, now: float) -> None:
        self._awaited.remove(actor)
        self._timers.active_at = now
        self._move_on(now)

    def _stop_lingering(self, _: int, now: float) -> None:
        self._linger_until = None
        self._timers.active_at = now
        self._move_on(now)

    def _close_replayed_tick(self, cue: Cue, now: float) -> None:
        if self.failure:
            self._fail(now)
        elif not cue.can_step:
            self._end_replay(now)
        else:
            if cue.was_stopped:
                self._stop_reason = "The recorded trial was stopped here."
            self._replay_actions(cue)
            self._close_tick(now)
            self._replay_messages(cue, lambda _: True)

    def _replay_actions(self, cue: Cue) -> None:
        """Put the recorded actions into the tick, and all that the actors sent before them."""
        tick, recorded = self.tick, cue.recorded
        tick.actions, tick.statuses = list(recorded.actions), list(recorded.statuses)
        tick.action_info, tick.unplayed_info = recorded.action_info, recorded.unplayed_info
        tick.corrections, tick.coach_info = recorded.corrections, recorded.coach_info
        for who, action in enumerate(tick.actions):
            if action is not None and who in cue.unasked and self._stages[who] == PLAYING:
                self.effects.append(Overrule(who, tick.number, action))
        self._replay_messages(cue, _came_before_actions)
        for reward in cue.take_rewards():
            tick.rewards.append(reward)
            self.ledger.add(reward, reward.value * reward.confidence)

    def _replay_first_messages(self, cue: Cue) -> None:
        """Post the messages that the environment may wait for before its first observations."""
        alone = self.replay is not None and not self.replay.has_actors
        self._replay_messages(
            cue, lambda each: not each.after_actions and (alone or each.receivers == (ENVIRONMENT,))
        )

    def _replay_messages(self, cue: Cue, is_due: Callable[[Message], bool]) -> None:
        for message in cue.take_messages(is_due):
            self._post(message)

    def _end_replay(self, now: float) -> None:
        assert self.replay is not None
        self._end_hard(self.replay.ending, now)


def _came_before_actions(message: Message) -> bool:
    return not message.after_actions


def _covers_those_asked(observations: ObservationSet, cast: Cast) -> bool:
    payloads = observations.payloads
    asked = cast.remaining if observations.acting is None else observations.acting
    return all(0 <= who < len(payloads) and payloads[who] is not None for who in asked)
