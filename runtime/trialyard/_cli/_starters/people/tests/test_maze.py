"""Run these with `pytest`."""

from learn import lessons
from maze_pb2 import DOWN, Action

import trialyard
from trialyard import records


def test_only_finished_trials_that_are_not_rated_badly_teach(tmp_path):
    path = tmp_path / "trials.db"
    coaches = {"ana": trialyard.policy(lambda observation: Action(move=DOWN))}
    [won] = trialyard.run(coaches=coaches, seed=18, store=path)  # it starts above the flag
    trialyard.run(coaches=coaches, seed=1, store=path)  # it never gets there
    with records.open(path) as store:
        store.add_note(won, "rating", 1, tick=0)
        assert [move for _, move in lessons(store)] == [DOWN]
        store.add_note(won, "rating", 1)
        assert list(lessons(store)) == []
