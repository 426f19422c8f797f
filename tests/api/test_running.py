"""`trialyard.run` and `trialyard.Orchestrator`."""

import asyncio
import signal
import subprocess
import sys
from contextlib import aclosing

import numpy as np
import pytest

import trialyard
from plain_parts import never_acts
from processes import ROOT, environment


async def pays_the_bid(session):
    session.start([("*", session.seed)])
    async for event in session.all_events():
        if event.actions:
            for actor, bid in zip(session.get_active_actors(), event.actions, strict=True):
                session.add_reward(bid.action, 1, [actor.actor_name])
            session.produce_observations([("*", session.seed)])


@trialyard.policy
def bids_the_seed(observation):
    return observation


PLAIN = {"environment": pays_the_bid, "actors": {"ana": bids_the_seed}}
STUCK = {"environment": pays_the_bid, "actors": {"ana": never_acts}}


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_takes_plain_callables_and_gives_results_in_order():
    limits = [{"max_ticks": ticks} for ticks in (30, 1, 2)]
    results = trialyard.run(trials=limits, seed=5, **PLAIN)
    assert [(each.seed, each.returns["ana"]) for each in results] == [(5, 150), (6, 6), (7, 14)]
    assert results[1].to_json() == {
        "id": results[1].id,
        "scenario": None,
        "seed": 6,
        "outcome": "truncated",
        "ticks": 1,
        "returns": {"ana": 6},
        "error": None,
        "warnings": [],
        "task": None,
        "sample": 0,
        "variant": {},
        "team_returns": {},
    }


def test_numpys_integers_are_whole_numbers():
    one, two = np.arange(1, 3)
    counts = {"trials": two, "parallel": two, "retries": one, "seed": one}
    results = trialyard.run(**counts, **PLAIN, max_ticks=one)
    assert [each.returns for each in results] == [{"ana": 1}, {"ana": 2}]


def test_every_actor_of_a_trial_with_no_project_is_read_back(tmp_path):
    async def deals(session):
        session.start([("ana", 2), ("bo", 3)])
        async for event in session.all_events():
            if event.actions:
                for name, each in zip(("ana", "bo"), event.actions, strict=True):
                    session.add_reward(each.action / 2, 1.0, [name])
                session.end([("ana", "done"), ("bo", "over")])

    actors = dict.fromkeys(["ana", "bo"], trialyard.policy(lambda card: card * 10))
    [result] = trialyard.run(environment=deals, actors=actors, store=tmp_path / "trials.db")
    with trialyard.records.open(tmp_path / "trials.db") as store:
        rows = store.trial(result.id).transitions()
        assert [(r.actor, r.observation, r.action, r.reward, r.next_observation) for r in rows] == [
            ("ana", 2, 20, 10, "done"),
            ("bo", 3, 30, 15, "over"),
        ]


async def test_run_works_inside_a_running_loop():
    [result] = trialyard.run(seed=2, max_ticks=3, **PLAIN)
    assert result.returns == {"ana": 6}


def test_run_finds_the_nearest_project_and_a_seed_repeats_its_trials(monkeypatch):
    monkeypatch.chdir(ROOT / "docs")
    one, other = (trialyard.run("luck", trials=6, seed=1, parallel=n, record=False) for n in (1, 6))
    assert {each.scenario for each in one} == {"luck"}
    assert [(r.ticks, r.returns) for r in one] == [(r.ticks, r.returns) for r in other]
    assert len({each.ticks for each in one}) > 1


def test_a_function_may_take_one_seat_of_a_project():
    @trialyard.policy
    def broken(observation):
        raise KeyError("rock")

    changes = [{}, {"actors": {"bo": broken}}, {"settings": {"environment.config.target_score": 1}}]
    usual, failed, short = trialyard.run(project=ROOT, record=False, trials=changes, seed=0)
    assert (usual.outcome, failed.outcome, short.outcome) == ("finished", "failed", "finished")
    assert short.ticks < usual.ticks
    assert 'raise KeyError("rock")' in failed.error.traceback


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"scenario": "marathn"}, 'Did you mean "marathon"'),
        ({"scenario": pays_the_bid}, "environment="),
        ({"trials": -1}, "whole number"),
        ({"trials": "3"}, "trials"),
        ({"trials": [{"sed": 1}]}, 'Did you mean "seed"'),
        ({"parallel": 0}, "parallel"),
        ({"orchestrator": 9000}, "grpc://HOST:PORT"),
        ({"store": 3}, "a path"),
        ({"settings": {3: 4}}, "are names"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"max_ticks": -1}, "max"),
        ({"actors": [bids_the_seed]}, "dict"),
        ({"actors": {"zed": bids_the_seed}}, "zed"),
        ({"actors": {"bo": lambda: None}}, "session"),
        ({"environment": bids_the_seed}, "policy"),
        ({"settings": {"environment.config.target": 1}}, "target_score"),
    ],
)
def test_a_mistake_is_named(arguments, words):
    with pytest.raises(trialyard.UsageError, match=words):
        trialyard.run(project=ROOT, record=False, **arguments)


def test_a_trials_own_code_cannot_call_run():
    @trialyard.policy
    def nested(observation):
        trialyard.run(**PLAIN)

    [result] = trialyard.run(environment=pays_the_bid, actors={"ana": nested})
    assert "trialyard.Orchestrator" in result.error.message


@pytest.mark.parametrize("kind", [BaseException, KeyboardInterrupt, SystemExit])
def test_whatever_user_code_raises_only_fails_its_trial(kind):
    @trialyard.policy
    def gives_up(observation):
        raise kind("enough")

    [result] = trialyard.run(environment=pays_the_bid, actors={"ana": gives_up})
    assert result.error.message == f"{kind.__name__}: enough"


INTERRUPTED = """
import signal, trialyard

signal.signal(signal.SIGINT, signal.default_int_handler)

async def endless(session):
    session.start([("*", 0)])
    print("running", flush=True)
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", 0)])
    print(session.outcome, flush=True)

try:
    actors = {"ana": trialyard.policy(lambda observation: 0)}
    trialyard.run(environment=endless, actors=actors, trials=5, parallel=1)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.process
def test_ctrl_c_stops_the_trials_and_then_raises():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED], env=environment(), **pipes) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert child.stdout.read().split() == ["stopped", "interrupted"]
        finally:
            child.kill()


async def test_start_gives_a_trial_to_await_or_stop():
    async with trialyard.Orchestrator() as yard:
        stuck = await yard.start(trial_id="mine", **STUCK)
        with pytest.raises(trialyard.UsageError, match="in use"):
            await yard.start(trial_id="mine", **PLAIN)
        with pytest.raises(trialyard.UsageError, match="a text"):
            await yard.start(trial_id=5, **PLAIN)
        trial = await yard.start(max_ticks=1, **PLAIN)
        assert await trial == await trial
        assert (await trial).returns == {"ana": trial.seed}
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(stuck, 0.01)
        stuck.stop(hard=True)
        assert ((await stuck).id, (await stuck).outcome) == ("mine", "stopped")
    with pytest.raises(trialyard.UsageError, match="async with"):
        await yard.start(**PLAIN)


async def test_later_trials_may_depend_on_earlier_results():
    ticks = [1]

    def curriculum():
        while ticks[-1] < 8:
            yield {"max_ticks": 2 * ticks[-1]}

    async with trialyard.Orchestrator() as yard:
        async for result in yard.run(trials=curriculum(), parallel=1, **PLAIN):
            ticks.append(result.ticks)
    assert ticks == [1, 2, 4, 8]


async def test_no_more_than_parallel_trials_run_at_once():
    running, counts = set(), []

    async def counted(session):
        running.add(session)
        counts.append(len(running))
        await pays_the_bid(session)
        running.remove(session)

    async with trialyard.Orchestrator() as yard:
        results = yard.run(trials=20, parallel=3, max_ticks=5, **PLAIN | {"environment": counted})
        assert len([result async for result in results]) == 20
    assert max(counts) == 3


async def test_leaving_ends_every_trial_and_leaves_no_task():
    async def deaf(session):
        session.start()
        await asyncio.Event().wait()

    before = asyncio.all_tasks()
    async with trialyard.Orchestrator() as yard:
        await yard.serve()
        endless = await yard.start(**PLAIN)
        trials = [{"actors": {"ana": deaf}}, {"max_ticks": 1}]
        async with aclosing(yard.run(trials=trials, **PLAIN)) as results:
            assert (await anext(results)).ticks == 1
    assert (await endless).outcome == "stopped"
    assert asyncio.all_tasks() == before


async def test_trials_run_at_another_orchestrator_as_they_do_here():
    async with trialyard.Orchestrator(ROOT, record=False) as here:
        url = await here.serve()
        changes = {"seed": 4, "trials": 3, "settings": {"environment.config.target_score": 4}}
        async with trialyard.Orchestrator(url=url) as there:
            near, far = [
                {r.seed: (r.outcome, r.ticks, r.returns) async for r in yard.run("luck", **changes)}
                for yard in (here, there)
            ]
            assert near == far
            waiting = await there.start(actors={"bo": "cogment://client"})
            waiting.stop()
            assert (await waiting).outcome == "stopped"
            with pytest.raises(trialyard.UsageError, match="marathon"):
                await there.start("marathn")
            with pytest.raises(trialyard.UsageError):
                await there.start(actors={"bo": bids_the_seed})
            with pytest.raises(trialyard.UsageError, match="os:getpid"):
                await there.start(actors={"bo": "os:getpid"})


async def test_an_orchestrator_with_a_token_refuses_callers_without_it(monkeypatch):
    monkeypatch.setenv("TRIALYARD_TOKEN", "token-3")
    async with (
        trialyard.Orchestrator(ROOT, record=False) as here,
        trialyard.Orchestrator(url=(url := await here.serve())) as there,
    ):
        assert (await (await there.start(max_ticks=1))).ticks == 1
        monkeypatch.delenv("TRIALYARD_TOKEN")
        async with trialyard.Orchestrator(url=url) as stranger:
            with pytest.raises(trialyard.PeerError, match="TRIALYARD_TOKEN"):
                await stranger.start()
