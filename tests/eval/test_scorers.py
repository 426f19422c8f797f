"""Scorers write a run's scores as notes, many trials at once, and never in part."""

import asyncio
import json
import math
import signal
import threading

import numpy as np
import pytest

import trialyard
from processes import started
from processes import trialyard as command
from trialyard import UsageError, records

PROJECT = """
implementations:
  scorers:
    seeds: markers:seeds
    picky: {run: "markers:picky"}
    stuck: markers:stuck
"""
MARKERS = """
import sys, threading
import trialyard.records

def seeds(trial):
    print("looking")
    return {"ana": trial.seed}

def picky(trial):
    if trial.seed % 2:
        raise ValueError(f"I dislike {trial.id}")
    return {"ana": 1}

def stuck(trial):
    if trial.seed == 3:
        with trialyard.records.open() as store:
            while not store.notes(next(store.trials(seed=2))):
                pass
        print("stuck", file=sys.stderr, flush=True)
        threading.Event().wait()
    return {"ana": 1}
"""


async def echo(session):
    session.start([("*", session.seed)])
    async for event in session.all_events():
        if event.actions:
            if session.seed == 99:
                raise RuntimeError("broken")
            session.end([("*", None)])


@trialyard.policy
def double(observation):
    return 2 * observation


@pytest.fixture
def store(tmp_path):
    return tmp_path / ".trialyard" / "trials.db"


@pytest.fixture
def play(store):
    def run(trials=4, seed=0):
        actors = {"ana": double, "bo": double}
        return trialyard.run(environment=echo, actors=actors, trials=trials, seed=seed, store=store)

    return run


@pytest.fixture
def here(tmp_path, play, other_processes):
    (tmp_path / "cogment.yaml").write_text(PROJECT)
    (tmp_path / "markers.py").write_text(MARKERS)
    play(6)
    return tmp_path


def noted(store):
    with records.open(store) as opened:
        notes = {trial.seed: opened.notes(trial) for trial in opened.trials()}
    return {
        seed: [(note["name"], note["actor"], note["value"]) for note in found]
        for seed, found in notes.items()
        if found
    }


def answers(trial):
    first = next(trial.history())
    return {"ana": np.float32(first.actions["ana"]), "bo": {"right": np.True_, "style": 0.5}}


async def later(trial):
    await asyncio.sleep(0)
    return answers(trial)


@pytest.mark.parametrize("scorer", [answers, later])
def test_a_function_reads_the_history_and_its_scores_reach_the_report(play, store, scorer):
    play(200, seed=100)
    assert trialyard.score(scorer=scorer, store=store).scored == 200
    name = scorer.__name__
    assert noted(store) == {
        seed: [(name, "ana", 2 * seed), (name, "bo", {"right": 1, "style": 0.5})]
        for seed in range(100, 300)
    }
    groups = trialyard.report(store=store, score=name).to_json()["groups"]
    assert [group["mean"] for group in groups] == pytest.approx([399, 1.5])


def test_only_the_complete_trials_of_one_run_are_scored_and_only_once(play, store):
    first = play(2)
    play(3, seed=98)
    result = trialyard.score(scorer=answers, store=store)
    assert (result.scored, result.incomplete, set(noted(store))) == (2, 1, {98, 100})
    before = noted(store)
    assert (trialyard.score(scorer=answers, store=store).skipped, noted(store)) == (2, before)
    with records.open(store) as opened:
        run = opened.trial(first[0].id).run
    trialyard.score(run[:6], answers, store=store)
    assert set(noted(store)) == {0, 1, 98, 100}


def test_trials_are_scored_at_once(play, store):
    play(4)
    everyone = threading.Barrier(4, timeout=30)

    def together(trial):
        return {"ana": everyone.wait()}

    assert trialyard.score(scorer=together, store=store, parallel=4).scored == 4


def throw(error):
    raise error


@pytest.mark.parametrize(
    "bad, complaint",
    [
        (lambda: {"ana": 1, "anna": 1}, 'There is no .anna.. Did you mean "ana"'),
        (lambda: {"ana": 1, "bo": math.nan}, "must be a finite number"),
        (lambda: {"ana": {"part": "1"}}, "must be a finite number"),
        (lambda: 1.0, "must return {actor: number}.*It gave 1.0"),
        (lambda: None, "It gave None"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: throw(SystemExit(3)), "SystemExit"),
        (lambda: throw(asyncio.CancelledError()), "CancelledError"),
    ],
)
def test_a_failure_leaves_its_trial_with_no_notes_until_the_next_call(play, store, bad, complaint):
    results = play(3)

    def mark(trial, note):
        note("why", "because", tick=0)
        return bad() if trial.seed == 1 else {"ana": 1}

    with pytest.warns(UserWarning, match=f"(?s){results[1].id}.*{complaint}"):
        result = trialyard.score(scorer=mark, store=store)
    assert (result.scored, result.failed) == (2, 1)
    assert noted(store) == {seed: [("mark", "ana", 1), ("why", None, "because")] for seed in (0, 2)}
    mended = trialyard.score(scorer=lambda trial: {"ana": 5}, name="mark", store=store)
    assert (mended.scored, noted(store)[1]) == (1, [("mark", "ana", 5)])


def test_scoring_again_never_mixes_old_scores_with_new(play, store):
    first, *_ = play(2)
    options = {"name": "mark", "store": store, "again": True}
    trialyard.score(scorer=lambda trial: {"ana": 1, "bo": 1}, **options)
    with records.open(store) as opened:
        opened.add_note(first, "remark", "mine")
    before = noted(store)
    with pytest.warns(UserWarning, match="2 trials like this"):
        trialyard.score(scorer=lambda trial: 1 / 0, **options)
    assert noted(store) == before
    result = trialyard.score(scorer=lambda trial: {} if trial.seed else {"ana": 2}, **options)
    assert result.declined == 1
    assert noted(store) == {0: [("remark", None, "mine"), ("mark", "ana", 2)]}


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ({}, "Say what scores"),
        ({"scorer": lambda trial: {}}, "name="),
        ({"scorer": throw, "run": "zz"}, 'no run "zz"'),
        ({"scorer": throw, "run": ""}, "is empty"),
        ({"scorer": throw, "parallel": 0}, "from 1 up"),
        ({"scorer": lambda a, b: {}, "name": "two"}, r"takes \(trial\) or \(trial, note\)"),
    ],
)
def test_a_call_that_cannot_work_is_refused(play, store, arguments, complaint):
    play(1)
    with pytest.raises(UsageError, match=complaint):
        trialyard.score(store=store, **arguments)


def test_the_command_scores_with_a_listed_scorer(here):
    done = command("score", "--scorer", "seeds", "--json", cwd=here)
    assert (done.returncode, json.loads(done.stdout)["scored"]) == (0, 6)
    assert "Skipped 6 trials" in command("score", "--scorer", "seeds", cwd=here).stdout
    misspelt = command("score", "--scorer", "seed", cwd=here)
    assert misspelt.returncode == 2 and 'Did you mean "seeds"' in misspelt.stderr


def test_the_command_groups_failures_and_shows_only_the_users_traceback(here, store):
    done = command("score", "--scorer", "picky", cwd=here)
    assert (done.returncode, set(noted(store))) == (1, {0, 2, 4})
    assert "3 trials like this" in done.stderr
    assert done.stderr.count("  File ") == done.stderr.count("markers.py") == 1


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interruption_keeps_what_was_done(here, store, number, status):
    with started("score", "--scorer", "stuck", "--parallel", 1, cwd=here) as process:
        assert process.stderr.readline() == "stuck\n"
        process.send_signal(number)
        assert process.wait(30) == status
    result = trialyard.score(scorer=answers, name="stuck", store=store)
    assert (result.skipped, result.scored) == (3, 3)


def test_check_imports_scorers(here):
    (here / "markers.py").write_text("def seeds(trial): pass\npicky = 3")
    done = command("check", cwd=here)
    assert done.returncode == 2
    assert 'cogment.yaml:5: scorer "picky": A scorer is a function' in done.stderr
    assert '"markers" has no "stuck"' in done.stderr


def test_scores_of_a_changed_scorer_draw_a_warning(play, store, caplog):
    def lenient(trial):
        return {} if trial.seed else {"ana": 1}

    def strict(trial):
        return {"ana": 0}

    play(2)
    for scorer, is_changed in [(lenient, False), (lenient, False), (strict, True)]:
        trialyard.score(scorer=scorer, name="mark", store=store)
        assert ('the scorer "mark" has changed' in caplog.text) == is_changed
    with pytest.warns(UserWarning, match='2 versions of the scorer "mark"'):
        trialyard.report(store=store, score="mark")
    trialyard.score(scorer=strict, name="mark", store=store, again=True)
    assert not trialyard.report(store=store, score="mark").warnings
