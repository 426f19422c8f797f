import json
import shutil
from pathlib import Path

import pytest

from processes import ROOT, trialyard
from trialyard import policy, run

HERE = Path(__file__).parent


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def relay_store(store, request):
    """Three trials of `relay`: seed 1 finished, 2 failed and 3 was interrupted."""
    return shutil.copy(HERE / f"version-{request.param}.db", store)


@pytest.fixture(scope="session")
def duel(tmp_path_factory):
    copy = tmp_path_factory.mktemp("records") / "duel"
    skipped = shutil.ignore_patterns(".trialyard")
    return shutil.copytree(ROOT / "benchmarks" / "duel", copy, ignore=skipped)


@pytest.fixture
def cli(store, tmp_path, other_processes):
    """Runs a command on the store, where there is no project."""
    return lambda *arguments: trialyard(*arguments, "--store", store, cwd=tmp_path)


@pytest.fixture
def cli_json(cli):
    def ask(*arguments):
        done = cli(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


@pytest.fixture
def record(store):
    """Records one actor, who sees each observation and gives each answer: (action, info)."""

    def play(observations, answers=None):
        async def show(session):
            session.start([("*", observations[0])])
            coming = [*observations[:0:-1]]
            async for _ in session.all_events():
                if coming:
                    session.produce_observations([("*", coming.pop())])
                else:
                    session.end([("*", None)])

        replies = iter(answers or [])
        actor = policy(lambda observation: next(replies, 0))
        (result,) = run(environment=show, actors={"ana": actor}, store=store)
        assert result.outcome == "finished", result.error

    return play
