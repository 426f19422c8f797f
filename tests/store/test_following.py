"""Trials are listed in order, and their ticks can be followed as they are written."""

import asyncio

import pytest

import trialyard
from trialyard._store.reader import delete_ended
from trialyard._store.reads.following import TickFollower, keys_of, trials_after
from trialyard.records import Store

TICKS = 2_500


@pytest.fixture
async def yard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with trialyard.Orchestrator(store=tmp_path / "trials.db") as yard:
        yield yard


async def ann(session):
    session.start()
    async for event in session.all_events():
        if event.observation and event.type == trialyard.EventType.ACTIVE:
            session.do_action(1)


def counter(last, pause_at=None):
    """Counts to `last`, and only then rewards tick 0. It may wait for its `gate` on the way."""

    async def play(session):
        session.start([("*", 0)])
        async for event in session.all_events():
            if event.actions:
                if (tick := session.get_tick_id()) == pause_at:
                    play.paused.set()
                    await play.gate.wait()
                if tick + 1 == last:
                    session.add_reward(7, 1, ["ann"], tick_id=0)
                (session.end if tick + 1 == last else session.produce_observations)([("*", 1)])

    play.paused, play.gate = asyncio.Event(), asyncio.Event()
    return play


def start(yard, environment, **options):
    return yard.start(environment=environment, actors={"ann": ann}, **options)


def listed(store, after=0, ids=(), limit=9, **properties):
    return trials_after(store, after, ids, properties, limit)


async def test_an_ended_trial_comes_in_pages_with_late_rewards_in_place(yard, tmp_path):
    await (await start(yard, counter(TICKS)))
    with Store(tmp_path / "trials.db") as store:
        (trial,) = listed(store).trials
        follower = TickFollower(trial)
        first, second = follower.read(store), follower.read(store)
    assert (trial.has_ended, trial.readable) == (True, TICKS + 1)
    assert (first.has_more, first.is_last, second.is_last) == (True, False, True)
    assert [tick.number for tick, *_ in first.ticks + second.ticks] == [*range(TICKS + 1)]
    assert [reward.value for reward in first.ticks[0][1]] == [7] and not follower.missed_rewards


async def test_a_running_trial_gives_only_its_complete_ticks(yard, tmp_path):
    running = await start(yard, environment := counter(5, pause_at=3))
    await environment.paused.wait()
    with Store(tmp_path / "trials.db") as store:
        async with asyncio.timeout(30):
            while [each.readable for each in listed(store).trials] != [3]:
                await asyncio.sleep(0.01)
        (trial,) = listed(store).trials
        follower = TickFollower(trial)
        assert [tick.number for tick, *_ in follower.read(store).ticks] == [0, 1, 2]
        assert follower.read(store) == ([], False, False, "")
        with pytest.raises(trialyard.UsageError, match="is recording"):
            delete_ended(store, [trial.key])
        environment.gate.set()
        await running
        page = follower.read(store)
        assert [tick.number for tick, *_ in page.ticks] == [3, 4, 5]
        assert page.is_last and follower.missed_rewards
        delete_ended(store, keys_of(store, [trial.id]))
        assert TickFollower(trial).read(store).problem == "was deleted"


async def test_trials_are_listed_in_order_by_id_and_property(yard, tmp_path):
    ids = []
    for group in "xyx":
        trial = await start(yard, counter(1), settings={"properties.group": group})
        ids.append((await trial).id)
    with Store(tmp_path / "trials.db") as store:
        first = listed(store, limit=1, group="x")
        rest = listed(store, first.last_key, group="x")
        assert [each.id for each in first.trials + rest.trials] == ids[::2]
        assert listed(store, rest.last_key) == ([], rest.last_key)
        assert [each.id for each in listed(store, ids=[ids[2], "no", ids[1]]).trials] == ids[1:]
        assert not listed(store, group="x", other="x").trials
