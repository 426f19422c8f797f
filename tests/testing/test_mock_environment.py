import asyncio
import gc

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.wrappers_pb2 import Int32Value, StringValue

from trialyard import ActorStatus, EventType, UsageError
from trialyard.cogment.actor import ActorClass, ActorClassList
from trialyard.testing import ActorInfo, MockEnvironmentSession, SentEvent, SentReward

CAST = [ActorInfo("ana", "player"), ActorInfo("bo", "player")]
ONE, TWO = Int32Value(value=1), Int32Value(value=2)


def mock(implementation, config=None, **options):
    return MockEnvironmentSession("t", config, CAST, implementation, patience=0.01, **options)


async def adder(session):
    total = Int32Value()
    session.start([("*", total)])
    async for event in session.all_events():
        if event.actions:
            total.value += sum(each.action.value for each in event.actions)
            session.add_reward(total.value, 0.5, ["player.*"])
            send = session.end if total.value >= 9 else session.produce_observations
            send([("*", total)])


async def mirror(session):
    """Shows each event that it gets in the next observation."""
    session.start([("*", None)], acting=session.config)
    async for event in session.all_events():
        seen = [(each.tick_id, each.status, each.action) for each in event.actions]
        session.produce_observations([("*", (event.type, seen))])


@pytest.fixture
async def session():
    session = MockEnvironmentSession(
        trial_id="t", environment_config=ONE, actor_infos=CAST, environment_impl=adder
    )
    yield session
    await session.terminate()


async def test_a_trial_from_start_to_end(session):
    assert (session.config, session.get_trial_id()) == (ONE, "t")
    assert session.get_active_actors() == CAST
    first = await session.receive_events()
    assert first == (0, False, [("*", Int32Value())], [], [], None)
    assert SentEvent._fields == ("tick_id", "done", "observations", "rewards", "messages", "error")

    session.send_events(actions=[ONE, TWO])
    second = await session.receive_events()
    assert second.rewards == [SentReward(3, 0.5, ["player.*"], -1, None)]
    assert (session.get_tick_id(), session.is_trial_over()) == (2, False)
    assert first.observations == [("*", Int32Value())], "a later change must not reach it"

    session.send_events(EventType.ACTIVE, [ONE, Int32Value(value=5)])
    last = await session.receive_events()
    assert (last.tick_id, last.done, last.acting, session.is_trial_over()) == (2, True, [], True)
    assert (last.terminated["bo"], last.truncated["bo"]) == (True, False)
    with pytest.raises(RuntimeError, match="Its trial is over"):
        await session.receive_events()


async def test_events_sent_ahead_arrive_one_tick_at_a_time(session):
    action = Int32Value(value=1)
    session.send_events(actions=[action, action])
    session.send_events(etype=EventType.ENDING, actions=[action, action])
    action.value = 100
    events = [await session.receive_events() for _ in range(3)]
    assert [(each.done, each.observed["bo"].value) for each in events] == [
        (False, 0),
        (False, 2),
        (True, 4),
    ]
    assert (events[2].terminated["bo"], events[2].truncated["bo"]) == (False, True)


async def test_what_the_environment_sees_of_actions():
    async with mock(mirror, ["bo"]) as session:
        await session.receive_events()
        session.send_events(actions={"bo": (1, "a")})
        session.send_events(actions=[None, {"x": 1}])
        session.send_events(EventType.ENDING)
        seen = [(await session.receive_events()).observed["ana"] for _ in range(3)]
    assert seen == [
        (EventType.ACTIVE, [(0, ActorStatus.IDLE, None), (0, ActorStatus.ACTIVE, (1, "a"))]),
        (EventType.ACTIVE, [(1, ActorStatus.UNAVAILABLE, None), (1, ActorStatus.ACTIVE, {"x": 1})]),
        (EventType.ENDING, []),
    ]


async def test_a_message_from_a_private_pool_comes_back():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorProto(name="x.proto", message_type=[{"name": "X"}]))
    private = message_factory.GetMessageClass(pool.FindMessageTypeByName("X"))
    async with mock(mirror) as session:
        await session.receive_events()
        session.send_events(actions=[private(), private()])
        _, seen = (await session.receive_events()).observed["ana"]
    assert type(seen[0][2]) is private


async def test_final_ends_the_event_loop():
    types = []

    async def environment(session):
        session.start([("*", ONE)])
        types.extend([event.type async for event in session.all_events()])

    async with mock(environment) as session:
        await session.receive_events()
        session.send_events(EventType.FINAL)
        with pytest.raises(RuntimeError, match="returned"):
            await session.receive_events()
    assert types == [EventType.FINAL]


async def test_turns_info_dismissals_state_and_messages():
    async def environment(session):
        session.start()
        session.produce_observations(
            iter([("ana", session.config.word)]),
            acting=["ana"],
            info={"*": {"seed": session.seed}},
            choices={"ana": {"value": range(2)}},
        )
        session.set_state("first")
        async for event in session.all_events():
            for message in event.messages:
                session.send_message(StringValue(value=message.sender_name), ["*"])
            if event.actions:
                session.dismiss("bo", "bye", truncated=True)
                session.set_state(TWO)
                session.produce_observations([("*", "on")])

    async with mock(environment, {"word": "hi"}, seed=7) as session:
        first = await session.receive_events()
        session.send_message(ONE, sender="bo")
        session.send_events(actions={"ana": ONE})
        second = await session.receive_events()
    assert (first.tick_id, first.observations) == (0, [("ana", "hi")])
    assert (first.acting, first.state, first.info["bo"]) == (["ana"], "first", {"seed": 7})
    assert first.choices == {"ana": {"value": [0, 1]}}
    assert (second.dismissed, second.truncated, second.state) == (["bo"], {"bo": True}, TWO)
    assert second.observed == {"ana": "on", "bo": "bye"}
    assert second.messages == [(StringValue(value="bo"), ["*"])]


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ([ONE], "one action for each of ana, bo"),
        (ONE, "a list of actions"),
        ({"anna": ONE}, 'Did you mean "ana"'),
        ({"ana": ONE}, r"tick 0 asks \['ana', 'bo'\]"),
        ([ONE, StringValue()], 'bad action for "bo"'),
    ],
)
async def test_bad_actions_are_refused(actions, complaint):
    async with mock(adder, actor_classes={"player": (Int32Value, Int32Value)}) as session:
        await session.receive_events()
        with pytest.raises(UsageError, match=complaint):
            session.send_events(actions=actions)


async def test_bad_actions_sent_ahead_are_reported_on_reading():
    async with mock(adder) as session:
        session.send_events(actions={"ana": ONE})
        await session.receive_events()
        with pytest.raises(UsageError, match="asks"):
            await session.receive_events()


async def test_cogment_classes_check_observations():
    player = ActorClass("player", None, action_space=Int32Value, observation_space=StringValue)
    session = mock(adder, actor_classes=ActorClassList(player))
    with pytest.raises(RuntimeError, match=r"Expected a google\.protobuf\.StringValue") as raised:
        await session.receive_events()
    assert isinstance(raised.value.__cause__, UsageError)


async def crasher(session):
    session.start([("*", ONE)])
    raise KeyError("lost")


async def test_a_crash_comes_after_what_was_sent_and_leaves_no_noise(caplog):
    session = mock(crasher)
    assert (await session.receive_events()).error is None
    for _ in range(2):
        with pytest.raises(RuntimeError, match="KeyError") as raised:
            await session.receive_events()
        assert isinstance(raised.value.__cause__, KeyError)
        await session.terminate()
    del session, raised
    gc.collect()
    assert not caplog.records


async def test_leaving_the_block_reports_an_unseen_crash():
    with pytest.raises(RuntimeError, match="KeyError"):
        async with mock(crasher) as session:
            await session.receive_events()


async def test_waiting_on_each_other_is_an_error_that_the_test_survives():
    async with mock(adder) as session:
        await session.receive_events()
        with pytest.raises(RuntimeError, match="waiting for an event"):
            await session.receive_events()
        session.send_events(actions=[ONE, ONE])
        assert (await session.receive_events()).tick_id == 1


async def test_busy_code_is_not_taken_for_stuck():
    async def slow(session):
        await asyncio.sleep(0.03)
        session.start([("*", await asyncio.to_thread(int, "3"))])

    async with mock(slow) as session:
        assert (await session.receive_events()).observations == [("*", 3)]


async def test_terminate_cancels_and_waits():
    steps = []

    async def stubborn(session):
        session.start([("*", ONE)])
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            steps.append("cancelled")
        steps.extend([event async for event in session.all_events()])

    session = mock(stubborn)
    await session.receive_events()
    await session.terminate()
    assert steps == ["cancelled"]
    assert session.is_trial_over()


def test_it_needs_a_running_loop():
    with pytest.raises(UsageError, match=r"asyncio\.run"):
        mock(adder)


async def test_a_state_set_before_start_is_that_of_the_first_tick():
    async def environment(session):
        session.set_state("dealt")
        await adder(session)

    async with mock(environment) as session:
        assert (await session.receive_events()).state == "dealt"
