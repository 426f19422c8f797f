import shutil
from pathlib import Path

import pytest

from processes import trialyard


@pytest.fixture(scope="session")
def league(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "league", tmp_path_factory.mktemp("r") / "p")


@pytest.fixture
def place(league, tmp_path):
    """The project and a store of the test's own, as keyword arguments."""
    return {"project": league, "store": tmp_path / "trials.db"}


@pytest.fixture
def cli(league, place, other_processes):
    def command(name, *arguments):
        return trialyard(name, "--store", place["store"], *arguments, cwd=league)

    return command
