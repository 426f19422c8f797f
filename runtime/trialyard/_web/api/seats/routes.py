"""The routes of one seat. Its token is their only credential, so they show nothing else."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from trialyard._web.api.bodies import INTERNAL_ROUTE, SeatAction, SeatKeys, SeatReward, body_of
from trialyard._web.api.context import LONGEST_WAIT, ApiContext, picture_response
from trialyard._web.api.seats.coach_rewards import CoachRewards
from trialyard._web.api.seats.documents import introduction, progress
from trialyard._web.refusals import Refusal

_USUAL_WAIT = 25.0  # proxies give up on a silent request after 30 seconds or more
_WAIT_FOR_A_FRAME = 1.0


def seat_routes(api: ApiContext) -> APIRouter:
    async def check_token(token: str) -> None:
        """Refuse an unknown link before its request's body is read."""
        api.seats.find(token)

    router = APIRouter(
        prefix="/api/seats/{token}", dependencies=[Depends(check_token)], **INTERNAL_ROUTE
    )

    def rewards_of(token: str) -> CoachRewards:
        if not (rewards := api.seats.find(token).rewards):
            raise Refusal(403, "not_a_coach", "Only a coach can send rewards.")
        return rewards

    @router.get("")
    @api.route
    async def show_seat(
        token: str,
        after: int | None = None,
        since: int = -1,
        only_news: bool = False,
        wait: Annotated[float, Query(ge=0)] = _USUAL_WAIT,
    ) -> Any:
        """With `after`, waits while that is the version, and leaves out what never changes.

        The log leaves out what came by version `since`.
        """
        seat = api.seats.find(token)
        if after is None:
            return introduction(seat) | progress(seat, since)
        await seat.changed(after, min(wait, LONGEST_WAIT))
        return progress(seat, since, only_news=only_news)

    @router.post("/begin")
    @api.route
    async def begin(token: str) -> Any:
        """Say that the seat's person is ready for the clock to start."""
        seat = api.seats.find(token)
        seat.keys.note_presence()
        seat.begin()
        return {}

    @router.post("/keys")
    @api.route
    async def press(token: str, body: Annotated[SeatKeys, body_of(SeatKeys)]) -> Any:
        """Tell what has been pressed, and what is held now."""
        api.seats.find(token).keys.report(body.pressed, body.held, body.tick)
        return {}

    @router.post("/action")
    @api.route
    async def act(
        token: str, body: Annotated[SeatAction, body_of(SeatAction)], since: int = -1
    ) -> Any:
        """Answer the observation of `tick`, and give the seat then. A coach's null accepts."""
        seat = api.seats.find(token)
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
    async def reward(token: str, body: Annotated[SeatReward, body_of(SeatReward)]) -> Any:
        """For a coach: reward the move of `tick`."""
        rewards_of(token).send(body.tick, body.value)
        return {}

    @router.post("/attend")
    @api.route
    async def attend(token: str) -> Any:
        """For a coach: have the end of the game wait a moment for a reward for the last move."""
        rewards_of(token).has_page = True
        return {}

    @router.post("/finish")
    @api.route
    async def finish(token: str) -> Any:
        """For a coach: send no reward for the last move."""
        rewards_of(token).end_last_call()
        return {}

    @router.get("/picture")
    @api.route
    async def seat_picture(token: str, fresh: bool = False) -> Any:
        """What the environment draws for this seat. With `fresh`, of a tick not fetched yet."""
        seat = api.seats.find(token)
        return picture_response(await seat.pictures.fetch(_WAIT_FOR_A_FRAME if fresh else 0))

    @router.get("/picture/state")
    @api.route
    async def seat_picture_state(token: str) -> Any:
        """Why a request for the picture brought none."""
        return {"picture": await api.seats.find(token).pictures.state()}

    return router
