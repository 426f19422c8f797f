"""External seats: those played from outside the trial, by a reset/step caller or a person."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from trialyard._base.endpoints import LOCAL
from trialyard._base.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import ActorSpec, TrialSpec
from trialyard._engine.coached_seats import CoachedDriver, Coaching
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import ABSENT_HUMAN, HUMAN
from trialyard._sessions.actor import ActorSession
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.events import RecvMessage, RecvObservation, Signal
from trialyard._sessions.internals import inbox_of, init_of
from trialyard._sessions.seat_driver import SeatDriver

CALLER = "caller"
"""The implementation name that the record shows for a reset/step caller's seat."""

# A paced trial goes on without its caller, so past this many of a kind the oldest are dropped.
_MOST_KEPT = 10_000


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
    coaching: Coaching | None = None
    """For a seat with a coach, once there is anything to tell."""


class ExternalSeat:
    """A seat that a reset/step caller plays, by `take` and `act`.

    `on_change` is called when an action becomes due, and at the end. The trial may still be
    sending then, so it should only wake the caller. `coached` is the seat, if it has a coach.
    """

    def __init__(
        self, on_change: Callable[[object], None], coached: ActorSpec | None = None
    ) -> None:
        self.driver: SeatDriver | None = None
        """None until the session has started."""
        self.over = False
        self._on_change = on_change
        self._coached = coached
        self._taken: RecvObservation | None = None

    async def play(self, session: ActorSession) -> None:
        if session.name in init_of(session).own_seats:
            inbox_of(session).read_own_values()
        driver = self.driver = (
            CoachedDriver(session, _MOST_KEPT, self._coached.default_action)
            if self._coached
            else SeatDriver(session, keep=_MOST_KEPT)
        )
        try:
            await driver.run_pushed(self._on_change)
        finally:
            self.over = True
            self._on_change(driver)

    def take(self, *, keep_reward: bool = False) -> Turn:
        """Return the seat's turn, and gather afresh. A reward that is kept goes with the next."""
        if (driver := self.driver) is None:
            return Turn(None, -1, {}, {}, 0.0, [], [], [], False, self.over)
        session, seen = driver.session, driver.latest
        self._taken = None if self.over else driver.due
        turn = Turn(
            seen.observation if seen else None,
            seen.tick_id if seen else -1,
            seen.info if seen else {},
            seen.choices if seen else {},
            0.0 if keep_reward else session.reward,
            session.views,
            session.messages,
            session.signals,
            self._taken is not None,
            self.over,
        )
        if type(driver) is CoachedDriver and driver.has_news and not keep_reward:
            turn.coaching = driver.coaching()
        driver.clear(keep_reward)
        if self.over:
            turn.terminated = session.terminated
            turn.truncated = session.truncated or not session.terminated  # as after a hard stop
            turn.outcome, turn.reason = session.outcome, session.reason
        return turn

    def act(self, action: Any, info: Mapping[str, Any] | None = None) -> bool:
        """Answer the turn last taken. Return False if its tick has closed, as in a paced trial."""
        driver = self.driver
        if driver is None or driver.due is not self._taken or driver.is_late:
            if type(driver) is CoachedDriver and self._taken:
                driver.miss(self._taken.tick_id)
            return False
        driver.act(action, info)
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
    """Return the actors and coaches that are the built-in `human`, not a project's own."""
    if plan.catalog.built_in.get(HUMAN) is not ABSENT_HUMAN:
        return []
    actors = plan.spec.players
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
    while any(each.implementation == name for each in spec.players if each.name not in seats):
        name += "'"
    coaches = {each.name: each for each in spec.coaches}
    changed = {
        seat: replace(
            coaches.get(seat) or seat_named(spec, seat),
            implementation=name,
            endpoint=LOCAL,
            config=None,
            config_type="",
            response_timeout=0,
        )
        for seat in seats
    }
    return spec.with_players(lambda each: changed.get(each.name, each)), name
