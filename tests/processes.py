"""Real trialyard processes for tests."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "trialyard"]


def environment(**variables):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("TRIALYARD_", "COGMENT_"))
    }
    return inherited | variables


def trialyard(*arguments, cwd=ROOT, env=None, input=None):
    """Run a command to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=environment(**(env or {})),
        input=input,
        capture_output=True,
        text=True,
        timeout=100,
    )


class Served:
    def __init__(self, process, log):
        self.process = process
        self._log = log
        line = process.stdout.readline()
        found = re.search(r"listening on (\S+)", line)
        assert found, f"the server said {line!r}\n{self.log()}"
        self.url = found[1]

    def log(self):
        return Path(self._log.name).read_text()


@contextmanager
def served(*arguments, cwd=ROOT, env=None):
    """Run a server command, from the moment that it listens until the block is left."""
    with tempfile.NamedTemporaryFile("w") as log:
        command = [*COMMAND, *map(str, arguments)]
        options = {"cwd": cwd, "env": environment(**(env or {})), "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as process:
            try:
                yield Served(process, log)
            finally:
                process.kill()
