"""How one trial stands: the state that its rules work on. `trial.py` has the whole."""

from collections import deque
from math import inf

from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._core.cast import ENVIRONMENT, cast_of
from trialyard._core.effects import (
    Alarm,
    Effect,
    Enter,
)
from trialyard._core.ledger import Ledger, Warnings
from trialyard._core.meters import Meter
from trialyard._core.outcomes import Ending, Failure, TrialState
from trialyard._core.pace import Pace, TickInterval
from trialyard._core.spec import TrialSpec
from trialyard._core.stages import (
    ACTING,
    CLOSING,
    CONTACTED,
    DONE,
    FINISHING,
    GATHERING,
    HELD,
    QUEUED,
    REACHED,
    RELEASED,
    STEPPING,
    UNCONTACTED,
)
from trialyard._core.ticks import (
    Dismissal,
    Message,
    Tick,
)


class Standing:
    # With over 30 attributes in a dict, CPython would look each one up by name.
    __slots__ = (
        "_active_at",
        "_alarm",
        "_asked_at",
        "_awaited",
        "_blocked",
        "_due",
        "_farewells",
        "_holds",
        "_last_step",
        "_limits",
        "_lost",
        "_mail",
        "_next_state",
        "_opened_at",
        "_participants",
        "_phase",
        "_presence",
        "_send_limit",
        "_sent_bytes",
        "_shortest_wait",
        "_size",
        "_stop_reason",
        "cast",
        "dismissals",
        "effects",
        "ending",
        "failure",
        "ledger",
        "meters",
        "pace",
        "spec",
        "state",
        "steps",
        "tick",
        "warnings",
    )

    def __init__(self, spec: TrialSpec, limits: Limits = DEFAULT_LIMITS) -> None:
        self.spec = spec
        self._limits = limits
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
        self._phase = QUEUED
        self._presence = [UNCONTACTED] * (self._size + 1)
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
        self._send_limit = limits.sends_per_tick.value * len(self._participants)
        self._sent_bytes = (0, 0)  # a tick, and the size of its messages and user data

    @property
    def is_held_up(self) -> bool:
        """Whether the next tick waits for a backlog to clear, as against for the pace."""
        return self._phase == HELD and bool(self._holds)

    @property
    def awaited(self) -> frozenset[int | str]:
        """The participants and holds whose next move the trial needs. Empty once it has ended."""
        if self._phase == ACTING:
            return frozenset(self._awaited)
        if self._phase == STEPPING:
            return frozenset([ENVIRONMENT])
        if self._phase == HELD:
            return frozenset(self._holds or ["pace"])
        if self._phase == GATHERING:
            return frozenset(self._having(CONTACTED, REACHED))
        return frozenset(self._having(FINISHING if self._phase == CLOSING else RELEASED))

    @property
    def tick_interval(self) -> TickInterval:
        return self.pace.tick_interval

    @property
    def next_to_open(self) -> int:
        return self.tick.number + (self._phase != HELD and self.tick.observations is not None)

    @property
    def is_ending(self) -> bool:
        """Whether the end has come, or can no longer be put off."""
        return bool(self.ending or self.failure or self._last_step or self._stop_reason)

    @property
    def _on_the_clock(self) -> bool:
        return self._phase == ACTING and self.pace.interval > 0

    def _having(self, *presences: int) -> list[int]:
        everyone = range(ENVIRONMENT, self._size)
        return [who for who in everyone if self._presence[who] in presences]

    def _enter(self, state: TrialState) -> None:
        if state is not self.state:
            self.state = state
            self.effects.append(Enter(state))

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

    # Who is at fault

    def _drop(self, who: int, what: str, subject: str = "") -> None:
        if self._presence[who] < DONE and self._phase < CLOSING:  # else it just crossed the end
            text = f'At tick {self.tick.number}, "{self.cast.names[who]}" sent {what}: dropped.'
            self.warnings.add(text, (who, subject or what))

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
