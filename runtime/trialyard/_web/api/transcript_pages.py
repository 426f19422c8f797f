"""An actor's transcript in pages, each of a few of its turns."""

from typing import Any

from trialyard._base.errors import suggest
from trialyard._config.scalars import quoted
from trialyard._eval.reports.page.transcripts import SeenTick, passages_of, shortened, ticks_seen
from trialyard._store.reader import TrialRecord
from trialyard._web.refusals import Refusal

_TURNS_A_PAGE = 20
_LONGEST_TEXT = 100_000


def transcript_page(record: TrialRecord, actor: str, tick: int) -> dict[str, Any]:
    """Return the page that holds `tick`, with a tick of the `earlier` and `later` pages, if any.

    It reads from the first tick, since each request is stored as a change to the one before.
    """
    if actor not in record.returns:
        message = f"The trial has no actor {quoted(actor)}. {suggest(actor[:80], record.returns)}"
        raise Refusal(404, "unknown_actor", message)
    page: list[SeenTick] = []
    earlier = later = None
    for seen in ticks_seen(record, [actor]):
        if len(page) == _TURNS_A_PAGE:
            if seen[0].tick > tick:
                later = seen[0].tick
                break
            earlier, page = page[-1][0].tick, []
        page.append(seen)
    return {"turns": list(map(_turn, page)), "earlier": earlier, "later": later}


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
