"""The writer of NumPy's `.npz` files: one array for each leaf, with a row for each action."""

import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from trialyard._spaces.leaves import Leaf, Leaves, add_leaves
from trialyard._store.exports.array_table import ArrayTable, name_of
from trialyard._store.exports.chosen_seats import ChosenSeats, Warn
from trialyard._store.exports.seat_episodes import (
    SeatEpisode,
    SeatEpisodes,
    part_leaves,
    proposal_leaves,
)

_PLAIN_ARRAYS = {
    "trial": str,
    "actor": str,
    "seed": np.int64,
    "episode": np.int64,
    "tick": np.int64,
    "chosen_by": str,
    "rewards": np.float64,
    "terminated": bool,
    "truncated": bool,
    "task": str,
    "sample": np.int64,
    "variant": str,
}


def write_npz(seats: Iterable[ChosenSeats], file: IO[bytes], scratch: Path, warn: Warn) -> int:
    """Write the seats' rows, and return their number. They wait in a file under `scratch`."""
    mixed: list[str] = []
    episodes = SeatEpisodes(seats, mixed.append)
    with tempfile.TemporaryFile(dir=scratch) as spool:
        table = ArrayTable(spool)
        for number, episode in enumerate(episodes):
            _add_rows(table, number, episode)
        if table.rows:
            _write_arrays(table, file)
        else:
            empty: dict[str, Any] = {
                name: np.empty(0, kind) for name, kind in _PLAIN_ARRAYS.items()
            }
            np.savez(file, **empty)
    for problem in mixed:
        warn(f"{problem} Their rows have the same shapes, and share these arrays.")
    episodes.report(table, warn)
    return table.rows


def _add_rows(table: ArrayTable, number: int, episode: SeatEpisode) -> None:
    (seen, acted), in_run = episode.models, episode.place_in_run
    for row in episode.rows:
        plain = (row.trial, row.actor, episode.trial.seed, number, row.tick, row.chosen_by)
        ending = (row.reward, row.terminated, row.truncated)
        leaves: Leaves = {}
        for name, value in zip(_PLAIN_ARRAYS, plain + ending + in_run, strict=True):
            leaves[name,] = Leaf(value if type(value) is str else np.asarray(value))
        add_leaves(leaves, ("observations",), row.observation, seen)
        add_leaves(leaves, ("actions",), row.action, acted)
        add_leaves(leaves, ("next_observations",), row.next_observation, seen)
        leaves |= part_leaves(row.parts) | proposal_leaves(row, acted)
        info: Leaves = {}
        add_leaves(info, ("info",), row.info)
        add_leaves(info, ("action_info",), row.action_info)
        table.add(episode.place(row.tick), leaves, info)


def _write_arrays(table: ArrayTable, file: IO[bytes]) -> None:
    """As `numpy.savez_compressed`, which would need each array whole in memory."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for array in table.arrays():
            with archive.open(f"{name_of(array.path)}.npy", "w", force_zip64=True) as entry:
                shape = (table.rows, *array.shape)
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(entry, header)
                for piece in array.pieces():
                    entry.write(piece.tobytes())
