"""Every call made at one end of the batched link is made again at the other."""

from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trialyard import PeerError
from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._core.cast import cast_of
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    DEFAULT,
    IDLE,
    LAST,
    UNAVAILABLE,
    VIEW,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Reward,
)
from trialyard._links.batched import frames
from trialyard._links.batched.host import BatchedTrials, UplinkWriter
from trialyard._links.batched.participants import BatchedParticipants, read_items
from trialyard._sessions.inbox import Inbox
from trialyard._sessions.ports import SessionInit
from trialyard._spaces.space import VALUE
from trialyard._wire.link_pb2 import Frame

# The same object twice takes a shorter form, and a large one fills a frame.
payloads = st.sampled_from([b"", b"same", bytes(2**20)]) | st.binary(max_size=3)
optional = st.none() | payloads
names = st.text(max_size=3)
parts = st.sampled_from(["", "style"])
ticks = st.integers(-1, 2**63 - 1)
numbers = st.floats(allow_nan=False)
actors = st.integers(0, 3)
outcomes = st.none() | st.sampled_from(Outcome)
extras = st.builds(Extras, optional, optional, st.booleans(), st.booleans(), outcomes)
rewards = st.lists(
    st.builds(Reward, names, ticks, numbers, numbers, optional, part=parts), max_size=2
)


def call(name, *arguments):
    return st.tuples(st.just(name), *arguments)


def step(tick, entries, last):
    actions = [payload if status in (ACTIVE, DEFAULT) else None for status, payload in entries]
    return "step", tick, actions, [status for status, _ in entries], last


statuses = st.sampled_from([ACTIVE, DEFAULT, UNAVAILABLE, IDLE])
downward = st.one_of(
    call(
        "observe", ticks, optional, st.sampled_from([ACT, VIEW, LAST]), rewards, st.none() | extras
    ),
    st.builds(step, ticks, st.lists(st.tuples(statuses, payloads), max_size=3), st.booleans()),
    call("message", st.builds(Message, names, ticks, payloads)),
    call("end", st.builds(Ending, outcomes, names), rewards),
)
observation_sets = st.builds(
    ObservationSet,
    st.lists(optional, max_size=3),
    st.none() | st.lists(actors, max_size=3).map(tuple),
    st.none() | st.dictionaries(actors, extras, min_size=1, max_size=2),
    st.booleans(),
)
upward = st.one_of(
    *map(call, ["reached", "ready", "done"]),
    call("observe", observation_sets),
    call("dismiss", st.builds(Dismissal, actors, payloads, extras)),
    call("set_state", payloads),
    call("act", ticks, payloads, optional),
    call("reward", names, ticks, numbers, numbers, optional, parts),
    call("message", names, ticks, payloads),
    call("congested", st.booleans()),
)
faults = st.none() | st.builds(
    Fault, st.sampled_from(["code", "timeout", "connection"]), names, names, st.none() | actors
)


class Recorder:
    def __init__(self, calls, *label):
        self._calls, self._label = calls, label

    def __getattr__(self, name):
        return lambda *arguments: self._calls.append((*self._label, (name, *arguments)))


def over_the_wire(writer):
    return [Frame.FromString(frame.SerializeToString()) for frame in writer.take_frames()]


def opening(name, **fields):
    cast = cast_of("env", (("ana", "player"),), ())
    return SessionInit(trial_id="t", name=name, environment_name="env", cast=cast, **fields)


@given(st.lists(st.tuples(st.sampled_from(["ana", "env"]), downward), max_size=6))
def test_calls_from_trials_arrive_unchanged(calls):
    openings = [
        opening("ana", actor_class="player", seed=0, config=b"", types=("", "a.B", "a.C")),
        opening("env", implementation="game", seed=2**63 - 1),
    ]
    opened, received = [], []

    def host(opening, uplink, who):
        opened.append(opening)
        return Recorder(received, opening.name)

    sender, receiver = BatchedParticipants(DEFAULT_LIMITS), BatchedTrials(host, DEFAULT_LIMITS)
    downlinks = {each.name: sender.open(each, None, 0) for each in openings}
    for name, (method, *arguments) in calls:
        getattr(downlinks[name], method)(*arguments)
    for frame in over_the_wire(sender.writer):
        receiver.receive(frame)
    assert (opened, received) == (openings, calls)


@given(st.lists(st.tuples(st.sampled_from([0, 1]), upward), max_size=6), faults)
def test_calls_from_participants_arrive_unchanged_until_they_leave(calls, fault):
    sender, received = UplinkWriter(), []
    for slot, (method, *arguments) in [*calls, (0, ("left", fault)), *calls]:
        getattr(sender, method)(slot, *arguments)
    seats = {slot: (Recorder(received, slot), "who") for slot in (0, 1)}
    for frame in over_the_wire(sender):
        read_items(frame, seats, DEFAULT_LIMITS)
    expected = [*calls, (0, ("left", fault)), *[each for each in calls if each[0] == 1]]
    assert received == [(slot, (method, "who", *rest)) for slot, (method, *rest) in expected]


kinds = st.sampled_from([*range(1, 6), *range(11, 22), 99])
noise = st.builds(
    Frame,
    codes=st.builds(
        lambda kind, rest: [kind, 0, *rest], kinds, st.lists(st.integers(-1, 5), max_size=10)
    ),
    numbers=st.lists(st.floats(), max_size=2),
    names=st.lists(st.sampled_from(["", "code", "failed", "ana"]), max_size=3),
    payloads=st.lists(st.binary(max_size=3), max_size=3),
)


@given(noise, st.booleans())
@example(Frame(codes=[frames.STEP, 0, 0, 0, 2, ACTIVE, ACTIVE], payloads=[b"", b""]), False)
def test_noise_is_read_or_refused_as_the_peers_fault(frame, is_actor):
    def host(opening, uplink, who):
        return Inbox(opening, uplink, who, [VALUE])

    sender, receiver = BatchedParticipants(DEFAULT_LIMITS), BatchedTrials(host, DEFAULT_LIMITS)
    sender.open(opening("ana", actor_class="player" * is_actor, seed=0), None, 0)
    receiver.receive(*over_the_wire(sender.writer))
    with suppress(PeerError):
        receiver.receive(frame)
    with suppress(PeerError):
        read_items(frame, {0: (Recorder([]), 0)}, DEFAULT_LIMITS)
    with pytest.raises(PeerError, match="malformed"):
        read_items(Frame(codes=[*frame.codes[:1]]), {}, DEFAULT_LIMITS)


@pytest.mark.parametrize(
    ("seats", "sizes"), [(4, [4]), (12, [8, 4]), (255, [128, 127]), (1_100, [512, 512, 76])]
)
def test_a_round_of_observations_goes_out_in_two_frames(seats, sizes):
    link = BatchedParticipants(DEFAULT_LIMITS)
    actors = [link.open(opening("ana", seed=0), None, 0) for _ in range(seats)]
    link.receive(Frame())
    link.writer.take_frames()
    for number, actor in enumerate(actors):
        actor.observe(0, b"%d" % number, ACT, (), None)
    assert [len(frame.payloads) for frame in over_the_wire(link.writer)] == sizes
