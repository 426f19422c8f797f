"""The routes that read, add and remove a recorded trial's notes."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter

from trialyard._config.scalars import quoted
from trialyard._store.note_table import CHOICE, new_note
from trialyard._store.reader import Store
from trialyard._store.reads.documents import moment
from trialyard._store.scores.notes import notes_by_id, remove_note, replace_note
from trialyard._store.trial_record import TrialRecord
from trialyard._web.api.bodies import AddNote, body_of, field_errors, route_docs
from trialyard._web.api.context import ApiContext
from trialyard._web.refusals import Refusal


def note_routes(api: ApiContext) -> APIRouter:
    router, repository = APIRouter(prefix="/api/trials/{id}/notes", tags=["Notes"]), api.repository

    async def notes_after(prefix: str, change: Callable[[Store, TrialRecord], None]) -> Any:
        trial_id = await repository.resolve(prefix)
        if api.backend.store is None:
            message = "This server runs with --no-record, so it has no store to keep notes in."
            raise Refusal(409, "not_recorded", message)
        record = await repository.read(trial_id, lambda reader: reader.record)

        def work(store: Store) -> dict[str, Any]:
            change(store, record)
            notes = notes_by_id(store, record).items()
            return {"notes": [{"id": k, **v, "created": moment(v["created"])} for k, v in notes]}

        return await repository.in_store(work)

    @router.get("", **route_docs(404, 409))
    @api.route
    async def list_notes(id: str) -> Any:
        """A trial's notes, the oldest first."""
        return await notes_after(id, lambda *_: None)

    @router.post("", **route_docs(404, 409, 422, takes=AddNote))
    @api.route
    async def add_note(id: str, body: Annotated[AddNote, body_of(AddNote)]) -> Any:
        """Keep a named value about the trial, an actor, a team or a tick. Gives all its notes."""

        def add(store: Store, record: TrialRecord) -> None:
            fields = body.name, body.value, body.actor, body.tick, body.author
            with field_errors(""):
                if body.replace and body.name != CHOICE:  # a choice replaces by its own rule
                    limits = api.backend.settings.limits
                    replace_note(store, record, new_note(record, record.started, *fields, limits))
                else:
                    store.add_note(record, *fields)

        return await notes_after(id, add)

    @router.delete("/{note}", **route_docs(404, 409))
    @api.route
    async def delete_note(id: str, note: str) -> Any:
        """Remove the note with this id. Gives those that are left."""

        def remove(store: Store, record: TrialRecord) -> None:
            if not remove_note(store, record, note):
                message = f"Trial {record.id} has no note {quoted(note)}. It may have been removed."
                raise Refusal(404, "unknown_note", message)

        return await notes_after(id, remove)

    return router
