"""The info of a Gymnasium vector: an array for each key, and `_key` for the rows that have it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trialyard._spaces.rows.arrays import NUMERIC, Array, Arrays

Info = dict[Any, Any]

_FINAL_OBSERVATIONS = ("final_obs", "final_observation")
_FINAL_INFO = "final_info"
_FINAL = frozenset((*_FINAL_OBSERVATIONS, _FINAL_INFO))


def final_observations(info: Info) -> Any:
    """What a vector that resets on the same step has kept of its last observations, or None."""
    return next((info[key] for key in _FINAL_OBSERVATIONS if key in info), None)


def final_info(info: Info, row: int, count: int) -> Info:
    given = info.get(_FINAL_INFO, {})
    return info_of_row(given, row, count) if isinstance(given, dict) else given[row] or {}


def info_of_row(info: Info, row: int, count: int) -> Info:
    """One of `count` rows, as a single environment would give it."""
    own: Info = {}
    for key, value, is_given in _entries(info):
        if is_given is not None and not is_given[row]:
            continue
        if isinstance(value, dict):
            own[key] = info_of_row(value, row, count)
        else:  # what has no rows is meant for all
            has_rows = isinstance(value, list) or getattr(value, "ndim", 0) > 0
            own[key] = value[row] if has_rows and len(value) == count else value
    return own


def info_columns(info: Info, rows: Array, count: int) -> Arrays:
    """Copy these of `count` rows. None unless they all have the same keys, with numbers only."""
    columns = {}
    for key, value, is_given in _entries(info):
        if is_given is not None and not (has_it := np.asarray(is_given)[rows]).all():
            if has_it.any():
                return None
            continue
        if isinstance(value, dict):
            column = info_columns(value, rows, count) or None
        else:
            is_array = type(value) is np.ndarray and value.shape[:1] == (count,)
            column = value.take(rows, 0) if is_array and value.dtype.kind in NUMERIC else None
        if column is None or type(key) is not str:
            return None
        columns[key] = column
    return columns


def _entries(info: Info) -> Iterator[tuple[Any, Any, Any]]:
    """Each key, its value, and its mask or None, but for what is kept of ended episodes."""
    masks = {f"_{key}" for key in info}
    for key, value in info.items():
        if key not in masks and key not in _FINAL:
            yield key, value, info.get(f"_{key}")
