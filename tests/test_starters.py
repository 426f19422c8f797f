"""The projects that `trialyard init` writes. The guides, whose examples run too, follow them."""

import subprocess
import sys

import pytest

from processes import environment, trialyard


@pytest.mark.process
@pytest.mark.parametrize("starter", ["game", "train", "evaluate", "people"])
def test_a_starter_passes_check_and_its_own_tests(starter, tmp_path):
    assert trialyard("init", tmp_path, "--starter", starter).returncode == 0
    checked = trialyard("check", cwd=tmp_path)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    options = {"cwd": tmp_path, "env": environment(), "capture_output": True, "text": True}
    tested = subprocess.run([sys.executable, "-P", "-m", "pytest", "-q"], **options)
    assert tested.returncode == 0, tested.stdout
