"""The routes that read trials. Viewers poll, so a slow one cannot hold a trial up."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial
from time import monotonic
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from trialyard._base.errors import UsageError
from trialyard._core.pace import MANUAL
from trialyard._engine import steering
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.steering import LocalTrial
from trialyard._spaces.space import Opaque
from trialyard._store.decoding import as_json
from trialyard._store.history import TickRecord
from trialyard._store.reads.snapshots import in_batches
from trialyard._store.trial_record import TrialRecord, setup_of
from trialyard._web.api.bodies import INTERNAL_ROUTE, route_docs
from trialyard._web.api.context import LONGEST_WAIT, ApiContext, picture_response
from trialyard._web.api.images import with_images
from trialyard._web.api.repository import document, entry
from trialyard._web.api.transcript_pages import TranscriptPages
from trialyard._web.api.trial_reader import TrialReader
from trialyard._web.refusals import Refusal, dumps

_Number = Annotated[int, Query(ge=0, lt=2**53)]
_MOST_PENDING = 20
_POLL_SECONDS = 0.05
_STORE_POLL_SECONDS = 0.5  # of a trial that another process runs


def trial_routes(api: ApiContext) -> APIRouter:
    router, repository = APIRouter(prefix="/api/trials", tags=["Trials"]), api.repository
    transcripts = TranscriptPages()

    @router.get("", **route_docs(422))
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
            return await repository.listing(
                limit, offset, **{k: v for k, v in filters.items() if v}
            )
        except UsageError as error:
            detail = [{"type": "value_error", "loc": ["query", "outcome"], "msg": str(error)}]
            raise Refusal(422, "invalid", str(error), detail=detail) from None

    @router.get("/{id}", **route_docs(404))
    @api.route
    async def show_trial(id: str, history: bool = True) -> Any:
        """As `trialyard trials show --json`, with the present pace and the open seats."""
        trial_id, cancelled = await repository.resolve(id), threading.Event()
        if history:
            record = await repository.snapshot(trial_id, cancelled)
        else:
            record, shown = await repository.read(
                trial_id, lambda reader: (reader.record, document(reader.record))
            )
        trial = repository.local(trial_id)
        live = {"tick_interval": setup_of(record)[0].tick_interval, **_progress(trial)}
        live |= api.links(trial)
        if not history:
            return shown | live
        return StreamingResponse(_download(record, live, cancelled), media_type="application/json")

    @router.get("/{id}/ticks", **INTERNAL_ROUTE)
    @api.route
    async def list_ticks(
        id: str,
        start: Annotated[int, Query(alias="from", gt=-(2**53), lt=2**53)] = 0,
        limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
        wait: Annotated[float, Query(ge=0)] = 0,
        returns: bool = False,
    ) -> Any:
        """History items. A negative `from` counts from the end. It can `wait` for the first.

        With `returns`, it also gives each actor's return after the last of them.
        """
        trial_id, deadline = await repository.resolve(id), monotonic() + min(wait, LONGEST_WAIT)
        if trial := repository.local(trial_id):
            before = _progress(trial)
            while monotonic() < deadline and not trial.ended.done():
                if trial.open_tick.number > max(start, 0) or _progress(trial) != before:
                    break
                await asyncio.sleep(_POLL_SECONDS)
        while True:
            page = await repository.read(
                trial_id, lambda reader: _page(reader, start, limit, returns)
            )
            if trial or page["history"] or page["trial"]["outcome"] or monotonic() >= deadline:
                buffer = repository.cache().get(trial_id)
                pace = buffer.running_pace if buffer else MANUAL
                kept = {"running_pace": pace, "is_recorded": api.backend.store is not None}
                return page | _activity(trial) | kept
            await asyncio.sleep(_STORE_POLL_SECONDS)

    @router.get("/{id}/returns", **INTERNAL_ROUTE)
    @api.route
    async def returns(id: str) -> Any:
        """Each actor's return so far, at up to 512 evenly spaced `ticks`."""
        return await repository.read(await repository.resolve(id), TrialReader.chart)

    @router.get("/{id}/players", **INTERNAL_ROUTE)
    @api.route
    async def players(id: str) -> Any:
        """Who plays each actor's seat."""
        return {"players": await repository.read(await repository.resolve(id), TrialReader.players)}

    @router.get("/{id}/exclusion", **INTERNAL_ROUTE)
    @api.route
    async def exclusion(id: str) -> Any:
        """Whether the trial is "unscored" or "superseded", and so in no report."""
        record = await repository.read(await repository.resolve(id), lambda reader: reader.record)
        marks = partial(repository.runs.exclusions, records=[record])
        return {"exclusion": (await repository.in_store(marks) or marks(None))[0]}

    @router.get("/{id}/transcript", **INTERNAL_ROUTE)
    @api.route
    async def transcript(id: str, actor: str, tick: _Number = 0) -> Any:
        """The page of an actor's turns that holds a tick."""
        trial_id = await repository.resolve(id)
        return await repository.read(trial_id, lambda reader: transcripts.page(reader, actor, tick))

    @router.get("/{id}/picture", **INTERNAL_ROUTE)
    @api.route
    async def picture(id: str, tick: Annotated[int | None, Query(ge=0, lt=2**53)] = None) -> Any:
        """The whole world: as it is now, or as it was recorded at a tick."""
        trial_id = await repository.resolve(id)
        trial = repository.local(trial_id)
        is_latest = trial and tick in (None, trial.open_tick.number)
        if trial and is_latest and (drawn := await trial.picture()):
            return picture_response(drawn)

        def recorded(reader: TrialReader) -> Any:
            return reader.latest("picture", tick) if reader.spec.record_pictures else None

        return picture_response(await repository.read(trial_id, recorded))

    @router.get("/{id}/state", **route_docs(404))
    @api.route
    async def state(id: str) -> Any:
        """What the environment last gave to `set_state`, or null. No seat may see it."""
        trial_id = await repository.resolve(id)
        if trial := repository.local(trial_id):
            return {"state": await LocalTrial(trial).state()}
        return {
            "state": await repository.read(trial_id, lambda reader: as_json(reader.latest("state")))
        }

    @router.get("/{id}/reactions", **route_docs(404))
    @api.route
    async def reactions(id: str) -> Any:
        """For each tick that carried signals: those, what their addressees did, and the rewards."""
        trial_id = await repository.resolve(id)
        trial = repository.local(trial_id)
        if trial and not (trial.ended.done() and api.backend.store):
            return {"reactions": await LocalTrial(trial).reactions()}
        return {
            "reactions": await repository.read(trial_id, lambda reader: reader.record.reactions())
        }

    @router.get("/{id}/sources", **route_docs(404, 409))
    @api.route
    async def sources(id: str) -> Any:
        """The health of each source of signals."""
        return {"sources": (await repository.require_local(id)).sources.health()}

    @router.get("/{id}/diagnostics", **route_docs(404, 409))
    @api.route
    async def diagnostics(id: str) -> Any:
        """How each participant is doing, by name."""
        return {"diagnostics": (await repository.require_local(id)).diagnostics.to_json()}

    return router


def _progress(trial: LiveTrial | None) -> dict[str, Any]:
    """Return a trial's live fields. `here` says whether this server can steer or diagnose it."""
    if trial is None:
        return {"here": False, "waiting_for": []}
    waiting_for = steering.awaited_seats(trial)
    return {"here": True, "waiting_for": waiting_for, "tick_interval": trial.tick_interval}


def _activity(trial: LiveTrial | None) -> dict[str, Any]:
    """Add what the page shows to `_progress`: all who are `awaited`, and the pending signals.

    Those that are pending once the trial has ended were never delivered.
    """
    if trial is None:
        return _progress(trial) | {"awaited": [], "pending": [], "pending_count": 0}
    names, pending = [each.name for each in trial.spec.participants], trial.rules.pace.pending()
    awaited = () if trial.is_ending else trial.awaited
    return _progress(trial) | {
        "awaited": [names[who] for who in awaited if isinstance(who, int)],
        "pending": [
            {"text": each.text, "source": each.source, "to": [names[who] for who in each.receivers]}
            for each in pending[-_MOST_PENDING:]
        ],
        "pending_count": len(pending),
    }


def _page(reader: TrialReader, start: int, limit: int, returns: bool) -> dict[str, Any]:
    complete = reader.complete()
    start = max(complete + start if start < 0 else start, reader.first)
    stop = max(min(start + limit, complete), start)
    under_way = () if reader.record.outcome else reader.records(complete, complete + 1)
    return {
        "history": [_item(each) for each in reader.records(start, stop)] if stop > start else [],
        "returns": reader.returns_by_name(stop - 1) if returns and stop > start else None,
        "next": stop,
        "first": reader.first,
        "total": complete,
        "current": next(map(_item, under_way), None),
        "trial": entry(reader.record),
        "tick_interval": reader.spec.tick_interval,
        "record_pictures": reader.spec.record_pictures,
    }


def _item(record: TickRecord) -> dict[str, Any]:
    """Return a history item without its picture's data, which has a route of its own."""
    picture, record.picture = record.picture, None
    observations, record.observations = record.observations, {}
    seen = {
        k: (as_json if isinstance(v, Opaque) else with_images)(v) for k, v in observations.items()
    }
    item = record.to_json() | {"observations": seen}
    return item | ({"picture": {"media_type": picture.media_type}} if picture else {})


async def _download(
    record: TrialRecord, live: dict[str, Any], cancelled: threading.Event
) -> AsyncIterator[str]:
    """Yield a trial's JSON document in parts, since a long history does not fit in memory."""

    def texts() -> Iterator[str]:
        yield dumps(document(record) | live)[:-1] + ',"history":['
        for position, tick in enumerate(record.history()):
            yield ("," if position else "") + dumps(tick.to_json())
        yield "]}"

    async with aclosing(in_batches(texts(), cancelled)) as batches:
        async for batch in batches:
            yield "".join(batch)
