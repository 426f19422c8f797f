"""Pickles user code for another process, which never runs the caller's script."""

import io
import pickle
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from trialyard._base.extras import install_command


def installed_cloudpickle() -> Any:
    return import_module("cloudpickle") if find_spec("cloudpickle") else None


def cloudpickle_advice() -> str:
    """A sentence to add to an error, unless cloudpickle is installed."""
    if installed_cloudpickle():
        return ""
    return f" Or, for lambdas and scripts, run: {install_command('cloudpickle')}"


def pickled(
    value: object, cloudpickle: Any, reduce: Callable[[Any], Any] = lambda _: None
) -> bytes:
    """With `cloudpickle`, code goes by value too. `reduce` may give an item's reduction."""
    base: Any = cloudpickle.Pickler if cloudpickle else pickle.Pickler

    class Pickler(base):  # type: ignore[misc]
        """A pickler that refuses code which the other process could not import."""

        def reducer_override(self, item: Any) -> Any:
            if reduction := reduce(item):
                return reduction
            if cloudpickle:
                return super().reducer_override(item)
            if callable(item) and getattr(item, "__module__", None) == "__main__":
                raise pickle.PicklingError(
                    "it comes from the script itself, which other processes never run"
                )
            return NotImplemented

    buffer = io.BytesIO()
    Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()
