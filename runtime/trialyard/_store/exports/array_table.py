"""`ArrayTable`: rows of leaves, gathered on disk and read back as one array for each path."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np

from trialyard._base.errors import UsageError
from trialyard._spaces.arrow_types import MOST_FIELDS
from trialyard._spaces.leaves import PRESENT, Leaf, LeafPath, Leaves
from trialyard._spaces.model import ANY, ValueType
from trialyard._spaces.space import Opaque

ADVICE = (
    "Export the trials or seats apart, with --scenario, --run or --actor, "
    "or write Parquet, which takes any values."
)
_BLOCK_ROWS = 4_096
_BLOCK_BYTES = 8 * 2**20


class TableArray(NamedTuple):
    """One array of a finished table."""

    path: LeafPath
    shape: tuple[int, ...]
    """Of one row."""
    dtype: Any
    model: ValueType
    pieces: Callable[[], Iterator[Any]]
    """Yields all its rows, a few megabytes at a time."""


@dataclass(slots=True)
class _PathValues:
    """What is known of one path, and its values that are not yet on disk."""

    shape: tuple[int, ...]
    dtype: Any
    model: ValueType
    first_place: str
    is_info: bool
    count: int = 0
    rows: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)


class ArrayTable:
    """Rows that must all have the same leaves, of the same shapes. Info may come and go."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.rows = 0
        self.left_out: dict[LeafPath, None] = {}
        """The paths of info that makes no array."""
        self._spool = spool
        self._columns: dict[LeafPath, _PathValues] = {}
        self._names: set[str] = set()
        self._required: dict[LeafPath, None] = {}
        self._first_place = ""
        self._waiting_bytes = 0

    def add(self, place: str, leaves: Leaves, info: Leaves) -> None:
        """Add a row. `place` says where it is from, should it not fit the others."""
        required = {path: None for path, leaf in leaves.items() if not leaf.is_optional}
        if not self.rows:
            self._required, self._first_place = required, place
        if required != self._required:
            shared = required.keys() & self._required.keys()
            path = next(each for each in required | self._required if each not in shared)
            places = (place, self._first_place)
            has, lacks = places if path in required else reversed(places)
            raise UsageError(f'"{name_of(path)}" is there {has}, but not {lacks}. {ADVICE}')
        for path, leaf in leaves.items():
            if problem := self._add_leaf(path, leaf, place, is_info=False):
                raise UsageError(f'"{name_of(path)}" {problem}. {ADVICE}')
        for path, leaf in info.items():
            if path not in self.left_out and (
                isinstance(leaf.value, str) or self._add_leaf(path, leaf, place, is_info=True)
            ):
                self._columns.pop(path, None)
                if len(self.left_out) < MOST_FIELDS or name_of(path) in self._names:
                    self.left_out[path] = None
        self.rows += 1
        if self._waiting_bytes > _BLOCK_BYTES or not self.rows % _BLOCK_ROWS:
            self._flush()

    def arrays(self) -> Iterator[TableArray]:
        """Yield the arrays. One of info that some rows lack is followed by a mask."""
        self._flush()
        for path, column in self._columns.items():
            filler = np.zeros(column.shape, column.dtype)
            if column.is_info and column.dtype.kind == "f":
                filler[...] = np.nan
            pieces = partial(self._pieces, column, filler)
            yield TableArray(path, column.shape, column.dtype, column.model, pieces)
            if column.is_info and column.count < self.rows:
                pieces = partial(self._pieces, column, np.False_, is_mask=True)
                mask = (*path[:-1], f"{path[-1]}{PRESENT}")
                yield TableArray(mask, (), np.dtype(bool), ANY, pieces)

    def _add_leaf(self, path: LeafPath, leaf: Leaf, place: str, is_info: bool) -> str:
        """Return what keeps the leaf out of its array, if anything."""
        value = leaf.value
        if isinstance(value, Opaque):
            return f"is of a type that the record does not know, {place}"
        if isinstance(value, str) and value.endswith("\0"):
            return f"ends in a null character, which NumPy would drop, {place}"
        array = np.asarray(value)
        if (column := self._columns.get(path)) is None:
            names = {name_of(path), *([name_of(path) + PRESENT] if is_info else [])}
            if names & self._names or "\0" in name_of(path):
                return f"is not a name that only one array could have, {place}"
            if is_info and len(self._columns) >= MOST_FIELDS:
                return "is one too many"
            self._names |= names
            column = _PathValues(array.shape, array.dtype, leaf.model, place, is_info)
            self._columns[path] = column
        elif array.shape != column.shape:
            return f"has the shape {column.shape} {column.first_place}, but {array.shape} {place}"
        elif array.dtype != column.dtype:
            if (wider := _widened(column.dtype, array.dtype)) is None:
                was, now = _kind(column.dtype), _kind(array.dtype)
                return f"is {was} {column.first_place}, but {now} {place}"
            column.dtype = wider
        if leaf.model is ANY:
            column.model = ANY
        column.count += 1
        column.rows.append(self.rows)
        column.values.append(value)
        self._waiting_bytes += array.nbytes
        return ""

    def _flush(self) -> None:
        for column in self._columns.values():
            if column.rows:
                # As objects, texts are not all as wide as the longest.
                values = np.array(column.values, "O" if column.dtype.kind == "U" else column.dtype)
                column.offsets.append(self._spool.tell())
                pickle.dump((np.array(column.rows), values), self._spool, pickle.HIGHEST_PROTOCOL)
                column.rows, column.values = [], []
        self._waiting_bytes = 0

    def _pieces(self, column: _PathValues, filler: Any, is_mask: bool = False) -> Iterator[Any]:
        step, start = max(1, _BLOCK_BYTES // max(filler.nbytes, 1)), 0
        for offset in column.offsets:
            self._spool.seek(offset)
            rows, values = pickle.load(self._spool)
            end = self.rows if offset == column.offsets[-1] else int(rows[-1]) + 1
            while start < end:
                stop = min(start + step, end)
                piece = np.full((stop - start, *filler.shape), filler)
                given = slice(*np.searchsorted(rows, [start, stop]))
                piece[rows[given] - start] = True if is_mask else values[given]
                yield piece
                start = stop


def name_of(path: LeafPath) -> str:
    return "/".join(map(str, path))


def _widened(one: Any, other: Any) -> Any:
    """A dtype for the values of both, or None."""
    wider, kinds = np.promote_types(one, other), {one.kind, other.kind}
    loses_digits = kinds == {"i", "u"} and wider.kind == "f"
    return None if loses_digits or ("U" in kinds and len(kinds) > 1) else wider


def _kind(dtype: Any) -> str:
    return "text" if dtype.kind == "U" else str(dtype.name)
