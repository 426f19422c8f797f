"""Which trials count: the same ones in reports, scoring, exports, resuming and rankings."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import trialyard
from processes import trialyard as command
from trialyard import records

TASKS = [{"id": each, "question": each} for each in ("fine", "crash", "down")]
PAIR = {"seats": ["ana", "bo"], "games": 2, "seed": 1}
MODELS = """
@trialyard.policy
def down(question, session):
    if session.seed % 2:
        return None, {"llm": {"fallback": True, "blame": "server"}}
    return 1
"""


@pytest.fixture
def place(tmp_path):
    """The quiz, in which a fallback answers 0, and "down" falls back on odd seeds."""
    project = shutil.copytree(Path(__file__).parent / "quiz", tmp_path / "quiz")
    (project / "models.py").write_text(f"import trialyard\n{MODELS}")
    text = (project / "cogment.yaml").read_text()
    text = text.replace("    weak:", '    down: "models:down"\n    weak:')
    code = project / "quiz_code.py"
    code.write_text(code.read_text().replace("played.action", "(played.action or 0)"))
    (project / "cogment.yaml").write_text(f"{text}    tags: [both]\n")
    return {"project": project, "store": tmp_path / "trials.db"}


@pytest.fixture
def cli(place, other_processes):
    return lambda *words: command(*words, "--store", place["store"], cwd=place["project"])


@pytest.fixture
def play(place):
    """Plays the three tasks with a model that is ill on some, and reports as release 1 did."""
    unwell = set()

    @trialyard.policy
    def model(question):
        if question not in unwell:
            return 1
        if question == "crash":
            raise ValueError("not today")
        return None, {"llm": {"fallback": True, "failed": [{"answer": None}]}}

    def run(*ill, **options):
        unwell.clear()
        unwell.update(ill)
        return trialyard.run(tasks=TASKS, actors={"ana": model}, parallel=1, **place, **options)

    return run


def mark(trial):
    return {"ana": 7}


def exported(place, **choice):
    out = place["store"].with_name("rows.jsonl")
    records.export(out, store=place["store"], **choice)
    return [(row["task"], row["reward"]) for row in map(json.loads, out.read_text().splitlines())]


def drop_totals(place):
    with closing(sqlite3.connect(place["store"])) as connection, connection:
        connection.execute("DELETE FROM totals")


@pytest.mark.parametrize("is_old", [False, True])
def test_only_trials_that_count_are_scored_and_exported_with_scores(play, place, is_old):
    *_, down = play("crash", "down")
    if is_old:
        drop_totals(place)
    result = trialyard.score(scorer=mark, store=place["store"])
    assert (result.scored, result.incomplete, result.server_faults) == (1, 1, 1)
    with records.open(place["store"]) as opened:
        opened.add_note(down, "mark", 9)
    with pytest.warns(UserWarning, match="Left out 1 trial") as caught:
        assert exported(place, score="mark") == [("fine", 7)]
    assert "server's fault" in str(caught[-1].message)

    play(resume=True, retry_failed=True)
    result = trialyard.score(scorer=mark, store=place["store"])
    assert (result.scored, result.skipped, result.incomplete, result.server_faults) == (2, 1, 0, 0)
    with pytest.warns(UserWarning, match="2 trials that a later attempt replaced"):
        assert exported(place, score="mark") == [("fine", 7), ("crash", 7), ("down", 7)]


def test_an_attempt_that_was_played_again_is_marked_and_not_exported(play, place, cli):
    play("crash", "down")
    assert exported(place) == [("fine", 1), ("down", 0)]
    play(resume=True, retry_failed=True)
    with pytest.warns(UserWarning, match="2 trials that a later attempt replaced"):
        assert exported(place, offset=1, limit=2) == [("crash", 1), ("down", 1)]
    assert exported(place, outcome="failed") == []  # it has no action, but is not left out
    assert cli("trials", "list").stdout.count("(played again)") == 2
    listed = json.loads(cli("trials", "list", "--json").stdout)["trials"]
    assert [each["task"] for each in listed if each.get("superseded")] == ["down", "crash"]


def test_a_list_may_play_one_seed_twice(place):
    trialyard.run(trials=[{"seed": 1}, {"seed": 1}], **place)
    assert len(exported(place)) == trialyard.score(scorer=mark, store=place["store"]).scored == 2


def test_the_latest_run_is_the_same_for_scoring_and_reporting(play, place):
    first, *_ = play()
    (fork,) = trialyard.run(parent=first.id, at=0, actors={"ana": "sure"}, **place)
    assert trialyard.score(scorer=mark, store=place["store"]).run == first.run
    assert trialyard.report(store=place["store"], score="mark").runs == [first.run]
    assert trialyard.score(fork.run[:8], mark, store=place["store"]).scored == 1
