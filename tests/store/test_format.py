"""A store of each format reads the same for ever, and no other file is touched."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import trialyard
from plain_parts import one_tick
from sql import column
from trialyard import records


@pytest.fixture
def trials(relay_store):
    with records.open(relay_store) as opened:
        yield list(opened.trials())


def test_outcomes_and_returns(trials):
    assert [(each.seed, each.outcome, each.ticks, each.returns) for each in trials] == [
        (1, "finished", 4, {"ana": 2.5, "bo": 6, "cam": 0.5}),
        (2, "failed", 3, {"ana": 1, "bo": 3, "cam": 0}),
        (3, "interrupted", 4, {"ana": 2, "bo": 3, "cam": 0}),
    ]
    assert trials[0].implementations["bo"] == "bold"
    assert trials[1].parameters["environment"]["config"] == {"ticks": 4, "fall_at": 2}
    assert 'raise RuntimeError("The baton fell.")' in trials[1].error.traceback


def test_turns_dismissals_late_rewards_messages_and_tensors(trials):
    first, second, third, _, last = trials[0].history()
    assert first.statuses == {"ana": "active", "bo": "idle", "cam": "active"}
    assert first.choices == {"ana": {"length": [1, 2]}}
    assert first.action_info == {"ana": {"logp": -0.25}}
    assert first.rewards == {"ana": 1.5, "cam": 0.5}
    assert first.actions["cam"]["angle"].dtype == np.float32
    assert second.to_json()["messages"] == [
        {"sender": "env", "to": ["ana"], "type": "relay.Cheer", "payload": {"words": "Go!"}}
    ]
    assert third.observations["cam"]["pixels"].tolist() == [[2, 2], [2, 2]]
    assert third.endings == {"cam": {"terminated": False, "truncated": True}}
    assert (third.info["ana"], third.state) == ({"leg": 1}, {"leg": 1})
    assert (last.observations["bo"].metres, last.actions) == (8, {})


def test_the_actions_that_made_an_environment_raise_are_kept(trials):
    *_, last = trials[1].history()
    assert (last.tick, last.stepped, last.actions["ana"].length) == (2, True, 1)


def test_signals_pictures_weights_and_origins(relay_store):
    with records.open(relay_store) as opened:
        first, labelled, fork = opened.trials()
        tick = next(first.history())
        assert opened.fetch("legs") == {"length": 3}
    assert tick.signals == [
        {"text": "Faster!", "source": "crowd", "data": {"volume": 11}, "to": ["bo"]}
    ]
    assert tick.picture.media_type == "image/svg+xml" and b"<text>0</text>" in tick.picture.data
    assert tick.reward_sources[-1]["user_data"].words == "Style"
    assert first.weights == [{"participant": "bo", "name": "legs", "version": 1, "tick": 1}]
    assert (labelled.label, fork.parent, fork.parent_tick) == ("fall", "forebear", 1)
    assert (len(first.commit), first.dirty) == (40, False)


@trialyard.policy
def echo(observation):
    return observation


def record(store):
    return trialyard.run(environment=one_tick, actors={"ana": echo}, seed=4, store=store)


def test_new_trials_join_an_old_store(relay_store):
    record(relay_store)
    with records.open(relay_store) as opened:
        assert [each.seed for each in opened.trials()] == [1, 2, 3, 4]


def test_a_new_store_is_laid_out_as_an_old_one_that_has_been_written_to(relay_store):
    new = relay_store.with_name("new.db")
    record(new)
    record(relay_store)
    for query in ("SELECT sql FROM sqlite_master ORDER BY name", "PRAGMA user_version"):
        assert column(new, query) == column(relay_store, query)
    then, now = (
        json.loads(column(each, "SELECT parameters FROM setups")[0]) for each in (relay_store, new)
    )
    for part in (lambda p: p, lambda p: p["actors"][0], lambda p: p["datalog"]):
        assert part(then).keys() <= part(now).keys()


def test_keys_that_a_later_release_adds_are_passed_over(relay_store):
    with records.open(relay_store) as opened:
        before = [(each, each.parameters) for each in opened.trials()]
    run_sql(
        relay_store,
        "UPDATE setups SET parameters = json_set(parameters, '$.new', 1, '$.actors[0].new', 1);"
        "UPDATE trials SET error = json_set(error, '$.new', 1)",
    )
    with records.open(relay_store) as opened:
        assert [(each, each.parameters) for each in opened.trials()] == before


def test_an_empty_file_is_an_empty_store(store):
    store.touch()
    with records.open(store) as opened:
        assert opened.count() == 0
    assert record(store)[0].outcome == "finished"


def run_sql(store, script):
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript(script)


def foreign(store, mode):
    store.unlink()
    run_sql(store, f"PRAGMA journal_mode = {mode}; CREATE TABLE trials (name)")


def foreign_with_a_log(store):
    source = store.with_name("source")
    with closing(sqlite3.connect(source)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
        store.write_bytes(source.read_bytes())
        store.with_name(f"{store.name}-wal").write_bytes(store.with_name("source-wal").read_bytes())


def scramble(store, start, end):
    data = bytearray(store.read_bytes())
    data[start:end] = b"\xa5" * len(data[start:end])
    store.write_bytes(data)


NOT_OURS, DAMAGED = "is not a trialyard store", "may be damaged"
SPOILERS = {
    "text": (lambda store: store.write_text("my notes\n" * 200), NOT_OURS),
    "one byte": (lambda store: store.write_text("\n"), NOT_OURS),
    "foreign": (lambda store: foreign(store, "DELETE"), NOT_OURS),
    "foreign in WAL mode": (lambda store: foreign(store, "WAL"), NOT_OURS),
    "foreign with a log": (foreign_with_a_log, NOT_OURS),
    "newer": (lambda store: run_sql(store, "PRAGMA user_version = 99"), "format 99, from a newer"),
    "cut short": (lambda store: store.write_bytes(store.read_bytes()[:10_000]), DAMAGED),
    "scrambled schema": (lambda store: scramble(store, 100, 4096), DAMAGED),
    "scrambled pages": (lambda store: scramble(store, 8192, None), DAMAGED),
    "missing table": (lambda store: run_sql(store, "DROP TABLE seats"), DAMAGED),
}


@pytest.mark.parametrize(("spoil", "complaint"), SPOILERS.values(), ids=SPOILERS)
def test_other_files_are_refused_and_left_as_they_are(relay_store, spoil, complaint):
    spoil(relay_store)
    before = relay_store.read_bytes()
    with pytest.raises(trialyard.TrialyardError, match=complaint):
        record(relay_store)
    with pytest.raises(trialyard.TrialyardError, match=complaint), records.open(relay_store) as old:
        list(old.trials())
    with pytest.raises(trialyard.TrialyardError, match=complaint), records.open(relay_store) as old:
        old.prune(everything=True)
    assert relay_store.read_bytes() == before


def test_damaged_ticks_are_named(relay_store):
    run_sql(relay_store, "UPDATE chunks SET data = substr(data, 1, 40)")
    with pytest.raises(trialyard.TrialyardError, match="damaged ticks"):
        records.export(relay_store.with_name("rows.jsonl"), store=relay_store)
    assert [each.name for each in relay_store.parent.iterdir()] == [relay_store.name]


@pytest.mark.parametrize("relay_store", [2], indirect=True)
def test_no_changed_bit_of_a_chunk_passes_for_other_ticks(relay_store):
    def read():
        with records.open(relay_store) as opened:
            return [tick.to_json() for tick in next(opened.trials()).history()]

    first = "WHERE trial = (SELECT min(key) FROM trials) AND first_tick = 0"
    right, (chunk,) = read(), column(relay_store, f"SELECT data FROM chunks {first}")
    refused = 0
    for at in (*range(16), *range(16, len(chunk), 17)):
        changed = bytearray(chunk)
        changed[at] ^= 1 << at % 8
        run_sql(relay_store, f"UPDATE chunks SET data = x'{changed.hex()}' {first}")
        try:
            assert read() == right
        except trialyard.StoreError as error:
            refused += "damaged ticks" in str(error)
    assert refused > 16


def test_a_refusal_is_bad_usage_on_the_command_line(cli, store, duel):
    store.write_text("my notes")
    for command in (["trials", "list"], ["run", "--project", duel]):
        done = cli(*command)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith(f"{store} {NOT_OURS}")
