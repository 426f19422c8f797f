"""The layout of the batched link's frames.

Every item starts with two codes: its kind, and the link id that its participant has on this stream.
The rest is listed beside each kind.

- `payload?` is a code that says whether a payload follows.
- `observation?` is a code: absent, next in the column, or the same as the previous observation.
- `extras?` is a code of flags. Unless it is 0, `info?`, `choices?` and an outcome's name follow,
  and then a coach's proposal if a flag says so.
- `rewards` is a count and, for each, a tick, a sender's name, two numbers and `user_data?`.

The name of a reward's part, in either direction, travels beside the columns in `Frame.parts`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final, cast, get_args

from google.protobuf.message import DecodeError

from trialyard._base.errors import PeerError
from trialyard._base.faults import FailureKind, Fault
from trialyard._base.text import sorted_json
from trialyard._core.frozen_texts import read_fault
from trialyard._core.outcomes import Outcome
from trialyard._core.ticks import Extras, Reward
from trialyard._links.grpc.streams import Outgoing
from trialyard._spaces.values import varint
from trialyard._wire.link_pb2 import Frame

# From a trial
OPEN: Final = 1  # an Opening as payload
OBSERVATION: Final = 2  # tick, role, observation?, rewards, extras?
STEP: Final = 3  # tick, last, count, each status, a payload for each ACTIVE or DEFAULT
MESSAGE_IN: Final = 4  # tick, sender's name, payload
END: Final = 5  # outcome's name, reason, rewards
SIGNAL: Final = 6  # text and source as names, data?
DRAW: Final = 8  # seat's name
OPEN_COACH: Final = 9  # as OPEN, and its actor's name; only for a host that greets with COACHES
OVERRULE: Final = 10  # tick, payload; likewise
LATEST: Final = 30  # no id; weights' name, latest version, oldest; HEARD answers it
WEIGHTS: Final = 31  # no id; version, or 0 for the latest; name and problem as names; data?

# From a participant
REACHED: Final = 11
READY: Final = 12
OBSERVATIONS: Final = 13  # final; counted observation?, acting (-1: all), (actor, extras?)
DISMISS: Final = 14  # actor, payload, extras?
STATE: Final = 15  # payload
ACTION: Final = 16  # tick, payload, info?
REWARD: Final = 17  # tick, target's name, two numbers, user_data?
MESSAGE_OUT: Final = 18  # tick, target's name, payload
CONGESTED: Final = 19  # 1 or 0
DONE: Final = 20
LEFT: Final = 21  # 0, or 1 and a fault: tick or -1, and kind, message and traceback as names
DRAWN: Final = 23  # tick; seat, problem and media type as names; data?
ACCEPT: Final = 24  # tick, info?
FETCH: Final = 32  # no id; version, or 0 to be told the latest from now on; weights' name
HEARD: Final = 33  # no id
PLAYED: Final = 34  # version, tick, weights' name

ABSENT: Final = 0
_NEXT: Final = 1
_SAME: Final = 2
_PRESENT: Final = 1
_TERMINATED: Final = 2
_TRUNCATED: Final = 4
_PROPOSED: Final = 8

_NO_REUSE: Final = "(reuse: false)"
_RECORD_STATE: Final = "(record_state: true)"

_FRAME_BYTES: Final = 2**19
_FEWEST_ITEMS: Final = 8  # a message has a fixed cost, so small rounds stay whole
_MOST_ITEMS: Final = 512
REWARD_BYTES: Final = 2**6
LONGEST_REPORT: Final = 30_000  # a fault or a problem is passed on to others, and recorded
_BULKY_BYTES: Final = 2**14
_PAYLOAD_TAG: Final = bytes([Frame.DESCRIPTOR.fields_by_name["payloads"].number << 3 | 2])


class _BulkyFrame:
    """A frame with large payloads. Joining copies each once, where protobuf would thrice."""

    __slots__ = ("_head", "_payloads")

    def __init__(self, head: Frame, payloads: list[bytes]) -> None:
        self._head = head
        self._payloads = payloads

    def SerializeToString(self) -> bytes:
        parts = [self._head.SerializeToString()]
        for payload in self._payloads:
            parts += (_PAYLOAD_TAG, varint(len(payload)), payload)
        return b"".join(parts)


class FrameWriter(Outgoing[Frame | _BulkyFrame]):
    """A send queue that packs items into a frame until the stream is free or the frame full."""

    def __init__(self) -> None:
        super().__init__()
        self.codes: list[int] = []
        self.numbers: list[float] = []
        self.names: list[str] = []
        self.payloads: list[bytes] = []
        self.size = 0
        self._parts: dict[int, str] = {}
        self._observation: bytes | None = None
        self._items = 0
        self._most_items = _MOST_ITEMS

    def halve(self, participants: int) -> None:
        """Size frames so that one round for this many participants takes two.

        With all in one, the orchestrator and its services would take turns instead of working side
        by side. More frames would cost more messages, and give a batched policy smaller batches.
        """
        self._most_items = min(max((participants + 1) // 2, _FEWEST_ITEMS), _MOST_ITEMS)

    def add_payload(self, payload: bytes) -> None:
        self.payloads.append(payload)
        self.size += len(payload)

    def add_optional(self, payload: bytes | None) -> None:
        if payload is None:
            self.codes.append(ABSENT)
        else:
            self.codes.append(_NEXT)
            self.add_payload(payload)

    def add_observation(self, payload: bytes | None) -> None:
        if payload is None:
            self.codes.append(ABSENT)
        elif payload is self._observation:  # as when `*` is observed
            self.codes.append(_SAME)
        else:
            self._observation = payload
            self.codes.append(_NEXT)
            self.payloads.append(payload)
            self.size += len(payload)

    def add_rewards(self, rewards: Sequence[Reward]) -> None:
        codes = self.codes
        codes.append(len(rewards))
        for reward in rewards:
            self.names.append(reward.sender)
            self.numbers += (reward.value, reward.confidence)
            self.size += REWARD_BYTES
            if reward.part:
                self.add_part(reward.part)
            if reward.user_data is None:
                codes += (reward.tick, ABSENT)
            else:
                codes.append(reward.tick)
                self.add_optional(reward.user_data)

    def add_part(self, part: str) -> None:
        """Name the reward whose numbers were added last."""
        self._parts[len(self.numbers)] = part
        self.size += len(part)

    def add_extras(self, extras: Extras | None) -> None:
        if extras is None:
            self.codes.append(ABSENT)
            return
        flags = _PRESENT | _TERMINATED * extras.terminated | _TRUNCATED * extras.truncated
        self.codes.append(flags if extras.proposal is None else flags | _PROPOSED)
        self.add_optional(extras.info)
        self.add_optional(extras.choices)
        self.names.append(extras.outcome or "")
        if extras.proposal is not None:
            self.add_payload(extras.proposal)

    def end_item(self) -> None:
        self._items += 1
        if self._items >= self._most_items or self.size >= _FRAME_BYTES:
            self._gather()
        elif self._idle is not None:
            self._wake()

    def take_frames(self) -> list[Frame | _BulkyFrame]:
        """Remove and return the queued frames, for an owner that has no stream."""
        self._gather()
        frames = list(self._queue)
        self._queue.clear()
        return frames

    def _gather(self) -> None:
        if self.codes:
            codes, numbers, names, payloads = self.codes, self.numbers, self.names, self.payloads
            self.codes, self.numbers, self.names, self.payloads, self.size = [], [], [], [], 0
            self._observation, self._items = None, 0
            frame = Frame(codes=codes, numbers=numbers, names=names)
            if self._parts:
                frame.parts.update(self._parts)
                self._parts = {}
            if payloads and max(map(len, payloads)) >= _BULKY_BYTES:
                self.put(_BulkyFrame(frame, payloads))
            else:
                frame.payloads.extend(payloads)
                self.put(frame)


class FrameReader:
    """A cursor over a frame's columns. Reading past the end of one raises `IndexError`."""

    __slots__ = ("_numbers", "_observation", "code", "codes", "name", "number", "parts", "payload")

    def __init__(self, frame: Frame) -> None:
        # Popping a reversed list is a cheaper call than an iterator's `__next__`.
        self.codes = frame.codes[::-1]
        self.code: Callable[[], int] = self.codes.pop
        self._numbers = numbers = frame.numbers[::-1]
        self.number: Callable[[], float] = numbers.pop
        self.name: Callable[[], str] = frame.names[::-1].pop
        self.payload: Callable[[], bytes] = frame.payloads[::-1].pop
        self._observation = b""
        parts = frame.parts
        self.parts = {len(numbers) - end: part for end, part in parts.items()} if parts else {}
        """The names of rewards' parts, by how many numbers follow each reward."""

    def part(self) -> str:
        """Return the name of the reward whose numbers were read last, if it has one."""
        return self.parts.get(len(self._numbers), "")

    def several_codes(self, count: int) -> list[int]:
        codes = self.codes
        if not 0 <= count <= len(codes):
            raise IndexError
        taken = codes[: -count - 1 : -1]
        del codes[len(codes) - count :]
        return taken

    def optional(self) -> bytes | None:
        return self.payload() if self.code() else None

    def observation(self) -> bytes | None:
        form = self.codes.pop()
        if form == _NEXT:
            self._observation = self.payload()
        return self._observation if form else None

    def rewards(self) -> list[Reward]:
        code, number, rewards = self.code, self.number, []
        for _ in range(code()):
            rewards.append(
                Reward(self.name(), code(), number(), number(), self.payload() if code() else None)
            )
            if self.parts:
                rewards[-1].part = self.part()
        return rewards

    def extras(self) -> Extras | None:
        flags = self.codes.pop()
        if flags == ABSENT:
            return None
        terminated, truncated = bool(flags & _TERMINATED), bool(flags & _TRUNCATED)
        extras = Extras(self.optional(), self.optional(), terminated, truncated, self.outcome())
        if flags & _PROPOSED:
            extras.proposal = self.payload()
        return extras

    def outcome(self) -> Outcome | None:
        return Outcome(name) if (name := self.name()) else None


@contextmanager
def reading(frame: Frame | None) -> Iterator[FrameReader]:
    """Give a reader, and raise `PeerError` for a malformed frame, which gRPC may give as None."""
    if frame is None:
        raise PeerError("it sent something that is not a frame.")
    try:
        yield FrameReader(frame)
    except (IndexError, ValueError, DecodeError) as error:
        cause = "cut short" if isinstance(error, IndexError) else str(error)[:200]
        raise PeerError(f"it sent a malformed frame ({cause}).") from None


def checked_fault(kind: str, message: str, traceback: str, tick: int | None = None) -> Fault:
    """Rebuild a fault that a peer sent, with its texts cut. Raises `ValueError`."""
    if kind not in get_args(FailureKind):
        raise ValueError(f"no fault has the kind {kind!r:.80}")
    texts = message[:LONGEST_REPORT], traceback[:LONGEST_REPORT]
    return read_fault(cast(FailureKind, kind), *texts, tick)


def join_args(args: str, *, record_state: bool, reuse: bool) -> str:
    """Return an opening's `args`, with a suffix for each setting that is not at its default.

    A service too old to know a setting refuses such args, whereas it would skip a new field.
    The keys are sorted, since a service only compares the args with its own.
    """
    args = sorted_json(args)
    return args + (_RECORD_STATE if record_state else "") + ("" if reuse else _NO_REUSE)


def split_args(joined: str) -> tuple[str, bool, bool]:
    """Undo `join_args`: return the args, `record_state` and `reuse`."""
    rest = joined.removesuffix(_NO_REUSE)
    args = rest.removesuffix(_RECORD_STATE)
    return args, args != rest, rest == joined
