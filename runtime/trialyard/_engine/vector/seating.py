"""`Seating`: who plays a plan in a vector, and why some plans cannot be played there."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import UsageError
from trialyard._base.settings import Settings
from trialyard._core import faults
from trialyard._core.frozen_texts import SEEDS_ITSELF
from trialyard._core.spec import ActorSpec, ParticipantSpec, TrialSpec
from trialyard._engine.plan import Plan, adapter_of
from trialyard._engine.vector.remote import RemoteSquad, VectorLinks
from trialyard._engine.vector.squads import Squad
from trialyard._hosted.adapter import Adapter
from trialyard._hosted.vector.environments import (
    Holder,
    Needs,
    environment_for,
    seeds_itself,
    why_not_environment,
)
from trialyard._links.services import ServicePool
from trialyard._links.vector.link import VectorLink, unfit
from trialyard._links.vector.participants import RemoteEnvironment, RemotePlayer, opening_of
from trialyard._sessions.catalog import Implementation
from trialyard._sessions.vector.calls import CallDeadline, caller_for
from trialyard._sessions.vector.environments import VectorEnvironment
from trialyard._sessions.vector.players import PlayerKind, kind_of, player_for, why_not_player
from trialyard._sessions.vector.policies import FetchVersion
from trialyard._sessions.vector.row_players import RowAnswers
from trialyard._sessions.vector.steps import VectorSeat, vector_seat
from trialyard._wire.link_pb2 import VectorOpening


class Seating:
    """The participants of a plan, checked. Nothing is built until `environment` and `squads`."""

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        holder: Holder | None = None,
        services: ServicePool | None = None,
    ) -> None:
        """The `holder` plays its seats itself. A `UsageError` says who is unfit.

        Only its service can say that of a remote participant, and that takes `services`.
        """
        self._plan, self._settings, self._services = plan, settings, services
        self._holder = holder
        self._sample = plan.origin.key.sample
        self.links = VectorLinks()
        self._adapter: Adapter | None = adapter_of(plan)
        spec = plan.spec
        if reason := _why_not_trial(plan):
            raise UsageError(f"This trial cannot play in a vector: {reason}")
        if reason := self._why_not_environment(spec.environment):
            raise unfit(spec.environment, reason)
        self.warnings = (SEEDS_ITSELF.text,) if seeds_itself(self._adapter) else ()
        self.seats = list(map(self._seat, spec.actors))
        self._squads: dict[object, list[int]] = {}
        for who, actor in enumerate(spec.actors):
            if not (holder and actor.name in holder.seats):
                if reason := self._why_not_actor(actor):
                    raise unfit(actor, reason)
                self._squads.setdefault(self._squad_key(actor), []).append(who)

    def environment(self, size: int, *, is_taped: bool, wants_arrays: bool) -> VectorEnvironment:
        """With `wants_arrays`, every seat's observations are stacked, whoever plays it."""
        seat = self._plan.spec.environment
        needs = cache(partial(self._needs, is_taped, wants_arrays))
        if seat.endpoint != LOCAL:
            link = self.links.environment = self._link([seat], size, needs)
            return RemoteEnvironment(link, self.seats, size, lambda: needs().stacked)
        return environment_for(
            self._plan.catalog.environment(seat.implementation),
            self._settings,
            size,
            seat.config,
            self.seats,
            deadline=self._deadline([seat]),
            needs=needs,
            holder=self._holder,
        )

    def squads(self, size: int, fetch: FetchVersion) -> list[Squad]:
        squads, has_loop = [], self._holder is None or self._holder.has_loop
        for seats in self._squads.values():
            actors = [self._plan.spec.actors[who] for who in seats]
            if actors[0].endpoint != LOCAL:
                squads.append(self._remote_squad(seats, actors, size))
                continue
            implementation, limits = self._actor(actors[0]), self._settings.limits
            owner, deadline = actors[0].implementation or actors[0].name, self._deadline(actors)
            player = player_for(
                implementation,
                self.seats[seats[0]],
                places=len(seats) * size,
                config=self._config(actors[0]),
                own_spaces=self._adapter.spaces.get(actors[0].name) if self._adapter else None,
                caller=caller_for(owner, limits, deadline, implementation.blocking, has_loop),
                fetch=fetch,
                limits=limits,
            )
            squads.append(Squad(player, seats, size, self._sample))
        return squads

    async def ask_services(self, size: int, asked: set[object]) -> None:
        """Raise `UsageError` if a service that is up says that its participant is unfit.

        What is in `asked` is not asked again, and the rest is added to it.
        """
        spec = self._plan.spec
        for seat in (spec.environment, *(spec.actors[squad[0]] for squad in self._squads.values())):
            if seat.endpoint != LOCAL and seat not in asked:
                asked.add(seat)
                link = self._link([seat], size, waits=False)
                await link.reach()
                await link.close()

    def _remote_squad(self, seats: list[int], actors: list[ActorSpec], size: int) -> Squad:
        link = self.links.players[seats[0]] = self._link(actors, size, shares=True)
        seat = self.seats[seats[0]]
        answers = RowAnswers(seat, None, self._settings.limits)
        player = RemotePlayer(link, seat, len(seats) * size, answers)
        return RemoteSquad(player, seats, size, self._sample, all_or_none=self._holder is not None)

    def _link(
        self,
        seats: list[Any],
        size: int,
        needs: Callable[[], Needs] | None = None,
        waits: bool = True,
        shares: bool = False,
    ) -> VectorLink:
        """Link the environment, or the actors of a squad."""
        assert self._services is not None
        spec = self._plan.spec
        actors = spec.actors if seats[0] is spec.environment else seats

        def opening() -> VectorOpening:
            made = opening_of(seats[0], actors, size)
            made.sample = self._sample
            made.may_seed_itself = seeds_itself(self._adapter)
            if needs:
                made.stacked[:], made.is_exact = needs()
                made.is_exact |= self._holder is not None  # it reads info
            return made

        is_patient = spec.wait_for_services and waits
        deadline, shared = self._deadline(seats), self.links.streams if shares else {}
        return VectorLink(self._services, seats[0], opening, deadline, is_patient, shared)

    def _needs(self, is_taped: bool, wants_arrays: bool) -> Needs:
        """A player whose service has not been reached yet may turn out to need anything."""
        actors, kinds = self._plan.spec.actors, dict[int, PlayerKind | None]()
        for squad in self._squads.values():
            link = self.links.players.get(squad[0])
            kind = link.kind if link else kind_of(self._actor(actors[squad[0]]))
            kinds |= dict.fromkeys(squad, kind)
        stacked = [who for who, kind in kinds.items() if kind in (None, PlayerKind.VECTOR)]
        return Needs(
            range(len(actors)) if wants_arrays else sorted(stacked),
            is_taped or not {None, PlayerKind.BATCHED}.isdisjoint(kinds.values()),
        )

    def _seat(self, actor: ActorSpec) -> VectorSeat:
        spaces = self._plan.catalog.spaces(actor.actor_class)
        observation = spaces.observation.with_shape(actor.observation_shape)
        action = spaces.action.with_shape(actor.action_shape)
        try:
            return vector_seat(actor.name, actor.actor_class, observation, action)
        except UsageError as error:
            raise unfit(actor, str(error)) from None

    def _actor(self, actor: ActorSpec) -> Implementation:
        return self._plan.catalog.actor(actor.implementation, actor.actor_class)

    def _config(self, actor: ActorSpec) -> Any:
        implementation, spaces = self._actor(actor), self._plan.catalog.spaces(actor.actor_class)
        return implementation.config_from(
            actor.config, implementation.config_space or spaces.config
        )

    def _squad_key(self, actor: ActorSpec) -> object:
        shapes = actor.observation_shape, actor.action_shape
        if actor.endpoint != LOCAL:
            return actor.endpoint, actor.implementation, actor.actor_class, actor.config, shapes
        implementation = self._actor(actor)
        config = implementation.config if actor.config is None else actor.config
        if kind_of(implementation) is PlayerKind.RANDOM:  # a custom space may differ by seat
            return actor.name
        return id(implementation.run), implementation.blocking, actor.actor_class, config, shapes

    def _deadline(self, seats: list[Any]) -> CallDeadline:
        spec: TrialSpec = self._plan.spec
        deadlines = [(spec.max_inactivity, faults.inactive(spec))]
        for seat in seats:
            if isinstance(seat, ActorSpec):
                late = faults.late_actor(seat, in_vector=True)
            else:
                late = faults.late_environment(seat, False)
            deadlines.append((seat.response_timeout, late))
        return CallDeadline(*min(deadlines, key=lambda each: each[0] or float("inf")))

    def _why_not_environment(self, seat: ParticipantSpec) -> str:
        if seat.endpoint != LOCAL:
            return ""
        return why_not_environment(self._plan.catalog.environment(seat.implementation))

    def _why_not_actor(self, actor: ActorSpec) -> str:
        if actor.endpoint == CLIENT:
            return "its seat is left open for a client. Give it a policy."
        if actor.optional:
            return 'it is optional, and a vector has no stand-ins. Remove "optional".'
        return why_not_player(self._actor(actor)) if actor.endpoint == LOCAL else ""


def _why_not_trial(plan: Plan) -> str:
    spec = plan.spec
    if plan.script:
        return "it is a fork. Fork it without --vector, or vector=."
    if spec.coaches:
        seat = spec.coaches[0].seat
        return f'"{seat}" has a coach, and a vector takes none. Play it as ordinary trials.'
    reasons = {
        "it has a tick_interval. Set that to 0.": spec.tick_interval,
        'it has sources of signals. Remove "sources".': spec.sources,
        'it has a datalog. Remove "datalog".': spec.datalog.endpoint,
        "its pictures are to be recorded. Record them without a vector.": spec.record_pictures,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
