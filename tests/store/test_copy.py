"""`Store.copy` and `trialyard trials copy`."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import trialyard
from plain_parts import nod
from processes import COMMAND, environment, on_small_disk
from trialyard import records


def tables(path):
    with closing(sqlite3.connect(path)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        found = {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}
        found["schema"] = connection.execute("SELECT name, sql FROM sqlite_master").fetchall()
        for pragma in ("application_id", "user_version", "journal_mode", "auto_vacuum"):
            found[pragma] = connection.execute(f"PRAGMA {pragma}").fetchall()
        return found


def saying(word):
    async def speaker(session):
        session.start([("*", word)])
        async for event in session.all_events():
            if event.actions:
                session.end([("*", word)])

    return speaker


async def play(yard, word, **options):
    return [r async for r in yard.run(environment=saying(word), actors={"ana": nod}, **options)]


async def test_a_whole_copy_has_every_table_and_row(store, tmp_path):
    out = tmp_path / "new folder" / "copy.db"
    async with trialyard.Orchestrator(store=store) as yard:
        await yard.publish("policy", [1, 2])
        for _ in range(4):
            await play(yard, "hello", trials=2)
        with records.open(store) as opened:
            assert opened.copy(out) == 8
        assert list(out.parent.iterdir()) == [out]
        assert tables(out) == tables(store)


def test_a_copy_reads_with_its_own_protos(relay_store, tmp_path):
    def read(store, **filters):
        return [[t.to_json() for t in each.history()] for each in store.trials(**filters)]

    with records.open(relay_store) as opened:
        assert opened.copy(tmp_path / "copy.db", seed=1) == 1
        with records.open(tmp_path / "copy.db") as copy:
            assert read(copy) == read(opened, seed=1)


async def test_a_copy_holds_nothing_of_the_trials_left_out(store, tmp_path):
    async with trialyard.Orchestrator(store=store) as yard:
        await yard.publish("policy", 7)
        (secret,) = await play(yard, "confidential", seed=1, max_ticks=987_654)
        (public,) = await play(yard, "hello", seed=2)
    with records.open(store) as opened:
        assert opened.copy(tmp_path / "copy.db", seed=2) == 1
        traces = [secret.id, opened.trial(secret.id).run, "confidential", "987654"]
    for trace in traces:
        assert trace.encode() in store.read_bytes()
        assert trace.encode() not in (tmp_path / "copy.db").read_bytes()
    with records.open(tmp_path / "copy.db") as copy:
        assert [each.id for each in copy.trials()] == [public.id]
        assert copy.fetch("policy") == 7


async def test_a_trial_under_way_is_interrupted_only_in_the_copy(store, tmp_path):
    async def copies(session):
        await play(yard, "hello")  # by its end, this trial is in the store too
        with records.open(store) as opened:
            assert opened.copy(tmp_path / "copy.db", outcome="running") == 1
        await saying("hello")(session)

    async with trialyard.Orchestrator(store=store) as yard:
        result = await anext(yard.run(environment=copies, actors={"ana": nod}))
    with records.open(store) as opened, records.open(tmp_path / "copy.db") as copy:
        assert opened.trial(result.id).outcome == "finished"
        assert [(each.id, each.outcome) for each in copy.trials()] == [(result.id, "interrupted")]


@pytest.mark.parametrize(
    "flags",
    [[], ["--limit=1"], ["--outcome=interrupted"], ["--sort=seed", "--offset=2"], ["--seed=9"]],
)
def test_the_command_copies_what_list_gives(relay_store, cli_json, tmp_path, flags):
    listed = cli_json("trials", "list", *flags)["trials"]
    answer = cli_json("trials", "copy", "copy.db", *flags)
    assert answer == {"path": "copy.db", "copied": len(listed)}
    with records.open(tmp_path / "copy.db") as copy:
        assert {each.id: each.to_json() for each in copy.trials()} == {t["id"]: t for t in listed}


def test_a_copy_to_stdout_is_refused(relay_store, cli, tmp_path):
    done = cli("trials", "copy", "-")
    assert (done.returncode, done.stdout) == (2, "") and "stdout" in done.stderr
    assert not (tmp_path / "-").exists()


@pytest.mark.parametrize(
    ("out", "complaint"),
    [
        ("notes.txt", "exists already"),
        ("trials.db", "exists already"),
        ("dangling", "exists already"),
        ("trials.db-journal", "the store itself uses"),
        ("stale.db", "left from another database"),
        ("notes.txt/copy.db", "Cannot write"),
    ],
)
def test_a_copy_overwrites_nothing(relay_store, tmp_path, out, complaint):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "stale.db-wal").write_text("old")
    (tmp_path / "dangling").symlink_to("nowhere")
    before = set(tmp_path.iterdir())
    with records.open(relay_store) as opened, pytest.raises(trialyard.UsageError, match=complaint):
        opened.copy(tmp_path / out)
    assert set(tmp_path.iterdir()) == before
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_no_partial_copy(relay_store, tmp_path, other_processes):
    command = [*COMMAND, "trials", "copy", tmp_path / "copy.db", "--store", relay_store]
    done = subprocess.run(
        [*on_small_disk(40_000), *command],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "Cannot write" in done.stderr
    assert list(tmp_path.iterdir()) == [Path(relay_store)]
