import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import trialyard
from processes import COMMAND, ROOT, environment, served
from processes import trialyard as command
from run.workers.commands import STORE, check_ctrl_c, is_alive, playing
from run.workers.workers_project import gist, place_of
from sql import rows
from trialyard.records import Store


@pytest.mark.process
async def test_workers_give_what_one_process_gives(project):
    async def play(yard, **options):
        return sorted([gist(each) async for each in yard.run(seed=0, **options)])

    changes = [{"max_ticks": 1}, {"scenario": "brief", "seed": 40}, {"actors": {"bo": "low"}}]
    async with trialyard.Orchestrator(record=False) as yard:
        plain = await play(yard, trials=40, transitions=True)
        changed = await play(yard, trials=changes, transitions=True)
    async with trialyard.Orchestrator(workers=2) as yard:
        assert await play(yard, trials=40) == plain
        assert await play(yard, trials=40, transitions=True) == plain
        assert await play(yard, trials=changes) == changed

        pids = [place_of(each)["pid"] async for each in yard.run(trials=8, actors={"ana": "spy"})]
        assert list(Counter(pids).values()) == [4, 4]

        parent = await (await yard.start(seed=9, trial_id="mine"))
        assert rows(STORE, "SELECT outcome FROM trials WHERE id = 'mine'") == [("truncated",)]
        fork = await (await yard.start(parent="mine", at=3, actors={"ana": "low"}))
        played = [row.action for row in parent.transitions("ana")]
        assert [row.action for row in fork.transitions("ana")] == [*played[:3], -1, -1]
        assert not fork.warnings
    assert rows(STORE, "SELECT count(*), count(DISTINCT id) FROM trials") == [(93, 93)]
    assert not any(map(is_alive, {*pids}))


@pytest.mark.process
def test_the_commands_take_workers(tmp_path):
    def report(*arguments):
        done = command(*arguments, "--seed=5", "--json", "--store", tmp_path / "trials.db")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    league = ["tournament", "--entrant=copycat", "--entrant=random", "--games=3"]
    assert report(*league, "--workers=2")["ranking"] == report(*league)["ranking"]
    first = report("run", "--trials=2")["trials"]
    more = report("run", "--trials=6", "--resume", "--workers=2")["trials"]
    assert more[:2] == first
    assert [each["seed"] for each in more] == [*range(5, 11)]


@pytest.mark.process
def test_prints_stay_out_of_the_json(project):
    done = command("run", "--tag=quick", "--actor=ana=low", "--workers=1", "--json", cwd=project)
    assert len(json.loads(done.stdout)["trials"]) == 1
    assert "a player's own output" in done.stderr


@pytest.mark.process
def test_a_lost_trial_is_played_again_and_recorded_once(project):
    results = trialyard.run(trials=8, seed=0, actors={"ana": "mortal"}, workers=1)
    assert (project / "died").exists()
    expected = trialyard.run(trials=8, seed=0, record=False, transitions=True)
    assert list(map(gist, results)) == list(map(gist, expected))
    with Store(STORE) as store:
        assert sorted(map(gist, store.trials())) == list(map(gist, expected))


@pytest.mark.process
async def test_a_trial_that_kills_every_worker_fails_alone(project):
    async with trialyard.Orchestrator(workers=2) as yard:
        results = [each async for each in yard.run(trials=6, seed=0, actors={"ana": "doomed"})]
    (failed,) = [each for each in results if each.outcome != "truncated"]
    assert (failed.seed, failed.outcome, failed.error.kind) == (3, "failed", "connection")
    assert "exited with 7" in failed.error.message
    assert rows(STORE, "SELECT seed FROM trials ORDER BY seed") == [(n,) for n in range(6)]
    assert rows(STORE, "SELECT seed FROM trials WHERE outcome = 'failed'") == [(3,)]


@pytest.mark.process
def test_a_frozen_worker_is_given_up_and_a_busy_one_is_not(project, monkeypatch, caplog):
    monkeypatch.setenv("TRIALYARD_LIVENESS", "1")
    trials = [{"actors": {"ana": player}} for player in ("frozen", "busy")]
    results = trialyard.run(trials=trials, max_ticks=1, workers=2)
    assert [each.outcome for each in results] == ["truncated"] * 2
    assert [each for each in caplog.messages if "was lost" in each] == [
        "A worker was lost: its process was frozen. Trials to play again: 1."
    ]
    assert rows(STORE, "SELECT count(*) FROM trials") == [(2,)]


SLOW_START = """
import os, signal, sys, time
if "-P" in sys.orig_argv:  # in a worker
    if not os.path.exists("tried"):
        os.mkdir("tried")
        os._exit(7)
    os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(600)
"""


def run_with_startup(code, folder):
    (folder / "sitecustomize.py").write_text(code)
    return subprocess.run(
        [*COMMAND, "run", "--workers=1", "--trials=3"],
        env=environment(PYTHONPATH=os.pathsep.join(map(str, (folder, ROOT / "runtime")))),
        capture_output=True,
        text=True,
    )


@pytest.mark.process
def test_workers_that_never_start_are_not_tried_for_ever(project, tmp_path):
    done = run_with_startup("import os, sys; '-P' in sys.orig_argv and os._exit(7)", tmp_path)
    assert done.returncode == 1
    assert "No worker could be started: its process exited with 7" in done.stderr


@pytest.mark.process
def test_a_false_start_is_made_good_and_a_signal_then_leaves_a_report(project, tmp_path):
    done = run_with_startup(SLOW_START, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("0 of 3 trials")
    [(run,)] = rows(STORE, "SELECT id FROM runs")
    assert f"--resume {run}" in done.stdout


@pytest.mark.process
def test_ctrl_c_stops_the_trials_in_order(project):
    check_ctrl_c(project, "endless", "--max-ticks=0")


@pytest.mark.process
def test_workers_die_with_their_parent_even_when_blocked(project):
    with playing(project, "stuck") as (run, workers):
        run.kill()
    while any(map(is_alive, workers)):
        time.sleep(0.05)
    assert len(workers) == 2


@pytest.mark.process
async def test_weights_cross_once_to_each_worker(project, transfers):
    async def moves(player):
        results = yard.run(trials=8, actors={"ana": player}, transitions=True)
        return {row.action async for each in results for row in each.transitions("ana")}

    async with trialyard.Orchestrator(workers=2) as yard:
        early = await (await yard.start(actors={"ana": "student"}))
        assert 'No model named "model"' in early.error.message
        for version in (1, 2):
            await yard.publish("model", {"move": 10 * version})
            assert await moves("student") == {10 * version}
        assert transfers == [1, 1, 2, 2]
        with served("serve", "student", "--port=0", cwd=project) as service:
            assert await moves(f"student@{service.url}") == {20}
            await yard.publish("model", {"move": 30})
            assert await moves(f"student@{service.url}") == {30}
    with Store(STORE) as store:
        versions = Counter(each["version"] for trial in store.trials() for each in trial.weights)
    assert versions == {1: 8, 2: 16, 3: 8}


@pytest.mark.process
async def test_a_trial_on_a_worker_can_be_stopped_but_not_steered(project):
    async with trialyard.Orchestrator(workers=1, record=False) as yard:
        trial = await yard.start(max_ticks=0, actors={"ana": "endless"})
        with pytest.raises(trialyard.UsageError, match="cannot be steered"):
            await trial.signal("news")
        with pytest.raises(trialyard.UsageError, match="manual"):
            await yard.start(tick_interval="manual")
        with pytest.raises(trialyard.UsageError, match="cannot serve"):
            await yard.serve()
        lock = threading.Lock()
        with pytest.raises(trialyard.UsageError, match="plays bo, cannot be sent"):
            await yard.start(actors={"bo": trialyard.policy(lambda _: lock.locked())})
        trial.stop()
        assert (await asyncio.ensure_future(trial)).outcome == "stopped"


SCRIPT = """
import sys
{first}
import trialyard
trialyard.load_project()
import scale_game
print("script ran")

@trialyard.policy
def mine(observation):
    return 100

for player in (scale_game.low, mine):
    try:
        (result,) = trialyard.run(actors={{"ana": player}}, workers=1, max_ticks=1)
        print(int(result.returns["ana"] // 1))
    except trialyard.UsageError as error:
        print(error)
"""


@pytest.mark.process
@pytest.mark.parametrize(
    ("first", "last"),
    [("", "100"), ("sys.modules['cloudpickle'] = None", "The function mine, which plays ana,")],
)
def test_a_script_needs_no_main_guard(project, first, last):
    Path("script.py").write_text(SCRIPT.format(first=first))
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert lines[:2] == ["script ran", "-1"], done.stderr
    assert lines[2].startswith(last)
    assert len(lines) == 3


@pytest.mark.process
@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--pdb", "--pdb"),
        ("--orchestrator=grpc://127.0.0.1:1", "--orchestrator"),
        ("--actor=ana=human", '"ana" is played by a human'),
        ("--actor=ana=copycat@cogment://client", '"ana" is left open'),
        ("--ray=http://head:8265", "not the address of a Ray cluster"),
    ],
)
def test_what_cannot_be_spread_is_refused(flag, named):
    done = command("run", "--workers=2", "--no-record", flag, cwd=ROOT)
    assert done.returncode == 2
    assert named in done.stderr
