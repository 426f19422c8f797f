"""Forms: the dtype, shape and bounds of each array that a space's rows take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message

from trialyard._base.errors import UsageError
from trialyard._spaces.descriptors import message_model
from trialyard._spaces.model import ArraySpec, ValueType
from trialyard._spaces.rows.arrays import (
    NUMERIC,
    Array,
    Arrays,
    as_array,
    every,
    map_arrays,
    mismatch,
    objects,
)
from trialyard._spaces.shape_errors import (
    ShapeError,
    expected,
    missing_field,
    unknown_field,
    within,
)

Form = Any
"""A `Column`, or a dict or tuple of forms."""
Misfits = dict[int, ShapeError]
"""By row, what is wrong with its values."""

_CONVERTIBLE = {"b": "b", "i": "biu", "u": "biu", "f": NUMERIC}
"""For each kind of dtype, the kinds that it can be made from."""
_NUMBERS = {"b": "booleans", "i": "whole numbers", "u": "whole numbers", "f": "numbers"}


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """The form of one array."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None = ()
    """Of one row. None for a repeated field, which has any length."""
    low: Any = None
    high: Any = None
    values: tuple[int, ...] = ()
    """The numbers of an enum."""

    def zeros(self, count: int) -> Array:
        return np.zeros((count, *((0,) if self.shape is None else self.shape)), self.dtype)


OBJECTS = Column(np.dtype(object))


def form_of(model: ValueType) -> Form | None:
    """The form of a message or a Gymnasium space, or else None. Raises `UsageError`."""
    if model.name:
        return _message_form(model, ())
    return _gym_form(model) if model.gym else None


def form_like(tree: Arrays) -> Form:
    return map_arrays(lambda array: Column(array.dtype, array.shape[1:]), tree)


def _gym_form(model: ValueType) -> Form:
    if model.array:
        return _array_form(model.array, bool(model.gym and model.gym.kind == "Discrete"))
    if model.gym and model.gym.kind == "Dict":
        return {name: _gym_form(field.type) for name, field in model.fields.items()}
    if model.gym and model.gym.kind == "Tuple":
        return tuple(map(_gym_form, model.gym.parts.values()))
    return OBJECTS


def _array_form(spec: ArraySpec, is_discrete: bool) -> Column:
    dtype = np.dtype(np.int64 if is_discrete else spec.dtype)
    low, high = (np.array(bound, dtype) for bound in (spec.low, spec.high))
    return Column(dtype, spec.shape, low, high)


def _message_form(message: ValueType, outer: tuple[ValueType, ...]) -> Form:
    form: dict[str, Form] = {}
    for name, field in message.fields.items():
        model, shape = field.type, None if field.type.kind == "array" else ()
        item = model.element if shape is None else model
        if field.rivals:
            raise _no_columns(message, name, "is part of a oneof")
        if item.kind == "enum":
            form[name] = Column(np.dtype(np.int32), shape, values=tuple(item.names))
        elif item.kind in ("boolean", "integer", "number"):
            form[name] = Column(np.dtype(item.dtype or bool), shape)
        elif model.kind == "object" and not model.json_type and model not in (message, *outer):
            form[name] = _message_form(model, (message, *outer))
        else:
            raise _no_columns(message, name, "is no number, enum or flag, nor a list of those")
    return form


def _no_columns(message: ValueType, field: str, reason: str) -> UsageError:
    return UsageError(f'a {message.name} cannot be held in arrays: its field "{field}" {reason}.')


def conformed(
    form: Form, value: Any, count: int, path: str, misfits: Misfits | None = None, cast: bool = True
) -> Arrays:
    """Copy the arrays of so many rows into this form. Raises `ShapeError`.

    With `misfits`, the rows that lie outside the bounds are added to it.
    """
    if type(form) is Column:
        return _conformed_column(form, value, count, path, misfits, cast)
    parts = [
        conformed(part, given, count, within(path, key), misfits, cast)
        for key, part, given in _parts(form, value, path)
    ]
    return tuple(parts) if type(form) is tuple else dict(zip(form, parts, strict=True))


def _parts(form: Form, value: Any, path: str) -> list[tuple[Any, Form, Any]]:
    """Pair each key and part of a dict's or a tuple's form with the part of the value."""
    if type(form) is tuple:
        if not isinstance(value, tuple | list) or len(value) != len(form):
            raise expected(path, f"a tuple of {len(form)}", value)
        return list(zip(range(len(form)), form, value, strict=True))
    if isinstance(value, Message):
        return [(key, part, getattr(value, key)) for key, part in form.items()]
    if not isinstance(value, Mapping):
        raise expected(path, f"a dict with {', '.join(form) or 'nothing in it'}", value)
    if value.keys() != form.keys():
        if unknown := [key for key in value if key not in form]:
            raise unknown_field(path, unknown[0], form)
        raise missing_field(path, next(key for key in form if key not in value))
    return [(key, part, value[key]) for key, part in form.items()]


def _conformed_column(
    column: Column, value: Any, count: int, path: str, misfits: Misfits | None, cast: bool
) -> Array:
    dtype = column.dtype
    if dtype.kind == "O":
        if not isinstance(value, list | np.ndarray) or len(value) != count:
            raise expected(path, f"a list of {count}, one for each row", value)
        return objects([str(each) if type(each) is np.str_ else each for each in value])
    given = array = as_array(value, path)
    shape = (count, *(given.shape[1:2] or (0,) if column.shape is None else column.shape))
    if given.dtype != dtype:
        is_convertible = given.dtype.kind in _CONVERTIBLE[dtype.kind] or not given.size
        if not (cast and is_convertible):
            wanted = _NUMBERS[dtype.kind] if cast else f"the dtype {dtype}"
            raise mismatch(path, f"the shape {list(shape)} and {wanted}", value, given)
        with np.errstate(over="ignore"):
            array = given.astype(dtype)
    if given.shape != shape:
        raise mismatch(path, f"the shape {list(shape)}", value, given)
    if array is not given and dtype.kind in "iu":  # a cast wraps whole numbers around
        _note(array == given, given, path, f"a number that fits {dtype}", misfits)
    if misfits is not None and column.low is not None:
        inside = (array >= column.low) & (array <= column.high)
        _note(inside, given, path, column, misfits)
    elif misfits is not None and column.values:
        _note(np.isin(array, column.values), given, path, f"one of {list(column.values)}", misfits)
    return array


def _note(
    inside: Array, given: Array, path: str, wanted: str | Column, misfits: Misfits | None
) -> None:
    """Note the first cell of each row that is not inside. Without `misfits`, raise for it."""
    if every(inside):
        return
    for row in np.flatnonzero(~inside.reshape(len(inside), -1).all(axis=1)).tolist():
        place = np.unravel_index(np.argmin(inside[row]), given.shape[1:])
        what, where = wanted, path
        if isinstance(what, Column):
            low, high = (np.broadcast_to(b, given.shape[1:])[place] for b in (what.low, what.high))
            what = f"a number from {low!s} to {high!s}"
        for index in place:
            where = within(where, index)
        error = expected(where, what, given[row][place].item())
        if misfits is None:
            raise error
        misfits.setdefault(row, error)


def stacked(form: Form | None, values: Sequence[Any], path: str = "") -> Arrays:
    """Turn plain values or messages into rows. Raises `ShapeError`.

    With no form, dicts, messages and numbers are stacked as they come. All else stays an object.
    """
    if form is None:
        return _stacked_as_given(values)
    if type(form) is Column:
        cells = [list(each) for each in values] if form.shape is None else list(values)
        return _conformed_column(form, cells, len(cells), path, None, True)
    rows = [_parts(form, value, path) for value in values]
    parts = [
        stacked(cells[0][1], [cell for *_, cell in cells], within(path, cells[0][0]))
        for cells in zip(*rows, strict=True)
    ]
    return tuple(parts) if type(form) is tuple else dict(zip(form, parts, strict=True))


def _stacked_as_given(values: Sequence[Any]) -> Arrays:
    first = values[0]
    if isinstance(first, Message) and all(type(each) is type(first) for each in values):
        try:
            form = form_of(message_model(first.DESCRIPTOR))
        except UsageError as error:
            raise ShapeError("", str(error)) from None
        return stacked(form, values)
    if all(isinstance(each, dict) and each.keys() == first.keys() for each in values):
        return {key: _stacked_as_given([each[key] for each in values]) for key in first}
    try:
        array = np.array(values)
    except ValueError:
        return objects(values)
    return array if array.dtype.kind in NUMERIC else objects(values)
