"""The trials that count in a run: of each task, sample and variant, the one played last."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple

from trialyard._store.queries import (
    LATEST_ATTEMPTS_SQL,
    RECORD_COLUMNS,
    SAMPLE_SQL,
    TASK_SQL,
    VARIANT_SQL,
)
from trialyard._store.reader import Store, TrialRecord, stored_history
from trialyard._store.results import with_history


class Attempt(NamedTuple):
    """What resuming needs to know of a trial. It is read far faster than a record."""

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
    warnings: str | None
    is_unscored: bool
    """Whether a model fell back through its server's fault."""
    started: float
    ended: float | None


_ATTEMPTS = f"""
SELECT key, id, label, {VARIANT_SQL}, {SAMPLE_SQL}, seed, {TASK_SQL},
    (SELECT task_digest FROM samples WHERE trial = key), setup, outcome,
    json_extract(error, '$.kind'), warnings,
    EXISTS (SELECT 1 FROM totals WHERE trial = key AND kind = 'fallbacks' AND name = 'server'),
    started, ended
FROM trials WHERE key IN ({LATEST_ATTEMPTS_SQL}) ORDER BY started
"""


def latest_attempts(store: Store, run: str) -> Iterator[Attempt]:
    """Yield them in the order in which they started."""
    return starmap(Attempt, store._rows(_ATTEMPTS, {"run": run}))


def records_with_keys(store: Store, keys: Sequence[int]) -> dict[int, TrialRecord]:
    """Their ticks need no open store, and have this process's message classes."""
    query = f"SELECT {RECORD_COLUMNS} FROM trials WHERE key IN (SELECT value FROM json_each(:keys))"
    records = {}
    for row in store._all(query, {"keys": json.dumps(keys), "dead": "[]"}):
        record = store._record(row)
        history = partial(stored_history, store.path, row["key"], record._setup.spec)
        records[row["key"]] = with_history(record, history)
    return records
