"""Real processes on a small project, each with a cap on its memory and its processor time."""

import resource
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from processes import COMMAND, environment, served

MEMORY, SECONDS = 2**30, 30
# Idle arenas and thread pools would take up the address space without using it.
FRUGAL = {"MALLOC_ARENA_MAX": "2", "OPENBLAS_NUM_THREADS": "1"}


def settings(limits):
    return FRUGAL | {f"TRIALYARD_MAX_{name}": str(value) for name, value in limits.items()}


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).parent / "quarry", tmp_path / "quarry")


@pytest.fixture
def capped(project, other_processes):
    """Runs a command. Its keywords are limits."""

    def run(*arguments, **limits):
        caps = f'ulimit -v {MEMORY // 1024}; ulimit -t {SECONDS}; exec "$@"'
        done = subprocess.run(
            ["sh", "-c", caps, "sh", *COMMAND, *arguments],
            cwd=project,
            env=environment(**settings(limits)),
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert "MemoryError" not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def capped_server(project, other_processes):
    @contextmanager
    def serve(*arguments, **limits):
        with served(*arguments, cwd=project, env=settings(limits)) as server:
            if hasattr(resource, "prlimit"):
                resource.prlimit(server.process.pid, resource.RLIMIT_AS, (MEMORY, MEMORY))
                resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (SECONDS, SECONDS))
            yield server

    return serve
