"""The ASGI app, which puts all the routers together over one backend."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._links.metrics import CONTENT_TYPE, exposition
from trialyard._run.options import Code, Player, TrialOptions, arguments
from trialyard._run.runner import Runner
from trialyard._web import openapi
from trialyard._web.api import bodies as api_bodies
from trialyard._web.api.context import ApiContext
from trialyard._web.api.note_routes import note_routes
from trialyard._web.api.runs.benchmark_routes import benchmark_routes
from trialyard._web.api.runs.choice_routes import choice_routes
from trialyard._web.api.runs.list_routes import list_routes
from trialyard._web.api.runs.run_routes import run_routes
from trialyard._web.api.scenario_routes import scenario_routes
from trialyard._web.api.seats.routes import seat_routes
from trialyard._web.api.steering_routes import steering_routes
from trialyard._web.api.trial_routes import trial_routes
from trialyard._web.backend import Backend
from trialyard._web.defaults import IDLE_SECONDS, MAX_EPISODES
from trialyard._web.guard import AccessGuard
from trialyard._web.mcp.routes import mcp_routes
from trialyard._web.page_routes import page_routes
from trialyard._web.refusals import Refusal, json_response, refusal_of
from trialyard._web.step import descriptions
from trialyard._web.step.catalog import web_catalog
from trialyard._web.step.http_routes import step_routes
from trialyard._web.step.registry import EpisodeRegistry
from trialyard._web.step.socket_routes import socket_routes

_PROTOCOL_VERSION = "1.0.0"  # by this, OpenEnv's validator picks what to check
_API_ROUTES = (
    *(scenario_routes, trial_routes, steering_routes, benchmark_routes, seat_routes),
    *(note_routes, run_routes, list_routes, choice_routes, mcp_routes),
)


def create_app(
    scenario: str | None = None,
    project: str | os.PathLike[str] | None = None,
    *,
    seat: str | None = None,
    settings: Mapping[str, Any] | None = None,
    environment: Code | None = None,
    actors: Mapping[str, Player] | None = None,
    coaches: Mapping[str, Player] | None = None,
    args: Mapping[str, Any] | None = None,
    isolation: str | None = None,
    store: str | os.PathLike[str] | None = None,
    record: bool = True,
    max_episodes: int = MAX_EPISODES,
    idle_timeout: float = IDLE_SECONDS,
    show_state: bool = False,
) -> FastAPI:
    """Return the ASGI app that `trialyard web` serves. The keywords are that command's flags.

    `environment` is as in `trialyard.run`.

    It needs no lifespan: trials start on a background loop with the first request.
    """
    keywords = arguments(locals())
    options, runner = TrialOptions.take(keywords), Runner.take(keywords)
    catalog = web_catalog(runner, options, keywords.pop("seat"))
    return build_app(ApiContext(EpisodeRegistry(Backend(runner), catalog, **keywords)))


def build_app(api: ApiContext, host: str | None = None) -> FastAPI:
    """Return the FastAPI app. `host` is the address that it is served on, if that is known."""
    registry = api.registry

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await registry.backend.call(api.start_caching)
        try:
            yield
        finally:
            await registry.backend.close()

    app = FastAPI(
        title=registry.catalog.description.name or "trialyard",
        description=registry.catalog.description.description,
        version=_PROTOCOL_VERSION,
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
    )
    app.add_middleware(AccessGuard, settings=registry.backend.settings, host=host)
    app.add_exception_handler(TrialyardError, _refuse)
    app.add_exception_handler(Exception, _refuse)
    for routes in (step_routes, socket_routes):
        app.include_router(routes(registry))
    for more in _API_ROUTES:
        app.include_router(more(api))
    app.include_router(page_routes())
    _add_docs(app, registry)
    _add_metrics(app, registry.backend)
    return app


def _add_metrics(app: FastAPI, backend: Backend) -> None:
    async def scrape() -> bytes:
        try:
            return exposition(backend.engine.metrics.collect())
        except UsageError as error:
            raise Refusal(501, "no_metrics", str(error)) from None

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(await backend.call(scrape), media_type=CONTENT_TYPE)


def _add_docs(app: FastAPI, registry: EpisodeRegistry) -> None:
    async def build_document() -> dict[str, Any]:
        document = app.openapi()
        schemas_by_name = document.setdefault("components", {}).setdefault("schemas", {})
        own = {} if registry.catalog.why_empty else descriptions.schemas(registry)
        schemas_by_name |= openapi.components(own) | api_bodies.components()
        return document

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi_json() -> Response:
        return json_response(await registry.backend.call(build_document))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(openapi.page(await registry.backend.call(build_document)))


async def _refuse(_: Request, error: Exception) -> Response:
    return refusal_of(error).response()
