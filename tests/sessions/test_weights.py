import asyncio
import json
import re
from collections import Counter

import numpy as np
import pytest

import processes
import trialyard
from trialyard import records
from trialyard._sessions import weights
from trialyard._store.weights import WeightStore
from trialyard.testing import MockActorSession


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture(params=["recorded", "in memory"])
async def yard(request, gymhall, store):
    options = {"store": store} if request.param == "recorded" else {"record": False}
    async with trialyard.Orchestrator(gymhall, **options) as opened:
        yield opened


async def play(yard, actor, trials=1, **changes):
    run = yard.run(actors={"ana": actor}, trials=trials, parallel=64, transitions=True, **changes)
    return [result async for result in run]


def actions(results):
    assert [each.error for each in results] == [None] * len(results)
    return [row.action for each in results for row in each.transitions()]


async def test_actors_get_the_latest_version_or_a_chosen_one(yard, at):
    for version, data in enumerate([b"first", {"layers": [1, 2.5]}, "third"], 1):
        assert await yard.publish("net", data) == version
        assert actions(await play(yard, f"follower{at}")) == [[data, version]] * 2
    assert actions(await play(yard, f"pinned{at}")) == [[b"first", 1]] * 2
    assert await yard.publish("other", b"") == 1


async def test_environments_fetch_too(yard, at):
    await yard.publish("net", "question")
    (result,) = await play(
        yard, "follower", environment=f"examiner{at}", settings={"environment.config": None}
    )
    assert next(result.transitions()).observation == "question"


async def test_what_is_missing_is_named(yard, at):
    async def failure(actor):
        return (await play(yard, f"{actor}{at}"))[0].error.message

    assert 'No model named "net" has been published. Call' in await failure("follower")
    await yard.publish("nets", 0)
    assert 'Did you mean "nets"?' in await failure("follower")
    for version in (1, 2, 3):
        await yard.publish("net", version)
    assert actions(await play(yard, f"pinned{at}"))[0] == [1, 1]
    assert await yard.prune("net", keep=2) == 1
    assert 'Version 1 of "net" has been pruned. The oldest left is 2.' in await failure("pinned")
    assert await yard.publish("net", 4) == 4


async def test_a_version_crosses_once_and_an_unchanged_one_costs_nothing(
    yard, service, monkeypatch
):
    calls = Counter()

    def counted(name):
        real = getattr(WeightStore, name)
        monkeypatch.setattr(WeightStore, name, lambda *given: calls.update([name]) or real(*given))

    counted("data")
    counted("watch")  # for each time that the service asks for the latest
    for version in (1, 2):
        await yard.publish("net", version)
        results = await play(yard, f"follower@{service}", 64)
        assert actions(results) == [[version, version]] * 128
    assert calls == {"data": 2, "watch": 1}


async def test_two_orchestrators_on_one_service_never_mix(gymhall, service):
    async def alone(word):
        async with trialyard.Orchestrator(gymhall, record=False) as yard:
            await yard.publish("net", word)
            assert actions(await play(yard, f"follower@{service}", 8)) == [[word, 1]] * 16

    await asyncio.gather(alone("red"), alone("blue"))
    await alone("green")


async def test_a_model_of_100_megabytes(gymhall, store, service):
    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        async with trialyard.Orchestrator(url=await yard.serve()) as remote:
            await remote.publish("net", {"w": np.arange(12_500_000.0)})
        assert actions(await play(yard, f"measurer@{service}", 4)) == [[10**8, 12_499_999]] * 8


async def test_no_trial_can_change_what_another_gets(yard):
    published = {"w": np.ones((2, 3), np.float32), "sizes": [2, 3], "more": [{"b": np.zeros(0)}]}
    await yard.publish("net", published)
    published["w"][0] = 9

    @trialyard.policy
    async def vandal(observation, session):
        got = await session.fetch("net")
        assert (got["w"].tolist(), got["w"].dtype) == ([[1, 1, 1]] * 2, np.float32)
        assert (got["sizes"], got["more"][0]["b"].shape) == ([2, 3], (0,))
        with pytest.raises(ValueError, match="read-only"):
            got["w"] += 1
        with pytest.raises(ValueError, match="WRITEABLE"):
            got["w"].setflags(write=True)
        got["sizes"].clear()
        got["more"][0].clear()
        del got["w"]
        return 0

    assert actions(await play(yard, vandal, 3)) == [0] * 6


async def test_the_record_says_which_version_played_from_which_tick(gymhall, store, at):
    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        await yard.publish("net", "a")
        trial = await yard.start(
            actors={"ana": f"follower{at}"},
            settings={"environment.config.ticks": 4},
            tick_interval="manual",
        )
        await trial.tick()
        await trial.tick()
        await yard.publish("net", "b")
        await trial.set_pace(None)
        await trial
    with records.open(store) as opened:
        assert opened.trial(trial.id).weights == [
            {"participant": "ana", "name": "net", "version": 1, "tick": 0},
            {"participant": "ana", "name": "net", "version": 2, "tick": 2},
        ]


async def test_several_writers_share_one_numbering_that_survives_them(gymhall, store):
    async def publish_ten():
        async with trialyard.Orchestrator(gymhall, store=store) as yard:
            return await asyncio.gather(*(yard.publish("net", "old") for _ in range(10)))

    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        numbers = await asyncio.gather(publish_ten(), publish_ten(), publish_ten())
        assert sorted(each for some in numbers for each in some) == list(range(1, 31))
        assert actions(await play(yard, "follower"))[0] == ["old", 30]
        await publish_ten()
        assert actions(await play(yard, "follower"))[0] == ["old", 40]


async def test_a_service_hears_of_what_another_writer_publishes(gymhall, store, service):
    async with (
        trialyard.Orchestrator(gymhall, store=store) as learner,
        trialyard.Orchestrator(gymhall, store=store) as yard,
    ):
        for version in (1, 2, 3):
            await learner.publish("net", None)
            assert actions(await play(yard, f"follower@{service}"))[0] == [None, version]


@pytest.mark.process
async def test_a_remote_learner_and_a_seat_that_joins(gymhall, store):
    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        url = await yard.serve()
        async with trialyard.Orchestrator(url=url) as remote:
            assert [await remote.publish("net", each) for each in "ab"] == [1, 2]
            assert await remote.prune("net", keep=1) == 1
            with pytest.raises(trialyard.UsageError, match='Did you mean "net"'):
                await remote.prune("nett", keep=1)
        trial = await yard.start(settings={"actors.ana.endpoint": "cogment://client"})
        join = ["join", url, trial.id, "--as", "ana", "--implementation", "follower"]
        joined = await asyncio.to_thread(processes.trialyard, *join, cwd=gymhall)
        assert joined.returncode == 0, joined.stderr
        assert actions([await trial]) == [["b", 2]] * 2


@pytest.mark.process
async def test_cogments_protocol_says_that_it_carries_no_weights(gymhall):
    with processes.served("serve", "--port", 0, "--protocol", "cogment", cwd=gymhall) as server:
        async with trialyard.Orchestrator(gymhall, record=False) as yard:
            await yard.publish("net", 1)
            (result,) = await play(yard, f"follower@{server.url}")
    assert "Cogment's protocol carries no weights" in result.error.message


@pytest.mark.process
async def test_the_command_line_lists_shows_and_prunes(gymhall, store):
    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        for name in ("net", "net", "[red]", "net"):
            await yard.publish(name, b"12345678")
        (result,) = await play(yard, "follower")

    def cli(*words):
        return processes.trialyard(*words, "--store", store)

    assert re.search(r"\[red\] +1 +10 .*\nnet +1 to 3 +30 ", cli("weights", "list").stdout)
    assert re.search(r"ana +net +3 +0", cli("trials", "show", result.id).stdout)
    assert cli("weights", "prune", "net").returncode == 2
    assert cli("weights", "prune", "net", "--keep", 2).stdout == 'Deleted 1 version of "net".\n'
    listed = json.loads(cli("weights", "list", "net", "--json").stdout)["weights"]
    assert [each["version"] for each in listed] == [2, 3]
    with records.open(store) as opened:
        assert opened.fetch("net") == opened.fetch("net", 2) == b"12345678"
        with pytest.raises(trialyard.UsageError, match="has been pruned"):
            opened.fetch("net", 1)


async def test_a_replay_gives_the_environment_the_version_that_it_had(gymhall, store):
    async with trialyard.Orchestrator(gymhall, store=store) as yard:
        await yard.publish("net", "then")
        (result,) = await play(
            yard, "follower", environment="examiner", settings={"environment.config": None}
        )
        await yard.publish("net", "now")
    for trial in (result, result.id):
        assert records.verify(trial, project=gymhall, store=store) is None


async def test_mistakes(yard, monkeypatch):
    for name in ("", None, "a\nb", "x" * 256, "\ud800"):
        with pytest.raises(trialyard.UsageError, match="A model's name is"):
            await yard.publish(name, b"")
    with pytest.raises(trialyard.UsageError, match="cannot hold a set"):
        await yard.publish("net", {1})
    for keep in (0, -1, 1.5, True, None):
        with pytest.raises(trialyard.UsageError, match="keep is a whole number from 1"):
            await yard.prune("net", keep=keep)
    monkeypatch.setenv("TRIALYARD_MAX_MODEL_BYTES", "1MiB")
    async with trialyard.Orchestrator(record=False) as small:
        with pytest.raises(trialyard.UsageError, match="may take 1 MiB"):
            await small.publish("net", bytes(2**21))


async def test_a_mock_session_serves_what_the_test_publishes(monkeypatch):
    monkeypatch.setattr(weights, "CACHED_VERSIONS", 2)

    @trialyard.policy
    async def chooser(version, session):
        try:
            return await session.fetch("net", version)
        except trialyard.UsageError as error:
            return str(error)

    async with MockActorSession(chooser) as mock:
        assert [mock.publish("net", each) for each in "abc"] == [1, 2, 3]
        assert [await mock.observe(each) for each in (None, 1, 2, 3, 1)] == list("cabca")
        assert await mock.observe(4) == '"net" has no version 4. The latest is 3.'
        assert await mock.observe(0) == "A version is a whole number from 1 up, not 0."
        assert len(mock._session._weights._cached) == 2
