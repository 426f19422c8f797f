"""Real trialyard processes for tests."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from forkserver import ForkedCommand

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "trialyard"]


def environment(**variables):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("TRIALYARD_", "COGMENT_"))
    }
    return inherited | variables


def on_small_disk(size):
    """The words that go before a command, so that none of its files can grow past this size.

    `preexec_fn` would do, but it runs gRPC's handlers for a fork, which can abort the child.
    """
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    code = f"import os, resource, sys; {limit}; os.execv(sys.argv[1], sys.argv[1:])"
    return [sys.executable, "-c", code]


@contextmanager
def started(*arguments, cwd=ROOT, env=None, stderr=subprocess.PIPE, fresh=False):
    """Start a command, with pipes of text for its streams, and kill it when the block is left.

    It is forked from `forkserver.py`, which saves the time of its imports. It gets a new
    interpreter if it is `fresh`, or is given a variable that only a starting interpreter reads.
    """
    words = list(map(str, arguments))
    options = {"cwd": cwd, "env": environment(**(env or {})), "stderr": stderr}
    if fresh or any(name.startswith(("PYTHON", "MALLOC_")) for name in env or {}):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen([*COMMAND, *words], **pipes, **options)
    else:
        process = ForkedCommand(words, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def trialyard(*arguments, input=None, **options):
    """Run a command to its end. The options are those of `started`."""
    with started(*arguments, **options) as process:
        stdout, stderr = process.communicate(input, timeout=100)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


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

    def wait_for(self, text):
        """Block until the log has this text."""
        deadline = time.monotonic() + 60
        while text not in self.log():
            assert time.monotonic() < deadline, f"{text!r} is not in the log:\n{self.log()}"
            time.sleep(0.01)


@contextmanager
def served(*arguments, **options):
    """Run a server command, from the moment that it listens until the block is left."""
    with (
        tempfile.NamedTemporaryFile("w") as log,
        started(*arguments, stderr=log, **options) as process,
    ):
        yield Served(process, log)
