"""Launches the program in bandit/, unchanged, on either SDK, and checks what it has learnt.

python tests/cogment/play_bandit.py          after trialyard.cogment.install()
python tests/cogment/play_bandit.py PYTHON   on the real SDK, with a Python that has `cogment`
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))  # for when this runs as a script

from ports import reserved_port
from trialyard import records

OUR_SDK = "import trialyard.cogment; trialyard.cogment.install()"
# The real SDK listens on every interface, and has no setting for that.
REAL_SDK = """
from grpc.aio._server import Server
bind = Server.add_insecure_port
Server.add_insecure_port = lambda server, where: bind(server, where.replace("[::]", "127.0.0.1"))
"""
RUN = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


def play(folder, python=sys.executable, prelude=OUR_SDK):
    """The launch file's `python3` becomes this Python, which runs the prelude first."""
    project = shutil.copytree(Path(__file__).with_name("bandit"), folder / "bandit")
    shim = folder / "python3"
    command = shlex.join([str(python), "-c", f"{prelude}\n{RUN}"])
    shim.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    shim.chmod(0o755)
    variables = {
        k: v for k, v in os.environ.items() if not k.startswith(("TRIALYARD_", "COGMENT_"))
    }
    variables |= {"PATH": f"{folder}{os.pathsep}{os.defpath}", "no_grpc_proxy": "127.0.0.1"}
    words = [sys.executable, "-m", "trialyard", "launch", "launch.yaml"]
    options = {"cwd": project, "env": variables, "stderr": subprocess.PIPE, "text": True}
    with reserved_port() as port, subprocess.Popen([*words, str(port)], **options) as launch:
        try:
            _, log = launch.communicate(timeout=100)
        except subprocess.TimeoutExpired:
            launch.terminate()  # so that it stops its scripts
            _, log = launch.communicate()
            raise AssertionError(f"The launch did not end.\n{log}") from None
    assert launch.returncode == 0, log
    assert "Iteration 1 won 12." in log and "Iteration 2 won 18." in log, log
    with records.open(project / "trials.db") as archive:
        assert json.loads(archive.fetch("values", 3)) == [0.75, 3 - 3 / 2**8, 1.5]
    return log


if __name__ == "__main__":
    sdk = (Path(sys.argv[1]).absolute(), REAL_SDK) if sys.argv[1:] else ()
    with tempfile.TemporaryDirectory() as scratch:
        print(play(Path(scratch), *sdk), end="")
