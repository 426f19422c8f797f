"""The export of recorded trials as files to train on."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._base.extras import require
from trialyard._store.exports.calls import CALL_COLUMNS, call_rows
from trialyard._store.exports.chat import CHAT_COLUMNS, chat_rows
from trialyard._store.exports.choice_pairs import choice_rows
from trialyard._store.exports.chosen_seats import Warn, chosen_seats
from trialyard._store.exports.pairs import PAIR_COLUMNS, pair_rows
from trialyard._store.files.drafts import checked_target, drafted
from trialyard._store.note_table import CHOICE
from trialyard._store.reader import Store
from trialyard._store.results import transitions_of
from trialyard._store.scores.choices import all_choices
from trialyard._store.transitions import Transition

FORMATS = ("jsonl", "parquet", "chat", "calls", "pairs", "npz", "minari")

_TRANSITION_COLUMNS = dict.fromkeys(each.name for each in fields(Transition)) | {
    "trial": "string",
    "tick": "int64",
    "actor": "string",
    "chosen_by": "string",
    "reward": "float64",
    "terminated": "bool",
    "truncated": "bool",
    "sample": "int64",
}
_FINE_TUNING_COLUMNS: dict[str, dict[str, Any]] = {
    "chat": CHAT_COLUMNS,
    "calls": CALL_COLUMNS,
    "pairs": PAIR_COLUMNS,
}
_DOCUMENT_COLUMNS = ("messages", "prompt", "completion", "chosen", "rejected", "tools")


def export(store: Store, out: Path, format: str | None, warn: Warn, /, **choice: Any) -> int:
    """Write the trials that `choice` selects, as in `chosen_seats`. Return the row count."""
    suffix = out.suffix.lower().removeprefix(".")
    if format is None and suffix not in ("jsonl", "parquet", "npz"):
        raise UsageError(
            f"{out} names no format. End it in .jsonl, .parquet or .npz, or give --format."
        )
    format = (format or suffix).lower()
    if format not in FORMATS:
        raise UsageError(f'There is no format "{format}". {suggest(format, FORMATS)}')
    if format in ("npz", "minari"):
        return (_export_npz if format == "npz" else _export_minari)(store, out, warn, choice)
    as_parquet = format == "parquet" or (format in _FINE_TUNING_COLUMNS and suffix == "parquet")
    if as_parquet:
        require("data", "pyarrow", "numpy")
    rows = export_rows(store, format, choice, warn, as_json=not as_parquet)
    target = checked_target(out, store.path)
    with drafted(target, overwrite=True) as draft, draft.open("wb") as file:
        if not as_parquet:
            return sum(bool(file.write(f"{json.dumps(row)}\n".encode())) for row in rows)
        from trialyard._store.exports.parquet import write_parquet

        columns = _FINE_TUNING_COLUMNS.get(format, _TRANSITION_COLUMNS)
        return write_parquet(rows, columns, file, target.parent, _DOCUMENT_COLUMNS)


def _export_npz(store: Store, out: Path, warn: Warn, choice: Mapping[str, Any]) -> int:
    require("data", "numpy")
    from trialyard._store.exports.npz import write_npz

    seats, target = chosen_seats(store, choice, warn), checked_target(out, store.path)
    with drafted(target, overwrite=True) as draft, draft.open("wb") as file:
        return write_npz(seats, file, target.parent, warn)


def _export_minari(store: Store, out: Path, warn: Warn, choice: Mapping[str, Any]) -> int:
    require("minari", "minari", "h5py", "PIL")
    from trialyard._store.exports.minari_dataset import dataset_id, write_minari

    seats, target = chosen_seats(store, choice, warn), Path(os.path.realpath(out))
    if os.path.exists(target) and not (target.is_dir() and next(target.glob("*"), None) is None):
        raise UsageError(f"{out} exists already, and was left as it is. Name a new folder.")
    name = dataset_id(target)
    with drafted(target, overwrite=False, as_folder=True) as draft:
        return write_minari(seats, draft, name, warn)


def export_rows(
    store: Store, format: str, choice: Mapping[str, Any], warn: Warn, *, as_json: bool = True
) -> Iterator[dict[str, Any]]:
    """Return the rows of a format, lazily. A mistake in `choice` is raised at once."""
    if format == "pairs" and choice.get("score") == CHOICE and (choices := all_choices(store)):
        seats = chosen_seats(store, {**choice, "score": None}, warn)
        return choice_rows(store, choices, seats, warn)
    seats = chosen_seats(store, choice, warn)
    if format == "chat":
        return chat_rows(seats, warn)
    if format == "calls":
        return call_rows(seats, warn, as_sent=as_json)
    if format == "pairs":
        return pair_rows(store, seats, warn)
    return (
        row.to_json() if as_json else {name: getattr(row, name) for name in _TRANSITION_COLUMNS}
        for each in seats
        for row in each.rewarded(transitions_of(each.trial, each.actors))
    )
