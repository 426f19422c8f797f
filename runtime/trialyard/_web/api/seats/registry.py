"""Starts trials that have web seats, and finds those seats by their links."""

from collections.abc import Iterable

from trialyard._engine.external_seats import human_seats, with_external_seats
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._project.builtin_actors import HUMAN
from trialyard._web.api.plans import with_default_actions
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.backend import Backend
from trialyard._web.refusals import Refusal


class SeatRegistry:
    """The web seats of a server, by token and by trial. Only `find` works off the engine's loop.

    The seats are kept in the engine's `EndedTrials`. A link works until that evicts its seat.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._by_token: dict[str, WebSeat] = {}

    def start(self, plan: Plan, seed: int | None, names: Iterable[str], scenario: str) -> LiveTrial:
        """Start a trial with web seats for `names` and for `human`, which show `scenario`."""
        engine = self._backend.engine
        if not (names := [*names, *human_seats(plan)]):
            return engine.start(plan, seed)
        plan = with_default_actions(plan, names, engine.settings.limits)
        seats = {name: WebSeat(plan, name, scenario) for name in names}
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
        if not (seat := self._by_token.get(token)):
            raise Refusal(404, "unknown_seat", "This link is unknown, or its game is long over.")
        return seat

    def _drop_links(self, seats: Iterable[WebSeat]) -> None:
        for seat in seats:
            del self._by_token[seat.token]
