import pytest

import trialyard
from engine.faults.rig import PROJECT, Rig
from waiting import LIVENESS


@pytest.fixture
async def rig(tmp_path, monkeypatch, no_inherited_settings, other_processes):
    monkeypatch.setenv("FLAGS", str(tmp_path))
    rig = Rig(tmp_path)
    yield rig
    await rig.close()


@pytest.fixture
def short_liveness(rig, monkeypatch):
    """For this process and the rig's. Ask for it with `usefixtures`, so that it precedes `yard`."""
    rig.liveness = LIVENESS
    monkeypatch.setenv("TRIALYARD_LIVENESS", str(LIVENESS))


@pytest.fixture
async def yard(rig):
    async with trialyard.Orchestrator(PROJECT, record=False) as yard:
        yield yard
