"""Masks: the choices of many rows, as flags. Each row has one for every value of a field."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trialyard._spaces.model import WHOLE_ACTION, Choices, ValueType
from trialyard._spaces.rows.arrays import Array, as_array, mismatch
from trialyard._spaces.shape_errors import ShapeError, unknown_field, within
from trialyard._spaces.values import MaskedChoices

Masks = dict[str, Array]
"""By the path of a field. `WHOLE_ACTION` has a mask that was given as a bare array."""

_WIDEST_GUESSED = 2**20


class MaskCodec:
    """Converts between the masks and the choices of one action space."""

    def __init__(self, model: ValueType) -> None:
        self._model = model
        self._widths: dict[str, int] = {}
        self._bare = WHOLE_ACTION
        """The path that a bare array stands for."""
        if model.name and len(model.fields) == 1:
            [self._bare] = model.fields

    def checked(self, value: Any, count: int, path: str) -> Masks:
        """Copy the masks of so many rows. Raises `ShapeError`."""
        masks: Masks = {}
        for key, given in value.items() if isinstance(value, Mapping) else [(WHOLE_ACTION, value)]:
            where = within(path, key) if key else path
            mask, width = as_array(given, where), self._widths.get(key)
            width = width or self._declared_width(key, path)
            fits = mask.ndim == 2 and len(mask) == count and width in (None, mask.shape[1])
            if not (fits and is_flags(mask)):
                shape = f"[{count}, {width or 'the number of actions'}]"
                raise mismatch(where, f"booleans of the shape {shape}", given, mask)
            masks[key], self._widths[key] = mask.astype(bool, copy=False), mask.shape[1]
        return masks

    def choices(self, masks: Masks, row: int) -> MaskedChoices:
        choices = MaskedChoices()
        choices.widths = {key: mask.shape[1] for key, mask in masks.items()}
        for key, mask in masks.items():
            allowed, model = np.flatnonzero(mask[row]).tolist(), self._part(key)
            is_flag = model and model.kind == "boolean"
            choices[key or self._bare] = list(map(bool, allowed)) if is_flag else allowed
        return choices

    def masks(self, rows: Sequence[Choices]) -> Masks | None:
        """Turn choices into masks, as far as they are whole numbers. A row with none allows all."""
        masks: Masks = {}
        for row, choices in enumerate(rows):
            widths = choices.widths if isinstance(choices, MaskedChoices) else {}
            for path, allowed in choices.items():
                key = WHOLE_ACTION if path == self._bare and WHOLE_ACTION in widths else path
                if (places := self._places(key, allowed)) is None:
                    continue
                width = max(widths.get(key) or self._usual_width(key), max(places, default=0) + 1)
                if key not in masks:
                    masks[key] = np.ones((len(rows), width), bool)
                masks[key][row] = False
                masks[key][row, places] = True
        return masks or None

    def _part(self, key: str) -> ValueType | None:
        path = key or self._bare
        return self._model.at(path) if path else self._model

    def _declared_width(self, key: Any, path: str) -> int | None:
        if not (self._model.name or self._model.gym):
            return None
        model = self._part(key) if isinstance(key, str) else None
        if model is None:
            raise unknown_field(path, key, self._model.fields)
        if model.array and model.gym and model.gym.kind == "Discrete":
            return int(model.array.high - model.array.low + 1)
        if model.gym or model.kind not in ("integer", "enum", "boolean"):
            advice = " Give a dict, with a mask for each such field." if model.fields else ""
            message = f"only a discrete number, an enum or a flag can have a mask.{advice}"
            raise ShapeError(within(path, key) if key else path, message)
        # A mask that skipped an enum's unused zero would allow the wrong values.
        return self._usual_width(key) or None

    def _usual_width(self, key: str) -> int:
        if (model := self._part(key)) and model.array:
            return int(model.array.high - model.array.low + 1)
        return (
            0 if not model else 2 if model.kind == "boolean" else max(model.names, default=-1) + 1
        )

    def _places(self, key: str, allowed: Sequence[Any]) -> list[int] | None:
        model, first = self._part(key), 0
        if model and model.array:
            if not (model.gym and model.gym.kind == "Discrete"):
                return None
            first = model.array.low
        numbers = {each.value: each.number for each in model.values} if model and model.name else {}
        values = [numbers.get(each) if isinstance(each, str) else each for each in allowed]
        places = [each - first for each in values if isinstance(each, int)]
        is_mask = len(places) == len(values) and all(0 <= p < _WIDEST_GUESSED for p in places)
        return places if is_mask else None


def is_flags(array: Array) -> bool:
    """Whether an array holds booleans, or whole numbers that are all 0 or 1."""
    kind = array.dtype.kind
    return kind == "b" or (kind in "iu" and not (array >> 1).any())


def put_masks(masks: Masks | None, rows: Array, given: Masks | None, size: int) -> Masks | None:
    """Return the masks of `size` rows, with those of some replaced. A row with none allows all."""
    if not (masks or given):
        return None
    masks, given = dict(masks or {}), given or {}
    for key, mask in (given | masks).items():
        if key not in masks:
            masks[key] = np.ones((size, mask.shape[1]), bool)
        masks[key][rows] = given.get(key, True)
    return masks
