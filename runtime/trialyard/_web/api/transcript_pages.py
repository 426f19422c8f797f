"""An actor's transcript in pages, each of a few of its turns."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._eval.reports.page.transcripts import SeenTick, involves, passages_of, shortened
from trialyard._store.exports.model_turns import ModelTurns
from trialyard._store.history import TickRecord
from trialyard._web.api.trial_reader import TrialReader
from trialyard._web.refusals import Refusal

_TURNS_A_PAGE = 20
_LONGEST_TEXT = 100_000
_BOOKMARKS_KEPT = 128
_TICKS_AT_ONCE = 256


class _Bookmark(NamedTuple):
    """Where a page starts, with all that it takes to read on from there."""

    tick: int
    earlier: int | None
    turns: ModelTurns


class TranscriptPages:
    """The pages of a server's transcripts. Any thread may ask for one.

    A request to a model is stored as a change to the one before. So this keeps bookmarks at the
    pages that it last passed, and reads from the nearest.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bookmarks: OrderedDict[tuple[object, int], _Bookmark] = OrderedDict()

    def page(self, reader: TrialReader, actor: str, tick: int) -> dict[str, Any]:
        """Return the page that holds `tick`, with a tick of any `earlier` and `later` page."""
        record = reader.record
        if actor not in record.returns:
            hint = suggest(actor[:80], record.returns)
            raise Refusal(404, "unknown_actor", f"The trial has no actor {quoted(actor)}. {hint}")
        seat = record.id, record.started, actor
        nearest = self._nearest(seat, range(reader.first, tick + 1))
        start, earlier, turns = nearest or (reader.first, None, ModelTurns(actor))
        turns, later = turns.copy(), None
        page: list[SeenTick] = []
        for each in _records_from(reader, start):
            has_part = involves(each, [actor])
            if has_part and len(page) == _TURNS_A_PAGE:
                self._keep(seat, _Bookmark(each.tick, page[-1][0].tick, turns.copy()))
                if each.tick > tick:
                    later = each.tick
                    break
                earlier, page = page[-1][0].tick, []
            own = turns.all_at(each)
            if has_part:
                page.append((each, {actor: own}))
        return {"turns": list(map(_turn, page)), "earlier": earlier, "later": later}

    def _nearest(self, seat: object, ticks: range) -> _Bookmark | None:
        with self._lock:
            starts = [tick for own, tick in self._bookmarks if own == seat and tick in ticks]
            return self._bookmarks[seat, max(starts)] if starts else None

    def _keep(self, seat: object, bookmark: _Bookmark) -> None:
        with self._lock:
            self._bookmarks[seat, bookmark.tick] = bookmark
            self._bookmarks.move_to_end((seat, bookmark.tick))
            if len(self._bookmarks) > _BOOKMARKS_KEPT:
                self._bookmarks.popitem(last=False)


def _records_from(reader: TrialReader, start: int) -> Iterator[TickRecord]:
    """In stretches, since `records` first gathers the late rewards of all that it is asked for."""
    stop = reader.complete() + 1  # with the tick under way
    for first in range(start, stop, _TICKS_AT_ONCE):
        yield from reader.records(first, min(first + _TICKS_AT_ONCE, stop))


def _turn(seen: SeenTick) -> dict[str, Any]:
    number = seen[0].tick
    passages = [
        {
            "kind": kind,
            "heading": heading.removeprefix(f"Tick {number}: "),
            "text": shortened(text, _LONGEST_TEXT),
        }
        for kind, heading, text in passages_of(*seen)
    ]
    return {"tick": number, "passages": passages}
