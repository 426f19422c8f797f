"""Starts trials that have web seats, and finds those seats by their links."""

from collections.abc import Iterable
from dataclasses import replace

from trialyard._base.limits import Limits
from trialyard._core.spec import ActorSpec
from trialyard._engine.external_seats import human_seats, with_external_seats
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import HUMAN
from trialyard._sessions.actor import action_encoder
from trialyard._spaces.json_actions import action_from_json
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.backend import Backend
from trialyard._web.refusals import Refusal


class SeatRegistry:
    """The web seats of a server, by token and by trial. Use it on the engine's loop.

    The seats are kept in the engine's `EndedTrials`. A link works until that evicts its seat.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._by_token: dict[str, WebSeat] = {}

    def start(self, plan: Plan, seed: int | None, names: Iterable[str], scenario: str) -> LiveTrial:
        """Start a trial with web seats for `names` and for `human`, which show `scenario`."""
        engine = self._backend.engine
        seats = {name: WebSeat(plan, name, scenario) for name in (*names, *human_seats(plan))}
        if not seats:
            return engine.start(plan, seed)
        if plan.spec.environment.adapter:
            limits = engine.settings.limits
            spec = plan.spec.with_players(
                lambda each: _with_default(seats[each.name], limits) if each.name in seats else each
            )
            plan = replace(plan, spec=spec)
        trial = engine.start(with_external_seats(plan, seats, HUMAN), seed)
        for seat in seats.values():
            seat.follow(trial)
        self._by_token |= {seat.token: seat for seat in seats.values()}
        engine.ended.attach(
            engine.ended.links, trial, seats, lambda: self._drop_links(seats.values())
        )
        return trial

    def of(self, trial: LiveTrial | None) -> dict[str, WebSeat]:
        ended = self._backend.engine.ended
        return (ended.get(ended.links, trial.id) if trial else None) or {}

    def all(self) -> list[WebSeat]:
        return list(self._by_token.values())

    def find(self, token: str) -> WebSeat:
        if token not in self._by_token:
            raise Refusal(404, "unknown_seat", "This link is unknown, or its game is long over.")
        return self._by_token[token]

    def _drop_links(self, seats: Iterable[WebSeat]) -> None:
        for seat in seats:
            del self._by_token[seat.token]


def _with_default(seat: WebSeat, limits: Limits) -> ActorSpec:
    """A hosted game fails without an action, and a person on the clock is bound to miss a tick."""
    controls = sorted(seat.briefing["controls"], key=lambda each: not each["idle"])
    if seat.is_coach or seat.spec.default_action is not None or not controls:
        return seat.spec
    action = action_from_json(seat.actions, controls[0]["action"], limits=limits)
    return replace(seat.spec, default_action=action_encoder(seat.actions, True, limits)(action))
