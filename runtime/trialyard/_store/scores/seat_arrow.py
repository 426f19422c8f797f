"""`Store.table`: the seats of trials as a flat pyarrow table."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from trialyard._spaces.text_form import to_text
from trialyard._store.queries import Filter
from trialyard._store.scores.seat_table import SeatRow, TrialRow, chosen_rows
from trialyard._store.trial_table import TrialTable

_TEXT, _WHOLE, _NUMBER = pa.string(), pa.int64(), pa.float64()
_COLUMNS = {
    "trial": _TEXT,
    "run": _TEXT,
    "scenario": _TEXT,
    "label": _TEXT,
    "task": _TEXT,
    "sample": _WHOLE,
    "variant": _TEXT,
    "seed": _WHOLE,
    "actor": _TEXT,
    "team": _TEXT,
    "implementation": _TEXT,
    "outcome": _TEXT,
    "ticks": _WHOLE,
    "return": _NUMBER,
    "score": _NUMBER,
    "latest": pa.bool_(),
    "fallbacks": _WHOLE,
    "server_fallbacks": _WHOLE,
    "tokens": _WHOLE,
    "prompt_tokens": _WHOLE,
    "completion_tokens": _WHOLE,
    "cost": _NUMBER,
}


def arrow_table(
    table: TrialTable, chosen: Filter, sort: str, limit: int | None, offset: int, score: str | None
) -> Any:
    columns: list[list[Any]] = [[] for _ in _COLUMNS]
    variants, seats = [], []
    trials = chosen_rows(table, chosen, sort, limit, offset, score)
    for trial, seat, values in _seat_values(trials, chosen):
        for column, value in zip(columns, values, strict=True):
            column.append(value)
        variants.append(trial.variant)
        seats.append(seat)
    arrays = {
        name: pa.array(column, kind)
        for (name, kind), column in zip(_COLUMNS.items(), columns, strict=True)
    }
    return pa.table(arrays | _variant_columns(variants) | _part_columns(seats))


def _seat_values(
    trials: Iterator[TrialRow], chosen: Filter
) -> Iterator[tuple[TrialRow, SeatRow, tuple[Any, ...]]]:
    for trial in trials:
        # A filter that only the environment meets chooses the whole trial.
        own = [
            it
            for it in trial.seats
            if chosen.describes(it.actor, it.implementation, it.total, trial.teams)
        ]
        for seat, score in zip(trial.seats, trial.scores(), strict=True):
            if own and seat not in own:
                continue
            team = next((name for name, it in trial.teams.items() if seat.actor in it), None)
            tokens = seat.prompt_tokens, seat.completion_tokens
            values = (
                *(trial.id, trial.run, trial.scenario, trial.label),
                *(trial.task, trial.sample, trial.variant, trial.seed),
                *(seat.actor, team, seat.implementation, trial.outcome or "running", trial.ticks),
                *(seat.total, score, not trial.superseded),
                *(seat.fallbacks, seat.server_fallbacks, sum(tokens), *tokens),
                None if seat.lacks_usage else seat.cost,
            )
            yield trial, seat, values


def _variant_columns(variants: list[str]) -> dict[str, Any]:
    """A column for each varied path: numbers or booleans if all its values are, and else text."""
    decoded = {text: json.loads(text) for text in dict.fromkeys(variants)}
    places = pa.array(map({text: n for n, text in enumerate(decoded)}.get, variants), _WHOLE)
    columns = {}
    for path in dict.fromkeys(path for variant in decoded.values() for path in variant):
        values = [variant.get(path) for variant in decoded.values()]
        kinds = {type(value) for value in values if value is not None}
        if not (kinds == {bool} or (kinds <= {int, float} and all(map(_fits, values)))):
            values = [None if value is None else to_text(value) for value in values]
        columns[f"variant.{path}"] = pa.array(values, None if kinds else _TEXT).take(places)
    return columns


def _fits(number: float | None) -> bool:
    return not isinstance(number, int) or abs(number) <= 2**53


def _part_columns(seats: list[SeatRow]) -> dict[str, Any]:
    return {
        f"parts.{name}": pa.array(
            [None if math.isnan(seat.value) else seat.parts.get(name, 0.0) for seat in seats],
            _NUMBER,
        )
        for name in sorted({name for seat in seats for name in seat.parts})
    }
