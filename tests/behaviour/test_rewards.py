"""Rewards and messages."""

import pytest
from arena_pb2 import Move, Note, Sight
from arena_scripts import action_sets, ends_at_once, events, everyone, mute, note, turns

import trialyard


async def rewards_each_target(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        targets = ["*", "player.*", "judge.cy", "ana", "plain.*"]
        for power, target in enumerate(targets):
            session.add_reward(10**power, 1, [target])
        session.end(everyone(1))


async def test_rewards_reach_their_targets_just_before_the_next_observation(stage):
    play = await stage.play(rewards_each_target, "trio")
    assert play.result.returns == {"ana": 1011, "bo": 11, "cy": 101}
    for name, total in play.result.returns.items():
        seen = await play.seen_by(name)
        assert seen.events[1:] == [("reward", 0, total), ("observation", 1, 1), ("final",)]
        assert seen.types == ["ACTIVE", "ACTIVE", "ENDING", "FINAL"]


async def penalises(session):
    session.start(everyone(0))
    async for _ in action_sets(session):
        session.add_reward(-0.1, 1, ["ana"], user_data=Note(text="foul"))
        session.add_reward(50, 0, ["ana"])
        session.end(everyone(1))


async def praises(session):
    async for _ in turns(session):
        session.add_reward(1, 1, ["ana"])
        session.do_action(Move())


async def inspects_rewards(session):
    session.start()
    async for event in events(session):
        if event.observation:
            session.do_action(Move())
        for reward in event.rewards:
            sources = [
                (each.sender_name, each.confidence, Note.FromString(each.user_data.value).text)
                for each in reward.all_sources()
            ]
            note(session, (reward.receiver_name, reward.value, reward.total, sources))


async def test_the_rewards_of_a_tick_merge_into_one(stage, link):
    play = await stage.play(penalises, ana=inspects_rewards, bo=praises)
    [(receiver, value, total, sources)] = (await play.seen_by("ana")).notes
    assert receiver == "ana"
    assert sources == [("bo", 1, ""), ("env", 1, "foul"), ("env", 0, "")]
    assert value == pytest.approx(0.45)
    penalty = -0.10000000149011612 if link == "cogment" else -0.1  # the nearest float32
    assert total == play.result.returns["ana"] == 1 + penalty


async def rewards_across_ticks(session):
    session.start()
    session.add_reward(1, 1, ["ana"])
    session.produce_observations(everyone(0))
    async for tick in action_sets(session):
        if tick == 2:
            session.add_reward(2, 1, ["ana"])
            session.add_reward(4, 1, ["ana"], tick_id=1)
            session.add_reward(8, 0.5, ["ana"], tick_id=0)
            session.add_reward(16, 1, ["ana"], tick_id=2)
            session.add_reward(1000, 1, ["ana"], tick_id=3)
        session.produce_observations(everyone(tick + 1))
        if tick == 2:
            session.add_reward(32, 1, ["ana"])


async def test_each_reward_keeps_its_tick_and_a_future_one_is_dropped(stage):
    play = await stage.play(rewards_across_ticks, max_ticks=4)
    assert (await play.seen_by("ana")).events == [
        ("reward", 0, 1),
        *[("observation", tick, tick) for tick in range(3)],
        ("reward", 0, 4),
        ("reward", 1, 4),
        ("reward", 2, 18),
        ("observation", 3, 3),
        ("reward", 3, 32),
        ("observation", 4, 4),
        ("final",),
    ]
    assert play.result.returns == {"ana": 59, "bo": 0}
    [warning] = play.warnings
    assert "tick 3" in warning


async def rewards_first(session):
    session.start()
    session.produce_observations(everyone(0))
    session.add_reward(3, 1, ["bo"])
    session.send_message(Note(text="rewarded"), ["ana"])
    async for _ in events(session):
        pass


async def crashes_on_a_message(session):
    session.start()
    async for event in events(session):
        assert not event.messages


async def test_a_reward_pending_at_a_hard_end_counts_but_is_not_delivered(stage):
    play = await stage.start(rewards_first, ana=crashes_on_a_message, bo=mute)
    await play.seen_by("ana")
    play.trial.stop(hard=True)
    assert (await play.end()).returns == {"ana": 0, "bo": 3}
    assert (await play.seen_by("bo")).only("reward") == []


async def has_the_last_word(session):
    session.start(auto_done_sending=False)
    async for event in events(session):
        if event.observation and event.type is trialyard.EventType.ENDING:
            session.add_reward(5, 1, ["ana"])
            session.sending_done()
        elif event.observation:
            session.do_action(Move())


async def test_a_reward_after_the_last_observations_still_arrives(stage):
    play = await stage.play(ends_at_once, bo=has_the_last_word)
    assert play.result.returns["ana"] == 5
    assert (await play.seen_by("ana")).events[-2:] == [("reward", 1, 5), ("final",)]


async def chats(session):
    async for seen in turns(session):
        if seen.tick_id == 1:
            for target in ("*", "judge.*", "env", "player.bo"):
                session.send_message(Note(text=target), [target])
        session.do_action(Move())


async def test_messages_reach_their_targets_in_order(stage):
    play = await stage.play(scenario="trio", ana=chats, max_ticks=2)
    expected = {"ana": ["*"], "bo": ["*", "player.bo"], "cy": ["*", "judge.*"], "env": ["env"]}
    for name, texts in expected.items():
        messages = (await play.seen_by(name)).only("message")
        assert messages == [(1, "ana", name, text) for text in texts]


async def changes_what_it_sent(session):
    sight, word, info = Sight(number=1), Note(text="sent"), {"list": [1]}
    session.start([("*", sight)], info={"*": info})
    session.send_message(word, ["*"])
    sight.number, word.text = 99, "changed"
    info["list"].append(99)
    async for _ in action_sets(session):
        session.end(everyone(2))


async def changes_what_it_holds(session):
    async for seen in turns(session):
        note(session, list(seen.info.get("list", [1])))
        move = Move(number=seen.observation.number)
        session.do_action(move)
        move.number = seen.observation.number = 99
        seen.info.get("list", []).append(99)


async def test_changing_a_message_afterwards_changes_it_for_nobody_else(stage):
    vandal = changes_what_it_holds
    play = await stage.play(changes_what_it_sent, ana=vandal, bo=vandal)
    assert (await play.seen_by("env")).only("actions") == [(0, [1, 1])]
    bo = await play.seen_by("bo")
    assert (bo.only("message"), bo.notes) == ([(0, "env", "bo", "sent")], [[1]])
