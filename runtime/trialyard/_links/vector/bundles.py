"""`Bundles`: the send queue of a vector's stream, which puts what is ready into one frame."""

from typing import TypeVar

from trialyard._links.grpc.streams import Outgoing
from trialyard._wire.link_pb2 import VectorCall, VectorReply

M = TypeVar("M", VectorCall, VectorReply)

_MOST_BYTES = 2**19  # beyond this, copying a message costs more than a frame of its own


class Bundles(Outgoing[M]):
    """A send queue whose messages share frames, since a frame costs more than most calls do."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[M, int] | None = None
        """The latest frame that `join` has queued, and its size."""

    def join(self, message: M, size: int) -> None:
        """Queue a message, in the last frame if that still waits and has another slot's.

        Only a peer that `has_slots` is ever sent a second slot, so no other sees `more`.
        """
        if self._last and self._queue:
            frame, total = self._last[0], self._last[1] + size
            if frame is self._queue[-1] and frame.slot != message.slot and total <= _MOST_BYTES:
                frame.more.append(message)
                self._last = frame, total
                return
        self._last = (message, size) if size < _MOST_BYTES else None
        self.put(message)
