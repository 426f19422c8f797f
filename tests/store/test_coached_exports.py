"""A coached trial in its history, every export, `replay` and a fork.

`test_model_exports.py` has the trials of coached models.
"""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import trialyard
from trialyard import records
from trialyard._core.ticks import Tick
from trialyard._store.reader import stored_ticks
from trialyard._store.ticks.chunks import encode_chunk, ticks_in
from trialyard._store.ticks.tick_index import TickIndex
from trialyard._store.ticks.tick_reader import TickReader
from trialyard._store.trial_record import setup_of

CHOSEN_BY = ["actor", "coach", "actor", "coach"]
PLAYED, PROPOSED = [0, 11, 2, 13], [None, 1, None, 3]


async def counting(session):
    """Four ticks, each of which is its own observation. An action earns its value."""
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(float(np.sum(event.actions[0].action)), 1.0, ["ana"])
            tick = session.get_tick_id() + 1
            (session.end if tick == 4 else session.produce_observations)([("*", tick)])


@trialyard.policy
def echo(observation):
    return observation, {"sure": 0.5}


@trialyard.policy
def raises_odd_ones(observation, session):
    if observation % 2 == 0:
        return None
    session.add_reward(-100.0)
    return session.proposal + 10, {"why": "odd"}


GAME = {"environment": counting, "actors": {"ana": echo}, "coaches": {"ana": raises_odd_ones}}


@pytest.fixture
def coached(store):
    (result,) = trialyard.run(**GAME, store=store)
    assert result.returns == {"ana": 26}, result.error
    return result


@pytest.fixture
def export(store):
    def write(name="rows.jsonl", **choice):
        records.export(out := store.with_name(name), store=store, **choice)
        if out.suffix == ".jsonl":
            return list(map(json.loads, out.read_text().splitlines()))
        return pq.read_table(out).to_pylist() if out.suffix == ".parquet" else out

    return write


def column(rows, name):
    return [row[name] for row in rows]


@pytest.mark.parametrize("record", [True, False], ids=["stored", "in memory"])
def test_the_history_and_the_rows_say_who_chose(store, record):
    (result,) = trialyard.run(**GAME, store=store, record=record, transitions=not record)
    first, second, *_ = ticks = list(result.history())
    assert [tick.chosen_by.get("ana") for tick in ticks] == [*CHOSEN_BY, None]
    assert (first.proposed_actions, second.proposed_actions) == ({}, {"ana": 1})
    assert second.action_info == {"ana": {"sure": 0.5}}
    assert second.coach_info == {"ana": {"why": "odd"}}
    assert [tick.rewards.get("ana") for tick in ticks] == [*PLAYED, None]
    rows = [(it.chosen_by, it.action, it.proposed_action) for it in result.transitions("ana")]
    assert rows == list(zip(CHOSEN_BY, PLAYED, PROPOSED, strict=True))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_rows_have_the_coachs_actions_and_rewards(coached, export, name):
    rows = export(name)
    assert [column(rows, each) for each in ("chosen_by", "action", "proposed_action")] == [
        CHOSEN_BY,
        PLAYED,
        PROPOSED,
    ]
    assert column(rows, "reward") == [0, -89, 2, -87]
    assert rows[1]["parts"] == {"coach": -100}


def test_a_table_with_proposals_stacks(coached, export, store):
    export("rows.parquet")
    arrays = records.stack(pq.read_table(store.with_name("rows.parquet")))
    assert arrays["chosen_by"].tolist() == CHOSEN_BY
    np.testing.assert_equal(arrays["proposed_action"], [np.nan, 1, np.nan, 3])


def test_proposals_that_are_arrays(store, export):
    pair = trialyard.policy(lambda seen: np.array([seen, 1], np.float32))
    trialyard.run(**GAME | {"actors": {"ana": pair}}, store=store)
    assert column(export("rows.parquet"), "proposed_action") == [None, [1, 1], None, [3, 1]]
    proposed = np.load(export("rows.npz"))["proposed_actions"]
    assert (proposed.dtype, proposed.tolist()) == ("float32", [[0, 0], [1, 1], [0, 0], [3, 1]])


def test_npz_flags_the_rows_that_have_a_proposal(coached, export):
    arrays = np.load(export("rows.npz"))
    assert arrays["chosen_by"].tolist() == CHOSEN_BY
    assert arrays["proposed_actions"][arrays["proposed_actions.present"]].tolist() == [1, 3]
    assert arrays["parts/coach"].tolist() == [0, -100, 0, -100]


def test_minari_flags_the_rows_that_have_a_proposal(coached, export):
    import minari

    infos = minari.load_dataset(str(export("counting-v0", format="minari")))[0].infos
    assert {who: np.flatnonzero(flags).tolist() for who, flags in infos["chosen_by"].items()} == {
        "actor": [0, 2],
        "coach": [1, 3],
        "default": [],
    }
    assert infos["proposed_actions"][infos["proposed_actions.present"]].tolist() == [1, 3]


def test_a_score_replaces_the_return_and_leaves_the_coachs_rewards(coached, export, store):
    with records.open(store) as opened:
        opened.add_note(coached, "judge", {"style": 5})
    rows = export(score="judge")
    assert column(rows, "reward") == [0, -100, 0, -95]
    assert rows[-1]["parts"] == {"style": 5, "coach": -100}


def test_a_coachs_rewards_are_in_no_return(coached, store):
    with records.open(store) as opened:
        record = opened.trial(coached.id)
        ticks = stored_ticks(opened, record).between
        series = TickReader(*setup_of(record), ticks, TickIndex(), ended=True).returns()
        assert (record.returns, series[1]) == ({"ana": 26}, [[0, 11, 13, 26, 26]])
        assert opened.table()["score"].to_pylist() == [26]


def test_a_conversation_has_what_was_played(coached, export):
    (row,) = export(format="chat")
    assert column(row["messages"][1::2], "content") == ["0", "11", "2", "13"]
    assert (row["chosen_by"], row["return"], row["parts"]) == (CHOSEN_BY, 26, {"coach": -200})


@pytest.mark.filterwarnings("ignore:Comparing samples", "ignore:Corrections gave")
def test_each_correction_is_a_pair(coached, export):
    first, second = export("pairs.parquet", format="pairs")
    assert column(first["prompt"], "content") == ["0", "0", "1"]
    assert column(second["chosen"] + second["rejected"], "content") == ["13", "3"]
    assert (second["basis"], second["tick"], second["rejected_trial"]) == ("coach", 3, coached.id)


@pytest.mark.filterwarnings("ignore:Comparing samples", "ignore:Corrections gave")
def test_a_fork_keeps_its_parents_corrections(coached, export, store):
    (fork,) = trialyard.run(**GAME, parent=coached, at=2, store=store)
    assert (fork.returns, fork.warnings) == (coached.returns, [])
    rows = [row | {"trial": "", "task": ""} for row in export()]
    assert rows[4:] == rows[:4]
    pairs = [(row["chosen_trial"], row["tick"]) for row in export(format="pairs")]
    assert pairs == [(coached.id, 1), (coached.id, 3), (fork.id, 3)]
    assert records.verify(fork.id, store=store, environment=counting) is None


def test_the_command_tells_corrections_from_compared_samples(coached, cli):
    done = cli("export", "pairs.jsonl", "--format", "pairs")
    compared, kinds = done.stderr.splitlines()
    assert compared.startswith("Comparing samples gave no pair for 1 of 1 task")
    assert "Corrections gave 2 pairs" in kinds and "returns of samples gave 0" in kinds
    assert done.stdout == "Wrote 2 pairs to pairs.jsonl\n"


def test_replay_and_show_tell_of_the_coach(coached, cli, cli_json):
    lines = [line.strip() for line in cli("replay", coached.id).stdout.splitlines()]
    assert lines[lines.index("Tick 1") + 1 : lines.index("Tick 2") - 1] == [
        "ana sees 1",
        "ana does 11",
        'ana notes {"sure": 0.5}',
        'ana has a coach who notes {"why": "odd"}',
        "ana's coach chose that action, in place of 1",
        "ana earns 11",
        "ana gets -100 from its coach",
    ]
    shown = [line.split() for line in cli("trials", "show", coached.id).stdout.splitlines()]
    assert ["ana", "2", "2", "0", "-200"] in shown
    document = cli_json("trials", "show", coached.id)
    assert column(document["parameters"]["actors"], "name") == ["ana"]
    assert column(document["parameters"]["coaches"], "seat") == ["ana"]
    assert document["history"][1]["proposed_actions"] == {"ana": 1}


@pytest.mark.parametrize("record", [True, False], ids=["stored", "in memory"])
def test_a_default_action_is_no_demonstration(store, record):
    crashing = trialyard.policy(lambda seen: 6 // (2 - seen))
    (result,) = trialyard.run(
        environment=counting,
        actors={"ana": crashing},
        settings={"actors.ana.optional": True, "actors.ana.default_action": 7},
        store=store,
        record=record,
        transitions=not record,
    )
    rows = [(it.action, it.chosen_by, it.proposed_action) for it in result.transitions("ana")]
    assert rows == [(3, "actor", None), (6, "actor", None), *[(7, "default", None)] * 2]


@pytest.mark.parametrize("vector", [None, 2])
def test_a_reported_fallback_is_no_demonstration(store, export, vector, monkeypatch):
    monkeypatch.chdir(store.parent)

    @trialyard.policy(vector=True)
    def falling_back(observations):
        return np.zeros(len(observations), int), {
            "llm": {"fallback": np.ones(len(observations), bool)}
        }

    game = {"environment": "gymnasium:CartPole-v1", "actors": {"agent": falling_back}}
    trialyard.run(**game, trials=2, vector=vector, store=store)
    assert set(column(export(), "chosen_by")) == {"default"}


def test_a_proposal_of_no_bytes_is_told_from_none():
    tick = Tick(0, 2)
    tick.corrections = {0: b"", 1: None}
    (read,) = ticks_in(encode_chunk([tick], 0.0), 2)
    assert read.corrections == {0: b"", 1: None}
