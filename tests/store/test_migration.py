"""A store of format 1 is read as it is, and migrated whole or not at all when it is written to."""

import asyncio
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

import trialyard
from processes import environment, on_small_disk
from sql import check_integrity, column, rows
from trialyard import records
from trialyard._store import migration

FORMAT_1 = Path(__file__).parent / "version-1.db"
RUN = """
import os, sys, trialyard
from trialyard._store import migration
from trialyard._store.ticks import tick_index

migration._LONG_TRIAL = 1
if sys.argv[2] == "die":
    tick_index.TickIndex.encode = lambda _: os.kill(os.getpid(), 9)
try:
    trialyard.run("gymnasium:CartPole-v1", store=sys.argv[1])
except trialyard.StoreError as error:
    sys.exit(str(error))
"""


@pytest.fixture
def old(store):
    return shutil.copy(FORMAT_1, store)


def format_of(store):
    return column(store, "PRAGMA user_version")[0]


def contents(store):
    with records.open(store) as opened:
        return [
            (each, each.parameters, each.reactions(), [tick.to_json() for tick in each.history()])
            for each in opened.trials(limit=3)
        ]


def record(store):
    trialyard.run("gymnasium:CartPole-v1", store=store)


def publish(store):
    async def main():
        async with trialyard.Orchestrator(store=store) as yard:
            await yard.publish("legs", {"length": 4})

    asyncio.run(main())


def prune(store):
    with records.open(store) as opened:
        assert opened.prune(seed=99) == 0


def test_reading_changes_nothing(old, cli):
    copy = old.with_name("copy.db")
    assert len(contents(old)) == 3
    records.export(old.with_name("rows.jsonl"), store=old)
    with records.open(old) as opened:
        assert opened.fetch("legs") == {"length": 3}
        opened.copy(copy)
    assert cli("trials", "list").returncode == 0
    assert old.read_bytes() == FORMAT_1.read_bytes()
    assert (format_of(copy), contents(copy)) == (1, contents(old))


async def test_an_orchestrator_that_records_nothing_changes_nothing(old):
    async with trialyard.Orchestrator(store=old):
        pass
    assert format_of(old) == 1


@pytest.mark.parametrize("write", [record, publish, prune])
def test_the_first_write_migrates_it_and_says_so_once(old, write, caplog):
    before = contents(old)
    write(old)
    write(old)
    assert (format_of(old), contents(old)) == (2, before)
    assert caplog.text.count("from format 1 to 2") == 1


def test_long_trials_are_indexed_and_damaged_ones_passed_over(old, monkeypatch):
    monkeypatch.setattr(migration, "_LONG_TRIAL", 3)
    finished, failed, _ = column(old, "SELECT key FROM trials ORDER BY key")
    rows(old, "UPDATE chunks SET data = x'ff' WHERE trial = ?", failed)
    prune(old)
    indexed = column(old, "SELECT trial FROM tick_indexes")
    assert finished in indexed and failed not in indexed
    with records.open(old) as opened:
        assert [each["tick"] for each in next(opened.trials()).reactions()] == [0]


def test_a_reader_that_opened_it_before_reads_what_comes_after(old):
    with records.open(old) as opened:
        before = list(opened.trials())
        record(old)
        *same, new = opened.trials()
        assert same == before and len(list(new.history())) == new.ticks + 1
        assert opened.prune([new.id]) == 1


def test_new_chunks_are_compressed_and_old_ones_are_left(old):
    before = column(old, "SELECT data FROM chunks")
    record(old)
    new = set(column(old, "SELECT data FROM chunks")) - set(before)
    assert len(column(old, "SELECT 1 FROM chunks")) == len(before) + len(new)
    assert new and all(map(zstandard.decompress, new))


@pytest.mark.process
@pytest.mark.parametrize("fate", ["die", "full"])
def test_a_migration_that_is_cut_short_leaves_format_1_whole(old, fate, tmp_path):
    before = contents(old)
    disk = on_small_disk(33_000) if fate == "full" else []  # room for the WAL's index only
    done = subprocess.run(
        [*disk, sys.executable, "-B", "-c", RUN, old, fate],
        env=environment(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Migrating" in done.stderr
    assert "may be full" in done.stderr if fate == "full" else done.returncode == -signal.SIGKILL
    assert (format_of(old), contents(old)) == (1, before)
    check_integrity(old)
    record(old)
    assert (format_of(old), contents(old)) == (2, before)
