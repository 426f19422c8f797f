"""`TrialReader`: a trial's record with a reader of its ticks, as the routes need them."""

from typing import Any

from trialyard._spaces.json_form import to_json
from trialyard._store.results import totals_of
from trialyard._store.ticks.tick_index import BLOCK, TickIndex
from trialyard._store.ticks.tick_reader import EVERY_TICK, TickLoader, TickReader
from trialyard._store.totals import read_report
from trialyard._store.trial_record import TrialRecord, setup_of


def seats_of(record: TrialRecord) -> list[dict[str, Any]]:
    """Name what played and what coached each actor's seat. It reads no ticks."""
    spec = setup_of(record)[0]
    coaches = {each.seat: each.implementation for each in spec.coaches}
    return [
        {
            "name": actor.name,
            "implementation": record.implementations.get(actor.name) or actor.implementation,
            "coach": coaches.get(actor.name),
        }
        for actor in spec.actors
    ]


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
        return [
            {
                **seat,
                "team": teams.get(seat["name"]),
                "is_model": seat["name"] in models,
                "model": models.get(seat["name"]),
                "weights": [each for each in record.weights if each["participant"] == seat["name"]],
            }
            for seat in seats_of(record)
        ]

    def _models(self) -> dict[str, str | None]:
        """Find the seats that called a language model, and its name if the first ticks give it."""
        coached = {each.seat for each in self.spec.coaches}  # their totals hold their coaches' too
        models: dict[str, str | None] = {
            each.actor: None
            for each in totals_of(self.record)
            if each.kind in ("tokens", "unplayed") and each.actor not in coached
        }
        for tick in self._load(self.first, self.first + BLOCK):
            for who, info in (*(tick.action_info or {}).items(), *tick.unplayed_info):
                name = self.spec.players[who].name
                if not models.get(name) and (report := read_report(info)):
                    models[name] = report.model or None
        return models
