"""What each seat earned and spent in each trial, as a stream of rows that decodes no ticks."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from trialyard._store.queries import (
    OUTCOME_SQL,
    SAMPLE_SQL,
    TASK_SQL,
    VARIANT_SQL,
    Filter,
    order_by,
)
from trialyard._store.scores.counting import CountingRule, exclusion
from trialyard._store.scores.note_scores import Earned, check_score_name, scores_in, sum_of
from trialyard._store.scores.old_fallbacks import MAY_HAVE_UNCOUNTED_SQL, count_fallbacks
from trialyard._store.trial_table import TrialTable

TeamMembers = Mapping[str, Sequence[str]]


@dataclass(slots=True)
class SeatRow:
    """One actor's part in a trial."""

    actor: str
    implementation: str
    total: float
    """Its return."""
    value: float
    """What is to be averaged: its return, or else the chosen note. NaN if there is none."""
    parts: dict[str, float] = field(default_factory=dict)
    """The parts of `value`."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    fallbacks: int = 0
    """The turns on which a model fell back after its own bad answers."""
    server_fallbacks: int = 0

    @property
    def lacks_usage(self) -> bool:
        """Whether its model has a price and answered, but its server told of no tokens."""
        tokens = self.prompt_tokens + self.completion_tokens
        return self.cost == 0 and not (tokens or self.server_fallbacks)

    def add_totals(self, totals: Iterable[Sequence[Any]]) -> None:
        """Take in rows of the table `totals`, each a kind, a name and a value."""
        for kind, name, value in totals:
            if kind == "part":
                self.parts[name] = value
            elif not math.isfinite(value):
                continue
            elif kind == "cost":
                self.cost = value
            elif attribute := _COUNTS.get((kind, name)):
                setattr(self, attribute, int(value))


_COUNTS = {
    ("tokens", "prompt"): "prompt_tokens",
    ("tokens", "completion"): "completion_tokens",
    ("fallbacks", "model"): "fallbacks",
    ("fallbacks", "server"): "server_fallbacks",
}


class TrialRow(NamedTuple):
    """A trial's place in its run, its outcome and its seats."""

    id: str
    run: str | None
    label: str | None
    scenario: str | None
    task: str | None
    task_digest: str | None
    sample: int
    variant: str
    """As JSON."""
    seed: int
    outcome: str | None
    ticks: int
    teams: TeamMembers
    seats: list[SeatRow]
    superseded: bool = False
    """Whether it was played again."""
    noted: Mapping[str, Earned] | None = None
    """The scores of actors and teams, if notes take the place of returns."""

    def counts(self) -> bool:
        server_fault = any(seat.server_fallbacks for seat in self.seats)
        return not exclusion(self.outcome, server_fault, self.superseded)

    def scores(self) -> list[float | None]:
        """Each seat's score, or None where the trial says nothing of how well it plays."""
        if not self.counts():
            return [None] * len(self.seats)
        return [seat.value if math.isfinite(seat.value) else None for seat in self.seats]

    def earned(self, name: str, seats: Iterable[SeatRow]) -> Earned | None:
        """The score of the actor or team that has these seats, with its parts."""
        if not self.counts():
            return None
        if self.noted is not None:
            return self.noted.get(name)
        return sum_of([(seat.value, seat.parts) for seat in seats])


_TRIAL_COLUMNS = f"""
    key, setup, id, run, label, scenario, {TASK_SQL} AS task,
    (SELECT task_digest FROM samples WHERE trial = key) AS task_digest,
    {SAMPLE_SQL} AS sample, {VARIANT_SQL} AS variant, seed,
    {OUTCOME_SQL} AS outcome, ticks,
    {MAY_HAVE_UNCOUNTED_SQL} AS uncounted"""
# SQLite's own JSON keeps only 15 digits of a number, and `quote` keeps all.
_TOTALS = """(
    SELECT group_concat('[' || json_quote(kind) || ',' || json_quote(totals.name) || ','
        || replace(replace(quote(totals.total), 'Inf', 'Infinity'), 'NULL', 'NaN') || ']')
    FROM totals WHERE totals.trial = seats.trial AND totals.position = seats.position
)"""
_NOTES = """(
    SELECT json_group_array(json_array(notes.id, actor, value)) FROM notes
    WHERE trial = key AND name = :score AND tick IS NULL
)"""
_SEAT_COLUMNS_START = 15


def rows_by_task(table: TrialTable, runs: Sequence[str], score: str | None) -> Iterator[TrialRow]:
    """Every trial of these runs, with each task's trials together and in the order of starting."""
    where = "run IN (SELECT value FROM json_each(:runs))"
    values = table.values(Filter()) | {"runs": json.dumps(runs)}
    check_score_name(table, score, runs)
    return _trial_rows(table, where, "task, key", values, score)


def chosen_rows(
    table: TrialTable, chosen: Filter, sort: str, limit: int | None, offset: int, score: str | None
) -> Iterator[TrialRow]:
    """The trials that `Store.trials` would give, in its order."""
    keys = [row[0] for row in table.select("key", chosen, sort, limit, offset)]
    where = "key IN (SELECT value FROM json_each(:keys))"
    values = table.values(chosen) | {"keys": json.dumps(keys)}
    check_score_name(table, score)
    return _trial_rows(table, where, order_by(sort, chosen), values, score)


def _trial_rows(
    table: TrialTable, where: str, order: str, values: dict[str, Any], score: str | None
) -> Iterator[TrialRow]:
    notes = "NULL" if score is None else _NOTES
    query = f"""
        SELECT trials.*, name, implementation, total, {_TOTALS}
        FROM (SELECT {_TRIAL_COLUMNS}, {notes} FROM trials WHERE {where}) AS trials
        CROSS JOIN seats ON trial = key AND position >= 0 ORDER BY {order}, position"""
    teams, rule = _TeamFinder(table), CountingRule(table)
    for _, group in groupby(table.rows(query, values | {"score": score}), itemgetter(0)):
        rows = list(group)
        seats = [_seat(row[_SEAT_COLUMNS_START:]) for row in rows]
        key, setup, *columns, uncounted, written = rows[0][:_SEAT_COLUMNS_START]
        if uncounted:
            for (who, blame), count in count_fallbacks(table, key, setup).items():
                seats[who].add_totals([("fallbacks", blame, count)])
        _, run, label, scenario, task, _, _, variant = columns[:8]
        likeness = setup if task is None else (run, label, scenario, variant)
        members, noted = teams.find(likeness, setup), None
        if written:
            about = [(actor, json.loads(value)) for _, actor, value in sorted(json.loads(written))]
            noted = scores_in(about, [seat.actor for seat in seats], members)
            for seat in seats:
                seat.value, seat.parts = noted.get(seat.actor, (math.nan, {}))
        columns += members, seats, key in rule.superseded(run), noted
        yield TrialRow(*columns)


def _seat(columns: Sequence[Any]) -> SeatRow:
    actor, implementation, total, totals = columns
    total = math.nan if total is None else total  # SQLite stores NaN as NULL
    seat = SeatRow(actor, implementation, total, total)
    if totals:
        seat.add_totals(_decoded(f"[{totals}]"))
    return seat


_decoded = lru_cache(maxsize=256)(json.loads)


class _TeamFinder:
    """Reads teams from setups. Each task has its own setup, but a variant's teams are the same."""

    _REMEMBERED = 1_024

    def __init__(self, table: TrialTable) -> None:
        self._table = table
        self._known: dict[object, TeamMembers] = {}

    def find(self, likeness: object, setup: str) -> TeamMembers:
        if likeness not in self._known:
            if len(self._known) >= self._REMEMBERED:
                self._known.clear()
            query = "SELECT json_extract(parameters, '$.teams') FROM setups WHERE digest = ?"
            self._known[likeness] = json.loads(self._table.all(query, [setup])[0][0] or "{}")
        return self._known[likeness]
