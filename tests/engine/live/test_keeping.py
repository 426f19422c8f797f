"""What is kept of a live trial: in memory, in its record, and for replays and forks."""

import asyncio
import gc

import pytest

import trialyard
from engine.live.conftest import NEWSROOM
from trialyard.testing import ActorInfo, MockActorSession, MockEnvironmentSession


async def test_what_a_caller_is_given_is_what_the_record_holds(here):
    trial = await here.start()
    items = [await trial.tick(news) for news in ("a", [], "dismiss", "bonus", "end")]
    result = await trial
    history = [tick.to_json() for tick in result.history()]
    assert items[1:] == history[1:5]
    assert await trial.reactions() == result.reactions()
    assert [each["tick"] for each in result.reactions()] == [0, 2, 3, 4]
    assert result.reactions()[0]["rewards"] == {"ana": 11, "bo": 1}


async def test_nothing_grows_with_the_ticks():
    async def objects_after(ticks):
        for _ in range(ticks):
            await trial.signal("news")
        gc.collect()
        return len(gc.get_objects())

    async with trialyard.Orchestrator(NEWSROOM, record=False) as yard:
        trial = await yard.start()
        before = await objects_after(1_100)
        assert await objects_after(1_000) - before < 500
        assert [each["tick"] for each in await trial.reactions()] == list(range(1_100, 2_100))
        assert (await trial.diagnostics())["ana"]["latency"]["samples"] == 200


async def test_a_server_keeps_the_diagnostics_of_trials_that_ended_long_ago():
    async with (
        trialyard.Orchestrator(NEWSROOM, record=False) as server,
        trialyard.Orchestrator(url=await server.serve()) as client,
    ):
        trial = await client.start(max_ticks=2, tick_interval=0)
        await trial
        async for _ in server.run(trials=100, max_ticks=1, tick_interval=0):
            pass
        assert (await trial.diagnostics())["ana"]["latency"]["samples"] == 2
        with pytest.raises(trialyard.UsageError, match="Read its record"):
            await trial.reactions()


async def test_a_caller_that_gives_up_takes_no_tick_from_another(here):
    trial = await here.start()
    first = asyncio.create_task(trial.tick("first"))
    await asyncio.sleep(0)
    first.cancel()
    assert (await trial.tick("second"))["actions"]["ana"] == ["second"]


def heard(result):
    return [(each["tick"], text) for each in result.reactions() for text in each["actions"]["ana"]]


@pytest.mark.parametrize("at", [0, 2, 3])
async def test_a_fork_hears_the_same_signals_and_then_has_its_parents_pace(here, at):
    parent = await here.start()
    for news in ("a", [], "b", [], "end"):
        await parent.tick(news)
    before = await parent
    fork = await here.start(parent=before.id, at=at)
    reaction = await fork.signal("end")
    after = await fork
    assert after.reactions()[-1] == reaction and reaction["tick"] >= at
    assert heard(after) == [
        *(each for each in heard(before) if each[0] <= at),
        (reaction["tick"], "end"),
    ]
    assert after.ticks == reaction["tick"] + 1 <= at + 2
    assert after.warnings == []


async def test_a_fork_does_not_wait_for_an_actor_that_missed_the_pace(here):
    parent = await (await here.start(actors={"bo": "mute"}, tick_interval=0.01, max_ticks=3))
    fork = await (await here.start(parent=parent.id, at=3, tick_interval=3600))
    assert [tick.statuses["bo"] for tick in fork.history()][:3] == ["unavailable"] * 3


async def test_functions_with_no_project_can_be_paced():
    async def world(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                session.produce_observations([("*", 0)])

    reader = trialyard.policy(lambda _, session: len(session.signals))
    async with trialyard.Orchestrator(record=False) as yard:
        trial = await yard.start(environment=world, actors={"ana": reader}, tick_interval="manual")
        assert (await trial.signal(["a", "b"]))["actions"] == {"ana": 2}
        assert await trial.state() is None


def test_a_blocking_run_refuses_a_trial_that_nothing_could_move():
    with pytest.raises(trialyard.UsageError, match="manual"):
        trialyard.run(project=NEWSROOM, record=False)


async def test_mocks_send_signals():
    trialyard.load_project(NEWSROOM)
    from newsroom_code import newsroom, reader

    async with MockActorSession(reader) as actor:
        actor.signal(["a", trialyard.Signal("b", "radio")])
        assert [await actor.observe(0), await actor.observe(1)] == [["a", "b"], []]
    async with MockEnvironmentSession("t", None, [ActorInfo("ana", "reader")], newsroom) as world:
        await world.receive_events()
        world.signal("storm")
        world.send_events(actions=[[]])
        assert (await world.receive_events()).state == {"heard": ["storm"]}
