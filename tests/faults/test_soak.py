import subprocess
import sys

from processes import ROOT, environment


def test_a_short_soak_finds_no_problem():
    flags = ["--trials=1200", "--seconds=16", "--rounds=2"]
    command = [sys.executable, ROOT / "benchmarks" / "soak.py", *flags]
    soak = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "Problems: 0" in soak.stdout
