"""Other libraries' values as Python's own."""

from collections.abc import Mapping
from typing import Any


def as_builtin(value: Any) -> Any:
    """Return a mapping as a dict, and an array or number of NumPy or Torch as a list or number.

    Anything else is returned itself.
    """
    if isinstance(value, Mapping):
        return {key: as_builtin(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
