import json
import os
import pty
import re
import shlex
import signal
import subprocess
from contextlib import suppress

import pytest

from processes import COMMAND, environment


def test_json_lists_trials_in_order_and_nothing_else(cli):
    flags = "--trials 5 --parallel 3 --seed 7 --set environment.config.ticks=9 --max-ticks 4"
    players = "--actor ana=noisy --actor bo=lavish"
    done = cli("run", "--json", "--no-record", *flags.split(), *players.split())
    report = json.loads(done.stdout, parse_constant=pytest.fail)
    assert done.returncode == 0
    assert [trial["seed"] for trial in report["trials"]] == [7, 8, 9, 10, 11]
    assert report["ticks"] == 20
    assert report["seconds"] > 0
    assert report["trials"][0] | {"id": ""} == {
        "id": "",
        "scenario": "default",
        "seed": 7,
        "outcome": "truncated",
        "ticks": 4,
        "returns": {"ana": 4.0, "bo": None},
        "error": None,
        "warnings": [],
        "task": "0",
        "sample": 0,
        "variant": {},
        "team_returns": {},
    }
    assert done.stderr.count("from Python") == done.stderr.count("from C") == 20


def test_the_seed_that_is_shown_repeats_the_run(cli):
    first = cli("run", "--trials", 4).stdout
    seed = re.search(r"--seed (\d+)", first)[1]
    second = cli("run", "--trials", 4, "--seed", seed, fresh=True).stdout
    assert re.search(r"finished +4 +100.0%", first)
    assert first.partition("4 trials")[0] == second.partition("4 trials")[0]


def test_like_failures_show_once_and_stay_out_of_the_means(cli):
    done = cli("run", "--trials", 100, "--seed", 0, "--actor", "bo=picky")
    assert done.returncode == 1
    assert re.search(r"failed +50 +50.0%", done.stdout)
    assert re.search(r"bo +6.000 +0.000", done.stdout)
    assert "leave out 50 failed trials" in done.stdout
    assert "50 failures like this, the first with seed 0" in done.stderr
    assert r'"bo" failed at tick 1: ValueError: [/bold] \x1b[2J will not do' in done.stderr
    assert re.findall(r'File ".*/(.*)", line', done.stderr) == ["arena_code.py"]


def test_like_warnings_show_once(cli):
    done = cli("run", "--trials", 6, "--actor", "bo=picky", "--set", "actors.bo.optional=true")
    assert done.returncode == 0
    assert "3 warnings like this" in done.stderr
    assert done.stderr.count("Traceback") == 1


def test_a_closed_pipe_is_quiet(spawn):
    process = spawn("run", "--actor", "ana=chatty")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.process
def test_a_terminal_gets_a_progress_bar(arena):
    ours, theirs = pty.openpty()
    options = {"cwd": arena, "env": environment(TERM="xterm"), "stdout": theirs, "stderr": theirs}
    screen = b""
    with subprocess.Popen([*COMMAND, "run", "--trials", "3"], **options), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert b"3 of 3 trials" in screen
    assert b"Mean return" in screen


@pytest.mark.parametrize(
    ("number", "actor"), [(signal.SIGINT, "herald"), (signal.SIGTERM, "idle")], ids=["soft", "hard"]
)
def test_a_signal_stops_the_trials_and_reports_them(spawn, read_until, number, actor):
    flags = f"endless --trials 50 --parallel 2 --actor bo={actor} --json"
    process = spawn("run", *flags.split())
    read_until(process.stderr, "under way")
    process.send_signal(number)
    if actor == "idle":
        read_until(process.stderr, "Stopping")
        process.send_signal(number)
    report = json.loads(process.stdout.read())
    assert process.wait() == 0
    assert [trial["outcome"] for trial in report["trials"]] == ["stopped", "stopped"]


def test_a_second_signal_gets_out_of_blocking_code(spawn, read_until):
    process = spawn("run", "--actor", "bo=frozen")
    read_until(process.stderr, "under way")
    process.send_signal(signal.SIGINT)
    read_until(process.stderr, "Stopping")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert "time.sleep(1000)" in process.stderr.read()
    assert "0 of 1 trial" in process.stdout.read()


def test_an_open_seat_is_taken_with_the_printed_command(cli, spawn, read_until):
    process = spawn("run", "--json", "--actor", "bo=steady@cogment://client")
    words = shlex.split(read_until(process.stderr, "trialyard join"))[1:]
    refused = cli(*words[:-1], "umpire")
    assert refused.returncode == 1
    assert 'has the class "player"' in refused.stderr
    joined = cli(*words)
    assert (joined.returncode, joined.stdout) == (0, "finished: The environment ended the trial.\n")
    assert json.loads(process.stdout.read())["trials"][0]["returns"] == {"ana": 3, "bo": 3}
    assert process.wait() == 0
