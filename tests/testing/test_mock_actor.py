import pytest
from google.protobuf.wrappers_pb2 import Int32Value, StringValue

import trialyard
from trialyard.testing import ActorInfo, MockActorSession

HELLO = StringValue(value="hello")


def remember_the_end(observation, session):
    session.memory["end"] = (observation, session.reward, session.outcome, session.truncated)


@trialyard.policy(on_end=remember_the_end)
def reporter(observation, session):
    report = {
        "reward": session.reward,
        "views": [view.observation for view in session.views],
        "senders": [message.sender_name for message in session.messages],
        "choices": session.choices,
    }
    return report, session.info


async def test_a_policy_sees_all_that_came_since_its_last_action():
    async with MockActorSession(reporter) as session:
        await session.observe(0)
        session.reward(1.0)
        session.reward(-1.0, 0.25, tick=0)
        await session.view("look")
        session.send_message(HELLO, sender="bo")
        action = await session.observe(1, info={"a": 1}, choices={"move": range(2)})
        assert action == {
            "reward": 0.75,
            "views": ["look"],
            "senders": ["bo"],
            "choices": {"move": [0, 1]},
        }
        assert (session.action_info, session.get_tick_id()) == ({"a": 1}, 3)

        session.reward(2.0)
        await session.end("bye", truncated=True)
        assert session.memory == {"end": ("bye", 2.0, "truncated", True)}
        assert session.is_trial_over()
        with pytest.raises(RuntimeError, match="Its trial is over"):
            await session.observe(2)


async def talker(session):
    session.start()
    async for event in session.all_events():
        if event.observation:
            session.send_message(HELLO, [session.config], to_environment=True)
            session.add_reward(1.0, 1.0, [session.config])
            session.do_action(Int32Value(value=session.seed))


async def test_what_a_coroutine_sends():
    async with MockActorSession(talker, "bo", seed=5) as session:
        assert await session.observe(HELLO) == Int32Value(value=5)
    assert session.messages == [(HELLO, ["bo", "env"])]
    assert session.rewards == [(1.0, 1.0, ["bo"], -1, None)]


async def test_a_cast_checks_targets():
    cast = [ActorInfo("ana", "player"), ActorInfo("bo", "player")]
    async with MockActorSession(talker, "bob", actor_infos=cast) as session:
        with pytest.raises(RuntimeError, match='Did you mean "bo"'):
            await session.observe(HELLO)


async def test_classes_check_both_directions():
    classes = {"player": (StringValue, StringValue)}
    async with MockActorSession(talker, "bo", actor_classes=classes) as session:
        with pytest.raises(trialyard.UsageError, match="Expected"):
            await session.observe(Int32Value())
        with pytest.raises(RuntimeError, match="Expected"):
            await session.observe(HELLO)


async def test_an_actor_that_never_acts_is_an_error():
    async def silent(session):
        session.start()
        async for _ in session.all_events():
            pass

    async with MockActorSession(silent, patience=0.01) as session:
        with pytest.raises(RuntimeError, match="do_action"):
            await session.observe(HELLO)


async def test_a_crash_after_acting_is_not_hidden():
    async def eager(session):
        session.start()
        async for _ in session.all_events():
            session.do_action(1)
            session.do_action(2)

    async with MockActorSession(eager) as session:
        with pytest.raises(RuntimeError, match="twice"):
            await session.observe(HELLO)


async def test_a_reward_cannot_be_for_the_future():
    async with MockActorSession(reporter) as session:
        with pytest.raises(trialyard.UsageError, match="latest, 0"):
            session.reward(1.0, tick=1)
