"""Read recorded trials. It needs no server and no project."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from trialyard._base.extras import require
from trialyard._base.locations import default_store
from trialyard._base.settings import Settings
from trialyard._core.replay import Divergence
from trialyard._core.ticks import Picture
from trialyard._store.exports import export as exporting
from trialyard._store.history import TickRecord
from trialyard._store.reader import Store
from trialyard._store.results import TrialResult
from trialyard._store.transitions import Transition
from trialyard._store.trial_record import TrialRecord

__all__ = [
    "Divergence",
    "Picture",
    "Store",
    "TickRecord",
    "Transition",
    "TrialRecord",
    "export",
    "open",
    "stack",
    "verify",
]


def open(path: str | os.PathLike[str] | None = None) -> Store:
    """Open a store, by default the nearest project's `.trialyard/trials.db`."""
    return Store(default_store() if path is None else path)


def export(
    out: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] | None = None,
    format: str | None = None,
    score: str | None = None,
    **filters: Any,
) -> int:
    """Write what `trialyard export` would, and return the number of rows.

    `format` is "jsonl", "parquet", "npz", "minari", "chat", "calls" or "pairs"; by default the
    ending of `out` tells. The other keywords are those of `Store.trials`. If they describe a seat,
    only its rows are written. What the command would note, such as tasks that gave no pair or
    values that arrays cannot hold, is a warning.

    `score` names notes that take the place of returns. An actor's score is the reward of its last
    action, and trials that have none are left out, with a warning. For pairs, "choice" uses the
    choices that were made between two samples.
    """
    notes: list[str] = []
    with open(store) as opened:
        rows = exporting.export(opened, Path(out), format, notes.append, score=score, **filters)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return rows


def stack(column: Any) -> Any:
    """Turn a pyarrow column of a Parquet export into one NumPy array, whose first axis is the row.

    A struct or a table gives a dict of arrays. Nulls and rows of different shapes are refused.
    """
    require("data", "pyarrow", "numpy")
    from trialyard._store.exports import stacking

    return stacking.stack(column)


def verify(
    trial: str | TrialResult,
    *,
    project: str | os.PathLike[str] | None = None,
    store: str | os.PathLike[str] | None = None,
    environment: str | Callable[..., Any] | None = None,
    ignore: str | Iterable[str] = (),
    args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Divergence | None:
    """Feed a trial's recorded actions to today's environment code. None means that all matches.

    `trial` is an id in the store, a result or a record. This call does need the project, unless
    the trial had none. `environment` replaces the recorded implementation. `ignore` has the paths
    of fields to leave out, such as "info.episode.t"; one that matches no field draws a warning.
    `args` and `settings` go over the recorded ones, to give a secret again.
    """
    from trialyard._base import background
    from trialyard._run.forks import Parent
    from trialyard._run.runner import Runner
    from trialyard._run.verification import Verification

    runner = Runner(Settings.read(), project, store=store, record=False)
    parent = Parent.find(trial, runner.find_store())
    verification = Verification(parent, runner, environment, ignore, args=args, settings=settings)
    verifying = background.submit(verification.run())
    try:
        found = verifying.result()
    finally:
        verifying.cancel()  # after Ctrl-C
    for warning in verification.ignored.warnings:
        warnings.warn(warning, stacklevel=2)
    return found
