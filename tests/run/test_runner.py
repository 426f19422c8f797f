"""The command line, Python and the web app start trials in one way, so they agree."""

import asyncio
import inspect
import json
import shlex
from contextlib import aclosing
from dataclasses import fields

import pytest

import trialyard
from processes import ROOT
from processes import trialyard as command
from trialyard import records
from trialyard._cli.commands import run, tournament
from trialyard._eval.tournaments import TournamentSpec
from trialyard._run.options import TrialOptions
from trialyard._run.run_spec import RunSpec
from trialyard._run.runner import Runner


async def pays_the_bid(session):
    session.start([("*", session.seed)])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(event.actions[0].action, 1, ["ana"])
            session.end([("*", 0)])


@trialyard.policy
async def bids_the_weights(observation, session):
    return await session.fetch("bid")


@trialyard.policy
def bids_the_seed(observation):
    return observation


async def test_a_store_with_recording_off_gives_and_takes_weights_but_no_trials(tmp_path):
    store = tmp_path / "trials.db"
    async with trialyard.Orchestrator(store=store, record=False) as yard:
        assert await yard.publish("bid", 7) == 1
    cast = {"environment": pays_the_bid, "actors": {"ana": bids_the_weights}}
    [result] = await asyncio.to_thread(trialyard.run, store=store, record=False, **cast)
    assert result.returns == {"ana": 7}
    with records.open(store) as opened:
        assert (opened.count(), opened.fetch("bid")) == (0, 7)


async def test_recording_off_with_no_store_named_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with trialyard.Orchestrator(record=False) as yard:
        await yard.publish("bid", 7)
        trial = await yard.start(environment=pays_the_bid, actors={"ana": bids_the_weights})
        assert (await trial).returns == {"ana": 7}
    assert not list(tmp_path.iterdir())


@pytest.mark.process
def test_the_command_line_reads_weights_from_a_store_that_it_does_not_record_in(tmp_path):
    (tmp_path / "cogment.yaml").write_text(
        "implementations:\n"
        "  actors: {pusher: {run: 'pushing:push'}}\n"
        "trial_params:\n"
        "  environment: {implementation: 'gymnasium:CartPole-v1'}\n"
        "  actors: [{name: agent, implementation: pusher}]\n"
    )
    (tmp_path / "pushing.py").write_text(
        "import trialyard\n\n@trialyard.policy\n"
        "async def push(observation, session):\n    return await session.fetch('side')\n"
    )
    store = tmp_path / "weights.db"

    async def publish():
        async with trialyard.Orchestrator(store=store) as yard:
            await yard.publish("side", 1)

    asyncio.run(publish())
    done = command("run", "--store", store, "--no-record", "--max-ticks=2", "--json", cwd=tmp_path)
    assert [each["outcome"] for each in json.loads(done.stdout)["trials"]] == ["truncated"]
    with records.open(store) as opened:
        assert opened.count() == 0


@pytest.mark.process
def test_a_tournament_is_paced_by_its_flag_and_python_resumes_it(tmp_path):
    store = tmp_path / "trials.db"
    words = "tournament --entrant copycat --entrant random --games 1 --max-ticks 2 --json"
    done = command(*shlex.split(words), "--tick-interval", "0.01", "--store", store)
    played = json.loads(done.stdout)
    with records.open(store) as opened:
        assert [each.parameters["tick_interval"] for each in opened.trials()] == [0.01, 0.01]
    again = trialyard.tournament(project=ROOT, store=store, resume=True, tick_interval=0.01)
    assert (again.run, again.wins) == (played["run"], played["wins"])


def test_a_list_of_trials_may_reuse_its_dicts():
    """Each item is planned before the next is read."""

    def trials():
        shared = {"target_score": 0}
        for shared["target_score"] in (1, 2, 3):
            yield {"settings": {"environment.config": shared}}

    results = trialyard.run(project=ROOT, trials=trials(), record=False, seed=0)
    alone = [
        trialyard.run(
            project=ROOT,
            settings={"environment.config.target_score": score},
            record=False,
            seed=score - 1,
        )[0]
        for score in (1, 2, 3)
    ]
    assert [each.ticks for each in results] == [each.ticks for each in alone]
    assert len({each.ticks for each in results}) == 3


@pytest.mark.parametrize(
    ("flags", "call", "spec"),
    [
        (run.command, trialyard.run, RunSpec),
        (tournament.command, trialyard.tournament, TournamentSpec),
    ],
)
def test_each_flag_and_keyword_is_defined_by_the_runner_or_the_options(flags, call, spec):
    defined = {each.name for each in fields(spec)} | {"parent", "at", "games"}
    for function in (Runner, TrialOptions.changed):
        defined |= inspect.signature(function).parameters.keys()
    keywords = inspect.signature(call).parameters.keys()
    assert keywords - defined == {"orchestrator"}
    assert {each.name for each in flags.params if each.expose_value} - defined <= {
        "as_json",
        "no_record",
        "web",
    }
    assert keywords - {each.name for each in flags.params} <= {
        "orchestrator",
        "project",
        "record",
        "transitions",
    }


def test_a_benchmark_takes_only_a_count_of_trials():
    with pytest.raises(trialyard.UsageError, match="number of trials is a whole number"):
        trialyard.benchmark("rps", trials=[{}], project=ROOT, record=False)


def test_an_item_of_trials_wins_over_the_arguments_of_its_run():
    own = [{}, {"settings": {"environment.args.max_episode_steps": 2}}]
    results = trialyard.run(
        "gymnasium:CartPole-v1", args={"max_episode_steps": 3}, trials=own, seed=0, record=False
    )
    assert [each.ticks for each in results] == [3, 2]


async def test_a_blocking_call_plays_the_fork_of_a_manual_trial_freely(tmp_path):
    place = {"project": ROOT, "store": tmp_path / "trials.db"}
    async with trialyard.Orchestrator(**place) as yard:
        trial = await yard.start(tick_interval="manual", max_ticks=1)
        await trial.tick()
        parent = await trial
    [fork] = await asyncio.to_thread(trialyard.run, parent=parent, **place)
    assert (fork.outcome, fork.ticks) == ("truncated", 1)


async def test_a_runner_has_its_engine_until_its_servers_have_stopped():
    runner, seen = Runner.take({"record": False}).open(), []
    runner.on_close.callback(lambda: seen.append(runner.engine.live))
    await runner.close()
    assert (seen, runner.is_open) == ([{}], False)


def test_a_store_for_weights_that_is_missing_or_is_no_store_is_named(tmp_path):
    store, cast = tmp_path / "typo.db", {"environment": pays_the_bid, "record": False}
    [result] = trialyard.run(store=store, actors={"ana": bids_the_weights}, **cast)
    assert f"there is no store at {store}" in result.error.message
    assert not store.exists()
    store.write_text("some notes of the user's")
    with pytest.raises(trialyard.TrialyardError, match=r"typo\.db is not a trialyard store"):
        trialyard.run(store=store, actors={"ana": bids_the_seed}, **cast)


@pytest.mark.parametrize("workers", [None, pytest.param(1, marks=pytest.mark.process)])
async def test_closing_a_run_early_stops_and_records_its_trials(tmp_path, workers):
    store, slow = tmp_path / "trials.db", {"tick_interval": 3600}
    trials = [slow, slow, {"max_ticks": 1}, slow]
    async with trialyard.Orchestrator(ROOT, store=store, workers=workers) as yard:
        async with aclosing(yard.run(trials=trials, parallel=3, seed=0)) as results:
            assert (await anext(results)).seed == 2
        with records.open(store) as opened:
            outcomes = {each.seed: each.outcome for each in opened.trials()}
    assert outcomes == {0: "stopped", 1: "stopped", 2: "truncated"}
