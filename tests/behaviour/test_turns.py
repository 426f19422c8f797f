"""Turns, views, dismissals, info, choices and policies."""

import pytest
from arena_pb2 import Move, Note, Sight
from arena_scripts import action_sets, events, everyone, flag, note, raise_flag, turns, until


async def alternates(session):
    session.start(everyone(0), acting=["ana"])
    async for tick in action_sets(session):
        session.add_reward(tick + 1, 1, ["bo"])
        if tick == 0:
            session.produce_observations([("ana", Sight(number=1))], acting=["ana"])
        elif tick == 1:
            session.produce_observations(everyone(2), acting=[])
        elif tick == 2:
            session.produce_observations(everyone(3), acting=["bo"])
        else:
            session.end(everyone(4))


async def test_only_those_asked_act_and_the_others_may_get_views(stage, link):
    play = await stage.play(alternates)
    assert (play.result.outcome, play.result.ticks, play.warnings) == ("finished", 4, [])
    assert (await play.seen_by("env")).only("actions") == [
        (0, [0, "IDLE"]),
        (1, [1, "IDLE"]),
        (2, ["IDLE", "IDLE"]),
        (3, ["IDLE", 3]),
    ]
    expected = [
        ("view", 0, 0),
        ("reward", 0, 1),
        ("reward", 1, 2),
        ("view", 2, 2),
        ("reward", 2, 3),
        ("observation", 3, 3),
        ("reward", 3, 4),
        ("observation", 4, 4),
        ("final",),
    ]
    if link == "cogment":
        expected = [event for event in expected if event[0] != "view"]
    assert (await play.seen_by("bo")).events == expected


async def dismisses_bo(session):
    session.start(everyone(0))
    async for tick in action_sets(session):
        if tick == 0:
            session.add_reward(1, 1, ["*"])
            session.dismiss("bo", Sight(number=77), truncated=session.config.case == "truncated")
            await flag(session, "bo.record")
            session.produce_observations(everyone(1))
        else:
            session.add_reward(10, 1, ["*", "player.*"])
            session.add_reward(100, 1, ["bo"])
            session.end(everyone(2))


@pytest.mark.parametrize("outcome", ["finished", "truncated"])
async def test_a_dismissed_actor_leaves_at_once_and_keeps_its_index(stage, outcome):
    play = await stage.play(dismisses_bo, case=outcome)
    assert (play.result.outcome, play.warnings) == ("finished", [])
    assert play.result.returns == {"ana": 21, "bo": 101}
    assert (await play.seen_by("env")).only("actions") == [(0, [0, 0]), (1, [1, "IDLE"])]
    bo = await play.seen_by("bo")
    assert bo.events[1:] == [("reward", 0, 1), ("observation", 1, 77), ("final",)]
    assert bo.types[-2:] == ["ENDING", "FINAL"]
    assert (bo.outcome, bo.flags) == (outcome, (outcome == "finished", outcome == "truncated"))


async def gives_side_data(session):
    info = {"*": {"round": 1}, "bo": {"secret": [0.5, None]}}
    session.start(everyone(0), info=info, choices={"ana": {"number": range(1, 3)}})
    session.set_state({"deck": [1, 2]})
    async for _ in action_sets(session):
        session.produce_observations(everyone(1))


async def notes_side_data(session):
    async for seen in turns(session):
        note(session, (seen.info, seen.choices))
        session.do_action(Move(), info={"log_probability": -1.5})


async def test_info_and_choices_come_with_one_observation(stage, link):
    play = await stage.play(gives_side_data, ana=notes_side_data, bo=notes_side_data, max_ticks=2)
    ana, bo, nothing = (await play.seen_by("ana")).notes, (await play.seen_by("bo")).notes, ({}, {})
    if link == "cogment":
        assert ana == bo == [nothing, nothing]
        [warning] = play.result.warnings
        assert "info, choices" in warning
    else:
        assert ana == [({"round": 1}, {"number": [1, 2]}), nothing]
        assert bo == [({"round": 1, "secret": [0.5, None]}, {}), nothing]


async def outruns_bo(session):
    session.start(everyone(0))
    async for tick in action_sets(session):
        session.add_reward(1, 1, ["bo"])
        session.send_message(Note(text=str(tick)), ["bo"])
        session.produce_observations(everyone(tick + 1), acting=["ana"] if tick == 0 else None)


async def reads_only_at_the_end(session):
    session.start()
    await until(lambda: session.get_tick_id() == 3)
    async for _ in events(session):
        pass


async def test_an_unread_observation_is_replaced_but_nothing_else_is(stage, link):
    settings = {"actors.bo.optional": True, "actors.bo.response_timeout": 0.05}
    play = await stage.play(outruns_bo, bo=reads_only_at_the_end, max_ticks=3, settings=settings)
    bo = await play.seen_by("bo")
    assert bo.only("observation") == [(3, 3)]
    assert bo.only("view") == ([] if link == "cogment" else [(1, 1)])
    assert bo.only("reward") == [(0, 1), (1, 1), (2, 1)]
    assert [message[-1] for message in bo.only("message")] == ["0", "1", "2"]


async def test_policies_may_be_sync_or_async_and_return_info(stage):
    play = await stage.play(ana="doubler", bo="async_doubler", max_ticks=3)
    assert (await play.seen_by("env")).only("actions") == [(0, [0, 0]), (1, [2, 2]), (2, [4, 4])]


async def keeps_bo_waiting(session):
    session.start(everyone(0))
    async for tick in action_sets(session):
        session.add_reward(tick + 1, 1, ["bo"])
        if tick == 0:
            session.send_message(Note(), ["bo"])
            session.produce_observations(everyone(1), acting=["ana"])
        elif tick == 1:
            side = {"info": {"bo": {"a": 1}}, "choices": {"bo": {"number": [0]}}}
            session.produce_observations(everyone(2), **side)
        else:
            session.end(everyone(3))


async def test_a_policy_finds_all_that_came_since_its_last_action(stage, link):
    quiet = {"reward": 0, "views": [], "senders": [], "info": {}, "choices": {}}
    carried = {"views": [1], "info": {"a": 1}, "choices": {"number": [0]}}
    for _ in range(2):  # memory lasts for one trial
        play = await stage.play(keeps_bo_waiting, bo="diarist")
        assert await play.seen_by("bo") == [
            quiet | {"number": 0},
            quiet
            | {"number": 2, "reward": 3, "senders": ["env"]}
            | ({} if link == "cogment" else carried),
            quiet | {"number": 3, "reward": 3},
        ]


async def test_a_policy_that_returns_nothing_fails(stage):
    play = await stage.play(bo="forgetful")
    assert play.failure == ("bo", 0, "code")
    assert "arena.Move" in play.result.error.message


async def unblocks(session):
    async for _ in turns(session):
        await flag(session, "blocking")
        raise_flag(session, "the loop ran")
        session.do_action(Move())


async def test_a_blocking_policy_leaves_the_loop_free(stage):
    play = await stage.play(ana="blocker", bo=unblocks, max_ticks=1)
    assert (await play.seen_by("env")).only("actions") == [(0, [1, 0])]
