"""Live trials from the command line."""

import json
import shlex

import pytest

from processes import started, trialyard


@pytest.fixture
def cli(newsroom, other_processes):
    def run(*arguments, status=0):
        done = trialyard(*arguments, cwd=newsroom)
        assert done.returncode == status, done.stdout + done.stderr
        if status:
            return done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_a_live_trial_is_steered_and_then_verified(cli, url):
    there = ["--orchestrator", url]
    trial = cli("trials", "start", "--max-ticks", 5, *there).strip()[:8]
    news = ["storm\x1b[31m", "--to", "bo", "--source", "radio", "--data", '{"level": 3}']
    assert cli("signal", trial, *news, *there).splitlines() == [
        "Tick 0",
        '  signal from radio to bo: storm\\x1b[31m {"level": 3}',
        '  bo did ["storm\\u001b[31m"]',
        "  rewards: bo 1.0",
    ]
    assert cli("trials", "tick", trial, "calm", "--json", *there)["observations"]["ana"] == 101
    assert cli("trials", "state", trial, "--json", *there)["state"]["heard"][1] == "calm"
    cli("trials", "pace", trial, "0.01", *there)
    cli("trials", "watch", trial, *there)
    assert "newsroom" in cli("trials", "diagnostics", trial, *there)
    assert "has ended" in cli("signal", trial, "late", *there, status=2)
    recorded = cli("trials", "reactions", trial, "--json")
    assert len(recorded["reactions"]) == 2
    assert recorded == cli("trials", "reactions", trial, "--json", *there)
    both = trialyard("trials", "reactions", trial, "--store", "other.db", *there)
    assert "--store has no effect" in both.stderr
    cli("replay", trial, "--verify")
    [fork] = cli("run", "--from", trial, "--at", 1, "--json")["trials"]  # nobody steers it
    assert fork["ticks"] == 5
    assert cli("trials", "reactions", fork["id"], "--json") == recorded


def test_a_signal_says_that_it_waits_for_a_seat(cli, url):
    there = ["--orchestrator", url]
    trial = cli("trials", "start", "--actor", "bo=reader@cogment://client", "--json", *there)["id"]
    assert "tick 0, which waits for a seat" in cli("signal", trial, "hello", *there)
    assert "--data is not JSON" in cli("signal", trial, "a", "--data", "{", *there, status=2)


def test_a_manual_run_says_how_to_drive_it(cli, newsroom):
    with started("run", "--max-ticks", "1", "--json", cwd=newsroom) as process:
        advice = next(line for line in process.stderr if "trials tick" in line)
        assert "ana did []" in cli(*shlex.split(advice)[1:])
        assert json.loads(process.stdout.read())["ticks"] == 1


@pytest.mark.parametrize("flag", ["--pdb", "--tick-interval=0"])
def test_a_run_can_ignore_the_pace(cli, flag):
    assert cli("run", flag, "--max-ticks", 3, "--json")["ticks"] == 3


def test_check_ignores_the_pace(cli):
    assert cli("check", "--json")["ok"]
