"""The state and helpers that the routes under /api share."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec

from fastapi import Response

from trialyard._core.ticks import Picture
from trialyard._engine.live_trial import LiveTrial
from trialyard._web.api.repository import TrialRepository
from trialyard._web.api.seats import SeatRegistry
from trialyard._web.refusals import json_response
from trialyard._web.step.registry import EpisodeRegistry

P = ParamSpec("P")

LONGEST_WAIT = 60.0
"""The most seconds for which a request waits for a trial."""

_PRIVATE_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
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
        self, handle: Callable[P, Coroutine[Any, Any, Any]]
    ) -> Callable[P, Coroutine[Any, Any, Response]]:
        """Decorate a route to run on the engine's loop. It may return a response, or JSON data."""

        @wraps(handle)
        async def on_engine_loop(*args: P.args, **kwargs: P.kwargs) -> Response:
            answer = await self.backend.call(handle, *args, **kwargs)
            response = answer if isinstance(answer, Response) else json_response(answer)
            response.headers.update(_PRIVATE_HEADERS)
            return response

        return on_engine_loop

    def links(self, trial: LiveTrial | None) -> dict[str, str]:
        return {name: seat.link for name, seat in self.seats.of(trial).items()}


def picture_response(picture: Picture | None) -> Response:
    """Return a picture in a sandbox, since an SVG that is opened by itself could run a script."""
    if picture is None:
        return Response(status_code=204)  # a browser would log a 404 as an error
    headers = {"content-security-policy": _SANDBOX}
    return Response(picture.data, headers=headers, media_type=picture.media_type)
