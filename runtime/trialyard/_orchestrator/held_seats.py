"""A seat whose decisions come from outside the trial: from a caller, a trainer or a person."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from trialyard._core.endpoints import LOCAL
from trialyard._core.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import ActorSpec, TrialSpec
from trialyard._orchestrator.plans import Plan
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.events import EventType, RecvEvent, RecvMessage, RecvObservation, Signal

CALLER = "caller"
"""The implementation under which a held seat is recorded, unless its holder names another."""

# A paced trial goes on without its holder, so past this many of a kind the oldest are dropped.
_KEPT = 10_000


@dataclass(slots=True)
class Turn:
    """What a seat has been shown. The reward and the lists cover the time since its last turn."""

    observation: Any
    """The latest observation or view. None, at tick -1, until there has been one."""
    tick: int
    info: dict[str, Any]
    choices: dict[str, list[Any]]
    reward: float
    views: list[RecvObservation]
    messages: list[RecvMessage]
    signals: list[Signal]
    must_act: bool
    done: bool
    terminated: bool = False
    truncated: bool = False
    outcome: Outcome | None = None
    reason: str = ""


class HeldSeat:
    """`play` is its implementation. `on_change` is called whenever it must act, or is over.

    That may be while the trial is still sending, so it should only wake whoever is to act.
    """

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.must_act = False
        self.over = False
        self.session: ActorSession | None = None
        self._on_change = on_change
        self._latest: RecvObservation | None = None
        self._asked: RecvObservation | None = None
        self._shown: RecvObservation | None = None
        self._reward = 0.0
        self._views: deque[RecvObservation] = deque(maxlen=_KEPT)
        self._messages: deque[RecvMessage] = deque(maxlen=_KEPT)
        self._signals: deque[Signal] = deque(maxlen=_KEPT)

    @property
    def caught_up(self) -> bool:
        """Whether it has gathered all that the trial has sent so far."""
        return self.over or self.session is None or self.session._inbox.is_starved

    async def play(self, session: ActorSession) -> None:
        self.session = session
        session._inbox.listener = self._gather
        try:
            session.start()
            async for event in session.all_events():
                self._gather(event)
        finally:
            session._inbox.listener = None
            self.must_act, self.over = False, True
            self._on_change()

    def _gather(self, event: RecvEvent) -> None:
        if event.signals:
            self._signals += event.signals
        if event.rewards:
            self._reward += event.rewards[0].total
        elif event.observation:
            self._latest = self._asked = event.observation
            self.must_act = event.type is EventType.ACTIVE
            if self.must_act:
                self._on_change()
        elif event.view:
            self._latest, self.must_act = event.view, False
            self._views.append(event.view)
        elif event.messages:
            self._messages += event.messages

    def peek(self) -> Turn:
        """The turn as it stands. Only `take` makes its observation the one that `act` answers."""
        seen, session = self._latest, self.session
        turn = Turn(
            seen.observation if seen else None,
            seen.tick_id if seen else -1,
            seen.info if seen else {},
            seen.choices if seen else {},
            self._reward,
            [*self._views],
            [*self._messages],
            [*self._signals],
            self.must_act,
            self.over,
        )
        if self.over and session:
            turn.terminated = session.terminated
            turn.truncated = session.truncated or not session.terminated  # as after a hard stop
            turn.outcome, turn.reason = session.outcome, session.reason
        return turn

    def take(self, *, leave_reward: bool = False) -> Turn:
        """Hand the turn over, and gather afresh. A reward that is left goes with the next turn."""
        turn = self.peek()
        self._shown = self._asked
        if leave_reward:
            turn.reward = 0.0
        else:
            self._reward = 0.0
        self._views.clear()
        self._messages.clear()
        self._signals.clear()
        return turn

    def act(self, action: Any, info: Mapping[str, Any] | None = None) -> bool:
        """Answer the turn last taken. False if its tick has closed, as in a paced trial."""
        if not self.must_act or self._shown is not self._asked:
            return False
        assert self.session is not None
        self.session.do_action(action, info)
        self.must_act = False
        return True


class Holder(Protocol):
    async def play(self, session: ActorSession) -> None: ...


def seat_named(spec: TrialSpec, name: str) -> ActorSpec:
    for actor in spec.actors:
        if actor.name == name:
            return actor
    hint = suggest(name, [actor.name for actor in spec.actors])
    raise UsageError(f'There is no seat "{name}". {hint}')


def with_held_seats(plan: Plan, seats: Mapping[str, Holder], holder: str = CALLER) -> Plan:
    """The same trial, in which these seats are played from outside, with no time limit."""
    held = {
        name: replace(
            seat_named(plan.spec, name),
            implementation=holder,
            endpoint=LOCAL,
            config=None,
            config_type="",
            response_timeout=0,
        )
        for name in seats
    }
    actors = tuple(held.get(actor.name, actor) for actor in plan.spec.actors)
    taken = any(each.implementation == holder for each in actors if each.name not in held)
    if taken:  # by one of the project's own
        return with_held_seats(plan, seats, f"{holder}'")
    playing = Implementation(
        name=holder, run=lambda session: seats[session.name].play(session), costly=True
    )
    return replace(
        plan,
        spec=replace(plan.spec, actors=actors),
        catalog=replace(plan.catalog, actors={**plan.catalog.actors, holder: playing}),
        held=plan.held.union(seats),
    )
