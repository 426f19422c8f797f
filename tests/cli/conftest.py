import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from processes import started, trialyard


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """A project with an actor for every way of misbehaving."""
    return shutil.copytree(Path(__file__).parent / "arena", tmp_path_factory.mktemp("cli") / "a b")


@pytest.fixture
def cli(arena, other_processes):
    return partial(trialyard, cwd=arena)


@pytest.fixture
def spawn(arena, other_processes):
    """Start a command in the arena, and do not wait for it."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(started(*arguments, cwd=arena))


@pytest.fixture
def read_until():
    def read(stream, text):
        for line in stream:
            if text in line:
                return line.strip()
        raise AssertionError(f"{text!r} never came")

    return read
