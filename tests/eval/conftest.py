import shutil
from functools import partial
from pathlib import Path

import pytest

from processes import trialyard
from trialyard import run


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


@pytest.fixture(scope="session")
def quiz(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "quiz", tmp_path_factory.mktemp("r") / "p")


@pytest.fixture(scope="session")
def exam_project(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "exam", tmp_path_factory.mktemp("e") / "p")


@pytest.fixture
def exam(exam_project, tmp_path):
    """`trialyard.run` in the exam project, with a store of the test's own."""
    return partial(run, project=exam_project, store=tmp_path / "trials.db", seed=100)


@pytest.fixture
def exam_cli(exam_project, tmp_path, other_processes):
    def command(*arguments, cwd=exam_project):
        return trialyard(*arguments, "--store", tmp_path / "trials.db", cwd=cwd)

    return command
