"""Read recorded trials. It needs no server and no project."""

import os

from trialyard._reading.locations import default_store
from trialyard._store.history import TickRecord
from trialyard._store.reader import Store, TrialRecord
from trialyard._store.transitions import Transition

__all__ = ["Store", "TickRecord", "Transition", "TrialRecord", "open"]


def open(path: str | os.PathLike[str] | None = None) -> Store:
    """Open a store, by default the nearest project's `.trialyard/trials.db`."""
    return Store(default_store() if path is None else path)
