"""Says which tasks, variants and actors a store has, when a filter names another."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from trialyard._base.errors import suggest
from trialyard._spaces.text_form import to_text
from trialyard._store.queries import TASK_SQL, VARIANT_SQL, Filter
from trialyard._store.reader import Store, table_of

_MOST_NAMES = 10_000


def unmet_filters(store: Store, filters: Mapping[str, Any]) -> Iterator[str]:
    """Yield a remark for each name that no trial has: of the chosen run, or else of the store."""
    run = filters.get("run")
    if not store.count(run=run):
        return
    scope = Filter(run=run)
    place = f"of the run {run}" if run else f"in {store.path}"

    table = table_of(store)

    def lacks(**condition: Any) -> bool:
        return (
            next(table.select("key", Filter(run=run, **condition), "started", 1, 0), None) is None
        )

    def known(column: str, tables: str = "trials") -> list[str]:
        query = f"SELECT DISTINCT {column} FROM {tables} WHERE {scope.where()} LIMIT {_MOST_NAMES}"
        return [row[0] for row in table.all(query, scope.values()) if row[0] is not None]

    if (task := filters.get("task")) is not None and lacks(task=task):
        yield f'No trial {place} has the task "{task}". {suggest(task, known(TASK_SQL))}'
    if (actor := filters.get("actor")) is not None and lacks(actor=actor):
        actors = known("name", "trials JOIN seats ON trial = key AND position >= 0")
        yield f'No trial {place} has the actor or team "{actor}". {suggest(actor, actors)}'
    for path, value in (filters.get("variant") or {}).items():
        if lacks(variant={path: value}):
            variants = list(map(json.loads, known(VARIANT_SQL)))
            if values := [each[path] for each in variants if path in each]:
                # Without quotes, the text "1" would look like the number that was asked for.
                is_alike = to_text(value) in map(to_text, values)
                written = json.dumps if is_alike else to_text
                listed = ", ".join(dict.fromkeys(map(written, values)))
                yield f"No trial {place} has {path}={written(value)}. Its values are: {listed}."
            else:
                paths = [each for variant in variants for each in variant]
                yield f'No trial {place} varies "{path}". {suggest(path, paths)}'
