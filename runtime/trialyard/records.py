"""Read recorded trials. It needs no server and no project."""

import os
from pathlib import Path
from typing import Any

from trialyard._core.ticks import Picture
from trialyard._reading.locations import default_store
from trialyard._store import exporting
from trialyard._store.history import TickRecord
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.transitions import Transition

__all__ = ["Picture", "Store", "TickRecord", "Transition", "TrialRecord", "export", "open"]


def open(path: str | os.PathLike[str] | None = None) -> Store:
    """Open a store, by default the nearest project's `.trialyard/trials.db`."""
    return Store(default_store() if path is None else path)


def export(
    out: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | None = None,
    format: str | None = None,
    **filters: Any,
) -> int:
    """Write what `trialyard export` would, and return the number of rows.

    `format` is "jsonl", "parquet" or "chat"; by default the ending of `out` tells. The other
    keywords are those of `Store.trials`. If they describe a seat, only its rows are written.
    """
    with open(store) as opened:
        return exporting.export(opened, Path(out), format, **filters)
