"""The routes of one seat. Its token is their only credential, so they show nothing else."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from trialyard._web.api.bodies import INTERNAL_ROUTE, SeatAction, SeatKeys, SeatReward, body_of
from trialyard._web.api.context import LONGEST_WAIT, ApiContext, picture_response
from trialyard._web.api.seats.coach_rewards import CoachRewards
from trialyard._web.api.seats.documents import introduction, progress
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.refusals import Refusal

_USUAL_WAIT = 25.0  # proxies give up on a silent request after 30 seconds or more
_WAIT_FOR_A_FRAME = 1.0


def seat_routes(api: ApiContext) -> APIRouter:
    router = APIRouter(prefix="/api/seats/{token}", **INTERNAL_ROUTE)

    async def find_seat(token: str) -> WebSeat:
        return api.seats.find(token)

    # As each route's first parameter, it refuses an unknown link before the body is read.
    Seat = Annotated[WebSeat, Depends(find_seat)]

    @router.get("")
    @api.route
    async def show_seat(
        seat: Seat,
        after: int | None = None,
        since: int = -1,
        only_news: bool = False,
        wait: Annotated[float, Query(ge=0)] = _USUAL_WAIT,
    ) -> Any:
        """With `after`, waits while that is the version, and leaves out what never changes.

        The log leaves out what came by version `since`.
        """
        if after is None:
            return introduction(seat) | progress(seat, since)
        await seat.changed(after, min(wait, LONGEST_WAIT))
        return progress(seat, since, only_news=only_news)

    @router.post("/begin")
    @api.route
    async def begin(seat: Seat) -> Any:
        """Say that the seat's person is ready for the clock to start."""
        seat.keys.note_presence()
        seat.begin()
        return {}

    @router.post("/keys")
    @api.route
    async def press(seat: Seat, body: Annotated[SeatKeys, body_of(SeatKeys)]) -> Any:
        """Tell what has been pressed, and what is held now."""
        seat.keys.report(body.pressed, body.held, body.tick)
        return {}

    @router.post("/action")
    @api.route
    async def act(
        seat: Seat, body: Annotated[SeatAction, body_of(SeatAction)], since: int = -1
    ) -> Any:
        """Answer the observation of `tick`, and give the seat then. A coach's null accepts."""
        seat.check_turn(body.tick)
        if seat.is_coach and body.action is None:
            seat.give(None)
        else:
            try:
                seat.give(seat.read(body.action))
            except Refusal as refusal:
                raise refusal.under("action") from None
        return progress(seat, since)

    @router.post("/reward")
    @api.route
    async def reward(seat: Seat, body: Annotated[SeatReward, body_of(SeatReward)]) -> Any:
        """For a coach: reward the move of `tick`."""
        _rewards_of(seat).send(body.tick, body.value)
        return {}

    @router.post("/attend")
    @api.route
    async def attend(seat: Seat) -> Any:
        """For a coach: have the end of the game wait a moment for a reward for the last move."""
        _rewards_of(seat).has_page = True
        return {}

    @router.post("/finish")
    @api.route
    async def finish(seat: Seat) -> Any:
        """For a coach: send no reward for the last move."""
        _rewards_of(seat).end_last_call()
        return {}

    @router.get("/picture")
    @api.route
    async def seat_picture(seat: Seat, fresh: bool = False) -> Any:
        """What the environment draws for this seat. With `fresh`, of a tick not fetched yet."""
        return picture_response(await seat.pictures.fetch(_WAIT_FOR_A_FRAME if fresh else 0))

    @router.get("/picture/state")
    @api.route
    async def seat_picture_state(seat: Seat) -> Any:
        """Why a request for the picture brought none."""
        return {"picture": await seat.pictures.state()}

    return router


def _rewards_of(seat: WebSeat) -> CoachRewards:
    if not seat.rewards:
        raise Refusal(403, "not_a_coach", "Only a coach can send rewards.")
    return seat.rewards
