"""A run's latest attempts: of each task, sample and variant, the one played last."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from trialyard._store.queries import (
    RECORD_COLUMNS,
    SAMPLE_SQL,
    TASK_SQL,
    VARIANT_SQL,
)
from trialyard._store.reader import Store, stored_history, table_of
from trialyard._store.results import Total, with_history
from trialyard._store.scores.counting import CountingRule, Exclusion, exclusion
from trialyard._store.scores.old_fallbacks import (
    MAY_HAVE_UNCOUNTED_SQL,
    count_fallbacks,
    with_old_fallbacks,
)
from trialyard._store.totals import SERVER
from trialyard._store.trial_record import TrialRecord


class Attempt(NamedTuple):
    """What resuming and scoring need to know of a trial. It is read far faster than a record."""

    key: int
    id: str
    label: str | None
    variant: str
    sample: int
    seed: int
    task: str | None
    task_digest: str | None
    setup: str
    outcome: str | None
    error_kind: str | None
    error_message: str | None
    warnings: str | None
    started: float
    ended: float | None
    exclusion: Exclusion | None

    @property
    def is_unscored(self) -> bool:
        """Whether it is complete, but a model fell back through its server's fault."""
        return self.exclusion is Exclusion.SERVER_FAULT


_ATTEMPTS = f"""
SELECT key, id, label, {VARIANT_SQL}, {SAMPLE_SQL}, seed, {TASK_SQL},
    (SELECT task_digest FROM samples WHERE trial = key), setup, outcome,
    json_extract(error, '$.kind'), json_extract(error, '$.message'), warnings, started, ended,
    EXISTS (SELECT 1 FROM totals WHERE trial = key AND kind = 'fallbacks' AND name = '{SERVER}'),
    {MAY_HAVE_UNCOUNTED_SQL}
FROM trials WHERE run = ? ORDER BY started
"""


def latest_attempts(store: Store, run: str) -> Iterator[Attempt]:
    """Yield them in the order in which they started."""
    table = table_of(store)
    superseded = CountingRule(table).superseded(run)
    for row in table.rows(_ATTEMPTS, [run]):
        if row["key"] in superseded:
            continue
        *columns, server_fault, uncounted = row
        if uncounted:
            fallbacks = count_fallbacks(table, row["key"], row["setup"])
            server_fault = any(blame == SERVER for _, blame in fallbacks)
        columns.append(exclusion(row["outcome"], server_fault, superseded=False))
        yield Attempt(*columns)


def spending_totals(store: Store, run: str) -> Iterator[list[Total]]:
    """Yield the tokens and cost of each attempt, replaced or not. A seat goes by its position."""
    query = """SELECT key, position, kind, name, total FROM trials JOIN totals ON trial = key
        WHERE run = :run AND kind IN ('tokens', 'cost') AND total IS NOT NULL ORDER BY key"""
    for _, rows in groupby(table_of(store).rows(query, {"run": run}), lambda row: row[0]):
        yield [Total(str(position), *rest) for _, position, *rest in rows]


def records_with_keys(store: Store, keys: Sequence[int]) -> dict[int, TrialRecord]:
    """Their ticks need no open store, and have this process's message classes."""
    records = {}
    for key, record in read_records(store, keys).items():
        history = partial(stored_history, store.path, key, record._setup.spec)
        records[key] = with_history(with_old_fallbacks(table_of(store), record), history)
    return records


def read_records(store: Store, keys: Sequence[int]) -> dict[int, TrialRecord]:
    """Those of these trials that the store still has, in the order of their keys."""
    query = f"""SELECT {RECORD_COLUMNS} FROM trials
        WHERE key IN (SELECT value FROM json_each(:keys)) ORDER BY key"""
    table = table_of(store)
    rows = table.all(query, {"keys": json.dumps(keys), "dead": "[]"})
    return {row["key"]: table.record(row) for row in rows}
