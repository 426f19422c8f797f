"""`TrialReader`: a trial's record with a reader of its ticks, as the routes need them."""

from typing import Any

from trialyard._spaces.json_form import to_json
from trialyard._store.reader import TrialRecord, setup_of
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.ticks.tick_reader import EVERY_TICK, TickLoader, TickReader


class TrialReader(TickReader):
    """A `TickReader` that has its trial's record. It blocks: use it off the loop."""

    def __init__(
        self, record: TrialRecord, read: TickLoader, index: TickIndex, span: range = EVERY_TICK
    ) -> None:
        super().__init__(*setup_of(record), read, index, ended=bool(record.outcome), span=span)
        self.record = record

    def chart(self) -> dict[str, Any]:
        """Return `returns` as JSON, by actor."""
        ticks, totals = self.returns()
        lines = dict(zip(self.record.returns, totals, strict=True))
        return {"ticks": ticks, "returns": to_json(lines)}
