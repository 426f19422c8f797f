"""Vectors whose rows are shared out among workers."""

import asyncio
import json
import os
import signal
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import numpy as np
import pytest

import trialyard
from processes import trialyard as command
from run.workers.commands import STORE, check_ctrl_c, playing
from run.workers.workers_project import place_of
from sql import rows
from trialyard._store.writer import Writer
from trialyard.records import Store
from vector_records import PROJECT, dice, everything

pytestmark = pytest.mark.process


async def gathered(results):
    return sorted([each async for each in results], key=lambda each: each.seed)


def records(results):
    return sorted(map(everything, results), key=lambda each: each["seed"])


@pytest.mark.parametrize("record", [True, False])
async def test_workers_give_what_one_process_gives(tmp_path, record):
    game = dice(turns=True, masks=True, dismissals=True, info=True, wild=True)["settings"]
    long = dice(odds=10**6, length=600)["settings"]
    runs = [
        {"settings": game, "trials": 60, "vector": 7},
        {"settings": game, "trials": 3, "vector": 1},
        {"settings": long, "trials": 2, "vector": 2},
        {"trials": [{"seed": 4}, {"seed": 4}, {"scenario": "pair", "seed": 9}], "vector": 4},
    ]
    options = {"project": PROJECT, "store": tmp_path / "trials.db"}
    async with (
        trialyard.Orchestrator(PROJECT, record=False) as here,
        trialyard.Orchestrator(**options, record=record, workers=2) as yard,
    ):
        for run in runs:
            expected = records(await gathered(here.run(**run, seed=0, transitions=True)))
            assert records(await gathered(yard.run(**run, seed=0, transitions=True))) == expected
            results = await gathered(yard.run(**run, seed=0))
            if record:
                assert records(results) == expected
            for result, wanted in zip(results, expected, strict=True):
                assert wanted | result.to_json() | {"id": None} == wanted


def test_the_commands_take_both(tmp_path):
    def report(*arguments):
        flags = "--seed=5", "--json", "--store", tmp_path / "trials.db"
        done = command(*arguments, *flags, cwd=PROJECT)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    both = "--vector=3", "--workers=2"
    league = ["tournament", "pair", "--entrant=drawing", "--entrant=recurrent", "--games=60"]
    assert report(*league, *both)["ranking"] == report(*league, "--vector=8")["ranking"]
    first = report("run", "--tag=all", "--trials=2")["trials"]
    more = report("run", "--tag=all", "--trials=6", "--resume", *both)["trials"]
    assert [each for each in more if each["seed"] < 7] == first
    assert Counter(each["seed"] for each in more) == dict.fromkeys(range(5, 11), 2)


async def test_rows_and_weights_reach_every_worker(project, transfers):
    async def places(trials, vector):
        results = await gathered(yard.run("rows", trials=trials, vector=vector, actors=student))
        assert {row.action for each in results for row in each.transitions("ana")} == {move}
        return {place["pid"]: place["capacity"] for place in map(place_of, results)}

    student = {"ana": "rows_student"}
    async with trialyard.Orchestrator(workers=2) as yard:
        for move in (10, 20):
            await yard.publish("model", {"move": move})
            assert sorted((await places(5, 5)).values()) == [2, 3]
        assert transfers == [1, 1, 2, 2]
        assert list((await places(2, 64)).values()) == [32, 32]
        assert list((await places(4, 1)).values()) == [1]

        closure = {"ana": trialyard.policy(lambda seen: seen * 0 + move, vector=True)}
        (result,) = await gathered(yard.run("rows", vector=2, actors=closure))
        assert result.returns == {"ana": 5 * move, "bo": 0}


async def test_results_are_on_disk_and_jobs_are_taken_as_they_are_read(project):
    def endless():
        while True:
            taken.append(None)
            yield {}

    taken = []
    async with trialyard.Orchestrator(workers=2) as yard:
        async with aclosing(yard.run("rows", trials=endless(), vector=4)) as results:
            first = await anext(results)
            assert rows(STORE, f"SELECT ticks FROM trials WHERE id = '{first.id}'") == [(5,)]
            before = len(taken)
            assert len(await gathered(yard.run("rows", trials=50, vector=4))) == 50
            assert len(taken) == before
        assert not rows(STORE, "SELECT 1 FROM trials WHERE outcome IS NULL")


@pytest.mark.parametrize("record", [True, False])
def test_lost_trials_are_played_again_and_recorded_once(project, record):
    options = {"trials": 9, "seed": 0, "vector": 4, "max_ticks": 700, "transitions": True}
    mortal = {"ana": "rows_mortal"}
    if not record:
        Path("impatient").touch()
    results = trialyard.run("rows", **options, actors=mortal, workers=2, record=record)
    assert Path("died").exists()
    expected = records(trialyard.run("rows", **options, record=False))
    assert records(results) == expected
    if record:
        with Store(STORE) as store:
            assert records(store.trials()) == expected
            assert {each.id for each in store.trials()} == {each.id for each in results}


def test_a_trial_that_kills_every_worker_fails_alone_and_is_retried(project, caplog):
    doomed = {"ana": "rows_doomed"}
    results = trialyard.run(
        "rows", trials=12, seed=0, vector=6, actors=doomed, workers=2, retries=1
    )
    assert [each.seed for each in results] == [*range(12)]
    (failed,) = [each for each in results if each.outcome != "truncated"]
    assert (failed.seed, failed.outcome, failed.error.kind) == (3, "failed", "connection")
    assert "exited with 7" in failed.error.message
    assert sum("A worker was lost" in each for each in caplog.messages) == 6
    assert rows(STORE, "SELECT seed FROM trials WHERE outcome = 'failed'") == [(3,), (3,)]
    assert rows(STORE, "SELECT count(*) FROM trials") == [(13,)]


@pytest.mark.parametrize("player", ["rows_endless", "rows_stuck"])
def test_ctrl_c_stops_the_trials_and_the_run_resumes(project, player):
    check_ctrl_c(project, player, "rows", "--max-ticks=1500", "--vector=2")
    if player == "rows_endless":
        Path("hurry").touch()
        assert [each.ticks for each in trialyard.run(resume=True, workers=2)] == [1_500] * 2


def test_a_drain_lets_the_trials_under_way_finish(project):
    flags = "rows", "--max-ticks=100", "--vector=2", "--trials=50"
    with playing(project, "rows_endless", *flags) as (run, _):
        run.terminate()
        assert run.stderr.readline().startswith(b"Stopping")
        Path("hurry").touch()
        output, _ = run.communicate()
    assert [each["outcome"] for each in json.loads(output)["trials"]] == ["truncated"] * 2


async def test_a_failed_write_ends_the_run_and_the_next_is_recorded(project, monkeypatch):
    def full(self, updates):
        raise trialyard.StoreError("The disk is full.")

    async with trialyard.Orchestrator(workers=1) as yard:
        with monkeypatch.context() as patch:
            patch.setattr(Writer, "write", full)
            with pytest.raises(trialyard.StoreError, match="The disk is full"):
                await gathered(yard.run("rows", trials=5, vector=2))
        assert len(await gathered(yard.run("rows", trials=3, vector=2))) == 3
    assert rows(STORE, "SELECT outcome FROM trials") == [("truncated",)] * 3


@pytest.mark.parametrize("record", [True, False])
def test_rollouts_join_the_columns_of_all_workers(project, record):
    options = {"vector": 5, "ticks": 4, "seed": 100, "record": record}
    with trialyard.rollouts("rows", **options, workers=2, actors={"ana": "rows_student"}) as stream:
        played = []
        for move in (1, 2, 3):
            stream.publish("model", {"move": move})
            played.append(next(stream))
    first_seeds = np.array([100, 102, 104, 101, 103])
    for number, rollout in enumerate(played):
        ticks = np.arange(4 * number, 4 * number + 4)[:, None]
        seeds = first_seeds + ticks // 5 * [6, 6, 6, 4, 4]
        seat = rollout["ana"]
        assert (seat.observations == seeds * 1_000 + ticks % 5).all()
        assert (seat.next_observations == seat.observations + 1).all()
        assert (seat.truncated == (ticks % 5 == 4)).all()
        assert seat.acted.all()
        assert not seat.terminated.any()
        assert (seat.actions == number + 1).all()
        assert (seat.rewards == number + 1).all()
        assert (seat.action_info["capacity"] == [3, 3, 3, 2, 2]).all()
        assert [each.seed for each in rollout.results] == seeds[seat.truncated].tolist()
    if record:
        assert [row.action for row in played[1].results[0].transitions("ana")] == [1, 1, 1, 1, 2]
        outcomes = rows(STORE, "SELECT outcome, count(*) FROM trials GROUP BY 1")
        assert outcomes == [("stopped", 5), ("truncated", 10)]


@pytest.mark.parametrize(("workers", "ticks", "record"), [(2, 3, True), (1, 1, False)])
def test_rollouts_cut_off_the_trials_of_a_lost_worker(project, workers, ticks, record):
    options = {"vector": 2, "ticks": ticks, "seed": 0, "max_ticks": 50, "record": record}
    actors = {"ana": "rows_student"}
    with trialyard.rollouts("rows", **options, workers=workers, actors=actors) as stream:
        stream.publish("model", {"move": 1})
        pids = next(stream)["ana"].action_info["pid"][0]
        os.kill(pids[0], signal.SIGKILL)
        cut, after = next(stream), next(stream)
    lost = pids == pids[0]
    assert (cut["ana"].truncated[0] == lost).all()
    assert (cut["ana"].acted[0] == ~lost).all()
    assert cut["ana"].acted[1:].all()
    assert [(each.seed, each.error.kind) for each in cut.results] == [
        (seed, "connection") for seed in lost.nonzero()[0]
    ]
    seeds, clock = np.divmod(after["ana"].observations[0], 1_000)
    assert (clock == np.where(lost, ticks - 1, 2 * ticks)).all()
    assert (seeds[lost] > 1).all()
    if record:
        assert rows(STORE, "SELECT count(*), count(DISTINCT seed) FROM trials") == [(3, 3)]


async def test_rollouts_that_cannot_go_on_say_why(project):
    async def first(policy):
        actors = {"ana": trialyard.policy(policy, vector=True)}
        async with aclosing(yard.rollouts("rows", vector=2, ticks=2, actors=actors)) as stream:
            return await anext(stream), await anext(stream)

    async with trialyard.Orchestrator(workers=1, record=False) as yard:
        with pytest.raises(trialyard.TrialyardError, match=r"as far as an action.*ZeroDivision"):
            await first(lambda _: 1 / 0)
        with pytest.raises(trialyard.PeerError, match=r"lost its worker 3 times.*exited with 7"):
            await first(lambda _: os._exit(7))


async def test_closing_the_orchestrator_ends_its_vectors(project):
    async with trialyard.Orchestrator(workers=2) as yard:
        stream = yard.rollouts("rows", vector=2, ticks=2)
        await anext(stream)
        run = asyncio.create_task(gathered(yard.run("rows", trials=9, vector=2, max_ticks=0)))
        while rows(STORE, "SELECT count(*) FROM trials WHERE ticks > 5") != [(2,)]:
            await asyncio.sleep(0.05)
    assert [each.outcome for each in await run] == ["stopped"] * 2
    assert await anext(stream, None) is None
    assert rows(STORE, "SELECT outcome FROM trials") == [("stopped",)] * 4


async def test_a_vector_that_seeds_itself_repeats_as_a_whole_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    poles = {"environment": "gymnasium:vector:CartPole-v1", "vector": 7, "seed": 1}
    async with trialyard.Orchestrator(workers=2, record=False) as yard:
        one, other = [await gathered(yard.run(**poles, trials=300)) for _ in range(2)]
        async with aclosing(yard.rollouts(**poles, ticks=40)) as stream:
            rollout = await anext(stream)
    assert [each.ticks for each in one] == [each.ticks for each in other]
    assert all(each.warnings for each in one)
    (seat,) = rollout.values()
    assert seat.acted.shape == (40, 7)
    assert len(rollout.results) == seat.terminated.sum()
