"""Ray runs in processes of these tests' own, on loopback, so that none of it outlives them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from processes import ROOT, environment
from processes import trialyard as command

FOLDERS = ("runtime", "tests")


@pytest.mark.process
def test_two_nodes_of_which_one_is_killed(project):
    for clutter in (".git/config", ".env", "env/pyvenv.cfg", "data/big.bin", "notes/kept.txt"):
        Path(clutter).parent.mkdir(exist_ok=True)
        Path(clutter).write_text("x")
    Path(".rayignore").write_text("\ufeffdata/\r\n\r\n")
    path = os.pathsep.join(str(ROOT / each) for each in FOLDERS)
    done = subprocess.run(
        [sys.executable, "-m", "run.workers.two_nodes"],
        env=environment(PYTHONPATH=path, TRIALYARD_LIVENESS="2"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert "A worker was lost: its process was frozen" in done.stderr
    assert "SIGTERM received" not in done.stderr
    assert "A worker was lost: its Ray actor died" in done.stderr


@pytest.mark.process
def test_ray_without_an_address_starts_here_and_leaves_the_scenario_alone(project):
    def trials(*flags):
        done = command(
            "run",
            *flags,
            "brief",
            "--trials=4",
            "--seed=1",
            "--actor=bo=low",
            "--json",
            cwd=project,
        )
        assert done.returncode == 0, done.stderr
        return [each | {"id": ""} for each in json.loads(done.stdout)["trials"]]

    assert trials("--workers=1", "--ray") == trials()


@pytest.mark.process
def test_a_cluster_that_is_away_is_reported(project, closed_port):
    done = command("run", f"--ray=127.0.0.1:{closed_port}", cwd=project)
    assert done.returncode == 1
    assert "cannot be reached" in done.stderr
    assert "Traceback" not in done.stderr
