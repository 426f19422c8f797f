"""`RowSpace`: the view of a space as arrays, with one row for each trial."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from trialyard._spaces.rows.arrays import (
    Array,
    Arrays,
    any_rows,
    leaves,
    map_arrays,
    row_message,
    row_value,
)
from trialyard._spaces.rows.forms import Misfits, conformed, form_like, form_of, stacked
from trialyard._spaces.rows.masks import MaskCodec
from trialyard._spaces.shape_errors import ShapeError, expected
from trialyard._spaces.space import Space
from trialyard._spaces.validation import conform

_WIDEST = {"i": np.int64, "u": np.int64, "f": np.float64}
_NO_ACTION = (
    "expected a number, an array or a dict of those, but got None. To play at random, a seat needs "
    "masks, or a class that declares its actions, as in `action: {space: {discrete: 5}}`."
)


class RowSpace:
    """Checks the arrays of one seat's observations or actions, and converts single rows.

    What the space leaves open about observations, it learns from the first.
    """

    def __init__(self, space: Space) -> None:
        """Raises `UsageError` for a message that arrays cannot hold."""
        self.space = space
        self.form: Any = form_of(space.model)
        """None if the space is not declared."""
        self.masks = MaskCodec(space.model)
        self.is_numeric = not any(column.dtype.hasobject for _, column in leaves(self.form))
        self._seen: Any = None
        # An environment's float64 for a declared float32 is more often a slip than a wish.
        is_discrete = space.model.gym and space.model.gym.kind == "Discrete"
        self._casts = bool(space.message_type or is_discrete)

    def observations(self, value: Any, count: int, path: str) -> Arrays:
        """Copy observations, whose form must stay that of the first. Raises `ShapeError`."""
        if self._seen is not None:
            return conformed(self._seen, value, count, path, cast=self._casts)
        if self.form is None:
            arrays = any_rows(value, count, path)
        else:
            arrays = conformed(self.form, value, count, path, cast=self._casts)
        self._seen = form_like(arrays)
        return arrays

    def actions(self, value: Any, count: int, path: str) -> tuple[Arrays, Misfits]:
        """Copy actions, and list the rows that are outside the space. Raises `ShapeError`."""
        misfits: Misfits = {}
        if self.form is None:
            return map_arrays(_widened, any_rows(value, count, path)), misfits
        return conformed(self.form, value, count, path, misfits), misfits

    def action_row(self, action: Any) -> Arrays:
        """Check one plain action or message, and return it as one row. Raises `ShapeError`."""
        model = self.space.model
        arrays = stacked(self.form, [conform(model, action) if model.gym else action])
        if self.form is None and not isinstance(action, Message):
            if action is None:
                raise ShapeError("", _NO_ACTION)
            if any(array.dtype.hasobject for _, array in leaves(arrays)):
                raise expected("", "a number, an array or a dict of those", action)
            arrays = map_arrays(_widened, arrays)
        return arrays

    def stacked(self, values: Sequence[Any]) -> Arrays:
        """Turn plain values or messages into rows. Raises `ShapeError`."""
        return stacked(self.form, values)

    def value(self, arrays: Arrays, row: int) -> Any:
        """One row, as the plain value or the message that a session would hold."""
        if message_type := self.space.message_type:
            return row_message(message_type, arrays, row)
        return row_value(arrays, row)


def _widened(array: Array) -> Array:
    """Give single numbers the dtype that they would have after a trip as Python's."""
    if array.ndim == 1 and array.dtype.kind in _WIDEST:
        return array.astype(_WIDEST[array.dtype.kind], copy=False)
    return array
