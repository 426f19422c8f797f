"""The Parquet writer, which gives each column an Arrow type."""

import json
import pickle
import tempfile
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trialyard._spaces.arrow_types import JSON, ColumnType, describe, widen
from trialyard._spaces.json_form import to_json

GROUP_ROWS = 4_096
GROUP_BYTES = 8 * 2**20

_DOCUMENTS = "documents"
"""A list whose items are each kept whole, in Arrow's JSON type."""
_DOCUMENT = pa.field("item", pa.string(), metadata={"ARROW:extension:name": "arrow.json"})

Shapes = Any
"""The tensors that every row has in one shape: that shape, or a dict of these, or else None."""


def write_parquet(
    rows: Iterable[dict[str, Any]],
    columns: dict[str, ColumnType],
    file: IO[bytes],
    scratch: Path,
    documents: Collection[str] = (),
) -> int:
    """Write the rows, and return their number.

    The types are known only after the last row, so the rows wait in a file under `scratch`.
    A column of `documents` that outgrows its declared type becomes a list of JSON items, since a
    struct would give each item the keys of all the others.
    """
    count, shapes, declared = 0, None, columns
    with tempfile.TemporaryFile(dir=scratch) as waiting:
        for row in rows:
            plain, column_type = describe(row)
            columns = widen(columns, column_type)
            shapes = _shared(shapes, plain) if count else _shapes(plain)
            pickle.dump(plain, waiting)
            count += 1
        waiting.seek(0)
        outgrown = [name for name in documents if columns.get(name) != declared.get(name)]
        columns = columns | dict.fromkeys(outgrown, _DOCUMENTS)
        with pq.ParquetWriter(file, _table(columns, shapes, []).schema) as writer:
            for group in _groups(waiting, count):
                writer.write_table(_table(columns, shapes, group))
    return count


def _groups(waiting: IO[bytes], count: int) -> Iterator[list[Any]]:
    while count:
        group: list[Any] = []
        end = waiting.tell() + GROUP_BYTES
        while len(group) < min(count, GROUP_ROWS) and waiting.tell() < end:
            group.append(pickle.load(waiting))
        count -= len(group)
        yield group


def _shapes(value: Any) -> Shapes:
    if isinstance(value, dict):
        return {key: shapes for key, item in value.items() if (shapes := _shapes(item))}
    return value.shape if isinstance(value, np.ndarray) and value.size else None


def _shared(shapes: Shapes, value: Any) -> Shapes:
    """Those of the shapes that this value has too."""
    if isinstance(shapes, dict) and isinstance(value, dict):
        return {key: kept for key in shapes if (kept := _shared(shapes[key], value.get(key)))}
    return shapes if isinstance(value, np.ndarray) and value.shape == shapes else None


def _table(columns: dict[str, ColumnType], shapes: Shapes, rows: list[Any]) -> Any:
    return pa.table(
        {
            name: _column(column_type, [row.get(name) for row in rows], shapes and shapes.get(name))
            for name, column_type in columns.items()
        }
    )


def _column(column_type: ColumnType, values: Any, shapes: Shapes = None) -> Any:
    """Build an Arrow array from a list, or from one array with the items of many tensors."""
    if not column_type:  # Parquet has no struct without fields
        return pa.nulls(len(values))
    if column_type == _DOCUMENTS:
        lists = [each and list(map(json.dumps, each)) for each in values]
        return pa.array(lists, pa.list_(_DOCUMENT))
    if column_type == JSON:
        texts = [None if each is None else json.dumps(to_json(each)) for each in values]
        return pa.array(texts, pa.string())
    if isinstance(column_type, str):
        return _scalars(column_type, values)
    if isinstance(shapes, tuple):
        return _tensors(column_type, values, shapes)
    if isinstance(column_type, list) and isinstance(values, np.ndarray):
        count, length, *rest = values.shape
        items = _column(column_type[0], values.reshape(count * length, *rest))
        return pa.ListArray.from_arrays(pa.array(np.arange(count + 1) * length, pa.int32()), items)
    missing = pa.array([each is None for each in values], pa.bool_())
    if isinstance(column_type, list):
        lengths = (0 if each is None else len(each) for each in values)
        offsets = pa.array(accumulate(lengths, initial=0), pa.int32())
        items = _column(column_type[0], _joined([each for each in values if each is not None]))
        return pa.ListArray.from_arrays(offsets, items, mask=missing)
    fields = [
        _column(inner, [(each or {}).get(name) for each in values], shapes and shapes.get(name))
        for name, inner in column_type.items()
    ]
    return pa.StructArray.from_arrays(fields, list(column_type), mask=missing)


def _tensors(column_type: ColumnType, tensors: list[Any], shape: tuple[int, ...]) -> Any:
    """Nested lists of fixed sizes, so that the column's type has the shape."""
    for _ in shape:
        (column_type,) = column_type
    if column_type == JSON:
        column = _column(JSON, [cell for each in tensors for cell in each.ravel().tolist()])
    else:
        cells = [each.ravel().astype(column_type, copy=False) for each in tensors]
        column = _scalars(column_type, np.concatenate(cells or [np.empty(0)]))
    for length in reversed(shape):
        column = pa.FixedSizeListArray.from_arrays(column, length)
    return column


def _scalars(name: str, values: Any) -> Any:
    number: Any
    if isinstance(values, np.ndarray):
        values = values.astype(name, copy=False)
    elif number := float if name.startswith("float") else int if "int" in name else None:
        number = np.float16 if name == "float16" else number  # older pyarrows take no other
        values = [None if each is None else number(each) for each in values]
    return pa.array(values, pa.type_for_alias(name))


def _joined(lists: list[Any]) -> Any:
    kinds = {(each.shape[1:], each.dtype) if isinstance(each, np.ndarray) else () for each in lists}
    if len(kinds) == 1 and () not in kinds:
        return np.concatenate(lists)
    return [*chain.from_iterable(lists)]
