"""Pace and signals."""

from arena_pb2 import Move, Sight
from arena_scripts import action_sets, events, everyone, flag, mute, note, raise_flag, turns

from trialyard import EventType, Signal

NEWS = Signal("Storm <b>warning</b>\0 ⛈", "radio", {"level": 3, "map": [b"\xff", None]})


async def listening_world(session):
    session.start(everyone(0))
    async for event in events(session):
        if event.actions:
            tick = event.actions[0].tick_id
            note(session, event.signals)
            session.add_reward(tick, 1, ["*"])
            session.produce_observations(everyone(tick + 1))


async def listener(session):
    session.start()
    async for event in events(session):
        if event.signals:
            note(session, ((event.observation or event.view).tick_id, event.signals))
        if event.observation and event.type is EventType.ACTIVE:
            session.do_action(Move(number=len(event.signals)))


async def test_signals_reach_their_addressees_and_the_environment(stage, link):
    parts = {"ana": listener, "bo": listener}
    play = await stage.start(listening_world, tick_interval="manual", max_ticks=3, **parts)
    await play.trial.tick()
    reaction = await play.trial.signal([NEWS, "more"], to=["bo"])
    await play.trial.tick("for all")
    await play.end()
    assert (play.result.outcome, play.result.ticks, play.warnings) == ("truncated", 3, [])
    assert (reaction["tick"], reaction["rewards"]) == (1, {"ana": 1, "bo": 1})
    assert reaction["actions"] == {"bo": {"number": 0 if link == "cogment" else 2, "bulk": ""}}
    heard = [(await play.seen_by(name)).notes for name in ("ana", "bo", "env")]
    private, public = [NEWS, Signal("more")], [Signal("for all")]
    if link == "cogment":
        assert heard == [[], [], [[], [], []]]
        assert "signals" in play.result.warnings[0]
    else:
        assert heard == [[(2, public)], [(1, private), (2, public)], [[], private, public]]


async def leaves_bo_out_then_shows_it(session):
    session.start([("ana", Sight())], acting=["ana"])
    async for event in events(session):
        if event.actions:
            session.produce_observations(everyone(1), acting=["ana"])


async def test_a_signal_changes_nobodys_turn_and_comes_with_the_next_view(stage, link):
    play = await stage.start(
        leaves_bo_out_then_shows_it, tick_interval="manual", max_ticks=2, bo=listener
    )
    assert (await play.trial.signal("psst", to=["bo"]))["actions"] == {}
    await play.trial.tick()
    await play.end()
    expected = [] if link == "cogment" else [(1, [Signal("psst")])]
    assert (await play.seen_by("bo")).notes == expected


async def test_a_late_actor_gets_its_default_and_stays_in_the_trial(stage):
    settings = {"actors.bo.default_action": {"number": 7}}
    play = await stage.play(tick_interval=0.02, max_ticks=3, ana=mute, bo=mute, settings=settings)
    assert play.result.outcome == "truncated"
    seen = (await play.seen_by("env")).only("actions")
    assert seen == [(tick, ["UNAVAILABLE", 7]) for tick in range(3)]
    assert ["three ticks in a row" in text for text in play.warnings] == [True, True]
    bo = (await play.trial.diagnostics())["bo"]
    assert (bo["timeouts"], bo["defaults_used"], bo["latency"]["p50"]) == (3, 3, None)


async def busy_at_first(session):
    async for seen in turns(session):
        if seen.tick_id == 0:
            await flag(session, "go on")
        session.do_action(Move(number=10 + seen.tick_id))


async def pauses_after_one(session):
    session.start(everyone(0))
    async for tick in action_sets(session):
        raise_flag(session, "stepped")
        await flag(session, "paced")
        session.produce_observations(everyone(tick + 1))


async def test_a_late_action_is_not_taken_for_the_next(stage):
    play = await stage.start(pauses_after_one, tick_interval=0.01, max_ticks=2, bo=busy_at_first)
    await play.flag("stepped")
    await play.trial.set_pace(None)
    play.raise_flag("paced")
    play.raise_flag("go on")
    await play.end()
    seen = (await play.seen_by("env")).only("actions")
    assert [moves[1] for _, moves in seen] == ["UNAVAILABLE", 11]
    assert play.warnings == []
