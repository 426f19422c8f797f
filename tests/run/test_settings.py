"""An orchestrator reads its variables when it is made, so two in one process can differ."""

import asyncio

import pytest

import trialyard
from processes import ROOT

QUARRY = ROOT / "tests/engine/limits/quarry"


@pytest.fixture
def made_with(monkeypatch):
    """Makes an orchestrator under variables that are gone before it is entered."""

    def make(url=None, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"TRIALYARD_{name}", str(value))
            return trialyard.Orchestrator(QUARRY, **({"url": url} if url else {"record": False}))

    return make


async def test_each_keeps_to_its_own_limits(made_with):
    async with made_with(MAX_TRIALS=1, MAX_WAITING=0) as small, made_with() as large:
        playing = [await yard.start("manual") for yard in (small, large, large)]
        with pytest.raises(trialyard.UsageError, match="TRIALYARD_MAX_WAITING"):
            await small.start()
        assert (await (await large.start())).outcome == "finished"
        for trial in playing:
            trial.stop()
        await asyncio.gather(*playing)


async def test_each_asks_for_its_own_token(made_with):
    async def play(url, token):
        async with made_with(url, TOKEN=token) as remote:
            return (await (await remote.start())).outcome

    # A token is hidden in every later message of this process, so it must be no ordinary word.
    async with made_with(TOKEN="token-1") as first, made_with(TOKEN="token-2") as second:
        urls = {"token-1": await first.serve(), "token-2": await second.serve()}
        for token, url in urls.items():
            assert await play(url, token) == "finished"
        for token, url in zip(reversed(urls), urls.values(), strict=True):
            with pytest.raises(trialyard.TrialyardError, match="token"):
                await play(url, token)
