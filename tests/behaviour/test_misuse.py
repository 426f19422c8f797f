"""Misuse raises in the caller's code and sends nothing. What Cogment programs rely on is let by."""

from math import inf, nan

from arena_pb2 import Move, Note, Sight
from arena_scripts import action_sets, ends_at_once, events, everyone, note, turns

import trialyard


def attempt(session, words, call, *arguments, **keywords):
    """Note what went amiss, if the call does not raise with these words."""
    try:
        call(*arguments, **keywords)
    except trialyard.UsageError as error:
        note(session, "raised" if words in str(error) else f"{words!r} is not in {error}")
    else:
        note(session, f"{call.__name__}{arguments} did not raise")


def misuse_before_start(session):
    attempt(session, "start()", session.add_reward, 1, 1, ["ana"])
    attempt(session, "start()", session.send_message, Note(), ["ana"])


def misuse_sending(session):
    attempt(session, "twice", session.start)
    for value in (nan, inf, "1", None):
        attempt(session, "finite", session.add_reward, value, 1, ["ana"])
    attempt(session, "finite", session.add_reward, 1, nan, ["ana"])
    attempt(session, '["ana"]', session.add_reward, 1, 1, "ana")
    attempt(session, '["ana"]', session.send_message, Note(), "ana")
    attempt(session, "protobuf message", session.send_message, "hello", ["ana"])
    attempt(session, "auto_done_sending", session.sending_done)


async def careless_environment(session):
    misuse_before_start(session)
    attempt(session, "start()", session.produce_observations, everyone(0))
    attempt(session, "start()", session.end, everyone(0))
    attempt(session, "arena.Sight", session.start, [("*", Move())])
    session.start(everyone(0))
    async for _ in action_sets(session):
        misuse_sending(session)
        produce = session.produce_observations
        attempt(session, "arena.Sight", produce, [("*", Move())])
        attempt(session, '"bo"', produce, [("ana", Sight())])
        attempt(session, "two observations", produce, [("*", Sight()), ("bo", Sight())])
        attempt(session, "pairs", produce, {"*": Sight()})
        attempt(session, 'Did you mean "ana"', produce, [*everyone(0), ("anna", Sight())])
        attempt(session, '["ana"]', produce, everyone(0), acting="ana")
        attempt(session, 'Did you mean "ana"', produce, everyone(0), acting=["anna"])
        attempt(session, '"bo"', produce, [("ana", Sight())], acting=["bo"])
        attempt(session, "matches nobody", produce, everyone(0), info={"zed": {"a": 1}})
        attempt(session, "keyed by target", produce, everyone(0), info={"round": 1})
        attempt(session, "list", produce, everyone(0), choices={"*": {"number": 1}})
        attempt(session, "matches nobody", session.add_reward, 1, 1, ["ana", "zed"])
        attempt(session, "environment", session.add_reward, 1, 1, ["env"])
        attempt(session, "matches nobody", session.send_message, Note(), ["ana", "zed"])
        attempt(session, "zed", session.dismiss, "zed", Sight())
        attempt(session, "arena.Sight", session.dismiss, "bo", Move())
        attempt(session, "matches nobody", session.end, everyone(1), truncated={"zed": True})
        attempt(session, "10,000", session.add_reward, 1, 1, ["ana"] * 10_001)
        session.end(everyone(1))


async def careless_actor(session):
    misuse_before_start(session)
    attempt(session, "start()", session.do_action, Move())
    async for _ in turns(session):
        misuse_sending(session)
        attempt(session, "arena.Move", session.do_action, Sight())
        attempt(session, "dict", session.do_action, Move(), info=[1])
        session.do_action(Move(number=1))
        attempt(session, "twice", session.do_action, Move(number=2))


async def test_misuse_raises_and_leaves_the_trial_intact(stage):
    play = await stage.play(careless_environment, bo=careless_actor)
    assert (play.result.outcome, play.result.error, play.warnings) == ("finished", None, [])
    environment = await play.seen_by("env")
    assert set(environment.notes) == set((await play.seen_by("bo")).notes) == {"raised"}
    assert environment.only("actions") == [(0, [0, 1])]
    expected = [("observation", 0, 0), ("observation", 1, 1), ("final",)]
    assert (await play.seen_by("ana")).events == expected


async def names_a_stranger(session):
    async for _ in turns(session):
        attempt(session, "matches nobody", session.add_reward, 1, 1, ["zed"])
        session.do_action(Move())


async def test_an_unknown_name_raises_where_the_session_knows_the_cast(stage, link):
    play = await stage.play(ends_at_once, bo=names_a_stranger)
    assert (play.result.outcome, play.result.returns) == ("finished", {"ana": 0, "bo": 0})
    if link == "cogment":
        [warning] = play.warnings
        assert '"zed"' in warning
    else:
        assert (await play.seen_by("bo")).notes == ["raised"]


def send_everything(session):
    session.add_reward(1, 1, ["*"])
    session.send_message(Note(), ["*"])


async def goes_on_after_end(session):
    session.start(everyone(0))
    async for event in events(session):
        session.end(everyone(1 if event.actions else 2))
        session.produce_observations(everyone(3))
        session.dismiss("bo", Sight())
        session.set_state(1)
        send_everything(session)


async def always_acts(session):
    session.start()
    async for event in events(session):
        session.do_action(Move())
        if event.type is not trialyard.EventType.ACTIVE:
            send_everything(session)


async def test_sends_after_the_end_are_ignored(stage):
    play = await stage.play(goes_on_after_end, bo=always_acts)
    assert (play.result.outcome, play.warnings) == ("finished", [])
    assert play.result.returns == {"ana": 0, "bo": 0}
    expected = [("observation", 0, 0), ("observation", 1, 1), ("final",)]
    assert (await play.seen_by("bo")).events == expected
