"""A page of trials and their count, from a store or from trials that are only in memory."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from trialyard._store.queries import RECORD_COLUMNS, Filter, order_by
from trialyard._store.reader import Store, table_of
from trialyard._store.schema import add_tables
from trialyard._store.trial_record import TrialRecord, setup_of


class TrialPage(NamedTuple):
    """Some of the trials that meet a filter."""

    records: list[TrialRecord]
    total: int


def stored_page(store: Store, chosen: Filter, sort: str, limit: int, offset: int) -> TrialPage:
    table = table_of(store)
    # Only keys go through the sort, since a record's columns take several lookups each.
    keys = [row[0] for row in table.select("key", chosen, sort, limit, offset)]
    query = f"SELECT count(*) FROM trials WHERE {chosen.where()}"
    return TrialPage(_records(store, keys), table.all(query, table.values(chosen))[0][0])


def ranked_page(
    store: Store, chosen: Filter, rank: Callable[[str], float], limit: int, offset: int
) -> TrialPage:
    """As `stored_page`, in the order of what `rank` makes of each trial's id."""
    rows = sorted(
        table_of(store).select("key, id", chosen, "started", None, 0), key=lambda it: rank(it[1])
    )
    return TrialPage(_records(store, [row[0] for row in rows[offset : offset + limit]]), len(rows))


def _records(store: Store, keys: list[int]) -> list[TrialRecord]:
    query = f"SELECT {RECORD_COLUMNS} FROM trials WHERE key IN (SELECT value FROM json_each(:page))"
    table = table_of(store)
    values = table.values(Filter()) | {"page": json.dumps(keys)}
    rows = {row["key"]: row for row in table.all(query, values)}
    return [table.record(rows[key]) for key in keys if key in rows]


def unstored_page(
    records: Sequence[TrialRecord], chosen: Filter, sort: str, limit: int, offset: int
) -> TrialPage:
    """`records` has the oldest first. They go through a store's own query, so both agree."""
    query = f"SELECT key FROM trials WHERE {chosen.where()} ORDER BY {order_by(sort, chosen)}"
    with closing(sqlite3.connect(":memory:")) as connection:
        add_tables(connection)
        for key, record in enumerate(records):
            _insert(connection, key, record)
        keys = connection.execute(query, chosen.values() | {"dead": "[]"}).fetchall()
    return TrialPage([records[key] for (key,) in keys[offset : offset + limit]], len(keys))


def _insert(connection: sqlite3.Connection, key: int, record: TrialRecord) -> None:
    """Add the columns that filters and sorts read."""
    error = record.error and {"kind": record.error.kind, "participant": record.error.participant}
    connection.execute(
        "INSERT INTO trials (key, setup, id, scenario, seed, run, started, outcome, ticks, error,"
        " writer, state, reason) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '', '', '')",
        (
            *(key, key, record.id, record.scenario, record.seed, record.run, record.started),
            *(record.outcome and record.outcome.value, record.ticks, error and json.dumps(error)),
        ),
    )
    spec = setup_of(record)[0]
    parameters = json.dumps({"teams": dict(spec.teams)})
    connection.execute("INSERT INTO setups VALUES (?, ?, '', NULL, NULL, '')", (key, parameters))
    connection.executemany(
        "INSERT INTO seats VALUES (?, ?, ?, ?, ?)",
        [
            (key, position, seat.name, seat.implementation, record.returns.get(seat.name))
            for position, seat in enumerate((spec.environment, *spec.actors), -1)
        ],
    )
    if record.task is not None:
        sample = key, record.task, record.sample, json.dumps(record.variant)
        connection.execute("INSERT INTO samples VALUES (?, ?, ?, ?, NULL)", sample)
