"""The routes that list scenarios and start trials. A caller can never name code or an endpoint."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter

from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.secrets.logins import without_logins
from trialyard._config.scalars import quoted
from trialyard._core.pace import checked_interval
from trialyard._engine.external_seats import human_seats, seat_named
from trialyard._engine.plan import Plan, config_type
from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.space import named_space
from trialyard._spaces.web_forms import web_form
from trialyard._store.decoding import Types, as_json
from trialyard._store.setups import masked_spec
from trialyard._web.api.bodies import INTERNAL_ROUTE, StartTrial, body_of, field_errors, route_docs
from trialyard._web.api.context import ApiContext
from trialyard._web.api.plans import with_pictures
from trialyard._web.api.repository import entry
from trialyard._web.refusals import Refusal
from trialyard._web.step.catalog import ScenarioCatalog


def scenario_routes(api: ApiContext) -> APIRouter:
    router, catalog = APIRouter(prefix="/api", tags=["Trials"]), api.registry.catalog

    @router.get("/scenarios")
    @api.route
    async def list_scenarios() -> Any:
        """The scenarios that can be started. If there are none, `why_empty` says why."""
        why = {"why_empty": catalog.why_empty} if catalog.why_empty else {}
        return {"scenarios": list(catalog.listed().values()), **why}

    @router.get("/scenarios/{id:path}", **INTERNAL_ROUTE)
    @api.route
    async def show_scenario(id: str) -> Any:
        """A scenario's seats, pace and config, with the config's schema.

        `picture` is "public" if the seats see it anyway, "private" if they need `public_picture`,
        "none", or "unknown" until it plays. `record_pictures` is what the page should suggest.
        """
        scenario = _scenario(catalog, id)
        plan = catalog.plan_of(scenario["id"])
        spec, opened = plan.spec, [*human_seats(plan), *_unjoinable(catalog, plan)]
        typed, seat = config_type(plan), masked_spec(spec).environment
        config = Types().decode(typed or seat.config_type, seat.config or (b"" if typed else None))
        seats = [
            {
                "name": actor.name,
                "actor_class": actor.actor_class,
                "implementation": actor.implementation,
                "optional": actor.optional,
                "open": actor.name in opened,
                "coach": next(
                    (c.implementation for c in spec.coaches if c.seat == actor.name), None
                ),
                "coaches": catalog.coaches_for(actor),
            }
            for actor in spec.actors
        ]
        return scenario | {
            "environment": without_logins(seat.implementation),
            "seats": seats,
            "config_schema": json_schema(named_space(typed).model),
            "config_form": web_form(named_space(typed).model),
            "config": {} if config is None else as_json(config),
            "max_ticks": spec.max_ticks,
            "tick_interval": spec.tick_interval,
            "picture": spec.briefing.picture,
            "record_pictures": with_pictures(plan).spec.record_pictures,
            "public_picture": spec.public_picture,
            "sources": [source.name for source in spec.sources],
        }

    @router.post("/trials", **route_docs(404, 422, 503, takes=StartTrial))
    @api.route
    async def start_trial(body: Annotated[StartTrial, body_of(StartTrial)]) -> Any:
        """Start a trial. Gives its entry, and each open seat's link and address: `seats`, `mcp`."""
        scenario = _scenario(catalog, body.scenario)
        plan = _plan(catalog, scenario["id"], body)
        with field_errors("open_seats"):
            names = [seat_named(plan.spec, name).name for name in body.open_seats or ()]
        cache, max_trials = api.repository.cache(), api.registry.max_episodes
        if len(cache.engine.live) >= max_trials:
            limit = f"{max_trials:,} trials (--max-episodes, {DEFAULT_LIMITS.episodes.variable})"
            message = f"The server is at its limit of {limit}. Stop one, or try later."
            raise Refusal(503, "full", message)
        names += _unjoinable(catalog, plan)
        trial = api.seats.start(plan, body.seed, names, scenario["name"])
        if body.wait_for_players:
            for seat in api.seats.of(trial).values():
                seat.await_player()
        buffer = cache.get(trial.id)
        assert buffer is not None
        started = entry(buffer.record()) | api.links(trial)
        await cache.engine.stored()
        return started

    return router


def _scenario(catalog: ScenarioCatalog, key: str | None) -> dict[str, Any]:
    catalog.refuse_if_empty()
    known = catalog.listed()
    key = catalog.scenario if key is None else key
    if key not in known:
        message = f"There is no scenario {quoted(key)}. The scenarios are: {', '.join(known)}."
        raise Refusal(404, "unknown_scenario", message, scenarios=list(known))
    return known[key]


def _plan(catalog: ScenarioCatalog, scenario: str, body: StartTrial) -> Plan:
    spec = catalog.plan_of(scenario).spec  # a fault of the scenario itself is not the config's
    with field_errors("coaches"):
        for seat, coach in (body.coaches or {}).items():
            if coach not in (known := catalog.coaches_for(seat_named(spec, seat))):
                advice = suggest(coach[:80], known)
                raise UsageError(f"{quoted(coach)} cannot coach {quoted(seat)}. {advice}")
        try:
            catalog.plan_of(scenario, coaches=body.coaches)
        except Refusal as refusal:
            raise UsageError(str(refusal)) from None
    try:
        with field_errors("config"):
            plan = catalog.plan_of(scenario, body.max_ticks, body.config or {}, body.coaches)
    except Refusal as refusal:
        under = all(error["loc"] != ["config"] for error in refusal.extra.get("errors", ()))
        raise refusal.under("config") if under else refusal from None
    if body.record_pictures is not None:
        plan = with_pictures(plan, body.record_pictures)
    if body.public_picture is not None:
        plan = replace(plan, spec=replace(plan.spec, public_picture=body.public_picture))
    if body.tick_interval is None:
        return plan
    with field_errors("tick_interval"):
        interval = checked_interval(body.tick_interval)
    return replace(plan, spec=replace(plan.spec, tick_interval=interval))


def _unjoinable(catalog: ScenarioCatalog, plan: Plan) -> list[str]:
    """Return the required client seats, if no client can connect to this server."""
    return [
        actor.name
        for actor in plan.spec.actors
        if actor.endpoint == CLIENT and not catalog.joinable and not actor.optional
    ]
