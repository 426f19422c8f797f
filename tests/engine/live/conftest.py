import shutil
from pathlib import Path

import pytest

import trialyard
from processes import served

NEWSROOM = Path(__file__).parent / "newsroom"


@pytest.fixture(scope="session")
def newsroom(tmp_path_factory):
    """A copy, for commands to record in."""
    return shutil.copytree(NEWSROOM, tmp_path_factory.mktemp("live") / "newsroom")


@pytest.fixture(scope="session")
def url(newsroom, other_processes):
    with served("orchestrator", "--port", 0, cwd=newsroom) as server:
        yield server.url


@pytest.fixture
async def here(tmp_path):
    async with trialyard.Orchestrator(NEWSROOM, store=tmp_path / "trials.db") as yard:
        yield yard


@pytest.fixture(params=["here", pytest.param("elsewhere", marks=pytest.mark.process)])
async def yard(request):
    place = (
        {"record": False} if request.param == "here" else {"url": request.getfixturevalue("url")}
    )
    async with trialyard.Orchestrator(NEWSROOM, **place) as yard:
        yield yard
