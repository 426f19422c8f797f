"""A `run` on two workers, as a command that a test can signal."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

from processes import COMMAND, environment
from sql import rows

STORE = ".trialyard/trials.db"


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.strip().startswith(b"Z")


@contextmanager
def playing(project, player, *flags):
    """A run of two trials, from the moment that both are under way, and its workers' ids."""
    arguments = ["run", "--workers=2", "--trials=2", "--json", f"--actor=ana={player}", *flags]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment()}
    with subprocess.Popen([*COMMAND, *arguments], cwd=project, process_group=0, **options) as run:
        try:
            lines = (line for line in run.stderr if line.startswith(b"playing in"))
            yield run, {int(next(lines).split()[-1]) for _ in range(2)}
        finally:
            run.kill()


def check_ctrl_c(project, *words):
    with playing(project, *words) as (run, workers):
        os.killpg(run.pid, signal.SIGINT)
        output, errors = run.communicate()
    assert [each["outcome"] for each in json.loads(output)["trials"]] == ["stopped"] * 2
    assert rows(STORE, "SELECT outcome FROM trials") == [("stopped",)] * 2
    assert b"Traceback" not in errors
    assert not any(map(is_alive, workers))
