"""Drives the rules as an orchestrator would, and checks every effect against a model of its own."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf, isfinite

from trialyard._core.cast import ENVIRONMENT
from trialyard._core.effects import (
    Alarm,
    Announce,
    Contact,
    DeliverActions,
    Enter,
    Forward,
    Observe,
    Release,
)
from trialyard._core.outcomes import Outcome, TrialState
from trialyard._core.rewards import by_tick
from trialyard._core.rules import Rules
from trialyard._core.ticks import ACT, ACTIVE, AWAITED, LAST, NOW, ObservationSet, SentSignal, Tick


@dataclass
class Seat:
    """What one participant knows, from what it was sent and what it did."""

    contacted: bool = False
    started: bool = False
    asked: int | None = None
    asked_at: float = 0.0
    had_last: bool = False
    done: bool = False
    released: bool = False
    left: bool = False
    dismissed: bool = False
    owed: set = field(default_factory=set)
    received: set = field(default_factory=set)
    signals: list = field(default_factory=list)

    @property
    def present(self):
        return self.contacted and not (self.released or self.left)


class Referee:
    def __init__(self, spec):
        self.spec = spec
        self.trial = Rules(spec)
        self.now = 0.0
        self.alarm = inf
        self.seats = {who: Seat() for who in range(ENVIRONMENT, len(spec.actors))}
        self.states = [TrialState.INITIALIZING]
        self.ticks = []
        self.steps = []
        self.holds = set()
        self.returns = [0.0] * len(spec.actors)
        self.accepted = {}
        self.ending = None
        self.stopped_hard = False
        self.pace = spec.tick_interval
        self.ever_on_the_clock = self.on_the_clock
        self.signals = []
        self.asks = []
        self.carried = {}
        """The signals of each tick that has opened."""
        self.openings = []
        self.forced = False
        """A stop, or an environment that does not wait, may open a tick ahead of the pace."""
        self.stopping = False
        self.send("begin")

    @property
    def ended(self):
        return self.states[-1] is TrialState.ENDED

    @property
    def warnings(self):
        return [warning.text for warning in self.trial.warnings]

    @property
    def on_the_clock(self):
        return self.pace not in (None, "manual")

    # Events. Each returns its effects, apart from alarms.

    def send(self, event, *arguments, **keywords):
        getattr(self.trial, event)(*arguments, self.now, **keywords)
        return self._settle()

    def ready(self, who):
        self._start(who)
        return self.send("ready", who)

    def observe(self, observations=None, who=ENVIRONMENT, **fields):
        seat = self.seats[who]
        early = who == ENVIRONMENT and seat.asked is None
        if who == ENVIRONMENT:
            self.forced = "pace" in self.trial.awaited or self.trial.awaited <= self.holds
            self._start(who)
            self.seats[who].asked = None
        seat.done |= who == ENVIRONMENT and seat.had_last
        seen = observations or ObservationSet([b"seen"] * len(self.spec.actors), **fields)
        effects = self.send("observe", who, seen)
        seat.done |= early and seat.had_last and not seen.final  # it was cut off unawares
        return effects

    def act(self, who, tick=NOW):
        if tick in (NOW, self.seats[who].asked) and who != ENVIRONMENT:
            self.seats[who].asked = None
        return self.send("act", who, tick, b"move", None)

    def dismiss(self, who, dismissal):
        seat = self.seats[who]
        if who == ENVIRONMENT and seat.started and seat.present and not seat.had_last:
            self.seats.get(dismissal.actor, Seat()).dismissed = dismissal.actor != ENVIRONMENT
        return self.send("dismiss", who, dismissal)

    def reward(self, who, target, tick=NOW, value=1.0, confidence=1.0):
        seat, current = self.seats[who], self.trial.tick.number
        latest = current + seat.dismissed  # a dismissal is numbered as the next set
        may_send = seat.started and seat.present and not seat.done and not self.ended
        label = f"reward {len(self.accepted)}".encode()
        if may_send and NOW <= tick <= latest and isfinite(value * confidence):
            self.accepted[label] = current if tick == NOW else min(tick, current)
            for receiver in self._reached_by(target):
                self.returns[receiver] += value * confidence
                if not self.seats[receiver].dismissed:
                    self.seats[receiver].owed.add(label)
        self.trial.reward(who, target, tick, value, confidence, label)
        return self._settle()

    def message(self, who, target, tick=NOW):
        self.trial.message(who, target, tick, b"note")
        return self._settle()

    def set_state(self, who):
        self.trial.set_state(who, b"world")
        return self._settle()

    def hold(self, holder, held):
        (self.holds.add if held else self.holds.discard)(holder)
        return self.send("hold", holder, held)

    def stop(self, hard=False):
        self.stopped_hard |= hard
        self.stopping = True
        return self.send("stop", "Asked.", hard=hard)

    def set_pace(self, interval):
        if self.on_the_clock:
            for who, seat in self.seats.items():
                seat.asked_at = seat.asked_at if who == ENVIRONMENT else self.now
        self.pace = interval
        self.ever_on_the_clock |= self.on_the_clock
        return self.send("set_pace", interval) + self.wait(0)

    def signal(self, *receivers):
        signal = SentSignal("news", "", None, receivers)
        self.signals.append(signal)
        return self.send("signal", [signal])

    def ask_for_tick(self, *receivers):
        self.asks.append([SentSignal("news", "", None, receivers)] if receivers else [])
        return self.send("ask_for_tick", self.asks[-1])

    def done(self, who):
        self.seats[who].done |= self.seats[who].had_last
        return self.send("done", who)

    def left(self, who, fault=None):
        self.seats[who].left |= self.seats[who].contacted
        return self.send("left", who, fault)

    def wait(self, seconds):
        until, effects = self.now + seconds, []
        while self.alarm <= until:
            self.now, self.alarm = max(self.now, self.alarm), inf
            effects += self.send("expire")
            assert self.alarm > self.now, "the alarm would ring for ever"
        self.now = until
        self._check()
        return effects

    def cooperate(self, first=0, final=False):
        """Make one move that is due, or return False. The search starts at seat `first`."""
        seats = list(self.seats.items())
        for who, seat in seats[first % len(seats) :] + seats[: first % len(seats)]:
            if seat.left or not seat.contacted:
                continue
            if seat.released:
                self.left(who)
            elif not seat.started:
                self.ready(who)
            elif seat.had_last and not seat.done:
                self.done(who)
            elif seat.asked is None or seat.had_last:
                continue
            elif who == ENVIRONMENT:
                self.observe(final=final)
            else:
                self.act(who, seat.asked)
            return True
        if self.holds:
            self.hold(min(self.holds, key=str), False)
            return True
        if "pace" in self.trial.awaited:
            self.ask_for_tick()
            return True
        return False

    def _start(self, who):
        seat = self.seats[who]
        if seat.present and not seat.started:
            seat.started = True
            if who == ENVIRONMENT:
                seat.asked, seat.asked_at = 0, self.now

    def _reached_by(self, target):
        return [
            who
            for who, actor in enumerate(self.spec.actors)
            if target in (actor.name, f"{actor.actor_class}.{actor.name}")
            or (target in ("*", f"{actor.actor_class}.*") and not self.seats[who].dismissed)
        ]

    # Checks

    def _settle(self):
        effects = list(self.trial.effects)
        self.trial.effects.clear()
        for effect in effects:
            assert not self.ended, f"{effect} came after the end"
            self._HANDLERS[type(effect)](self, effect)
        if self.trial.ending:
            self.seats[ENVIRONMENT].had_last = True
        self.forced = False
        self._check()
        return [effect for effect in effects if not isinstance(effect, Alarm)]

    def _check(self):
        trial = self.trial
        assert trial.state is self.states[-1]
        assert trial.ledger.returns == self.returns
        assert trial.steps == len(self.steps)
        assert self.ending in (None, trial.ending), "the outcome changed"
        self.ending = trial.ending
        assert bool(trial.awaited) != self.ended
        assert all(self.alarm <= when for when, _, _ in trial._deadlines())
        if "pace" in trial.awaited:
            assert self.pace and not (self.signals or self.asks or self.stopping)
        if self.on_the_clock and self.alarm > self.now and self._waits_on_the_clock():
            assert self.now < self.openings[-1] + self.pace
        for who in trial.awaited - self.holds - {"pace"}:
            seat, patience = self.seats[who], self.spec.participants[who].response_timeout
            assert seat.contacted and not seat.left
            excused = self.on_the_clock and who != ENVIRONMENT
            if patience and seat.asked is not None and not seat.had_last and not excused:
                assert self.now <= seat.asked_at + patience
        if self.ended:
            assert (trial.failure is not None) == (self.ending.outcome is Outcome.FAILED)
            recorded = Counter(reward.user_data for tick in self.ticks for reward in tick.rewards)
            assert recorded == Counter(self.accepted.keys())
            assert not any(seat.present for seat in self.seats.values())

    def _waits_on_the_clock(self):
        asked = {who for who, seat in self.seats.items() if who >= 0 and seat.asked is not None}
        return self.trial.awaited & ({"pace"} | asked - self.holds) and not self.trial.ending

    def _on_opening(self, number, final):
        unhurried = not (self.signals or self.asks or self.stopping or self.forced or final)
        if unhurried and self.pace:
            assert self.on_the_clock, "a manual trial opened a tick by itself"
            assert not self.openings or self.now >= self.openings[-1] + self.pace / 2
        self.openings.append(self.now)
        signals, self.signals = self.signals + (self.asks.pop(0) if self.asks else []), []
        self.carried[number] = tuple(signals)
        for who, seat in self.seats.items():
            heard, seat.signals = seat.signals, []
            mine = [each for each in signals if who in (*each.receivers, ENVIRONMENT)]
            assert heard == mine or not (heard or (seat.present and not seat.had_last))

    def _on_announce(self, effect):
        for who in effect.receivers:
            self.seats[who].signals.append(effect.signal)

    def _receiver(self, who):
        seat = self.seats[who]
        assert seat.present and seat.started
        return seat

    def _deliver(self, seat, rewards):
        merged = by_tick(rewards)
        ticks = [sources[0].tick for sources in merged]
        assert ticks == sorted(set(ticks))
        for sources in merged:
            for reward in sources:
                assert reward.tick == sources[0].tick == self.accepted[reward.user_data]
                assert reward.user_data in seat.owed - seat.received
                seat.received.add(reward.user_data)

    def _on_contact(self, effect):
        assert not self.seats[effect.who].contacted
        if effect.who == ENVIRONMENT:
            assert all(seat.started or not seat.present for seat in self.seats.values())
        self.seats[effect.who].contacted = True

    def _on_observe(self, effect):
        if not any(
            role == LAST and self.seats[who].dismissed for who, _, role, *_ in effect.deliveries
        ):
            self._on_opening(
                effect.tick, self.trial.tick.number == effect.tick and self.trial.ending
            )
        for who, payload, role, rewards, extras in effect.deliveries:
            seat = self._receiver(who)
            assert not seat.had_last
            assert payload is not None or role == LAST
            self._deliver(seat, rewards)
            waiting = seat.owed - seat.received
            assert all(self.accepted[label] >= effect.tick for label in waiting)
            seat.asked, seat.asked_at = effect.tick if role == ACT else None, self.now
            if role == LAST:
                assert not waiting and extras.outcome
                seat.had_last = True

    def _on_step(self, effect):
        seat, tick = self._receiver(ENVIRONMENT), effect.tick
        assert not self.steps or (tick.number > self.steps[-1].tick.number)
        assert not any(step.last for step in self.steps)
        assert len(tick.actions) == len(self.spec.actors) and AWAITED not in tick.statuses
        for who, actor in enumerate(self.spec.actors):
            if tick.statuses[who] == ACTIVE:
                assert tick.actions[who] == b"move"
            else:
                assert tick.actions[who] in (None, actor.default_action)
                assert actor.optional or self.ever_on_the_clock or tick.actions[who] is None
        self.steps.append(effect)
        if len(self.steps) == self.spec.max_ticks:
            assert effect.last
        seat.asked, seat.asked_at = tick.number, self.now

    def _on_forward(self, effect):
        for who in effect.receivers:
            self._receiver(who)

    def _on_release(self, effect):
        seat = self.seats[effect.who]
        assert seat.present
        self._deliver(seat, effect.rewards)
        if seat.done and not self.stopped_hard:
            assert seat.received == seat.owed
        if seat.had_last and not seat.dismissed:
            assert effect.ending == self.trial.ending
        seat.released = True

    def _on_enter(self, effect):
        assert effect.state.value > self.states[-1].value
        self.states.append(effect.state)

    def _on_alarm(self, effect):
        self.alarm = effect.when

    def _on_tick(self, tick):
        assert tick.number == len(self.ticks)
        assert tick.signals == self.carried.get(tick.number, ())
        self.ticks.append(tick)

    _HANDLERS = {  # noqa: RUF012
        Contact: _on_contact,
        Observe: _on_observe,
        DeliverActions: _on_step,
        Forward: _on_forward,
        Announce: _on_announce,
        Release: _on_release,
        Enter: _on_enter,
        Alarm: _on_alarm,
        Tick: _on_tick,
    }
