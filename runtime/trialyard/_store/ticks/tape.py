"""`Tape`, which keeps the ticks of a vector's rows as blocks. `blocks` reads them back.

A block has an *entry* for each reset or step of one trial. An entry is a packed record of numbers,
and a *form* lists the columns of such a record. What is no array of numbers lies beside the records
in *cells*, as the bytes that a session would send. Records are packed and written for all rows at
once, with no Python for any one row.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import time
from typing import Any, NamedTuple

import numpy as np

from trialyard._base.limits import Limits
from trialyard._sessions.actor import action_encoder
from trialyard._sessions.vector.steps import CheckedStep, VectorSeat, View
from trialyard._sessions.vector.turns import Moves
from trialyard._spaces.rows.arrays import (
    NUMERIC,
    Array,
    Arrays,
    Path,
    constant,
    has_empty_part,
    leaves,
    row_info,
    some,
)
from trialyard._spaces.values import encode_choices, encode_value
from trialyard._store.recorder import CHUNK_TICKS
from trialyard._store.ticks.blocks import ACTING, PRESENT, SEEN, TERMINATED, TRUNCATED, record_type
from trialyard._store.ticks.compression import compress
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._wire import record_pb2 as stored

_BYTES_HELD = 64 * 2**20
"""About the most that the open blocks of all rows take together."""
_FEWEST_TICKS = 4
_SMALL_BLOCK_BYTES = 2**16  # these come by the thousand, and gain little from more effort
_BITS = np.array([PRESENT, SEEN, ACTING, TERMINATED, TRUNCATED], np.uint8).reshape(-1, 1, 1)
_MOST_FORMS = 64  # each block lists every form, so info that would need more goes into cells


@dataclass(slots=True, eq=False)
class Reel:
    """What a tape has of one trial, apart from the entries of its open block."""

    row: int
    started: float
    opened_at: float
    cells: list[bytes] = field(default_factory=list)
    first_tick: int = 0
    chunks: list[tuple[int, bool, bytes]] = field(default_factory=list)
    """As in `Update`. Whoever stores them empties this, and `played`."""
    played: list[tuple[int, str, int, int]] = field(default_factory=list)
    """The weights that it has used: a seat, a name, a version, and the first tick with that."""
    index: TickIndex | None = None
    previous: "Reel | None" = None
    """The attempt that was lost, if the trial had to begin again."""


class _Unpacked(NamedTuple):
    """The parts of one entry for all rows, before they are packed."""

    columns: list[tuple[Path, Array]]
    cells: list[tuple[tuple[str, int], list[tuple[bytes, ...]]]]
    """A part and a seat, with the payloads of each row that is written."""

    def add(self, part: str, who: int, arrays: Arrays) -> None:
        if type(arrays) is np.ndarray:
            self.columns.append(((part, who), arrays))
        elif arrays is not None:
            self.columns.extend(leaves(arrays, (part, who)))


class _Packer:
    """Packs the entries of one form."""

    def __init__(self, number: int, record: np.dtype[Any]) -> None:
        self._number = number
        self._record = record
        self._names = (record.names or ())[1:]
        self._as_bytes = np.dtype(f"V{record.itemsize}")

    def pack(self, entry: _Unpacked, count: int) -> Array:
        packed = np.empty(count, self._record)
        packed["form"] = self._number
        for name, (_, column) in zip(self._names, entry.columns, strict=True):
            packed[name] = column
        return np.frombuffer(packed, self._as_bytes)


class _RowBuffers:
    """A growing run of bytes for each row, all in one array, so that one call adds to them all."""

    def __init__(self, size: int) -> None:
        self.lengths = np.zeros(size, np.int64)
        self._bytes = np.empty((size, 0), np.uint8)

    def append(self, rows: Array, records: Array) -> None:
        lengths, size = self.lengths[rows], records.itemsize
        needed, room = self.lengths.item(self.lengths.argmax()) + size, self._bytes.shape[1]
        if needed > room:
            before, self._bytes = self._bytes, np.empty((len(self.lengths), 2 * needed), np.uint8)
            self._bytes[:, :room] = before
        # A view in which a record starts at every byte.
        slots: Array = np.ndarray(self._bytes.size - size + 1, records.dtype, self._bytes, 0, 1)
        slots[rows * self._bytes.shape[1] + lengths] = records
        self.lengths[rows] = lengths + size

    def read(self, row: int) -> bytes:
        return self._bytes[row, : self.lengths.item(row)].tobytes()

    def keep_last(self, row: int, count: int) -> None:
        length, self.lengths[row] = self.lengths.item(row), count
        self._bytes[row, :count] = self._bytes[row, length - count : length]


class Tape:
    """The unstored ticks of all rows, with a `Reel` for each row that has a trial."""

    def __init__(self, seats: Sequence[VectorSeat], size: int, limits: Limits) -> None:
        self.reels = [Reel(0, 0, 0)] * size
        self.full: set[int] = set()
        """The rows whose reels have chunks to store. Whoever stores them empties this."""
        self._seats = seats
        self._limits = limits
        self._entries = _RowBuffers(size)
        self._first_ticks = np.zeros(size, np.int64)
        self._packers: dict[object, _Packer] = {}
        self._listed: list[object] = []
        self._listed_as_json = b""
        self._block_ticks = self._ticks_that_fit(32 * len(seats), CHUNK_TICKS)
        self._clock = 0
        self._rewards = np.zeros((self._block_ticks, len(seats), size))
        """The rewards of the latest steps, in a ring, for the `TickIndex` of a long trial."""
        self._first_rewards = np.zeros((len(seats), size))
        self._versions: dict[tuple[int, str], Array] = {}

    def begin(self, rows: Array, again: bool = False) -> None:
        now = time()
        for row in rows.tolist():
            reel = Reel(row, now, now)
            if again:
                reel.started, reel.previous = self.reels[row].started, self.reels[row]
            self.reels[row] = reel
        self._first_ticks[rows] = self._entries.lengths[rows] = 0
        for versions in self._versions.values():
            versions[rows] = 0

    def add_reset(self, rows: Array, places: Array, step: CheckedStep) -> None:
        """Add the first entry of the trials in `rows`, which the step has at these `places`."""
        entry, present = _Unpacked([], []), constant(step.acting.shape, 1, bool)
        self._add_views(entry, step, present, places)
        self._append(entry, rows, places, len(present[0]))
        self._first_rewards[:, rows] = step.rewards.take(places, 1)

    def add_step(
        self, rows: Array, moves: Moves, step: CheckedStep, present: Array, ticks: Array
    ) -> None:
        """Add a step of these rows. `present` is from before it, and `ticks` counts it."""
        entry = _Unpacked([], [])
        self._add_moves(entry, moves, rows)
        self._add_views(entry, step, present, rows)
        size = self._append(entry, rows, rows, len(self.reels))
        self._rewards[self._clock % len(self._rewards)] = step.rewards
        self._clock += 1
        cells = [payload for _, each in entry.cells if each for payload in each[0]]
        self._block_ticks = self._ticks_that_fit(size + sum(map(len, cells)), self._block_ticks)
        is_full = ticks - self._first_ticks >= self._block_ticks
        if some(is_full):
            for row in rows[is_full[rows]].tolist():
                self._cut(row, ticks.item(row), size, len(cells))

    def skip_step(self, rows: Array) -> None:
        """Note that the trials in these rows had no part in the latest step."""
        self._rewards[:, :, rows] = np.roll(self._rewards[:, :, rows], 1, 0)

    def add_moves(self, rows: Array, moves: Moves) -> None:
        """Add the actions of rows whose trials end with no further observations."""
        entry = _Unpacked([], [])
        self._add_moves(entry, moves, rows)
        self._append(entry, rows, rows, len(self.reels))

    def add_versions(self, moves: Moves, ticks: Array) -> None:
        for who, rows, name, version in moves.versions:
            if (known := self._versions.get((who, name))) is None:
                known = self._versions[who, name] = np.zeros(len(self.reels), np.int64)
            for row in rows[known[rows] != version].tolist():
                self.reels[row].played.append((who, name, version, ticks.item(row)))
            known[rows] = version

    def chunk(self, reel: Reel, **block: Any) -> list[tuple[int, bool, bytes]]:
        """Encode a reel's open block, if it has begun, with these further fields of a `Block`."""
        if not (entries := self._entries.read(reel.row)):
            return []
        block.update(forms=self._listed_as_json, entries=entries, opened_at=reel.opened_at)
        if reel.cells:
            block["cells"] = reel.cells
        data = stored.Chunk(first_tick=reel.first_tick, block=block).SerializeToString()
        return [(reel.first_tick, False, compress(data, quickly=len(data) < _SMALL_BLOCK_BYTES))]

    def _ticks_that_fit(self, entry_bytes: int, most: int) -> int:
        return min(max(_BYTES_HELD // (entry_bytes * len(self.reels)), _FEWEST_TICKS), most)

    def _cut(self, row: int, tick: int, last_bytes: int, last_cells: int) -> None:
        """Close a row's block, and open the next with its last entry."""
        reel = self.reels[row]
        reel.chunks += self.chunk(reel, is_continued=True)
        steps = np.arange(self._clock - tick + reel.first_tick, self._clock) % len(self._rewards)
        rewards = self._rewards[steps, :, row]
        if not reel.first_tick:
            rewards[0] += self._first_rewards[:, row]
        reel.index = reel.index or TickIndex()
        reel.index.add_rewards(rewards.T.tolist())
        self._entries.keep_last(row, last_bytes)
        del reel.cells[: len(reel.cells) - last_cells]
        reel.first_tick = self._first_ticks[row] = tick
        reel.opened_at = time()
        self.full.add(row)

    def _append(self, entry: _Unpacked, rows: Array, places: Array, count: int) -> int:
        """Pack an entry of `count` rows, and give `rows` those at `places`. Return its size."""
        records = self._packer_for(entry).pack(entry, count)
        self._entries.append(rows, records if len(places) == count else records[places])
        for _, cells in entry.cells:
            for row, payloads in zip(rows.tolist(), cells, strict=True):
                self.reels[row].cells += payloads
        return records.itemsize

    def _packer_for(self, entry: _Unpacked) -> _Packer:
        columns = tuple([(path, each.dtype, each.shape[1:]) for path, each in entry.columns])
        key = columns, tuple([part for part, _ in entry.cells])
        if (packer := self._packers.get(key)) is None:
            listed = [(path, dtype.str, shape) for path, dtype, shape in columns]
            packer = self._packers[key] = _Packer(len(self._listed), record_type(listed))
            self._listed.append({"columns": listed, "cells": key[1]})
            self._listed_as_json = json.dumps(self._listed, separators=(",", ":")).encode()
        return packer

    def _add_views(
        self, entry: _Unpacked, step: CheckedStep, present: Array, places: Array
    ) -> None:
        seen = constant(present.shape, 1, bool) if step.seen is None else step.seen
        parts = np.array([present, seen, step.acting, step.terminated, step.truncated])
        flags = np.bitwise_or.reduce(parts.view(np.uint8) * _BITS)
        for who, view in enumerate(step.views):
            entry.columns.append((("flags", who), flags[who]))
            entry.columns.append((("reward", who), step.rewards[who]))
            entry.columns.append((("rewarded", who), step.rewarded[who]))
            if view.exact is None and self._fit_columns(view.observations, view.info):
                entry.add("observation", who, view.observations)
                entry.add("masks", who, view.masks)
                entry.add("info", who, view.info)
            else:
                is_seen = flags[who] & SEEN
                cells = [self._shown(who, view, at, is_seen[at]) for at in places.tolist()]
                entry.cells.append((("observation", who), cells))

    def _add_moves(self, entry: _Unpacked, moves: Moves, rows: Array) -> None:
        for who in sorted(moves.actions.keys() | moves.exact.keys()):
            actions, info = moves.actions.get(who), moves.info.get(who)
            is_numeric = self._seats[who].action.is_numeric
            if who not in moves.exact and is_numeric and self._fit_columns(actions, info):
                entry.add("action", who, actions)
                entry.add("action_info", who, info)
            else:
                cells = [self._sent(who, moves, row) for row in rows.tolist()]
                entry.cells.append((("action", who), cells))

    def _fit_columns(self, values: Arrays, info: Arrays) -> bool:
        """Whether observations or actions, and their info, can lie in columns.

        An empty dict has no column, and text, whose width varies, would need many forms.
        """
        if info is None:
            return not has_empty_part(values)
        if has_empty_part(values) or has_empty_part(info):
            return False
        is_numeric = all(array.dtype.kind in NUMERIC for _, array in leaves(info))
        return is_numeric and len(self._listed) < _MOST_FORMS

    def _shown(self, who: int, view: View, place: int, is_seen: bool) -> tuple[bytes, ...]:
        if not is_seen:
            return b"", b"", b""
        seat = self._seats[who]
        observation, info, choices = view.shown(seat, place)
        return (
            seat.observation.space.encode(observation),
            encode_value(info) if info else b"",
            encode_choices(choices) if choices else b"",
        )

    def _sent(self, who: int, moves: Moves, row: int) -> tuple[bytes, ...]:
        if who in moves.exact:
            action, info = moves.exact[who].get(row, (b"", None))
            return action, info or b""
        space, side = self._seats[who].action, row_info(moves.info.get(who), row)
        encode = action_encoder(space.space, not space.is_numeric, self._limits)
        return encode(space.value(moves.actions[who], row)), encode_value(side) if side else b""
