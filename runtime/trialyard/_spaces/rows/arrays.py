"""`Arrays`: one array, or dicts and tuples of them, with the same rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialyard._spaces.shape_errors import ShapeError, within
from trialyard._spaces.values import from_torch

Array = NDArray[Any]
Arrays = Any
"""An `Array`, or a dict or tuple of `Arrays`. What is no number lies in an array of objects."""
Path = tuple[str | int, ...]

NUMERIC = "biuf"
# A row of any other dtype stays an array, of no axes, so that its dtype is not lost.
_AS_IN_PYTHON = frozenset(map(np.dtype, (np.int64, np.float64, np.bool_, object)))


def some(flags: Array) -> bool:
    """As `flags.any()`, in a third of the time. That counts on the path of a tick."""
    return bool(np.count_nonzero(flags))


def every(flags: Array) -> bool:
    """As `flags.all()`."""
    return int(np.count_nonzero(flags)) == flags.size


@lru_cache(512)
def constant(shape: tuple[int, ...], value: int, dtype: type) -> Array:
    """An array that is shared, and so cannot be changed."""
    array: Array = np.full(shape, value, dtype)
    array.flags.writeable = False
    return array


def map_arrays(function: Callable[..., Any], tree: Arrays, *others: Arrays) -> Arrays:
    """Apply a function to each array, with those at the same place in the other trees."""
    if type(tree) is dict:
        return {
            key: map_arrays(function, part, *[other[key] for other in others])
            for key, part in tree.items()
        }
    if type(tree) is tuple:
        return tuple(map_arrays(function, *parts) for parts in zip(tree, *others, strict=True))
    return function(tree, *others)


def leaves(tree: Arrays, path: Path = ()) -> Iterator[tuple[Path, Array]]:
    if type(tree) is dict or type(tree) is tuple:
        for key, part in tree.items() if type(tree) is dict else enumerate(tree):
            yield from leaves(part, (*path, key))
    elif tree is not None:
        yield path, tree


def has_empty_part(tree: Arrays) -> bool:
    """Whether it holds a dict or tuple with nothing in it, of which `leaves` gives no sign."""
    if type(tree) is not dict and type(tree) is not tuple:
        return False
    parts = tree.values() if type(tree) is dict else tree
    return any(
        type(part) is not np.ndarray and (not part or has_empty_part(part)) for part in parts
    )


def tree_of(entries: Iterable[tuple[Path, Any]]) -> Arrays:
    """The inverse of `leaves`. It gives None if there are none."""
    parts: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, leaf in entries:
        if not path:
            return leaf
        parts.setdefault(path[0], []).append((path[1:], leaf))
    trees = {key: tree_of(part) for key, part in parts.items()}
    return tuple(trees.values()) if 0 in trees else trees or None


def layout(tree: Arrays) -> tuple[object, ...]:
    """All about some arrays but their numbers and their count of rows. It can be hashed."""
    return tuple([(path, array.dtype, array.shape[1:]) for path, array in leaves(tree)])


def take(tree: Arrays, rows: Array | slice) -> Arrays:
    if type(tree) is np.ndarray:
        return tree[rows] if type(rows) is slice else tree.take(rows, 0)
    return None if tree is None else map_arrays(lambda array: array[rows], tree)


def put(tree: Arrays, rows: Array, values: Arrays) -> None:
    if type(tree) is np.ndarray:
        tree[rows] = values
    else:
        map_arrays(lambda array, given: array.__setitem__(rows, given), tree, values)


def spread(values: Arrays, rows: Array, size: int) -> Arrays:
    """Return arrays of this size that have the values in those rows, and zeros in the others."""
    whole = zeros_like(values, size)
    put(whole, rows, values)
    return whole


def zeros_like(tree: Arrays, size: int) -> Arrays:
    return map_arrays(lambda array: np.zeros((size, *array.shape[1:]), array.dtype), tree)


def copied(tree: Arrays) -> Arrays:
    return tree.copy() if type(tree) is np.ndarray else map_arrays(np.ndarray.copy, tree)


def joined(trees: Sequence[Arrays]) -> Arrays:
    if len(trees) == 1:
        return trees[0]
    return map_arrays(lambda *arrays: np.concatenate(arrays), *trees)


def objects(values: Sequence[Any]) -> Array:
    """Return an array with one of the values in each cell, even if they are lists."""
    return np.fromiter(values, object, len(values))


def as_array(value: Any, path: str) -> Array:
    """Copy an array, a PyTorch tensor or nested lists. Raises `ShapeError`."""
    if type(value) is np.ndarray:
        return value.copy()
    # NumPy would take the parts for rows, and that fits whenever there are as many of each.
    if type(value) is tuple and any(getattr(part, "ndim", 0) for part in value):
        got = f"a tuple of {len(value)}. Put several arrays in a dict"
        raise ShapeError(path, f"expected one array, but got {got}.")
    try:
        return np.array(from_torch(value))
    except ValueError:
        raise ShapeError(path, "expected an array, but its rows differ in length.") from None


def any_rows(value: Any, count: int, path: str, kinds: str = NUMERIC) -> Arrays:
    """Copy arrays of any form, as long as they have so many rows. Raises `ShapeError`."""
    if type(value) is not np.ndarray and isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise ShapeError(path, f"expected text as keys, but one is {key!r:.60}.")
        return {key: any_rows(each, count, within(path, key), kinds) for key, each in value.items()}
    array = as_array(value, path)
    if array.shape[:1] != (count,) or array.dtype.kind not in kinds:
        cells = "numbers or text" if "U" in kinds else "numbers"
        wanted = f"an array of {cells} whose first axis has the length {count}, one for each row"
        raise mismatch(path, wanted, value, array)
    return array


def mismatch(path: str, wanted: str, value: Any, array: Array) -> ShapeError:
    got = f"the shape {list(array.shape)} and the dtype {array.dtype}"
    if not (array.ndim or isinstance(value, np.ndarray)):
        got = f"{value!r:.60}"
    return ShapeError(path, f"expected {wanted}, but got {got}.")


def row_value(tree: Arrays, row: int) -> Any:
    """One row as the plain value of an observation or an action, from which its dtype follows."""
    if type(tree) is dict:
        return {key: row_value(part, row) for key, part in tree.items()}
    if type(tree) is tuple:
        return [row_value(part, row) for part in tree]
    if tree.ndim == 1 and tree.dtype in _AS_IN_PYTHON:
        return tree.item(row)
    return tree[row, ...].copy()


def row_info(tree: Arrays, row: int) -> dict[str, Any]:
    """One row as side data, in which a single number of any dtype is Python's."""
    info: dict[str, Any] = map_arrays(
        lambda array: array.item(row) if array.ndim == 1 else array[row].copy(), tree or {}
    )
    return info


def row_message(message_type: Any, tree: Arrays, row: int) -> Any:
    return message_type(**map_arrays(lambda array: array[row].tolist(), tree or {}))
