"""The routes of one seat. Its token is their only credential, so they show nothing else."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from trialyard._web.api.bodies import INTERNAL_ROUTE, SeatAction, body_of
from trialyard._web.api.context import LONGEST_WAIT, ApiContext, picture_response

_USUAL_WAIT = 25.0  # proxies give up on a silent request after 30 seconds or more


def seat_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(prefix="/api/seats/{token}", **INTERNAL_ROUTE)

    @router.get("")
    @api.route
    async def show_seat(
        token: str,
        after: int | None = None,
        since: int = -1,
        wait: Annotated[float, Query(ge=0)] = _USUAL_WAIT,
    ) -> Any:
        """Waits while the version is `after`. The log leaves out what came by version `since`."""
        seat = api.seats.find(token)
        if after is not None:
            await seat.changed(after, min(wait, LONGEST_WAIT))
        return seat.to_json(since)

    @router.post("/action")
    @api.route
    async def act(
        token: str, body: Annotated[SeatAction, body_of(SeatAction)], since: int = -1
    ) -> Any:
        """Answer the observation of `tick`. Gives the seat as it is then."""
        seat = api.seats.find(token)
        seat.act(body.tick, body.action)
        return seat.to_json(since)

    @router.get("/picture")
    @api.route
    async def seat_picture(token: str) -> Any:
        """What the environment draws for this seat."""
        seat = api.seats.find(token)
        return picture_response(await seat.trial.picture(seat.name))

    return router
