"""Workers' records, which go through the caller's recorder."""

import pytest

import trialyard
from sql import rows
from trialyard._store.writer import Writer


@pytest.mark.process
async def test_a_failed_write_fails_the_trial_and_the_next_is_recorded(project, monkeypatch):
    def full(self, updates):
        raise trialyard.StoreError("The disk is full.")

    async with trialyard.Orchestrator(workers=1, store="own.db") as yard:
        with monkeypatch.context() as patch:
            patch.setattr(Writer, "write", full)
            with pytest.raises(trialyard.StoreError, match="The disk is full"):
                await (await yard.start(seed=1))
        assert (await (await yard.start(seed=2))).outcome == "truncated"
    assert rows("own.db", "SELECT seed, outcome FROM trials") == [(2, "truncated")]
