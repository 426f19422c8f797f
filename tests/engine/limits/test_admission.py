import json
import time

import grpc
import httpx
import pytest

import trialyard
from trialyard._base.rates import Rate

START_CALLS = {
    "/trialyard.v1.Control/Start": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "/cogmentAPI.TrialLifecycleSP/StartTrial": grpc.StatusCode.UNKNOWN,
}


def test_two_thousand_trials_play_at_once_by_default(capped):
    done = capped("run", "--trials=2000", "--parallel=2000", "--no-record", "--json")
    assert [each["outcome"] for each in json.loads(done.stdout)["trials"]] == ["finished"] * 2000


def test_a_run_keeps_within_the_limit_or_is_refused_up_front(capped):
    assert capped("run", "--trials=20", TRIALS=2, WAITING=0).returncode == 0
    done = capped("run", "--trials=20", "--parallel=3", TRIALS=2)
    assert (done.returncode, done.stdout) == (2, "")
    assert "2 (TRIALYARD_MAX_TRIALS)" in done.stderr


async def test_trials_wait_their_turn_until_the_queue_is_full(capped_server):
    with capped_server("orchestrator", "--port=0", "--max-trials=1", "--max-waiting=3") as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            playing = await yard.start("manual")
            with pytest.raises(trialyard.UsageError, match=r"1 \(TRIALYARD_MAX_TRIALS\)"):
                await yard.start(actors={"ana": "calm@cogment://client"})
            given_up = await yard.start()
            steered = await yard.start("manual", max_ticks=2, settings={"max_inactivity": 100})
            last = await yard.start()
            async with grpc.aio.insecure_channel(server.url.removeprefix("grpc://")) as channel:
                for path, code in START_CALLS.items():
                    with pytest.raises(grpc.aio.AioRpcError, match="MAX_WAITING") as refusal:
                        await channel.unary_unary(path)(b"")
                    assert refusal.value.code() is code
            await steered.set_pace(None)
            given_up.stop()
            assert ((await given_up).outcome, (await given_up).ticks) == ("stopped", 0)
            assert (await last.diagnostics())["env"]["latency"]["samples"] == 0
            playing.stop()
            assert [(await each).outcome for each in (steered, last)] == ["truncated", "finished"]


def test_a_web_server_refuses_what_it_has_no_room_for(capped_server):
    with (
        capped_server("web", "--port=0", "--max-trials=1", "--max-waiting=0") as server,
        httpx.Client(base_url=server.url, timeout=60) as web,
    ):
        large = web.post("/reset", content=b" " * 2**23)
        assert (large.status_code, "TRIALYARD_MAX_REQUEST_BYTES" in large.text) == (413, True)
        assert web.post("/reset", content=b"[" * 2**21).status_code == 422
        assert web.post("/reset", json={"episode_id": "first"}).status_code == 200
        for path, body in [("/reset", {"episode_id": "second"}), ("/api/trials", {})]:
            full = httpx.post(server.url + path, json=body, timeout=60)
            assert (full.status_code, "TRIALYARD_MAX_TRIALS" in full.text) == (503, True), full.text
        assert web.post("/step", json={"episode_id": "first", "action": 0}).status_code == 200


def test_a_web_server_limits_its_episodes_and_benchmarks(capped_server):
    with (
        capped_server("web", "--port=0", EPISODES=1, IDLE_SECONDS=1, BENCHMARKS=1) as server,
        httpx.Client(base_url=server.url, timeout=60) as web,
    ):
        assert web.post("/reset", json={"episode_id": "idle"}).status_code == 200
        while web.get("/api/trials/idle").json()["outcome"] is None:
            time.sleep(0.05)
        expired = web.post("/step", json={"episode_id": "idle", "action": 0})
        assert (expired.status_code, "expired after 1 s" in expired.text) == (404, True)
        assert web.post("/api/trials", json={"scenario": "endless"}).status_code == 200
        full = web.post("/api/trials", json={})
        assert (full.status_code, "TRIALYARD_MAX_EPISODES" in full.text) == (503, True)
        first, second = (web.post("/api/benchmarks", json={"tag": "slow"}) for _ in range(2))
        assert (first.status_code, second.status_code) == (202, 429)
        assert "1 (TRIALYARD_MAX_BENCHMARKS)" in second.text


def test_too_many_workers_are_refused_before_one_starts(capped):
    done = capped("run", "--workers=100000")
    assert (done.returncode, "256 (TRIALYARD_MAX_WORKERS)" in done.stderr) == (2, True)


def test_stuck_threads_stop_at_their_limit(capped):
    stuck = ["--actor=ana=stuck", "--set=actors.ana.response_timeout=0.2", "--parallel=2"]
    done = capped("run", "--trials=200", *stuck, "--no-record", "--json", ABANDONED_THREADS=2)
    last = json.loads(done.stdout)["trials"][-1]
    assert "2 (TRIALYARD_MAX_ABANDONED_THREADS)" in last["error"]["message"]


def test_a_rate_saves_up_one_second_at_most():
    rate = Rate(10)
    asked = [(10, 0.0), (1, 0.0), (6, 0.5), (5, 0.5), (11, 100.0), (10, 100.0)]
    assert [rate.take(*each) for each in asked] == [True, False, False, True, False, True]
