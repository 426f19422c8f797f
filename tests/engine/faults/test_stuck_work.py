"""Code that blocks or never yields, and an orchestrator that stands still."""

import asyncio
import signal
import threading

import pytest

import trialyard
from engine.faults.rig import LINKS, PROJECT, blame, is_whole
from waiting import DEADLINE, LIVENESS, until


async def test_a_paused_orchestrator_blames_nobody(rig):
    limit = {"actors.bo.response_timeout": DEADLINE}

    async def scene(liveness):
        orchestrator, *services = await asyncio.gather(
            rig.server("orchestrator", "--port=0", "--no-record", liveness=liveness),
            *(rig.service(link, liveness=liveness) for link in LINKS),
        )
        async with trialyard.Orchestrator(url=orchestrator.url) as yard:
            trials = [
                await yard.start(actors={"bo": player}, settings=limit)
                for player in ("waits", *(f"waits@{each.url}" for each in services))
            ]
            await rig.held(*trials)
            orchestrator.send_signal(signal.SIGSTOP)
            rig.free(*trials)
            await asyncio.sleep(max(LIVENESS, DEADLINE) + 0.5)
            orchestrator.send_signal(signal.SIGCONT)
            return [await each for each in trials]

    ridden_out, (local, *cut_off) = await asyncio.gather(scene(60), scene(LIVENESS))
    assert all(map(is_whole, [*ridden_out, local]))
    assert list(map(blame, cut_off)) == [("orchestrator", "connection")] * 2
    assert "paused" in cut_off[0].error.message


async def test_blocking_the_loop_counts_against_the_blocker_alone(rig, yard):
    limits = {"actors.ana.response_timeout": 1, "actors.bo.response_timeout": 1}
    innocent = await yard.start(actors={"bo": "waits"}, settings=limits)
    await rig.held(innocent)
    guilty = await yard.start(actors={"ana": "dawdles"}, settings=limits)
    assert blame(await guilty) == ("ana", "timeout")
    rig.free(innocent)
    assert is_whole(await innocent)


async def test_stuck_threads_are_capped_and_starve_nobody(rig, yard, monkeypatch):
    monkeypatch.setattr("trialyard._sessions.host.SECONDS_AFTER_HARD_END", 0)
    late = {"actors": {"bo": "threaded"}, "settings": {"actors.bo.response_timeout": 0.2}}
    before = set(threading.enumerate())
    results = [each async for each in yard.run(trials=200, parallel=32, **late)]
    assert {blame(each) for each in results} == {("bo", "timeout"), ("bo", "code")}
    refused = [each for each in results if each.error.kind == "code"]
    assert all("threads are stuck" in each.error.message for each in refused)
    stuck = {each for each in set(threading.enumerate()) - before if "blocking" in each.name}
    assert 32 < len(stuck) <= 64 + 2 * 32
    assert is_whole(await (await yard.start(actors={"bo": "steady_threaded"})))

    rig.free(*results)
    await until(lambda: sum(each.is_alive() for each in stuck) <= 32)  # so many are kept, idle
    again = await yard.start(actors={"bo": "threaded"})
    rig.free(again)
    assert is_whole(await again)


async def test_an_environment_that_never_waits_is_still_cut_off(rig, yard):
    services = await asyncio.gather(*map(rig.service, LINKS))

    async def scene(environment):
        limited = await yard.start(environment=environment, actors={"bo": "waits"}, max_ticks=9)
        endless = await yard.start(environment=environment, actors={"bo": "waits"}, max_ticks=0)
        await rig.held(endless)
        endless.stop()
        assert [(await limited).outcome, (await endless).outcome] == ["truncated", "stopped"]
        rig.free(limited, endless)

    await asyncio.gather(scene("runaway"), *(scene(f"runaway@{each.url}") for each in services))


def test_a_bad_liveness_is_refused(monkeypatch):
    monkeypatch.setenv("TRIALYARD_LIVENESS", "soon")
    with pytest.raises(trialyard.UsageError, match='not "soon"'):
        trialyard.run(project=PROJECT, record=False)
