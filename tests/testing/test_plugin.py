"""Runs pytest itself on the starter project, with no plugin but ours."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import trialyard

STARTER = Path(trialyard.__file__).parent / "_cli" / "_starters" / "game"


def run_pytest(folder, *args):
    (plugin,) = entry_points(group="pytest11", name="trialyard")
    return subprocess.run(
        [sys.executable, "-P", "-m", "pytest", "-q", "-p", plugin.value, *args],
        cwd=folder,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )


@pytest.fixture
def project(tmp_path):
    project = shutil.copytree(STARTER, tmp_path / "demo")
    (project / "conftest.py").write_text("import guess_pb2\n")
    return project


@pytest.mark.process
@pytest.mark.parametrize(
    ("folder", "args"), [(".", []), ("tests", []), ("..", ["demo/tests/test_guess.py"])]
)
def test_the_starter_passes_from_anywhere(project, folder, args):
    result = run_pytest(project / folder, *args)
    assert "3 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.process
def test_a_proto_mistake_is_a_usage_error(project):
    (project / "proto" / "guess.proto").write_text('syntax = "proto3";\nmessage {')
    result = run_pytest(project)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "guess.proto:2" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.process
def test_nothing_happens_outside_a_project(tmp_path):
    test = "import sys\ndef test_it(): assert 'google.protobuf' not in sys.modules\n"
    (tmp_path / "test_plain.py").write_text(test)
    assert "1 passed" in run_pytest(tmp_path).stdout
    assert not (tmp_path / ".trialyard").exists()
