import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from processes import ROOT, environment


@pytest.mark.process
def test_a_short_soak_finds_no_problem():
    flags = ["--trials=1000", "--seconds=16", "--rounds=2"]
    command = [sys.executable, ROOT / "benchmarks" / "soak.py", *flags]
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=environment(), **options) as soak:
        try:
            said, _ = soak.communicate()
        finally:
            with suppress(ProcessLookupError):  # its services too, if the test timed out
                os.killpg(soak.pid, signal.SIGKILL)
    assert (soak.returncode, "Problems: 0" in said) == (0, True), said
    assert "Abandoned downloads: 40" in said
