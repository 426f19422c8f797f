"""Every item of the batched link, in the columns that version 1 gives it.

A peer of an earlier release reads and writes exactly these.
"""

import asyncio

from trialyard._base.faults import Fault
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._core.cast import cast_of
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import (
    ACT,
    ACTIVE,
    IDLE,
    LAST,
    SVG,
    Dismissal,
    Extras,
    Message,
    ObservationSet,
    Picture,
    Reward,
    SentSignal,
)
from trialyard._links.batched.handshake import VERSION
from trialyard._links.batched.host import BatchedTrials, UplinkWriter
from trialyard._links.batched.participants import BatchedParticipants
from trialyard._sessions.ports import SessionInit
from trialyard._store.weights import WeightStore

SEEN = b"seen"
EXTRAS = Extras(b"info", None, terminated=True, outcome=Outcome.FINISHED)
EXTRAS_CODES = [3, 1, 0]


def columns(writer):
    """Of all that has been written since the last look."""
    (frame,) = writer.take_frames()
    return [*frame.codes], [*frame.numbers], [*frame.names], [*frame.payloads]


def test_items_from_a_trial():
    assert VERSION == 1
    link, cast = BatchedParticipants(DEFAULT_LIMITS), cast_of("env", (("ana", "player"),))
    opening = SessionInit(trial_id="t", name="ana", environment_name="env", cast=cast, seed=0)
    actor = link.open(opening, None, 0)
    assert columns(link.writer)[0] == [1, 0]

    actor.observe(7, SEEN, ACT, [Reward("env", 6, 0.5, 1.0, b"why")], None)
    actor.observe(8, SEEN, LAST, [], EXTRAS)
    assert columns(link.writer) == (
        [2, 0, 7, 1, 1, 1, 6, 1, 0, *[2, 0, 8, 3, 2, 0, *EXTRAS_CODES]],
        [0.5, 1.0],
        ["env", "finished"],
        [SEEN, b"why", b"info"],
    )
    actor.step(7, [None, b"move"], [IDLE, ACTIVE], True)
    assert columns(link.writer) == ([3, 0, 7, 1, 2, 4, 1], [], [], [b"move"])
    actor.message(Message("env", 7, b"note"))
    actor.signal(SentSignal("news", "desk", b"data"))
    actor.draw("ana")
    actor.end(Ending(Outcome.STOPPED, "why"), [])
    assert columns(link.writer) == (
        [4, 0, 7, *[6, 0, 1], *[8, 0], *[5, 0, 0]],
        [],
        ["env", "news", "desk", "ana", "stopped", "why"],
        [b"note", b"data"],
    )


def test_items_from_a_participant():
    link = UplinkWriter()
    link.reached(9)
    link.ready(9)
    link.congested(9, True)
    link.done(9)
    link.left(9, Fault("code", "it raised", "line 3", 7))
    assert columns(link) == (
        [11, 9, *[12, 9], *[19, 9, 1], *[20, 9], *[21, 9, 1, 7]],
        [],
        ["code", "it raised", "line 3"],
        [],
    )
    link.observe(9, ObservationSet([SEEN, SEEN, None], (1,), {1: EXTRAS}, final=True))
    link.dismiss(9, Dismissal(2, b"last", EXTRAS))
    assert columns(link) == (
        [13, 9, 1, 3, 1, 2, 0, 1, 1, 1, 1, *EXTRAS_CODES, *[14, 9, 2, *EXTRAS_CODES]],
        [],
        ["finished", "finished"],
        [SEEN, b"info", b"last", b"info"],
    )
    link.act(9, 7, b"move", b"info")
    link.reward(9, "ana", 7, 0.5, 1.0, None)
    link.message(9, "bo", 7, b"note")
    assert columns(link) == (
        [16, 9, 7, 1, *[17, 9, 7, 0], *[18, 9, 7]],
        [0.5, 1.0],
        ["ana", "bo"],
        [b"move", b"info", b"note"],
    )
    link.set_state(9, b"world")
    link.drawn(9, "ana", 7, Picture(SVG, b"<svg/>"), "")
    link.played(9, "net", 2, 7)
    assert columns(link) == (
        [15, 9, *[23, 9, 7, 1], *[34, 9, 2, 7]],
        [],
        ["ana", "", SVG, "net"],
        [b"world", b"<svg/>"],
    )


async def test_items_about_models():
    weights = WeightStore(None)
    await weights.publish("net", b"weights")
    orchestrator, service, said = (
        BatchedParticipants(DEFAULT_LIMITS, weights),
        BatchedTrials(None, DEFAULT_LIMITS),
        [],
    )

    async def carry(receiver, frame):
        said.append(([*frame.codes], [*frame.names]))
        receiver.receive(frame)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(service.drain_into(lambda frame: carry(orchestrator, frame)))
        tasks.create_task(orchestrator.writer.drain_into(lambda frame: carry(service, frame)))
        await service.weights.data("net", 1)
        await service.weights.latest("net")
        service.close()
        orchestrator.writer.close()
    await weights.close()
    assert said == [
        ([32, -1, 1], ["net"]),
        ([31, -1, 1, 1], ["net", ""]),
        ([32, -1, 0], ["net"]),
        ([30, -1, 1, 1], ["net"]),
        ([33, -1], []),
    ]


def test_the_name_of_a_reward_leaves_the_columns_as_they_are():
    link = UplinkWriter()
    link.reward(9, "ana", 7, 0.5, 1.0, None, "style")
    link.add_rewards([Reward("env", 6, 2.0, 1.0, None, part="style")])
    assert columns(link) == ([17, 9, 7, 0, *[1, 6, 0]], [0.5, 1.0, 2.0, 1.0], ["ana", "env"], [])
