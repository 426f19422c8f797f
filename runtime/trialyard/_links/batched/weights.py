"""The messages about weights, as items of the batched link's frames."""

from collections.abc import Callable, Collection
from typing import TypeVar

from google.protobuf.message import DecodeError

from trialyard._links.batched import frames
from trialyard._links.weights import (
    Acknowledgement,
    Announcement,
    Fetch,
    Fetched,
    WeightReply,
    WeightRequest,
)
from trialyard._sessions.weights import Latest
from trialyard._wire.link_pb2 import Frame

T = TypeVar("T")

_NO_PARTICIPANT = -1


def write_item(writer: frames.FrameWriter, message: WeightRequest | WeightReply) -> None:
    match message:
        case Fetch(name, version):
            writer.codes += (frames.FETCH, _NO_PARTICIPANT, version)
            writer.names.append(name)
        case Acknowledgement():
            writer.codes += (frames.HEARD, _NO_PARTICIPANT)
        case Announcement(name, latest):
            writer.codes += (frames.LATEST, _NO_PARTICIPANT, *latest)
            writer.names.append(name)
        case Fetched(name, version, data, problem):
            writer.codes += (frames.WEIGHTS, _NO_PARTICIPANT, version)
            writer.names += (name, problem)
            writer.add_optional(data)
    writer.end_item()


def read_request(kind: int, read: frames.FrameReader) -> WeightRequest:
    return Fetch(read.name(), read.code()) if kind == frames.FETCH else Acknowledgement()


def read_reply(kind: int, read: frames.FrameReader) -> WeightReply:
    if kind == frames.LATEST:
        return Announcement(read.name(), Latest(read.code(), read.code()))
    return Fetched(read.name(), read.code(), problem=read.name(), data=read.optional())


def as_frame(message: WeightRequest | WeightReply) -> bytes:
    """Serialize a frame with only this item, for the vector link."""
    write_item(writer := frames.FrameWriter(), message)
    [frame] = writer.take_frames()
    return frame.SerializeToString()


def requests_in(data: bytes, receive: Callable[[WeightRequest], None]) -> None:
    """Pass on what `as_frame` wrote. Raises `PeerError`."""
    _items_in(data, (frames.FETCH, frames.HEARD), read_request, receive)


def replies_in(data: bytes, receive: Callable[[WeightReply], None]) -> None:
    """As `requests_in`."""
    _items_in(data, (frames.LATEST, frames.WEIGHTS), read_reply, receive)


def _items_in(
    data: bytes,
    kinds: Collection[int],
    read_item: Callable[[int, frames.FrameReader], T],
    receive: Callable[[T], None],
) -> None:
    try:
        frame = Frame.FromString(data)
    except DecodeError:
        frame = None
    with frames.reading(frame) as read:
        while read.codes:
            kind, _ = read.code(), read.code()
            if kind not in kinds:
                raise ValueError(f"an item of kind {kind} is out of place")
            receive(read_item(kind, read))
