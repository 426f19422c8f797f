"""A long trial takes little room, and a small answer about it reads only a few chunks."""

import random
import sqlite3
from contextlib import closing
from itertools import accumulate

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trialyard
from trialyard import records
from trialyard._core.ticks import ObservationSet, Reward, SentSignal, Tick
from trialyard._store.history import History
from trialyard._store.ticks import stored_ticks, tick_index, tick_reader
from trialyard._store.trial_record import setup_of
from trialyard.web import create_app

TICKS = 12_000


async def long_game(session):
    session.set_state({"set": "once"})
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            tick = event.actions[0].tick_id
            session.add_reward(1, 1, ["ana"], tick_id=max(tick - 1, 0))
            if tick == TICKS - 9:
                session.add_reward(100, 1, ["ana"], tick_id=0)
            session.produce_observations([("*", tick)])


GAME = {"environment": long_game, "actors": {"ana": trialyard.policy(lambda _: 1)}}


@pytest.fixture(scope="module")
def long_trial(tmp_path_factory):
    store = tmp_path_factory.mktemp("long") / "trials.db"
    return store, trialyard.run(**GAME, max_ticks=TICKS, store=store)[0]


@pytest.fixture
def decoded(monkeypatch):
    """The ticks that have been decoded from the store."""
    ticks, decode = [], stored_ticks.decode_chunk

    def noting(*arguments):
        for tick in decode(*arguments):
            ticks.append(tick.number)
            yield tick

    monkeypatch.setattr(stored_ticks, "decode_chunk", noting)
    return ticks


ANSWERS = {
    "reactions": lambda answer: answer == {"reactions": []},
    "state": lambda answer: answer == {"state": {"set": "once"}},
    "returns": lambda answer: answer["returns"]["ana"][-1] == TICKS + 100,
    "ticks?limit=1": lambda answer: answer["history"][0]["rewards"] == {"ana": 102},
    "ticks?from=6000&limit=1": lambda answer: answer["history"][0]["rewards"] == {"ana": 1},
    "ticks?from=-1": lambda answer: answer["total"] == TICKS + 1,
}


async def ask(store, path):
    app = create_app(store=store)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    async with app.router.lifespan_context(app), client:
        return (await client.get(f"/api/trials/{path}")).json()


@pytest.mark.parametrize("route", ANSWERS)
async def test_a_small_answer_reads_few_ticks(long_trial, decoded, route):
    store, result = long_trial
    assert ANSWERS[route](await ask(store, f"{result.id}/{route}"))
    assert len(decoded) < 3_000


def test_reactions_read_few_ticks_in_python_too(long_trial, decoded):
    store, result = long_trial
    with records.open(store) as opened:
        assert opened.trial(result.id).reactions() == result.reactions() == []
    assert len(decoded) < 3_000


@pytest.mark.parametrize("harm", ["DELETE FROM", "UPDATE"])
async def test_the_answers_are_the_same_without_the_index(long_trial, store, harm):
    with records.open(long_trial[0]) as opened:
        opened.copy(store)
    damage = "SET data = substr(data, 1, 30)" if harm == "UPDATE" else ""
    with closing(sqlite3.connect(store)) as connection, connection:
        assert connection.execute(f"{harm} tick_indexes {damage}").rowcount == 1
    for route in ("returns", "ticks?limit=1"):
        path = f"{long_trial[1].id}/{route}"
        assert await ask(store, path) == await ask(long_trial[0], path)


@pytest.mark.process
def test_trials_on_workers_are_indexed_too(duel, store, decoded):
    ticks = {"environment.config.ticks": 4_000}
    (result,) = trialyard.run(project=duel, settings=ticks, workers=2, store=store)
    assert (result.ticks, result.reactions()) == (4_000, [])
    assert len(decoded) < 1_000


def random_ticks(seed, count):
    rng, ticks = random.Random(seed), []
    for number in range(count):
        tick = Tick(number, 1)
        tick.observations = ObservationSet([None])
        for earlier in rng.choices([0, 1, 3, 40], k=rng.randrange(3) * (rng.random() < 0.2)):
            rewarded = max(number - earlier, 0)
            tick.rewards.append(Reward("env", rewarded, rng.randrange(9), 1.0, None, "ana", (0,)))
        if rng.random() < 0.05:
            tick.signals = (SentSignal(str(number), "crowd", None, (0,)),)
        if rng.random() < 0.03:
            tick.state = bytes([number])
        ticks.append(tick)
    return ticks


@settings(deadline=None)
@given(st.integers(0, 999), st.integers(1, 200), st.data())
def test_an_index_gives_what_the_whole_history_does(long_trial, seed, count, data):
    with records.open(long_trial[0]) as opened:
        spec, types = setup_of(next(opened.trials()))
    ticks = random_ticks(seed, count)
    stored_at, start, stop = (data.draw(st.integers(0, count)) for _ in range(3))
    history = History(spec, types, ticks.copy)
    whole = list(history)
    with pytest.MonkeyPatch.context() as patch:
        for module in (tick_index, tick_reader):
            patch.setattr(module, "BLOCK", 4)
        patch.setattr(tick_index, "POINTS", 16)
        written, loaded = tick_index.TickIndex(), tick_index.TickIndex()
        written.add(ticks[:stored_at])
        loaded.load(written.encode())
        reader = tick_reader.TickReader(spec, types, lambda a, b: ticks[a:b], loaded, ended=True)
        assert [each.reaction() for each in reader.with_signals()] == history.reactions()
        assert list(reader.records(start, stop)) == whole[start:stop]
        states = [each.state for each in whole[: stop + 1] if each.state is not None]
        assert reader.latest("state", stop) == (states[-1] if states else None)
        points, (returns,) = reader.returns()
    so_far = list(accumulate(each.rewards.get("ana", 0) for each in whole))
    assert returns == [so_far[each] for each in points] and points[-1] == count - 1


def test_a_step_of_pong_takes_under_2_kb(store):
    pong = "gymnasium:ale_py:ALE/Pong-v5"
    (result,) = trialyard.run(pong, max_ticks=300, seed=1, store=store)
    assert store.stat().st_size / result.ticks < 2_000
    (frame,) = next(result.history()).observations.values()
    assert frame.shape == (210, 160, 3)
