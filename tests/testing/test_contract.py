import asyncio
import itertools
from random import Random

import numpy
import pytest
from google.protobuf.struct_pb2 import Value
from google.protobuf.type_pb2 import Field, Type
from google.protobuf.wrappers_pb2 import Int32Value

from trialyard import EventType, UsageError
from trialyard._spaces.sampling import random_action
from trialyard._spaces.space import VALUE, message_space
from trialyard.testing import ActorInfo, check_environment

CAST = [ActorInfo("ana", "player"), ActorInfo("bo", "player")]
CLASSES = {"player": (None, Int32Value)}
counter = itertools.count()


async def turns(session):
    flaw = session.config

    def turn(tick):
        name = CAST[tick % 2].actor_name
        return {"acting": [name], "choices": {name: {"value": [7, 8]}}}

    session.start([("*", numpy.full(2, numpy.nan))], **turn(0))
    async for event in session.all_events():
        if not event.actions or (flaw == "deaf" and event.type is EventType.ENDING):
            continue
        tick = session.get_tick_id()
        assert event.actions[tick % 2].action.value in (7, 8)
        assert event.actions[1 - tick % 2].action is None
        if flaw == "hang":
            await asyncio.Event().wait()
        session.add_reward(next(counter) if flaw == "global" else session.rng.random(), 1, ["*"])
        observation = Int32Value() if flaw == "type" else tick
        send = session.end if tick == 4 else session.produce_observations
        send([("*", observation)], **turn(tick + 1))
    if flaw == "cleanup":
        raise OSError("no disk")


@pytest.mark.parametrize(("max_ticks", "sets"), [(100, 6), (3, 4)])
async def test_a_sound_environment_passes(max_ticks, sets):
    events = await check_environment(turns, CAST, CLASSES, max_ticks=max_ticks)
    assert [event.done for event in events] == [False] * (sets - 1) + [True]


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [
        ("deaf", "given the ENDING actions .* waiting for an event"),
        ("global", "differ in `rewards` at tick 1"),
        ("type", 'At tick 0, .* bad observation for "ana"'),
        ("cleanup", "After the last observations: .* no disk"),
        ("hang", "still busy"),
    ],
)
async def test_each_flaw_is_named(flaw, complaint):
    with pytest.raises(AssertionError, match=complaint):
        await check_environment(turns, CAST, CLASSES, flaw, timeout=0.01 if flaw == "hang" else 30)


async def test_an_environment_must_start():
    async def idle(session):
        pass

    with pytest.raises(AssertionError, match=r"At the start: .* returned"):
        await check_environment(idle, CAST, CLASSES)


def draw(space, choices):
    rng = Random(0)
    return [random_action(space, choices, rng) for _ in range(200)]


def test_random_messages_keep_to_choices_and_vary_elsewhere():
    choices = {"kind": ["TYPE_BOOL", Field.TYPE_BYTES], "number": []}
    fields = draw(message_space(Field), choices)
    assert fields == draw(message_space(Field), choices)
    assert {field.kind for field in fields} == {Field.TYPE_BOOL, Field.TYPE_BYTES}
    assert {field.number for field in fields} == {0}
    assert {field.cardinality for field in fields} == {1, 2, 3}


def test_choices_reach_nested_repeated_and_oneof_fields():
    nested = draw(message_space(Type), {"source_context.file_name": ["a"], "oneofs": ["b"]})[0]
    assert (nested.source_context.file_name, nested.oneofs) == ("a", ["b"])
    values = draw(message_space(Value), {"string_value": ["a"]})
    assert {value.WhichOneof("kind") for value in values} == {"string_value"}


def test_random_plain_values():
    assert set(draw(VALUE, {"": [0, 4]})) == {0, 4}
    assert draw(VALUE, {"move": ["up"]})[0] == {"move": "up"}


@pytest.mark.parametrize(
    ("choices", "complaint"), [({"valu": [1]}, 'mean "value"'), ({"value": ["a"]}, "does not fit")]
)
def test_choices_that_do_not_fit(choices, complaint):
    with pytest.raises(UsageError, match=complaint):
        draw(message_space(Int32Value), choices)
