"""The step API over plain HTTP, where an episode outlives each request."""

import secrets
from typing import Any

from fastapi import APIRouter, Request, Response

from trialyard._engine.handle import JsonObject
from trialyard._engine.trial_registry import LONGEST_ID
from trialyard._web.mcp.episodes import step_or_use_tool
from trialyard._web.openapi import step_route_docs
from trialyard._web.refusals import Refusal, invalid_field, json_body, json_response
from trialyard._web.step import descriptions
from trialyard._web.step.handle import request_id_of
from trialyard._web.step.registry import EpisodeCookie, EpisodeRegistry

_STEP_KEYS = ("episode_id", "request_id", "timeout_s")


def step_routes(registry: EpisodeRegistry) -> APIRouter:
    router, call = APIRouter(tags=["Step API"]), registry.backend.call
    # Cookies are shared between the ports of a host, and outlive a server.
    cookie_name = f"trialyard-{secrets.token_hex(4)}"

    def cookie_of(request: Request) -> EpisodeCookie | None:
        caller, _, key = request.cookies.get(cookie_name, "").partition(".")
        return EpisodeCookie(caller, key) if caller and key else None

    @router.post("/reset", **step_route_docs("Reset", "Reply", 404, 409, 422, 500, 503, 504))
    async def reset(request: Request) -> Response:
        """Start an episode, or start it again if its `episode_id` is in use."""
        reply, cookie = await call(registry.reset, await json_body(request), cookie_of(request))
        response = json_response(reply)
        value = f"{cookie.caller}.{cookie.handle_key}"
        response.set_cookie(cookie_name, value, httponly=True, samesite="strict")
        return response

    @router.post("/step", **step_route_docs("Step", "Reply", 404, 409, 422, 500, 504))
    async def step(request: Request) -> Response:
        """Act, and wait until the seat must act again or the trial is over."""
        body = await json_body(request)
        episode_id = _episode_id(request, body)
        return json_response(await call(_step, registry, body, episode_id, cookie_of(request)))

    @router.get("/state", **step_route_docs(None, "State", 404, 409))
    async def state(request: Request, episode_id: str | None = None) -> Response:
        """The episode's id and step count. The world is shown only with `--show-state`."""
        return json_response(await call(_state, registry, episode_id, cookie_of(request)))

    @router.post("/close", **step_route_docs("Close", None, 409))
    async def close(request: Request) -> Response:
        """End an episode and free its place. Closing it again does no harm."""
        body = await json_body(request)
        episode_id, next_id = _episode_id(request, body), body.get("next_episode_id")
        if not (next_id is None or (isinstance(next_id, str) and len(next_id) <= LONGEST_ID)):
            message = f'"next_episode_id" must be text of up to {LONGEST_ID} characters.'
            raise invalid_field("next_episode_id", message, body)
        return json_response(await call(_close, registry, episode_id, cookie_of(request), next_id))

    @router.get("/health")
    async def health() -> Response:
        """Answers while the server runs. It needs no token."""
        return json_response({"status": "healthy"})

    @router.get("/metadata")
    async def metadata() -> Response:
        """The environment's name and description."""
        return json_response(descriptions.metadata(registry.catalog))

    @router.get("/info")
    async def info() -> Response:
        """The scenarios, the seats and the server's limits."""
        return json_response(descriptions.info(registry))

    @router.get("/schema")
    async def schema(task: str | None = None, seat: str | None = None) -> Response:
        """JSON Schemas of a seat's action and observation, of the state, and of a reset."""

        async def described() -> Any:
            return descriptions.schemas(registry, task, seat)

        return json_response(await call(described))

    @router.get("/list_environments")
    async def list_environments() -> Response:
        """The environment's name, in a list."""
        return json_response([registry.catalog.description.name])

    return router


def _episode_id(request: Request, body: dict[str, Any]) -> str | None:
    episode_id = body.get("episode_id")
    if episode_id is None:
        return request.query_params.get("episode_id") if request.scope["query_string"] else None
    if not isinstance(episode_id, str):
        raise invalid_field("episode_id", '"episode_id" must be text.', body)
    return episode_id


async def _step(
    registry: EpisodeRegistry,
    body: dict[str, Any],
    episode_id: str | None,
    cookie: EpisodeCookie | None,
) -> JsonObject:
    handle, found_by = registry.find(episode_id, cookie)
    handle.found_by.add(found_by)
    wrapped = isinstance(body.get("action"), dict)
    control = {
        key: body.get(key) for key in _STEP_KEYS if wrapped or not handle.is_action_field(key)
    }
    request_id, timeout = request_id_of(control), control.get("timeout_s")
    if timeout is not None and not (type(timeout) in (int, float) and 0 < timeout < 1e9):
        raise invalid_field("timeout_s", '"timeout_s" must be a number of seconds above 0.', body)
    action = body["action"] if wrapped else {k: v for k, v in body.items() if k not in control}
    if not wrapped and action in ({}, {"action": None}):
        handle.check_steppable()
        raise invalid_field("action", 'A step needs an "action".')
    try:
        return await step_or_use_tool(registry, handle, action, request_id, timeout, shielded=True)
    except Refusal as refusal:
        raise refusal.under("action") if wrapped else refusal from None


async def _state(
    registry: EpisodeRegistry, episode_id: str | None, cookie: EpisodeCookie | None
) -> JsonObject:
    try:
        handle, _ = registry.find(episode_id, cookie)
    except Refusal as refusal:
        if refusal.reason != "no_episode":
            raise
        return {"episode_id": None, "step_count": 0}
    return handle.state(registry.show_state)


async def _close(
    registry: EpisodeRegistry,
    episode_id: str | None,
    cookie: EpisodeCookie | None,
    next_id: str | None,
) -> JsonObject:
    try:
        handle, _ = registry.find(episode_id, cookie)
    except Refusal as refusal:
        if refusal.reason == "which_episode":
            raise
    else:
        episode_id = handle.episode_id
        await registry.close(handle, next_id)
    return {"episode_id": episode_id, "closed": True}
