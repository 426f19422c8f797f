"""The routes that change a live trial. Each validates its whole body before it acts."""

import asyncio
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Annotated, Any

from fastapi import APIRouter

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._core.pace import MANUAL
from trialyard._engine import steering
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.steering import LocalTrial
from trialyard._engine.stopping import STOP_GRACE_SECONDS, stop_trials
from trialyard._sessions.signals import read_signals
from trialyard._store.history import TickRecord
from trialyard._web.api.bodies import (
    ChangeTrial,
    OpenTick,
    RefreshSources,
    SendSignals,
    body_of,
    field_errors,
    route_docs,
)
from trialyard._web.api.context import LONGEST_WAIT, ApiContext
from trialyard._web.api.repository import entry
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.refusals import Refusal, invalid_field, json_response

_POLL_SECONDS = 0.005
_SECONDS_TO_END = 5.0


def steering_routes(api: ApiContext) -> APIRouter:
    router, repository = APIRouter(prefix="/api/trials/{id}", tags=["Trials"]), api.repository

    async def entry_of(trial_id: str) -> dict[str, Any]:
        return await repository.read(trial_id, lambda reader: entry(reader.record))

    @router.delete("", **route_docs(404, 409))
    @api.route
    async def stop_trial(id: str) -> Any:
        """Stop a trial, and give its entry once it has ended. Stopping it again does no harm."""
        trial_id = await repository.resolve(id)
        if not repository.local(trial_id) and (found := await entry_of(trial_id))["outcome"]:
            return found
        trial = await repository.require_local(trial_id)
        if not trial.ended.done():
            # A soft stop asks for one more set of actions, which a person may never give.
            grace = (
                0 if trial.external_seats or steering.awaited_seats(trial) else STOP_GRACE_SECONDS
            )
            await stop_trials([LocalTrial(trial)], "Its owner stopped the trial.", grace)
        return await entry_of(trial_id)

    @router.patch("", **route_docs(404, 409, 422, takes=ChangeTrial))
    @api.route
    async def change_trial(id: str, body: Annotated[ChangeTrial, body_of(ChangeTrial)]) -> Any:
        """Change the pace. Gives the trial's entry, with its `tick_interval`."""
        trial = await repository.require_local(id)
        if trial.tick_interval != MANUAL and (buffer := repository.cache().get(trial.id)):
            buffer.running_pace = trial.tick_interval
        given = "tick_interval" in body.model_fields_set
        with field_errors("tick_interval"):
            interval = body.tick_interval if given else trial.tick_interval
            await LocalTrial(trial).set_pace(interval)
        return await entry_of(trial.id) | {"tick_interval": trial.tick_interval}

    @router.post("/tick", **route_docs(202, 404, 409, 422, 429, takes=OpenTick))
    @api.route
    async def open_tick(id: str, body: Annotated[OpenTick, body_of(OpenTick)]) -> Any:
        """Open one tick, or go on with one that waits for a seat. Gives its history item."""
        trial = await repository.require_local(id)
        seats = api.seats.of(trial)
        for name in (body.actions or {}).keys() - seats:
            message = f"{quoted(name)} is not an open seat. {suggest(name[:80], seats)}"
            raise invalid_field("actions", message)
        _check_signals(trial, body)
        for seat in seats.values():
            seat.begin()
        if body.actions:
            await _until_actions_are_due(trial, seats)
        return await _answer(trial, _open(trial, seats, body), TickRecord.to_json)

    @router.post("/signals", **route_docs(202, 404, 409, 422, 429, takes=SendSignals))
    @api.route
    async def send_signals(id: str, body: Annotated[SendSignals, body_of(SendSignals)]) -> Any:
        """Send news to all actors, or to those in `to`. Gives the reaction."""
        trial = await repository.require_local(id)
        _check_signals(trial, body)
        with field_errors("signals"):
            coming = steering.send_signals(trial, body.signals, body.to)
        return await _answer(trial, coming, TickRecord.reaction)

    @router.post("/sources/refresh", **route_docs(404, 409, 422, takes=RefreshSources))
    @api.route
    async def refresh_sources(
        id: str, body: Annotated[RefreshSources, body_of(RefreshSources)]
    ) -> Any:
        """Read one source, or all, now. Gives the health of each."""
        trial = await repository.require_local(id)
        with field_errors("source"):
            return {"sources": await LocalTrial(trial).refresh_sources(body.source)}

    return router


def _check_signals(trial: LiveTrial, body: OpenTick | SendSignals) -> None:
    """Validate `to` and `signals` separately, so that an error names the right field."""
    if body.to is not None and not trial.is_ending:
        with field_errors("to"):
            read_signals("any", trial.limits, body.to)[0].addressed(trial.cast)
    with field_errors("signals"):
        read_signals(body.signals or (), trial.limits, body.to)


async def _until_actions_are_due(trial: LiveTrial, seats: Mapping[str, WebSeat]) -> None:
    """Wait for a tick whose choices are known, since actions are validated against them."""
    deadline = monotonic() + LONGEST_WAIT
    while not (trial.is_ending or "pace" in trial.awaited or _any_awaited(seats)):
        if monotonic() > deadline:
            message = "The trial is still busy with an earlier tick, so nothing was done."
            raise Refusal(409, "busy", f"{message} Try again.")
        await asyncio.sleep(_POLL_SECONDS)


def _any_awaited(seats: Mapping[str, WebSeat]) -> bool:
    return any(seat.is_awaited for seat in seats.values())


def _open(trial: LiveTrial, seats: Mapping[str, WebSeat], body: OpenTick) -> steering.ComingTick:
    """Open a tick unless one already waits for a seat, and hand it the actions and signals."""
    is_open, actions = _any_awaited(seats), {}
    with field_errors("signals"):
        current = steering.current_tick(trial)
        for name, data in (body.actions or {}).items():
            if not (seats[name].is_awaited if is_open else seats[name].acts_next):
                message = f"{quoted(name)} has no action to give in tick {current.number}."
                raise Refusal(409, "not_asked", f"{message} Leave it out.")
            try:
                actions[name] = seats[name].read(data)
            except Refusal as refusal:
                raise refusal.under(name).under("actions") from None
        coming = current if is_open else steering.open_tick(trial, body.signals or (), body.to)
        if is_open and body.signals:
            steering.send_signals(trial, body.signals, body.to)
    for name, action in actions.items():
        seats[name].give(action)
    return coming


async def _answer(
    trial: LiveTrial, coming: steering.ComingTick, render: Callable[[TickRecord], Any]
) -> Any:
    """Return the rendered tick once it is complete, or a 202 if it waits for a seat or is slow."""
    try:
        with field_errors(""):
            record = await asyncio.wait_for(coming.record_unless_waiting(), LONGEST_WAIT)
    except TimeoutError:
        record = None
    if record is None:
        waiting = {"tick": coming.number, "waiting_for": steering.awaited_seats(trial)}
        return json_response(waiting, 202)
    if trial.ending:  # so that the caller's next look finds the outcome
        await asyncio.wait([trial.ended], timeout=_SECONDS_TO_END)
    return render(record)
