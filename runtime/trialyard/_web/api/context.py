"""What the routes under /api share."""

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
"""No request waits for a trial for more seconds than these."""

_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_SANDBOX = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Api:
    def __init__(self, registry: EpisodeRegistry) -> None:
        self.registry = registry
        self.backend = registry.backend
        self.archive = TrialRepository(registry.backend)
        self.seats = SeatRegistry()
        if self.backend.has_engine:  # or else it is made, and followed, on its own loop later
            self.archive.cache()

    async def wake(self) -> None:
        """With no store, a trial can be shown only if it was followed from its start."""
        if self.backend.store is None:
            self.archive.cache()

    def route(
        self, handle: Callable[P, Coroutine[Any, Any, Any]]
    ) -> Callable[P, Coroutine[Any, Any, Response]]:
        """Runs a route on the engine's loop. It gives a response, or else JSON."""

        @wraps(handle)
        async def on_the_engine(*args: P.args, **kwargs: P.kwargs) -> Response:
            answer = await self.backend.call(handle, *args, **kwargs)
            response = answer if isinstance(answer, Response) else json_response(answer)
            response.headers.update(_PRIVATE)
            return response

        return on_the_engine

    def links(self, trial: LiveTrial | None) -> dict[str, str]:
        return {name: seat.link for name, seat in self.seats.of(trial).items()}


def picture_response(picture: Picture | None) -> Response:
    """An SVG may hold a script, which must not run even if the picture is opened by itself."""
    if picture is None:
        return Response(status_code=204)  # a browser would log a 404 as an error
    headers = {"content-security-policy": _SANDBOX}
    return Response(picture.data, headers=headers, media_type=picture.media_type)
