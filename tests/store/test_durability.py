"""Real processes that are killed, share a store, or meet a slow or full disk."""

import asyncio
import json
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

import trialyard
from plain_parts import nod
from processes import COMMAND, environment, on_small_disk, served
from processes import trialyard as run_command
from sql import check_integrity
from trialyard import records

REPORTER = """
import asyncio, itertools, sys, trialyard

async def main():
    lengths = itertools.chain([10**9], itertools.cycle([3, 30, 90]))
    trials = ({"settings": {"environment.config.ticks": each}} for each in lengths)
    async with trialyard.Orchestrator(store=sys.argv[1]) as yard:
        async for result in yard.run(trials=trials, parallel=6):
            print(result.id, flush=True)

asyncio.run(main())
"""


@pytest.fixture
def spawn(duel, other_processes):
    with ExitStack() as stack:

        def start(*command, **options):
            options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen(command, cwd=duel, env=environment(), **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def check_ticks(trial):
    """A duel's record has no gap, and agrees with its entry."""
    history = list(trial.history())
    assert [tick.observations["ana"].tick for tick in history] == list(range(len(history)))
    moves = [tick.actions["bo"].move for tick in history if tick.stepped]
    assert moves == [number % 3 for number in range(trial.ticks)]
    assert sum(tick.rewards.get("bo", 0) for tick in history) == trial.returns["bo"]
    if trial.outcome == "finished":
        assert len(history) - 1 == trial.parameters["environment"]["config"]["ticks"]


def test_every_reported_trial_outlives_kill_9(spawn, store):
    moments, reported = random.Random(3), []
    for _ in range(6):
        process = spawn(sys.executable, "-c", REPORTER, store)
        reported += [process.stdout.readline() for _ in range(moments.randint(1, 10))]
        assert all(reported), process.stderr.read()
        with records.open(store) as opened:
            assert opened.count(outcome="running")
        time.sleep(moments.choice([0, moments.uniform(0, 0.3)]))
        process.kill()
        process.wait()
        reported += process.stdout.readlines()
        with records.open(store) as opened:
            assert opened.count(outcome="running") == 0
    with records.open(store) as opened:
        trials = {trial.id: trial for trial in opened.trials()}
        assert {trials[each.strip()].outcome for each in reported} == {"finished"}
        assert {trial.outcome for trial in trials.values()} == {"finished", "interrupted"}
        assert opened.count(outcome="interrupted") >= 6
        for trial in trials.values():
            check_ticks(trial)
    check_integrity(store)
    assert len(list(store.parent.glob("*-writer-*"))) == 1  # each writer tidies up after the last


def test_two_processes_create_and_fill_one_store(spawn, store):
    flags = ["run", "short", "--trials=150", "--parallel=3", "--json", "--store", store]
    processes = [spawn(*COMMAND, *flags) for _ in range(2)]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    reported = {trial["id"]: trial for report in reports for trial in report["trials"]}
    with records.open(store) as opened:
        assert len(reported) == 300
        assert {trial.id: trial.to_json() for trial in opened.trials()} == reported
        assert len({trial.run for trial in opened.trials()}) == 2
        for trial in opened.trials():
            check_ticks(trial)


CREATOR = """
import asyncio, sys, trialyard

async def create(path):
    async with trialyard.Orchestrator(store=path):
        pass

print(trialyard.Orchestrator.__name__, flush=True)
for line in sys.stdin:
    asyncio.run(create(line.strip()))
    print("created", flush=True)
"""


def test_processes_that_create_a_store_at_the_same_moment_all_get_it(spawn, tmp_path):
    processes = [spawn(sys.executable, "-c", CREATOR, stdin=subprocess.PIPE) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for number in range(25):
        for process in processes:
            print(tmp_path / str(number) / "trials.db", file=process.stdin, flush=True)
        for process in processes:
            assert process.stdout.readline() == "created\n", process.stderr.read()


async def test_a_slow_disk_holds_trials_back(store):
    megabyte, produced, flowing = 2**20, 0, asyncio.Event()

    async def flood(session):
        nonlocal produced
        disk.execute("BEGIN IMMEDIATE")
        session.start([("*", b"")])
        async for _ in session.all_events():
            produced += 1
            flowing.set()
            send = session.end if produced == 60 else session.produce_observations
            send([("*", bytes([produced]) * megabyte)])

    async with trialyard.Orchestrator(store=store) as yard:
        with closing(sqlite3.connect(store)) as disk:
            ending = asyncio.create_task(anext(yard.run(environment=flood, actors={"ana": nod})))
            await flowing.wait()
            for _ in range(5_000):  # turns of the loop: enough for many times 60 ticks
                await asyncio.sleep(0)
            assert 0 < produced < 25
            assert not ending.done()
        result = await ending
    assert result.outcome == "finished"
    assert [row.next_observation[0] for row in result.transitions()] == list(range(1, 61))


SMALL_DISK = on_small_disk(2**20)


def check_full_disk(done, store):
    stdout, stderr = done.communicate()
    assert done.returncode == 1
    assert "The disk may be full" in stderr
    assert "Traceback" not in stderr
    reported = [trial["id"] for trial in json.loads(stdout)["trials"]]
    with records.open(store) as opened:
        assert {opened.trial(each).outcome for each in reported} == {"finished"}
        assert opened.count(outcome="running") == 0
        for trial in opened.trials():
            check_ticks(trial)
    check_integrity(store)


MANY = ["run", "short", "--trials=100000", "--parallel=4", "--json"]


def test_a_full_disk_stops_the_run(spawn, store, duel):
    check_full_disk(spawn(*SMALL_DISK, *COMMAND, *MANY, "--store", store), store)
    assert run_command("run", "short", "--store", store, cwd=duel).returncode == 0


def test_an_orchestrators_full_disk_stops_the_run_too(spawn, store):
    server = spawn(*SMALL_DISK, *COMMAND, "orchestrator", "--port=0", "--store", store)
    url = server.stdout.readline().split()[-1]
    check_full_disk(spawn(*COMMAND, *MANY, "--orchestrator", url), store)


@pytest.mark.process
def test_duel_leaves_one_record_over_all_three_links(duel, store):
    with (
        served("serve", "--port=0", cwd=duel) as batched,
        served("serve", "--port=0", "--protocol=cogment", cwd=duel) as cogment,
    ):
        for at in ("", f"@{batched.url}", f"@{cogment.url}"):
            seats = [f"--environment=duel{at}", f"--actor=ana=player{at}", f"--actor=bo=player{at}"]
            flags = ["--seed=7", "--set=environment.config.ticks=30", "--store", store]
            assert run_command("run", *seats, *flags, cwd=duel).returncode == 0
    with records.open(store) as opened:
        local, *remote = ([tick.to_json() for tick in each.history()] for each in opened.trials())
        assert [bool(each.warnings) for each in opened.trials()] == [False, False, True]
    assert len(local) == 31
    assert remote == [local, local]


async def test_trials_are_listed_in_the_order_of_their_starts(store):
    released = asyncio.Event()

    async def game(session):
        if session.config["waits"]:
            await released.wait()
        session.start([("*", 0)])
        async for _ in session.all_events():
            session.end([("*", 0)])

    async with trialyard.Orchestrator(store=store) as yard:

        async def start(waits):
            settings = {"environment.config.waits": waits}
            return await yard.start(environment=game, actors={"ana": nod}, settings=settings)

        first = await (await start(False))  # the next timed write is now some way off
        slow = await start(True)
        quick = await (await start(False))
        released.set()
        started = [first.id, (await slow).id, quick.id]
    with records.open(store) as opened:
        assert [each.id for each in opened.trials()] == started
