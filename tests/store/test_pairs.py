"""Pairs from actors that are no models. `test_model_exports.py` has those of models."""

import json

import pyarrow.parquet as pq
import pytest

import trialyard
from trialyard import records


async def bidding(session):
    """Two rounds, in which Ana earns what she bids."""
    session.start([("*", "Round 1")])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(float(event.actions[0].action), 1.0, ["ana"])
            send = session.end if session.get_tick_id() else session.produce_observations
            send([("*", "Round 2")])


@pytest.fixture
def play(store):
    """Plays a sample for each text, whose words are its bids."""

    def run(*samples, **options):
        bids = iter(" ".join(samples).split())
        return trialyard.run(
            environment=bidding,
            actors={"ana": trialyard.policy(lambda _: next(bids))},
            **{"store": store, "parallel": 1, "seed": 1, "samples": len(samples)} | options,
        )

    return run


@pytest.fixture
def pairs(store, tmp_path):
    def export(**choice):
        records.export(tmp_path / "pairs.jsonl", store=store, format="pairs", **choice)
        return list(map(json.loads, (tmp_path / "pairs.jsonl").read_text().splitlines()))

    return export


def answers(rows):
    return [(row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in rows]


def test_the_best_and_the_worst_part_at_their_first_different_answers(play, pairs, store, tmp_path):
    _, worst, best = play("2 2", "1 0", "1 5")
    (row,) = pairs()
    assert row == {
        "prompt": [
            {"role": "user", "content": "Round 1"},
            {"role": "assistant", "content": "1"},
            {"role": "user", "content": "Round 2"},
        ],
        "chosen": [{"role": "assistant", "content": "5"}],
        "rejected": [{"role": "assistant", "content": "0"}],
        "basis": "return",
        "actor": "ana",
        "tick": 1,
        "task": "0",
        "variant": {},
        "chosen_trial": best.id,
        "rejected_trial": worst.id,
        "chosen_return": 6,
        "rejected_return": 1,
    }
    records.export(tmp_path / "pairs.parquet", store=store, format="pairs")
    assert pq.read_table(tmp_path / "pairs.parquet").to_pylist() == [row | {"variant": None}]


def test_runs_tasks_and_variants_are_never_compared(play, pairs):
    play("1 0", "2 0", "4 0", "3 0", trials=2, samples=2)
    varied = play("5 0", "6 0", "7 0", "8 0", samples=2, vary={"max_ticks": [5, 6]})
    rows, variants = pairs(), {each.id: each.variant for each in varied}
    assert answers(rows[:2]) == [("2", "1"), ("4", "3")]
    for row, ticks in zip(rows[2:], [5, 6], strict=True):
        both = [variants[row["chosen_trial"]], variants[row["rejected_trial"]]]
        assert both == [row["variant"]] * 2 == [{"max_ticks": ticks}] * 2


def test_a_failed_trial_is_not_the_worst(play, pairs):
    results = play("3 0", "2 0", "0 oops")
    assert results[-1].outcome == "failed"
    assert answers(pairs()) == [("3", "2")]


def test_a_score_ranks_in_place_of_the_return(play, pairs, store):
    results = play("1 0", "2 0", "2 0", "3 0")
    with records.open(store) as opened:
        for result, score in zip(results, [1, 1, 0, 0.5], strict=True):
            opened.add_note(result, "judge", score, actor="ana")
    (row,) = pairs(score="judge")
    assert (answers([row]), row["chosen_return"], row["rejected_return"]) == ([("1", "2")], 1, 0)


def test_samples_that_tie_for_a_place_are_tried_in_turn(play, pairs, store):
    results = play("1 0", "1 0", "2 0")
    with records.open(store) as opened:
        for result, score in zip(results, [1, 0, 0], strict=True):
            opened.add_note(result, "judge", score, actor="ana")
    assert answers(pairs(score="judge")) == [("1", "2")]


def test_the_command_says_how_many_tasks_gave_no_pair(play, cli):
    play("1 2", "2 1", "0.1 0.2", "0.3 0", "1 1", "0 0", trials=3, samples=2)
    play("1 1")
    done = cli("export", "pairs.jsonl", "--format", "pairs")
    assert done.stdout == "Wrote 1 pair to pairs.jsonl\n"
    said = " ".join(done.stderr.split())
    assert "Comparing samples gave no pair for 3 of 4 tasks" in said and "Corrections" not in said
    assert "2 whose samples tie; 1 with fewer than two samples" in said
