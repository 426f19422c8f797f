import itertools
import json
import shutil
from pathlib import Path

import pytest

import trialyard
from chat_servers import scripted_server

_numbers = itertools.count()


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch) as scripted:
        yield scripted


@pytest.fixture(scope="session")
def bazaar(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "bazaar", tmp_path_factory.mktemp("llm") / "p")


@pytest.fixture
def project(bazaar, server):
    """Writes a project file in which the model has these settings."""

    def write(**settings):
        path = bazaar / f"variant{next(_numbers)}.yaml"
        model = json.dumps({"run": "llm:org/tiny:1b", "base_url": server.url} | settings)
        path.write_text((bazaar / "cogment.yaml").read_text().replace('"llm:listed"', model))
        return path

    return write


@pytest.fixture
def play(project, store):
    """One trial: its result, and the model's seat in each tick that was played."""

    async def one(scenario=None, *, model=None, **changes):
        async with trialyard.Orchestrator(project(**model or {}), store=store) as yard:
            trial = await yard.start(scenario, **{"seed": 1} | changes)
            result = await trial
            one.diagnostics = (await trial.diagnostics())["ana"]
        return result, [
            (tick.statuses["ana"], tick.actions["ana"], tick.action_info["ana"]["llm"])
            for tick in result.history()
            if "ana" in tick.action_info
        ]

    return one
