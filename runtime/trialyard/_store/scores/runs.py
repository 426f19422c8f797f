"""What the trials in a store tell of their runs."""

from trialyard._store.reader import Store


def unnoted_runs(store: Store) -> list[str]:
    """Return the ids of the runs of forks and of lists of trials, the latest first."""
    query = (
        "SELECT run FROM trials WHERE run IS NOT NULL AND run NOT IN (SELECT id FROM runs)"
        " GROUP BY run ORDER BY max(key) DESC"
    )
    return [row[0] for row in store._all(query, [])]


def players_of(store: Store, run: str) -> dict[str, str]:
    """Return the implementations that a run's trials had, by their paths, as `--set` takes them."""
    query = (
        "SELECT DISTINCT position < 0, name, implementation FROM trials"
        " CROSS JOIN seats ON trial = key WHERE run = ? ORDER BY 1, 2, 3"
    )
    players: dict[str, list[str]] = {}
    for is_environment, seat, implementation in store._all(query, [run]):
        owner = "environment" if is_environment else f"actors.{seat}"
        players.setdefault(f"{owner}.implementation", []).append(implementation)
    return {path: ", ".join(names) for path, names in players.items()}
