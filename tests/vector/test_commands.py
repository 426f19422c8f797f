"""`--vector` on the command line, and the commands that read what it records."""

import json
import shlex
import signal

import pytest

from processes import started, trialyard
from vector_records import PROJECT

pytestmark = pytest.mark.process


@pytest.fixture
def command(tmp_path):
    def run(*words):
        done = trialyard(*words, "--store", tmp_path / "s.db", cwd=PROJECT)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return run


def test_a_recorded_row_is_shown_verified_forked_and_exported(command, tmp_path):
    trials = command("run", "turns", "--vector=4", "--trials=6", "--seed=0", "--json")["trials"]
    longest = max(trials, key=lambda trial: trial["ticks"])
    shown = command("trials", "show", longest["id"], "--json")
    assert len(shown["history"]) == longest["ticks"] + 1
    command("replay", "--verify", longest["id"])
    [fork] = command("run", "--from", longest["id"], "--at=0", "--json")["trials"]
    assert (fork["returns"], fork["warnings"]) == (longest["returns"], [])
    command("export", tmp_path / "rows.jsonl")
    rows = list(map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines()))
    earned = [
        row["reward"] for row in rows if (row["trial"], row["actor"]) == (longest["id"], "ana")
    ]
    assert sum(earned) == pytest.approx(longest["returns"]["ana"])


@pytest.mark.parametrize(
    "words",
    [
        ["tournament", "pair", "--entrant=drawing", "--entrant=recurrent", "--games=40"],
        ["run", "--tag=all", "--trials=40"],
    ],
)
def test_tournaments_and_benchmarks_give_the_same_scores(command, words):
    def scores(*flags):
        report = command(*words, "--seed=0", "--json", *flags)
        return {key: value for key, value in report.items() if key in ("scores", "ranking")}

    assert scores("--vector=2") == scores() != {}


def test_an_interrupted_run_resumes_at_any_width(command, tmp_path):
    words = "run", "--vector=4", "--trials=6000", "--seed=0", "--store", tmp_path / "s.db"
    with started(*words, cwd=PROJECT) as process:
        while not (tmp_path / "s.db").exists() or not command("trials", "list", "--json"):
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate(timeout=60)
    assert "Play the rest with" in stdout
    trials = command("run", "--resume", "--vector=512", "--json")["trials"]
    assert [trial["seed"] for trial in trials] == list(range(6_000))
    assert "stopped" not in {trial["outcome"] for trial in trials}


def test_a_failure_that_needs_the_other_rows_can_be_repeated():
    def failed(*words):
        done = trialyard(*words, "--json", cwd=PROJECT.parent / "depot")
        trials = json.loads(done.stdout)["trials"]
        return [each["seed"] for each in trials if each["error"]], done.stderr

    flags = "--actor=ana=shy", "--seed=4", "--trials=3", "--vector=3", "--no-record"
    seeds, log = failed("run", *flags)
    alone, together = (shlex.split(line)[1:] for line in log.splitlines() if "yard run" in line)
    assert seeds == failed(*together)[0] == [4, 6]
    assert failed(*alone)[0] == []
