"""The state and helpers that the routes under /api share."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any

from fastapi import Request, Response

from trialyard._core.ticks import Picture
from trialyard._engine.live_trial import LiveTrial
from trialyard._web.api.repository import TrialRepository
from trialyard._web.api.seats.registry import SeatRegistry
from trialyard._web.refusals import json_response
from trialyard._web.step.registry import EpisodeRegistry

LONGEST_WAIT = 60.0
"""The most seconds for which a request waits for a trial."""

_CLIENT_CLOSED_REQUEST = 499
PRIVATE_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_SANDBOX = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class ApiContext:
    """What the routes under /api work with: the backend, the trials and the seats' links."""

    def __init__(self, registry: EpisodeRegistry) -> None:
        self.registry = registry
        self.backend = registry.backend
        self.repository = TrialRepository(registry.backend)
        self.seats = SeatRegistry(registry.backend)
        if self.backend.has_engine:  # or else both are made later, on the background loop
            self.repository.cache()

    async def start_caching(self) -> None:
        """Cache ticks from now on if there is no store, or a trial's first ones would be lost."""
        if self.backend.store is None:
            self.repository.cache()

    def route(
        self, handle: Callable[..., Coroutine[Any, Any, Any]]
    ) -> Callable[..., Coroutine[Any, Any, Response]]:
        """Decorate a route to run on the engine's loop. It may return a response, or JSON data.

        A GET is cancelled if its client disconnects. Other methods change things, so they finish.
        """

        @wraps(handle)
        async def on_engine_loop(request: Request, **parameters: Any) -> Response:
            work = self.backend.call(handle, **parameters)
            answer = await (while_connected(request, work) if request.method == "GET" else work)
            response = answer if isinstance(answer, Response) else json_response(answer)
            response.headers.update(PRIVATE_HEADERS)
            return response

        # FastAPI passes what the signature asks for.
        signature = inspect.signature(handle)
        request = inspect.Parameter("request", inspect.Parameter.KEYWORD_ONLY, annotation=Request)
        parameters = [*signature.parameters.values(), request]
        vars(on_engine_loop)["__signature__"] = signature.replace(parameters=parameters)
        return on_engine_loop

    def links(self, trial: LiveTrial | None) -> dict[str, dict[str, str]]:
        """Return each open seat's link under "seats", and its MCP address under "mcp"."""
        links = {name: seat.link for name, seat in self.seats.of(trial).items()}
        return {"seats": links, "mcp": {name: f"{link}/mcp" for name, link in links.items()}}


async def while_connected(request: Request, work: Awaitable[Any]) -> Any:
    """Return the work's result, or cancel the work if the client disconnects first."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.create_task(disconnected())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        watching.result()  # raises if the request's body is over the limit
        return Response(status_code=_CLIENT_CLOSED_REQUEST)  # middleware expects some response
    finally:
        working.cancel()
        watching.cancel()


def picture_response(picture: Picture | None) -> Response:
    """Return a picture in a sandbox, since an SVG that is opened by itself could run a script."""
    if picture is None:
        return Response(status_code=204)  # a browser would log a 404 as an error
    headers = {"content-security-policy": _SANDBOX}
    return Response(picture.data, headers=headers, media_type=picture.media_type)
