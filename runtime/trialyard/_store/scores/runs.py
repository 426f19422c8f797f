"""What the trials in a store tell of their runs."""

from trialyard._store.reader import Store


def unnoted_runs(store: Store) -> list[str]:
    """Return the ids of the runs of forks and of lists of trials, the latest first."""
    query = (
        "SELECT run FROM trials WHERE run IS NOT NULL AND run NOT IN (SELECT id FROM runs)"
        " GROUP BY run ORDER BY max(key) DESC"
    )
    return [row[0] for row in store._all(query, [])]
