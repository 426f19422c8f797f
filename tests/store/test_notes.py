"""Notes are kept beside a record, at any time, and read back as they were given."""

import math

import numpy as np
import pytest

import trialyard
from trialyard import UsageError, records
from trialyard._store.scores.note_scores import score_of
from trialyard._store.scores.notes import scores_of


@pytest.fixture
def opened(relay_store):
    with records.open(relay_store) as store:
        yield store


def values(notes):
    return [(each["name"], each["value"], each["actor"], each["tick"]) for each in notes]


def test_notes_come_back_in_order_and_leave_the_record_alone(opened):
    first, second, _ = opened.trials()
    before = [tick.to_json() for tick in first.history()]
    assert opened.notes(first) == []
    opened.add_note(first, "verdict", {"é": [1, None, "x"]}, author="Zoë")
    opened.add_note(first.id, "verdict", np.float32(0.5), "ana", np.int64(4))
    assert values(opened.notes(first.id)) == [
        ("verdict", {"é": [1, None, "x"]}, None, None),
        ("verdict", 0.5, "ana", 4),
    ]
    assert opened.notes(first)[0]["author"] == "Zoë"
    assert opened.notes(second) == []
    assert opened.trial(first.id) == first
    assert [tick.to_json() for tick in opened.trial(first.id).history()] == before


def test_another_open_store_sees_a_note(opened):
    first, *_ = opened.trials()
    assert opened.notes(first) == []
    with records.open(opened.path) as other:
        other.add_note(first.id, "seen", True)
    assert values(opened.notes(first)) == [("seen", True, None, None)]


def test_notes_are_added_while_trials_are_listed(opened):
    for trial in opened.trials():
        opened.add_note(trial, "seed", trial.seed)
    assert [opened.notes(trial)[0]["value"] for trial in opened.trials()] == [1, 2, 3]


def test_notes_are_added_while_a_run_writes(store):
    trialyard.run("gymnasium:CartPole-v1", trials=3, store=store)
    with records.open(store) as opened:
        for trial in opened.trials():
            (result,) = trialyard.run("gymnasium:CartPole-v1", store=store)
            opened.add_note(trial, "next", result.id)
            assert values(opened.notes(trial)) == [("next", result.id, None, None)]
        opened.add_note(result, "last", 1)
        assert values(opened.notes(result)) == [("last", 1, None, None)]


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"actor": "anna"}, 'no actor "anna". Did you mean "ana"'),
        ({"tick": 5}, "no tick 5. Its last is 4"),
        ({"tick": -1}, "whole number from 0"),
        ({"name": ""}, "A note's name is one line"),
        ({"author": 3}, "A note's author is one line"),
        ({"value": [math.nan]}, "must be JSON"),
        ({"value": {1, 2}}, "It holds a set"),
        ({"value": "\ud800"}, "must be JSON"),
        ({"value": "x" * 2**20}, "TRIALYARD_MAX_NOTE_BYTES"),
        ({"trial": "nobody"}, 'no trial "nobody"'),
        ({"trial": 3}, "an id, a result or a record"),
    ],
)
def test_a_bad_note_is_refused(opened, change, complaint):
    first, *_ = opened.trials()
    with pytest.raises(UsageError, match=complaint):
        opened.add_note(**{"trial": first, "name": "n", "value": 1} | change)
    assert opened.notes(first) == []


def test_notes_are_copied_and_pruned_with_their_trial(opened, tmp_path):
    first, *_ = opened.trials()
    opened.add_note(first, "keep", 1)
    opened.copy(tmp_path / "copy.db")
    opened.prune([first.id])
    with pytest.raises(UsageError, match="may have been pruned"):
        opened.add_note(first, "late", 1)
    with records.open(tmp_path / "copy.db") as copy:
        assert values(copy.notes(first)) == [("keep", 1, None, None)]


def test_a_score_is_the_latest_note_of_the_actor_or_else_of_the_trial(opened):
    first, *_ = opened.trials()
    for value, actor, tick in [
        (1, "ana", None),
        ({"a": 2, "b": 0.5}, "ana", None),
        (9, "ana", 0),
        (7, None, None),
        ("withdrawn", "cam", None),
    ]:
        opened.add_note(first, "mark", value, actor, tick)
    assert scores_of(opened, first, "mark") == {"ana": (2.5, {"a": 2, "b": 0.5}), "bo": (7, {})}
    assert scores_of(opened, first, "other") == {}


@pytest.mark.parametrize(
    "value", ["1", None, [1], {}, {"a": "1"}, math.inf, 10**400, {"a": 1e308, "b": 1e308}]
)
def test_what_is_no_score(value):
    assert score_of(value) is None


def test_the_command_reads_values_as_set_does(relay_store, cli, cli_json):
    trial = cli_json("trials", "list", "--seed", "1")["trials"][0]["id"]
    for arguments in (["-1.5"], ["slow: see [b]\x1b"], ["{a: 1}", "--actor", "bo", "--tick", "2"]):
        assert cli("trials", "note", trial, "mark", *arguments, "--author", "me").returncode == 0
    notes = cli_json("trials", "show", trial)["notes"]
    assert values(notes) == [
        ("mark", -1.5, None, None),
        ("mark", "slow: see [b]\x1b", None, None),
        ("mark", {"a": 1}, "bo", 2),
    ]
    assert list(notes[0]) == ["name", "value", "actor", "tick", "author", "created"]
    assert '"slow: see [b]\\u001b"' in cli("trials", "show", trial).stdout
    assert cli("trials", "note", trial, "mark", "--actr").returncode == 2
