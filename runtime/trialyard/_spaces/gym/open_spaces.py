"""Gymnasium spaces for values that have no bound: any text, any row of numbers, any plain value."""

from random import Random
from typing import Any

import numpy as np
from gymnasium import spaces

from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.model import WHOLE_ACTION, ValueType
from trialyard._spaces.sampling import pick, sample
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.validation import conform

_LONGEST_FLATTENED = 4_096
_LONGEST_SAMPLE = 8


class AnyText(spaces.Text):
    """The space of every string, whatever its length and characters. Samples are short."""

    def __init__(self) -> None:
        printable = "".join(map(chr, range(32, 127))) + "\n"
        super().__init__(_LONGEST_FLATTENED, min_length=0, charset=printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = int(self.np_random.integers(_LONGEST_SAMPLE + 1)), None
        return super().sample(mask, probability)


class Row(spaces.Sequence):
    """A flat array of any length, which unlike a plain `Sequence` is checked all at once."""

    def __init__(self, low: Any, high: Any, dtype: Any) -> None:
        super().__init__(spaces.Box(low, high, (), dtype), stack=True)

    def contains(self, x: Any) -> bool:
        item: Any = self.feature_space
        fits = isinstance(x, np.ndarray) and x.ndim == 1 and np.can_cast(x.dtype, item.dtype)
        return bool(fits and ((x >= item.low) & (x <= item.high)).all())


class AnyValue(spaces.Space[Any]):
    """The plain values that fit a JSON Schema. The mask of a sample is a dict of choices."""

    def __init__(self, model: ValueType) -> None:
        super().__init__()
        self.schema = json_schema(model)
        self._model = model

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        try:
            conform(self._model, x)
        except ShapeError:
            return False
        return True

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        rng = Random(int(self.np_random.integers(2**63)))
        picked = pick(mask or {}, rng)
        if WHOLE_ACTION in picked:
            return picked[WHOLE_ACTION]
        drawn = sample(self._model, rng)
        return {**(drawn or {}), **picked} if picked else drawn

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyValue) and other.schema == self.schema

    def __repr__(self) -> str:
        return f"AnyValue({self.schema.get('title', '')})"
