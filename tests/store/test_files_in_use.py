"""A store whose files are read, copied, moved or deleted by the process that records in it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import trialyard
from plain_parts import nod, one_tick
from processes import environment
from sql import check_integrity
from trialyard import records
from trialyard._store.files.connection import StoreConnection

GAME = {"environment": one_tick, "actors": {"ana": nod}}
LAKE = "gymnasium:FrozenLake-v1"


@pytest.fixture
def store(tmp_path, monkeypatch):
    """In a folder of its own, which is in no project."""
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out" / "trials.db"


async def play(yard, trials):
    return [result.id async for result in yard.run(trials=trials, **GAME)]


def ids(store):
    check_integrity(store)
    with records.open(store) as opened:
        return {trial.id for trial in opened.trials(outcome="finished")}


def read_files(store):
    for file in store.parent.iterdir():
        with suppress(FileNotFoundError):
            file.open("rb").close()


@contextmanager
def files_read_all_the_time(store):
    done = threading.Event()

    def read():
        while not done.wait(0.0002):
            read_files(store)

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


async def test_reading_the_files_loses_no_trial_run_or_weights(store, cli_json):
    reported = set()
    async with trialyard.Orchestrator(store=store) as yard:
        for version in (1, 2, 3):
            reported.update(await play(yard, 4))
            await yard.publish("policy", version)
            read_files(store)
            assert reported <= {each["id"] for each in cli_json("trials", "list")["trials"]}
            reported.add(cli_json("run", LAKE)["trials"][0]["id"])
    assert ids(store) == reported
    with records.open(store) as opened:
        assert [opened.fetch("policy", version) for version in (1, 2, 3)] == [1, 2, 3]
    assert [file.name for file in store.parent.iterdir()] == [store.name]


async def test_reading_the_files_leaves_a_live_trial_running(store, cli_json):
    async def waits(session):
        await play(yard, 1)  # by its end, this trial is in the store too
        read_files(store)
        cli_json("run", LAKE)
        seen.extend(each["outcome"] for each in cli_json("trials", "list")["trials"])
        await one_tick(session)

    seen = []
    async with trialyard.Orchestrator(store=store) as yard:
        await anext(yard.run(environment=waits, actors={"ana": nod}))
    assert seen == ["finished", "finished", None]


RIVAL = """
import sys, trialyard
for result in trialyard.run("gymnasium:FrozenLake-v1", trials=300, parallel=2, store=sys.argv[1]):
    print(result.id)
"""


async def test_two_writers_take_turns_while_the_files_are_read(store, other_processes):
    command = [sys.executable, "-c", RIVAL, store]
    async with trialyard.Orchestrator(store=store) as yard:
        with (
            files_read_all_the_time(store),
            subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as rival,
        ):
            reported = []
            while rival.poll() is None:
                reported += await play(yard, 2)
            reported += rival.stdout.read().decode().split()
    assert rival.returncode == 0
    assert ids(store) == set(reported)


async def test_an_open_reader_keeps_its_snapshot(store, cli_json):
    async with trialyard.Orchestrator(store=store) as yard:
        reported = await play(yard, 300)
    with records.open(store) as opened:
        trials = opened.trials()
        first = next(trials)
        read_files(store)
        assert cli_json("trials", "prune", "--all") == {"deleted": 300}
        assert {each.id for each in (first, *trials)} == set(reported)
    assert ids(store) == set()


async def test_the_users_own_connection_keeps_its_locks(store, cli_json):
    async with trialyard.Orchestrator(store=store) as yard:
        reported = await play(yard, 2)
        own = sqlite3.connect(store)
        own.execute("SELECT * FROM trials").fetchall()
    with closing(own):
        cli_json("run", LAKE)
        assert own.execute("SELECT count(*) FROM trials").fetchall() == [(len(reported) + 1,)]


FORKER = """
import asyncio, os, sys, trialyard

async def main():
    async def ends(session):
        session.start([("*", 0)])
        async for _ in session.all_events():
            session.end([("*", 1)])

    async def forks_and_dies(session):
        await anext(yard.run(environment=ends, actors=actors))
        if not os.fork():
            print("forked", flush=True)
            sys.stdin.read()
        os._exit(0)

    async with trialyard.Orchestrator(store=sys.argv[1]) as yard:
        actors = {"ana": trialyard.policy(lambda seen: 1)}
        await anext(yard.run(environment=forks_and_dies, actors=actors))

asyncio.run(main())
"""


def test_a_forked_child_does_not_keep_its_dead_parents_trials_alive(store, other_processes):
    command = [sys.executable, "-c", FORKER, store]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as parent:
        assert parent.stdout.readline() == b"forked\n"
        assert parent.wait() == 0
        with records.open(store) as opened:
            assert opened.count(outcome="interrupted") == 1


def rename(store):
    return store.rename(store.with_name("old.db"))


def rename_folder(store):
    return store.parent.rename(store.parent.with_name("old")) / store.name


def relink(store):
    os.link(store, store.with_name("old.db"))
    store.unlink()
    return store.with_name("old.db")


def delete_wal(store):
    Path(f"{store}-wal").unlink()
    return store


def delete(store):
    store.unlink()


def delete_folder(store):
    shutil.rmtree(store.parent)


def replace(store):
    overwrite(store.with_name("other.db"))
    store.with_name("other.db").replace(store)


def overwrite(store):
    shutil.copyfile(Path(__file__).with_name("version-1.db"), store)


async def play_until_refused(yard, mishap, store, **game):
    """Return the ids that were reported, and where the mishap left them."""
    reported, kept = [], None
    with pytest.raises(trialyard.StoreError, match="while in use"):
        async for result in yard.run(trials=40, **game):
            reported.append(result.id)
            if len(reported) == 10:
                kept = mishap(store)
    assert len(reported) == 10
    return set(reported), kept


@pytest.mark.parametrize("parallel", [1, 8])
@pytest.mark.parametrize(
    "mishap", [rename, rename_folder, relink, delete_wal, delete, delete_folder, replace, overwrite]
)
async def test_no_trial_is_reported_once_the_store_has_gone(store, mishap, parallel):
    async with trialyard.Orchestrator(store=store) as yard:
        await yard.publish("policy", 1)
        reported, kept = await play_until_refused(yard, mishap, store, parallel=parallel, **GAME)
        with pytest.raises(trialyard.StoreError):
            await yard.publish("policy", 2)
        with pytest.raises(trialyard.StoreError):
            await play(yard, 1)
    if kept:
        assert ids(kept) >= reported
    if mishap in (replace, overwrite):
        assert store.read_bytes() == Path(__file__).with_name("version-1.db").read_bytes()
        assert len(ids(store)) == 1


async def test_workers_report_no_trial_once_the_store_has_gone(store, other_processes):
    async with trialyard.Orchestrator(store=store, workers=2) as yard:
        reported, kept = await play_until_refused(yard, rename, store, scenario=LAKE)
    assert ids(kept) >= reported


async def test_a_renamed_store_is_whole_though_a_reader_holds_up_checkpoints(store):
    async with trialyard.Orchestrator(store=store) as yard:
        await play(yard, 3)
        with records.open(store) as reader:
            next(unfinished := reader.trials())
            reported, kept = await play_until_refused(yard, rename, store, **GAME)
            assert ids(kept) >= reported
            assert len(list(unfinished)) == 2
    assert ids(kept) >= reported


@pytest.mark.parametrize("name_reused", [False, True])
async def test_a_store_that_is_renamed_after_its_last_trial_is_whole(store, cli, name_reused):
    async with trialyard.Orchestrator(store=store) as yard:
        reported = await play(yard, 3)
        kept = rename(store)
        if name_reused:
            (other,) = json.loads(cli("run", LAKE, "--json").stdout)["trials"]
    assert ids(kept) == set(reported)
    assert not name_reused or ids(store) == {other["id"]}


async def test_a_replacement_does_not_adopt_the_wal_of_a_store_in_use(store):
    async with trialyard.Orchestrator(store=store) as yard:
        await play(yard, 3)
        replace(store)
        with pytest.raises(trialyard.StoreError, match="replaced one that is still in use"):
            records.open(store)
    assert len(ids(store)) == 1


async def test_a_store_moved_to_another_disk_can_have_its_wal_back(store, tmp_path):
    def move(store):
        shutil.copy(store, tmp_path / "moved.db")
        store.unlink()

    async with trialyard.Orchestrator(store=store) as yard:
        reported, _ = await play_until_refused(yard, move, store, **GAME)
    Path(f"{store}-wal.saved").rename(tmp_path / "moved.db-wal")
    assert ids(tmp_path / "moved.db") >= reported


async def test_a_batch_keeps_to_sqlites_limit_on_variables(store, monkeypatch):
    guard = StoreConnection.guard

    def limited(connection, path):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 40)
        guard(connection, path)

    monkeypatch.setattr(StoreConnection, "guard", limited)
    async with trialyard.Orchestrator(store=store) as yard:
        reported = {each.id async for each in yard.run(trials=70, parallel=70, **GAME)}
    assert ids(store) == reported
