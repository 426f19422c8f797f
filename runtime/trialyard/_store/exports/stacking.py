"""Columns of a Parquet export, back as NumPy arrays."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trialyard._base.errors import UsageError

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_MAY_HAVE_GAPS = ("proposed_action", "parts", "task", "variant")


def stack(column: Any, name: str = "This column") -> Any:
    """Return a column as one array, or a table as a dict of them. Errors call it `name`."""
    if isinstance(column, pa.Table | pa.RecordBatch):
        return {
            key: _with_gaps(column[key])
            if key in _MAY_HAVE_GAPS
            else stack(column[key], f'"{key}"')
            for key in column.schema.names
        }
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        raise UsageError(
            f"stack() takes a pyarrow column or table, not a {type(column).__name__}. "
            'Read one with pyarrow.parquet.read_table(FILE)["observation"].'
        )
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    return _stacked(column, (len(column),), name)


def _with_gaps(column: Any) -> Any:
    """A null becomes NaN among numbers, and None among anything else."""
    if pa.types.is_null(column.type):
        return None
    if pa.types.is_struct(column.type):
        fields = zip(column.type, column.flatten(), strict=True)
        return {field.name: _with_gaps(each) for field, each in fields}
    return column.to_numpy(zero_copy_only=False).copy()


def _stacked(column: Any, shape: tuple[int, ...], name: str) -> Any:
    """Chunks are never joined in Arrow, whose offsets end at two billion numbers."""
    if pa.types.is_null(column.type):
        return None
    if column.null_count:
        raise UsageError(
            f"{name} has nulls, which an array cannot hold. Filter those rows out first: "
            "they are of other seats, or of trials that broke off."
        )
    if pa.types.is_struct(column.type):
        fields = zip(column.type, column.flatten(), strict=True)
        return {
            field.name: _stacked(each, shape, f'The field "{field.name}"')
            for field, each in fields
            if each.null_count < len(each) or not len(each)  # or it is of other seats alone
        }
    if not isinstance(column.type, _LISTS):
        return column.to_numpy().reshape(shape).copy()  # so that it is writable
    least, most = pc.min_max(pc.list_value_length(column)).as_py().values()
    if least != most:
        raise UsageError(
            f"{name} has lists of {least} to {most} items, which make no array. "
            "Filter the rows first, by trial or by actor."
        )
    length = getattr(column.type, "list_size", most or 0)
    items = pa.chunked_array([chunk.flatten() for chunk in column.chunks], column.type.value_type)
    return _stacked(items, (*shape, length), name)
