import json

import pytest

import trialyard
from processes import ROOT, served


@pytest.mark.process
async def test_a_warning_in_json_names_its_trial_and_participant():
    flags = ["--port=0", "--no-record", "--log-format=json"]
    with served("orchestrator", *flags, cwd=ROOT / "tests/links/access/lobby") as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            settings = {"actors.bo.optional": True}
            result = await (await yard.start(actors={"bo": "forger"}, settings=settings))
        entry = json.loads(server.log())
    assert entry.items() >= {"level": "warning", "trial": result.id, "participant": "bo"}.items()
