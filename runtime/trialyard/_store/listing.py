"""A page of trials and their count, from a store or from trials that are only in memory."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from trialyard._store.queries import RECORD_COLUMNS, Filter, order_by
from trialyard._store.reader import Store, TrialRecord, setup_of
from trialyard._store.schema import add_tables


class TrialPage(NamedTuple):
    """Some of the trials that meet a filter."""

    records: list[TrialRecord]
    total: int


def stored_page(store: Store, chosen: Filter, sort: str, limit: int, offset: int) -> TrialPage:
    values = store._values(chosen)
    # Only keys go through the sort, since a record's columns take several lookups each.
    keys = [row[0] for row in store._select("key", chosen, sort, limit, offset)]
    query = f"SELECT {RECORD_COLUMNS} FROM trials WHERE key IN (SELECT value FROM json_each(:page))"
    rows = {row["key"]: row for row in store._all(query, values | {"page": json.dumps(keys)})}
    ((total,),) = store._all(f"SELECT count(*) FROM trials WHERE {chosen.where()}", values)
    return TrialPage([store._record(rows[key]) for key in keys if key in rows], total)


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
