"""A seat whose decisions come from outside the trial: from a caller, a trainer or a person."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import ActorSpec, TrialSpec
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import ABSENT_HUMAN, HUMAN
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.events import EventType, RecvEvent, RecvMessage, RecvObservation, Signal
from trialyard._sessions.seat_driver import gather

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


class ExternalSeat:
    """`play` is its implementation. `on_change` is called whenever it must act, or is over.

    That may be while the trial is still sending, so it should only wake whoever is to act.
    """

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.must_act = False
        self.over = False
        self.session: ActorSession | None = None
        self._on_change = on_change
        self._asked: RecvObservation | None = None
        self._shown: RecvObservation | None = None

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
        session = self.session
        assert session is not None
        gather(session, event)
        if event.rewards:
            return
        if event.observation:
            self._asked = event.observation
            self.must_act = event.type is EventType.ACTIVE
            if self.must_act:
                self._on_change()
        elif event.view:
            self.must_act = False
        if event.view or event.messages or event.signals:
            del session.views[:-_KEPT], session.messages[:-_KEPT], session.signals[:-_KEPT]

    def take(self, *, leave_reward: bool = False) -> Turn:
        """Hand the turn over, and gather afresh. A reward that is left goes with the next turn."""
        if (session := self.session) is None:
            return Turn(None, -1, {}, {}, 0.0, [], [], [], False, self.over)
        seen, self._shown = session._latest, self._asked
        turn = Turn(
            seen.observation if seen else None,
            seen.tick_id if seen else -1,
            seen.info if seen else {},
            seen.choices if seen else {},
            0.0 if leave_reward else session.reward,
            session.views,
            session.messages,
            session.signals,
            self.must_act,
            self.over,
        )
        session.views, session.messages, session.signals = [], [], []
        if not leave_reward:
            session.reward = 0.0
        if self.over:
            turn.terminated = session.terminated
            turn.truncated = session.truncated or not session.terminated  # as after a hard stop
            turn.outcome, turn.reason = session.outcome, session.reason
        return turn

    def act(self, action: Any, info: Mapping[str, Any] | None = None) -> bool:
        """Answer the turn last taken. False if its tick has closed, as in a paced trial."""
        if not self.must_act or self._shown is not self._asked:
            return False
        assert self.session is not None
        self.session.do_action(action, info)
        self.must_act = False
        return True


class ExternalPlayer(Protocol):
    """Whoever plays an external seat. `play` runs as the seat's implementation."""

    async def play(self, session: ActorSession) -> None: ...


def seat_named(spec: TrialSpec, name: str) -> ActorSpec:
    for actor in spec.actors:
        if actor.name == name:
            return actor
    hint = suggest(name, [actor.name for actor in spec.actors])
    raise UsageError(f'There is no seat "{name}". {hint}')


def human_seats(plan: Plan) -> list[str]:
    """Return the seats of the built-in `human`. A project's own `human` takes none."""
    if plan.catalog.built_in.get(HUMAN) is not ABSENT_HUMAN:
        return []
    actors = plan.spec.actors
    return [each.name for each in actors if (each.implementation, each.endpoint) == (HUMAN, LOCAL)]


def with_external_seats(
    plan: Plan, players: Mapping[str, ExternalPlayer], name: str = CALLER
) -> Plan:
    """Return the plan with these seats played from outside, with no time limit.

    The record shows `name` as their implementation.
    """
    # Successive episodes share one spec, so that the store serializes it once for many.
    key = name, *players
    if key not in plan.external_specs:
        plan.external_specs.clear()
        plan.external_specs[key] = _external_spec(plan.spec, players, name)
    spec, name = plan.external_specs[key]
    implementation = Implementation(
        name=name, run=lambda session: players[session.name].play(session), costly=True
    )
    return replace(
        plan,
        spec=spec,
        catalog=replace(plan.catalog, actors={**plan.catalog.actors, name: implementation}),
        external_seats=plan.external_seats.union(players),
    )


def _external_spec(spec: TrialSpec, seats: Collection[str], name: str) -> tuple[TrialSpec, str]:
    """Return the changed spec, and `name`, with primes added while another seat uses it."""
    while any(each.implementation == name for each in spec.actors if each.name not in seats):
        name += "'"
    changed = {
        seat: replace(
            seat_named(spec, seat),
            implementation=name,
            endpoint=LOCAL,
            config=None,
            config_type="",
            response_timeout=0,
        )
        for seat in seats
    }
    return replace(spec, actors=tuple(changed.get(each.name, each) for each in spec.actors)), name
