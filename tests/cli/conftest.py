import shutil
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from processes import COMMAND, environment, trialyard


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """A project with an actor for every way of misbehaving."""
    return shutil.copytree(Path(__file__).parent / "arena", tmp_path_factory.mktemp("cli") / "a b")


@pytest.fixture
def cli(arena):
    return partial(trialyard, cwd=arena)


@pytest.fixture
def spawn(arena):
    """Start a command in the arena, and do not wait for it."""
    with ExitStack() as stack:

        def start(*arguments):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen([*COMMAND, *arguments], cwd=arena, env=environment(), **pipes)
            )
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def read_until():
    def read(stream, text):
        for line in stream:
            if text in line:
                return line.strip()
        raise AssertionError(f"{text!r} never came")

    return read
