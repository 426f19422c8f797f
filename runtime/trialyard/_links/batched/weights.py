"""The messages about weights, as items of the batched link's frames."""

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
