"""Run these with `pytest`."""

from learn import lessons
from maze_pb2 import RIGHT, Action

import trialyard
from trialyard import records


def test_corrections_are_lessons_unless_they_are_rated_badly(tmp_path):
    coach = trialyard.policy(lambda observation: Action(move=RIGHT))
    path = tmp_path / "trials.db"
    [result] = trialyard.run(coaches={"ana": coach}, max_ticks=1, seed=0, store=path)
    with records.open(path) as store:
        assert [move for _, move in lessons(store)] == [RIGHT]
        store.add_note(result, "rating", 1)
        assert list(lessons(store)) == []
