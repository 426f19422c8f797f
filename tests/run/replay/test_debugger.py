import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from processes import environment, started


def pasted(failed, cwd, typed):
    """Run the command that a failed run printed, as a shell would."""
    assert failed.returncode == 1
    (command,) = re.findall(r"^  (trialyard run .*)$", failed.stderr, re.MULTILINE)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": cwd, "env": environment(PATH=path), "text": True, "timeout": 100}
    return subprocess.run(command, shell=True, input=typed, capture_output=True, **options)


@pytest.mark.parametrize("recording", [[], ["--no-record"]])
def test_the_printed_command_opens_the_failure_in_the_users_frame(cli, cellar, tmp_path, recording):
    changes = ["--actor", "bo=fragile", "--set", "actors.bo.config.note=it's $HOME; *"]
    failed = cli("run", "--project", cellar, "--trials", 3, *changes, *recording, cwd=tmp_path)
    session = pasted(failed, tmp_path, "p observation['tick'], session.config.note\nq\n")
    assert "fragile()" in session.stdout
    assert """(2, "it's $HOME; *")""" in session.stdout
    assert session.returncode == 1


def test_the_environment_gets_the_actions_that_made_it_raise(cli, cellar):
    failed = cli("run", "--seed", 1, "--set", "environment.config.crash_at=2")
    session = pasted(failed, cellar, "p ('at', tick, session.seed)\n")
    assert "--at 3" in failed.stderr
    assert "('at', 2, 1)" in session.stdout


def test_continue_goes_on_and_quit_ends_the_run(cli):
    remote = "bo=careless@grpc://127.0.0.1:1"  # the project has it, so it runs here
    done = cli("run", "--pdb", "--trials", 5, "--actor", remote, input="p culprit\nc\nq\n")
    assert "'nobody'" in done.stdout
    assert "2 of 5 trials" in done.stdout


def test_deadlines_are_off(cli):
    limits = ["--set", "actors.bo.response_timeout=1e-9", "--set", "max_inactivity=1e-9"]
    assert cli("run", "--pdb", *limits, input="").returncode == 0


@pytest.mark.process
def test_ctrl_c_at_the_prompt_belongs_to_the_debugger(cellar):
    with started("run", "--pdb", "--no-record", "--actor", "bo=fragile", cwd=cellar) as process:
        process.stdin.write("print('waiting', flush=True); __import__('time').sleep(99)\n")
        process.stdin.flush()
        assert any("waiting" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate("p ('still', observation['tick'])\n", timeout=60)
    assert "('still', 2)" in out
    assert "Stopping" not in errors
