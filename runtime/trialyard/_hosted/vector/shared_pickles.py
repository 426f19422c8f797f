"""Pickles whose large arrays pass between two processes in shared memory, not through a pipe."""

import io
import mmap
import os
import pickle
import struct
import tempfile
from collections.abc import Callable, Iterable
from typing import IO, Any

import numpy as np

_LEAST_BYTES = 4_096
_ALIGNMENT = 64
_COUNT = struct.Struct("I")
_ENTRY = struct.Struct("=Q?")
"""For each large buffer: its size, and whether it is lent."""


def shared_file() -> IO[bytes]:
    """Open an empty file with no name, so that nothing is left of it however its users end."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("trialyard"), "r+b", 0)
    return tempfile.TemporaryFile(buffering=0)


class _ArrayPickler(pickle.Pickler):
    """Names the dtype of a plain array by its letter. NumPy's own way takes twice as long."""

    def reducer_override(self, item: Any) -> Any:
        kind = type(item)
        if kind is np.ndarray and item.flags.c_contiguous:
            dtype = item.dtype
            if dtype.isbuiltin == 1 and dtype.kind in "biuf":
                return np.ndarray, (item.shape, dtype.char, pickle.PickleBuffer(item))
        return NotImplemented


def quick_pickle(
    value: object, stays_inside: Callable[[pickle.PickleBuffer], bool] | None = None
) -> bytes:
    """Pickle a value with many small arrays, for a process on this machine."""
    file = io.BytesIO()
    _ArrayPickler(file, 5, buffer_callback=stays_inside).dump(value)
    return file.getvalue()


class SharedPickles:
    """One process's end of a `shared_file`. Each message must be loaded before the next is made."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._memory = memoryview(b"")

    def dumps(self, value: object, lent: Iterable[object] = ()) -> bytes:
        """The `lent` arrays of the value are loaded with no copy, and last only until the next."""
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes < _LEAST_BYTES:
                return True
            large.append(raw)
            return False

        data = quick_pickle(value, stays_inside)
        sizes = [each.nbytes for each in large]
        for place, raw in zip(self._places(sizes), large, strict=True):
            place[:] = raw
        lent_ids = set(map(id, lent))
        entries = [_ENTRY.pack(raw.nbytes, id(raw.obj) in lent_ids) for raw in large]
        return b"".join([_COUNT.pack(len(large)), *entries, data])

    def loads(self, message: bytes) -> Any:
        [count] = _COUNT.unpack_from(message)
        start = _COUNT.size + count * _ENTRY.size
        entries = list(_ENTRY.iter_unpack(message[_COUNT.size : start]))
        places = self._places([size for size, _ in entries])
        buffers = [
            place if is_lent else bytearray(place)
            for place, (_, is_lent) in zip(places, entries, strict=True)
        ]
        return pickle.loads(message[start:], buffers=buffers)

    def close(self) -> None:
        self._memory = memoryview(b"")

    def _places(self, sizes: Any) -> list[memoryview]:
        """Lay out buffers of these sizes, in a file that grows to hold them."""
        spans, end = [], 0
        for size in sizes:
            spans.append(slice(end, end + size))
            end += size + -size % _ALIGNMENT
        if end > len(self._memory):
            if os.fstat(self._descriptor).st_size < end:
                os.ftruncate(self._descriptor, 2 * end)
            self._memory = memoryview(mmap.mmap(self._descriptor, 0))
        return [self._memory[span] for span in spans]
