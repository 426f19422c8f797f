import pytest

import trialyard
from engine.faults.rig import LIVENESS, PROJECT, Rig


@pytest.fixture
async def rig(tmp_path, monkeypatch, no_inherited_settings, other_processes):
    monkeypatch.setenv("FLAGS", str(tmp_path))
    monkeypatch.setenv("TRIALYARD_LIVENESS", str(LIVENESS))
    rig = Rig(tmp_path)
    yield rig
    await rig.close()


@pytest.fixture
async def yard(rig):
    async with trialyard.Orchestrator(PROJECT, record=False) as yard:
        yield yard
