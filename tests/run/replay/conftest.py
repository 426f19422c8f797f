import shutil
from functools import partial
from pathlib import Path

import pytest

import processes
import trialyard.records


@pytest.fixture(scope="session")
def cellar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay") / "it's a cellar"
    return shutil.copytree(Path(__file__).parent / "cellar", folder)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "my trials.db"


@pytest.fixture
def play(cellar, store):
    def play(**changes):
        seed = {} if "parent" in changes else {"seed": 5}
        (result,) = trialyard.run(project=cellar, store=store, **seed | changes)
        return result

    return play


@pytest.fixture
def verify(cellar, store):
    return partial(trialyard.records.verify, project=cellar, store=store)


@pytest.fixture
def cli(cellar, store, other_processes):
    def cli(*arguments, cwd=cellar, **options):
        return processes.trialyard(*arguments, "--store", store, cwd=cwd, **options)

    return cli
