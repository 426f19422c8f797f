"""What a server holds for its trials stays within its limits."""

import asyncio

import pytest

import trialyard

LIMITS = {
    "TICKS_AHEAD": 3,
    "UNREAD_SIGNALS": 5,
    "REACTIONS": 4,
    "REACTION_BYTES": "32KiB",
    "ENDED_TRIALS": 3,
    "RECENT_TRIALS": 1,
    "MODEL_BYTES": "1MiB",
    "DRAW_SECONDS": 1,
}


async def test_an_orchestrator_keeps_to_small_limits(capped_server):
    with capped_server("orchestrator", "--port=0", **LIMITS) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            await asyncio.gather(ticks_ahead(yard), models(yard), slow_pictures(yard))
            for scene in (unread_signals, reactions, ended_trials):
                await scene(yard)


async def ticks_ahead(yard):
    trial = await yard.start("manual", actors={"ana": "absent"})
    asked = [asyncio.create_task(trial.tick()) for _ in range(50)]
    with pytest.raises(trialyard.UsageError, match=r"3 \(TRIALYARD_MAX_TICKS_AHEAD"):
        await next(asyncio.as_completed(asked))
    trial.stop(hard=True)
    await asyncio.gather(*asked, return_exceptions=True)


async def models(yard):
    with pytest.raises(trialyard.UsageError, match=r"1 MiB \(TRIALYARD_MAX_MODEL_BYTES"):
        await yard.publish("model", bytes(2**25))
    assert await yard.publish("model", bytes(2**19)) == 1


async def slow_pictures(yard):
    settings = {"environment.config.excess": "drawing", "record_pictures": True}
    result = await (await yard.start(settings=settings))
    assert result.outcome == "finished"
    assert "1 s (TRIALYARD_MAX_DRAW_SECONDS)" in result.warnings[0]


async def unread_signals(yard):
    settings = {"environment.config.excess": "neglect"}
    trial = await yard.start("manual", settings=settings, actors={"bo": "listener"})
    await trial.tick()
    for number in range(1, 10):
        await trial.tick([f"{number}a", f"{number}b"])
    assert (await trial.tick())["actions"]["bo"] == ["7b", "8a", "8b", "9a", "9b"]
    trial.stop(hard=True)


async def reactions(yard):
    trial = await yard.start("manual")
    for _ in range(10):
        await trial.tick("short")
    assert [each["tick"] for each in await trial.reactions()] == [6, 7, 8, 9]
    for _ in range(10):
        await trial.tick("x" * 15_000)
    assert [each["tick"] for each in await trial.reactions()] == [18, 19]
    trial.stop(hard=True)
    await trial


async def ended_trials(yard):
    trials = []
    for _ in range(4):
        trials.append(await yard.start())
        await trials[-1]
    forgotten, old, _, latest = trials
    assert await latest.reactions() == []
    assert "env" in await old.diagnostics()
    with pytest.raises(trialyard.UsageError, match="TRIALYARD_MAX_RECENT_TRIALS"):
        await old.reactions()
    with pytest.raises(trialyard.UsageError, match="no trial"):
        await forgotten.diagnostics()
