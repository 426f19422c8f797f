"""A store's runs, and how far each has got. Nothing here reads ticks."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from trialyard._core.outcomes import Failure, Outcome
from trialyard._store.files.writer_locks import is_writing
from trialyard._store.queries import INTERRUPTED_SQL, OUTCOME_SQL, RUNNING, Filter
from trialyard._store.reader import Store, table_of
from trialyard._store.results import Total, TrialResult
from trialyard._store.scores.attempts import latest_attempts
from trialyard._store.scores.counting import CountingRule
from trialyard._store.setups import restored
from trialyard._store.totals import SERVER

KINDS = ("run", "evaluation", "benchmark", "tournament", "list")
"""An evaluation is a run with tasks, samples or variants. A list has forks or given trials."""

_BATCH = 1_000
_MOST_SCORE_NAMES = 50
_RUNS = """(
    SELECT id, started, json_extract(details, '$.began') AS began, details, CASE
        WHEN kind = 'run' AND (json_extract(details, '$.tasks') IS NOT NULL
            OR json_extract(details, '$.samples') IS NOT NULL
            OR json_array_length(details, '$.variants')) THEN 'evaluation'
        ELSE kind END AS kind
    FROM runs
    UNION ALL
    SELECT run, started, started, '{}', 'list' FROM trials WHERE key IN (
        SELECT min(key) FROM trials WHERE run NOT IN (SELECT id FROM runs) AND run NOT NULL
        GROUP BY run
    )
)"""
_NOT_IN_KEYS = "key NOT IN (SELECT value FROM json_each(:keys))"


class RunRow(NamedTuple):
    """A run, as it was noted."""

    id: str
    kind: str
    started: float
    details: dict[str, Any]
    """Empty for a list."""


class RunCounts(NamedTuple):
    """A run's trials, counted."""

    outcomes: dict[str, int]
    """Of the latest attempts, with "running" for those that have none."""
    superseded: set[int]
    labels: int
    scenarios: list[str]
    last_active: float | None
    writer: str | None
    """Of the latest trial."""


class FailedTrial(NamedTuple):
    """A trial's failure, with what tells who was at fault."""

    key: int
    id: str
    label: str | None
    implementation: str | None
    """Of the participant that failed."""
    failure: Failure


def noted_runs(store: Store, kind: str) -> list[tuple[str, dict[str, Any]]]:
    """Return the ids and details that `note_run` stored, the latest first."""
    rows = table_of(store).all(
        "SELECT id, details FROM runs WHERE kind = ? ORDER BY rowid DESC", [kind]
    )
    return [(row["id"], json.loads(row["details"])) for row in rows]


def unnoted_runs(store: Store) -> list[str]:
    """Return the ids of the runs of forks and of lists of trials, the latest first."""
    query = (
        "SELECT run FROM trials WHERE run IS NOT NULL AND run NOT IN (SELECT id FROM runs)"
        " GROUP BY run ORDER BY max(key) DESC"
    )
    return [row[0] for row in table_of(store).all(query, [])]


def players_of(store: Store, run: str) -> dict[str, str]:
    """Return the implementations that a run's trials had, by their paths, as `--set` takes them."""
    query = (
        "SELECT DISTINCT position < 0, name, implementation FROM trials"
        " CROSS JOIN seats ON trial = key WHERE run = ? ORDER BY 1, 2, 3"
    )
    players: dict[str, list[str]] = {}
    for is_environment, seat, implementation in table_of(store).all(query, [run]):
        owner = "environment" if is_environment else f"actors.{seat}"
        players.setdefault(f"{owner}.implementation", []).append(implementation)
    return {path: ", ".join(names) for path, names in players.items()}


def run_page(store: Store, kind: str | None, limit: int, offset: int) -> tuple[list[RunRow], int]:
    """Return some runs, the last started or resumed first, and how many there are."""
    chosen = f"FROM {_RUNS} WHERE :kind IS NULL OR kind = :kind"
    values = {"kind": kind, "limit": limit, "offset": offset}
    table = table_of(store)
    rows = table.all(f"SELECT * {chosen} ORDER BY began DESC LIMIT :limit OFFSET :offset", values)
    return list(map(_run_row, rows)), table.all(f"SELECT count(*) {chosen}", values)[0][0]


def runs_like(store: Store, prefix: str) -> list[RunRow]:
    """Return up to two runs whose ids start so."""
    query = f"SELECT * FROM {_RUNS} WHERE substr(id, 1, length(:id)) = :id LIMIT 2"
    return list(map(_run_row, table_of(store).all(query, {"id": prefix.lower()})))


def _run_row(row: Any) -> RunRow:
    return RunRow(row["id"], row["kind"], row["started"], json.loads(row["details"]))


def run_version(store: Store, run: str) -> tuple[Any, ...]:
    """Return what changes when a trial of the run starts, ends or is pruned. It reads indexes."""
    query = f"""SELECT count(*), max(key), (SELECT details FROM runs WHERE id = :run), (
        SELECT count(*) FROM trials WHERE outcome IS NULL AND +run = :run AND NOT {INTERRUPTED_SQL}
    ) FROM trials WHERE run = :run"""
    table = table_of(store)
    return tuple(table.all(query, table.values(Filter(run=run)))[0])


def notes_version(store: Store) -> tuple[Any, ...]:
    """Return what changes when a note is added, replaced or deleted."""
    return tuple(table_of(store).all("SELECT count(*), max(created) FROM notes", [])[0])


def run_counts(store: Store, run: str) -> RunCounts:
    table = table_of(store)
    superseded = CountingRule(table).superseded(run)
    query = f"""
        SELECT {OUTCOME_SQL} AS ending, label,
            scenario, count(*) AS trials, max(coalesce(ended, started)) AS active
        FROM trials WHERE run = :run AND {_NOT_IN_KEYS} GROUP BY 1, 2, 3"""
    rows = table.all(query, table.values(Filter(run=run)) | {"keys": json.dumps([*superseded])})
    outcomes = Counter[str]()
    for row in rows:
        outcomes[row["ending"] or RUNNING] += row["trials"]
    latest = table.all("SELECT writer FROM trials WHERE run = ? ORDER BY key DESC LIMIT 1", [run])
    return RunCounts(
        dict(outcomes),
        superseded,
        len({row["label"] for row in rows}),
        sorted({row["scenario"] for row in rows} - {None}),
        max((row["active"] for row in rows), default=None),
        latest[0][0] if latest else None,
    )


def has_writer(store: Store, counts: RunCounts) -> bool:
    """Whether the process that began the run's latest trial still has the store open."""
    return counts.writer is not None and is_writing(store.path, counts.writer)


def failed_trials(store: Store, run: str, superseded: set[int]) -> Iterator[FailedTrial]:
    """Yield the failures of a run's latest attempts, the oldest first."""
    query = f"""
        SELECT key, id, label, (
            SELECT implementation FROM seats
            WHERE trial = key AND name = json_extract(error, '$.participant')
        ), error FROM trials
        WHERE run = :run AND +outcome = 'failed' AND error NOT NULL AND {_NOT_IN_KEYS}
        ORDER BY key"""
    rows = table_of(store).rows(query, {"run": run, "keys": json.dumps([*superseded])})
    for key, id, label, implementation, error in rows:
        yield FailedTrial(key, id, label, implementation, restored(Failure, json.loads(error)))


def score_names(store: Store, run: str) -> list[str]:
    """Return the names of a run's notes that a report can take for scores."""
    query = f"""
        SELECT DISTINCT name FROM notes CROSS JOIN trials ON trial = key
        WHERE run = ? AND tick IS NULL AND json_valid(value) AND NOT EXISTS (
            SELECT 1 FROM json_each(notes.value) WHERE type IN ('text', 'null', 'array', 'object')
        ) ORDER BY name LIMIT {_MOST_SCORE_NAMES}"""
    return [row[0] for row in table_of(store).all(query, [run])]


def keys_in_run(store: Store, run: str, ids: Sequence[str]) -> list[int]:
    query = "SELECT key FROM trials WHERE +run = ? AND id IN (SELECT value FROM json_each(?))"
    return [row[0] for row in table_of(store).all(query, [run, json.dumps(ids)])]


def brief_results(store: Store, run: str) -> Iterator[tuple[int, str | None, TrialResult]]:
    """Yield the key, label and result of each latest attempt that has ended.

    A result has only its outcome, returns, failure and servers' faults, which is far quicker.
    """
    query = """SELECT trial, name, total, error FROM seats CROSS JOIN trials ON trial = key
        WHERE trial IN (SELECT value FROM json_each(?)) AND position >= 0"""
    attempts = (each for each in latest_attempts(store, run) if each.outcome)
    table = table_of(store)
    while batch := list(islice(attempts, _BATCH)):
        returns, errors = defaultdict[int, dict[str, float]](dict), {}
        for key, name, total, error in table.all(query, [json.dumps([it.key for it in batch])]):
            returns[key][name], errors[key] = math.nan if total is None else total, error
        for each in batch:
            if each.key not in errors:  # it has just been pruned
                continue
            error = errors[each.key]
            result = TrialResult(
                id=each.id,
                scenario=None,
                seed=each.seed,
                state="ended",
                outcome=Outcome(each.outcome or ""),
                reason="",
                ticks=0,
                returns=returns[each.key],
                team_returns=table.setup(each.setup).spec.team_returns(returns[each.key]),
                error=error and restored(Failure, json.loads(error)),
                warnings=[],
                _totals=(Total("", "fallbacks", SERVER, 1),) if each.is_unscored else (),
            )
            yield each.key, each.label, result
