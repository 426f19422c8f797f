"""The routes that look at trials. A viewer pulls what it wants, so it cannot hold a trial up."""

import asyncio
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from trialyard._base.errors import UsageError
from trialyard._engine import steering
from trialyard._engine.live_trial import LiveTrial
from trialyard._store.decoding import as_json
from trialyard._store.history import TickRecord
from trialyard._web.api.bodies import FOR_THE_PAGE, documented
from trialyard._web.api.context import LONGEST_WAIT, Api, picture_response
from trialyard._web.api.repository import document, entry
from trialyard._web.api.tick_reader import TickReader
from trialyard._web.refusals import Refusal, dumps

_Number = Annotated[int, Query(ge=0, lt=2**53)]
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_BETWEEN_READS = 0.5  # of a trial that another process runs
_PIECE_BYTES = 2**16


def trial_routes(api: Api) -> APIRouter:
    router, archive = APIRouter(prefix="/api/trials", tags=["Trials"]), api.archive

    @router.get("", **documented(422))
    @api.route
    async def list_trials(
        id: str = "",
        scenario: str = "",
        outcome: str = "",
        limit: Annotated[int, Query(ge=0, le=10_000)] = 1_000,
        offset: _Number = 0,
    ) -> Any:
        """The newest first. `id` is a prefix, and `outcome` may be "running"."""
        filters = {"id_prefix": id.strip(), "scenario": scenario, "outcome": outcome}
        try:
            return await archive.listing(limit, offset, **{k: v for k, v in filters.items() if v})
        except UsageError as error:
            detail = [{"type": "value_error", "loc": ["query", "outcome"], "msg": str(error)}]
            raise Refusal(422, "invalid", str(error), detail=detail) from None

    @router.get("/{id}", **documented(404))
    @api.route
    async def show_trial(id: str, history: bool = True) -> Any:
        """As `trialyard trials show --json`, with the present pace and the open seats."""
        trial_id = await archive.resolve(id)
        head = await archive.read(trial_id, lambda reader: document(reader.record))
        trial = archive.remembered(trial_id)
        live = {"tick_interval": head["parameters"]["tick_interval"], **_progress(trial)}
        live["seats"] = api.links(trial)
        if not history:
            return head | live
        pieces = _pieces(await archive.opener(trial_id), live)
        return StreamingResponse(pieces, media_type="application/json")

    @router.get("/{id}/ticks", **FOR_THE_PAGE)
    @api.route
    async def list_ticks(
        id: str,
        start: Annotated[int, Query(alias="from", gt=-(2**53), lt=2**53)] = 0,
        limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
        wait: Annotated[float, Query(ge=0)] = 0,
    ) -> Any:
        """History items. A negative `from` counts from the end. It can `wait` for the first."""
        trial_id, deadline = await archive.resolve(id), monotonic() + min(wait, LONGEST_WAIT)
        if trial := archive.remembered(trial_id):
            before = _progress(trial)
            while monotonic() < deadline and not trial.ended.done():
                if trial.open_tick.number > max(start, 0) or _progress(trial) != before:
                    break
                await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        while True:
            page = await archive.read(trial_id, lambda reader: _page(reader, start, limit))
            if trial or page["history"] or page["trial"]["outcome"] or monotonic() >= deadline:
                return page | _progress(trial)
            await asyncio.sleep(_SECONDS_BETWEEN_READS)

    @router.get("/{id}/returns", **FOR_THE_PAGE)
    @api.route
    async def returns(id: str) -> Any:
        """Each actor's return so far, at up to 512 evenly spaced `ticks`."""
        return await archive.read(await archive.resolve(id), TickReader.returns)

    @router.get("/{id}/picture", **FOR_THE_PAGE)
    @api.route
    async def picture(id: str, tick: Annotated[int | None, Query(ge=0, lt=2**53)] = None) -> Any:
        """The whole world: as it is now, or as it was recorded at a tick."""
        trial_id = await archive.resolve(id)
        trial = archive.remembered(trial_id)
        is_latest = trial and tick in (None, trial.open_tick.number)
        if trial and is_latest and (drawn := await trial.picture()):
            return picture_response(drawn)

        def recorded(reader: TickReader) -> Any:
            return reader.latest("picture", tick) if reader.spec.record_pictures else None

        return picture_response(await archive.read(trial_id, recorded))

    @router.get("/{id}/state", **documented(404))
    @api.route
    async def state(id: str) -> Any:
        """What the environment last gave to `set_state`, or null. No seat may see it."""
        trial_id = await archive.resolve(id)
        if trial := archive.remembered(trial_id):
            return {"state": steering.state(trial)}
        return {
            "state": await archive.read(trial_id, lambda reader: as_json(reader.latest("state")))
        }

    @router.get("/{id}/reactions", **documented(404))
    @api.route
    async def reactions(id: str) -> Any:
        """For each tick that carried signals: those, what their addressees did, and the rewards."""
        trial_id = await archive.resolve(id)
        trial = archive.remembered(trial_id)
        if trial and not (trial.ended.done() and api.backend.store):
            return {"reactions": steering.reactions(trial)}
        return {"reactions": await archive.read(trial_id, lambda reader: reader.record.reactions())}

    @router.get("/{id}/sources", **documented(404, 409))
    @api.route
    async def sources(id: str) -> Any:
        """The health of each source of signals."""
        return {"sources": (await archive.own(id)).sources.health()}

    @router.get("/{id}/diagnostics", **documented(404, 409))
    @api.route
    async def diagnostics(id: str) -> Any:
        """How each participant is doing, by name."""
        return {"diagnostics": (await archive.own(id)).diagnostics.to_json()}

    return router


def _progress(trial: LiveTrial | None) -> dict[str, Any]:
    """`here` says whether this server has the trial in hand, for steering and diagnostics."""
    if trial is None:
        return {"here": False, "waiting_for": []}
    waiting_for = steering.awaited_seats(trial)
    return {"here": True, "waiting_for": waiting_for, "tick_interval": trial.rules.tick_interval}


def _page(reader: TickReader, start: int, limit: int) -> dict[str, Any]:
    complete = reader.complete()
    start = max(complete + start if start < 0 else start, reader.first)
    stop = max(min(start + limit, complete), start)
    under_way = () if reader.record.outcome else reader.records(complete, complete + 1)
    return {
        "history": [_item(each) for each in reader.records(start, stop)] if stop > start else [],
        "next": stop,
        "first": reader.first,
        "total": complete,
        "current": next(map(_item, under_way), None),
        "trial": entry(reader.record),
        "tick_interval": reader.spec.tick_interval,
    }


def _item(record: TickRecord) -> dict[str, Any]:
    """A picture has a route of its own."""
    picture, record.picture = record.picture, None
    return record.to_json() | ({"picture": {"media_type": picture.media_type}} if picture else {})


def _pieces(opened: Callable[[], Any], live: dict[str, Any]) -> Iterator[str]:
    """A trial of days is too long to hold in memory."""
    with opened() as reader:
        piece = dumps(document(reader.record) | live)[:-1] + ',"history":['
        for place, record in enumerate(reader.record.history()):
            piece += ("," if place else "") + dumps(record.to_json())
            if len(piece) > _PIECE_BYTES:
                yield piece
                piece = ""
    yield piece + "]}"
