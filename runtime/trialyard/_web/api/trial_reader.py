"""`TrialReader`: a trial's record with a reader of its ticks, as the routes need them."""

from collections.abc import Mapping
from typing import Any

from trialyard._spaces.json_form import to_json
from trialyard._spaces.values import decode_info
from trialyard._store.history import side_data
from trialyard._store.reader import TrialRecord, setup_of
from trialyard._store.results import totals_of
from trialyard._store.ticks.tick_index import BLOCK, TickIndex
from trialyard._store.ticks.tick_reader import EVERY_TICK, TickLoader, TickReader


class TrialReader(TickReader):
    """A `TickReader` that has its trial's record. It blocks: use it off the loop."""

    def __init__(
        self, record: TrialRecord, read: TickLoader, index: TickIndex, span: range = EVERY_TICK
    ) -> None:
        super().__init__(*setup_of(record), read, index, ended=bool(record.outcome), span=span)
        self.record = record
        self._load = read

    def chart(self) -> dict[str, Any]:
        """Return `returns` as JSON, by actor."""
        ticks, totals = self.returns()
        lines = dict(zip(self.record.returns, totals, strict=True))
        return {"ticks": ticks, "returns": to_json(lines)}

    def returns_by_name(self, tick: int) -> Any:
        """Return `returns_at` as JSON, by actor."""
        totals = self.returns_at(tick)
        return to_json(dict(zip(self.record.returns, totals, strict=True))) if totals else None

    def players(self) -> list[dict[str, Any]]:
        """Describe who plays each actor's seat: its code, team, coach, model and weights."""
        record, models = self.record, self._models()
        teams = self.spec.team_of
        coaches = {each.seat: each.implementation for each in self.spec.coaches}
        return [
            {
                "name": actor.name,
                "implementation": record.implementations.get(actor.name) or actor.implementation,
                "team": teams.get(actor.name),
                "coach": coaches.get(actor.name),
                "is_model": actor.name in models,
                "model": models.get(actor.name),
                "weights": [each for each in record.weights if each["participant"] == actor.name],
            }
            for actor in self.spec.actors
        ]

    def _models(self) -> dict[str, str | None]:
        """Find the seats that called a language model, and its name if the first ticks give it."""
        used = (
            each.actor for each in totals_of(self.record) if each.kind in ("tokens", "unplayed")
        )
        models: dict[str, str | None] = dict.fromkeys(used)
        for tick in self._load(self.first, self.first + BLOCK):
            for who, info in (*(tick.action_info or {}).items(), *tick.unplayed_info):
                name = self.spec.players[who].name
                report = None if models.get(name) else side_data(decode_info, info).get("llm")
                if isinstance(report, Mapping):
                    models[name] = model if isinstance(model := report.get("model"), str) else None
        return models
