"""Pickles whose large arrays pass between two processes in shared memory, not through a pipe."""

import mmap
import os
import pickle
import struct
import tempfile
from typing import IO, Any

_LEAST_BYTES = 4_096
_ALIGNMENT = 64
_COUNT = struct.Struct("I")


def shared_file() -> IO[bytes]:
    """Open an empty file with no name, so that nothing is left of it however its users end."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("trialyard"), "r+b", 0)
    return tempfile.TemporaryFile(buffering=0)


class SharedPickles:
    """One process's end of a `shared_file`. Each message must be loaded before the next is made."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._memory = memoryview(b"")

    def dumps(self, value: object) -> bytes:
        large: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes < _LEAST_BYTES:
                return True
            large.append(raw)
            return False

        data = pickle.dumps(value, 5, buffer_callback=stays_inside)
        sizes = [each.nbytes for each in large]
        for place, raw in zip(self._places(sizes), large, strict=True):
            place[:] = raw
        return struct.pack(f"=I{len(sizes)}Q", len(sizes), *sizes) + data

    def loads(self, message: bytes) -> Any:
        [count] = _COUNT.unpack_from(message)
        places = self._places(struct.unpack_from(f"={count}Q", message, _COUNT.size))
        return pickle.loads(message[_COUNT.size + 8 * count :], buffers=map(bytearray, places))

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
