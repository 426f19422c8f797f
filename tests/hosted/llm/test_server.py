"""Limits, faults and secrets of a model's server."""

import asyncio
import base64
import json
import logging
import threading

import pytest

import trialyard
from ports import reserved_port
from processes import served, started
from processes import trialyard as command
from tests.hosted.llm.missed_ticks import after_its_tick, hang

HOLD = '{"move": "HOLD"}'
KEY = "sk-test-0123456789"


async def test_a_refused_schema_is_not_sent_again(server, play):
    server.script = [lambda got: (400, "Unknown field") if "response_format" in got.body else HOLD]
    _, turns = await play(max_ticks=3)
    assert [status for status, *_ in turns] == ["active"] * 2
    assert ["response_format" in each.body for each in server.requests] == [True, False, False]


async def test_a_busy_server_is_tried_a_bounded_number_of_times(server, play):
    now = {"Retry-After": "0"}
    server.script = [(429, "Slow down", now), (503, "Loading", now), HOLD, (500, "Broken", now)]
    result, turns = await play(max_ticks=3)
    assert [(status, each["retries"]) for status, _, each in turns] == [
        ("active", 2),
        ("default", 5),
    ]
    assert "500: Broken" in result.warnings[0]


async def test_retry_after_holds_every_trial(server, project):
    """The long one answers the last try, so the first trial's end shows that it was heard."""
    waits = ["0"] * 5 + ["3600"]
    server.script = [*((429, "Slow down", {"Retry-After": each}) for each in waits), HOLD]
    async with trialyard.Orchestrator(project(), record=False) as yard:
        await (await yard.start())
        later = await yard.start(max_ticks=10, tick_interval=0.05)
        await later
        assert (await later.diagnostics())["ana"]["timeouts"] == 5
    assert len(server.requests) == len(waits)


async def test_concurrency_is_bounded_across_trials(server, project):
    pair, inside, most = threading.Barrier(2, timeout=30), set(), []

    def in_pairs(request):
        inside.add(request)
        pair.wait()
        most.append(len(inside))
        pair.wait()
        inside.remove(request)
        return HOLD

    server.script = [in_pairs]
    async with trialyard.Orchestrator(project(concurrency=2), record=False) as yard:
        assert not any([each.warnings async for each in yard.run(trials=8)])
    assert most == [2] * 8


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "Set OPENAI_API_KEY"), (404, "ends in /v1"), (400, "settings")]
)
async def test_a_refusal_fails_the_trial(server, play, status, advice):
    server.script = [(status, "No way")]
    result, _ = await play()
    assert (result.outcome, result.error.kind, result.error.traceback) == (
        "failed",
        "connection",
        "",
    )
    assert f"{status}: No way" in result.error.message and advice in result.error.message


async def test_an_unreachable_server_fails_even_a_paced_trial(play):
    with reserved_port() as port:
        url = f"http://127.0.0.1:{port}/v1"
        result, _ = await play(model={"base_url": url}, max_ticks=0, tick_interval=0.05)
    assert f"at {url}: The server cannot be reached" in result.error.message


@pytest.mark.process
@pytest.mark.parametrize("flags", [[], ["--workers", 2]], ids=["here", "workers"])
def test_a_run_says_once_that_its_server_is_down(project, flags):
    with reserved_port() as port:
        spec = project(base_url=f"http://127.0.0.1:{port}/v1")
        done = command("run", "--project", spec, "--trials", 4, "--no-record", *flags)
    while_running, _ = done.stderr.split("4 failures")
    assert while_running.count("The server cannot be reached") == 1


@pytest.mark.process
def test_a_long_run_says_so_before_it_ends(project):
    with reserved_port() as port:
        spec = project(base_url=f"http://127.0.0.1:{port}/v1")
        with started("run", "--project", spec, "--trials", 100_000, "--no-record") as run:
            assert "The server cannot be reached" in run.stderr.readline()
            assert run.poll() is None


async def test_a_request_is_dropped_when_its_tick_or_trial_is_over(server, project):
    asked, dropped = threading.Semaphore(0), threading.Semaphore(0)

    def never(request):
        asked.release()
        hang(request)
        dropped.release()

    async with trialyard.Orchestrator(project(concurrency=1), record=False) as yard:
        server.script = [after_its_tick(yard, never), never]
        trial = await yard.start(max_ticks=0)
        assert await asyncio.to_thread(asked.acquire, timeout=30)
        assert await asyncio.to_thread(dropped.acquire, timeout=30)
        assert await asyncio.to_thread(asked.acquire, timeout=30)
        trial.stop(hard=True)
        assert await asyncio.to_thread(dropped.acquire, timeout=30)
    assert "day 0" in server.messages(1)[1][1] and "moved on" in server.messages(1)[1][1]


async def test_a_silent_server_times_out_into_the_fallback(server, play):
    server.script = [hang]
    _, [(status, _, report)] = await play(model={"timeout": 0.05, "retries": 1})
    assert (status, report["retries"]) == ("default", 1) and "timeout" in report["error"]


@pytest.mark.parametrize("in_url", [False, True])
async def test_echoed_secrets_reach_no_record_log_or_error(
    server, play, store, monkeypatch, caplog, in_url
):
    def echo(request):
        return f"{request.headers['Authorization']} {request.path} {KEY}"

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MY_KEY", "" if in_url else f"{KEY}\n")
    url = f"{server.url.replace('//', f'//ana:{KEY}@')}?key={KEY}" if in_url else server.url
    server.script = [echo, lambda got: (500, echo(got)), HOLD, lambda got: (401, echo(got))]
    result, turns = await play(max_ticks=3, model={"base_url": url, "api_key_env": "MY_KEY"})
    basic = base64.b64encode(f"ana:{KEY}".encode()).decode()
    sent = server.requests[0].headers["Authorization"]
    assert sent == (f"Basic {basic}" if in_url else f"Bearer {KEY}")
    assert "***" in result.error.message and "***" in str(turns)
    on_disk = b"".join(path.read_bytes() for path in store.parent.iterdir())
    everything = f"{result.error} {turns} {play.diagnostics} {caplog.text} {on_disk}"
    assert KEY not in everything and basic not in everything


def test_mistakes_in_the_settings_are_named_without_secrets(project):
    path = project(api_key=KEY, api_key_env=KEY, base_url=f"a:{KEY}@host", concurrency=0, histroy=1)
    with pytest.raises(trialyard.ProjectError) as caught:
        trialyard.Orchestrator(path)
    assert len(caught.value.problems) == 5
    assert 'Did you mean "history"' in str(caught.value) and KEY not in str(caught.value)


@pytest.mark.process
def test_a_served_model_plays_the_seats_default_and_the_record_verifies(server, bazaar, store):
    server.script = ["junk"]
    with served("serve", "llm:tiny", "--port", 0, cwd=bazaar) as service:
        seat = f"--actor=ana=llm:tiny@{service.url}", "--set=actors.ana.default_action={amount: 4}"
        done = command("run", *seat, "--json", "--store", store, cwd=bazaar)
    (trial,) = json.loads(done.stdout)["trials"]
    assert trial["returns"]["ana"] == 4 and "its default action" in trial["warnings"][0]
    assert command("replay", trial["id"], "--verify", "--store", store, cwd=bazaar).returncode == 0


@pytest.mark.process
async def test_a_remote_caller_may_only_pick_a_listed_model(server, bazaar):
    with served("orchestrator", "--port", 0, "--no-record", cwd=bazaar) as orchestrator:
        async with trialyard.Orchestrator(url=orchestrator.url) as yard:
            for changes, complaint in [
                ({"actors": {"ana": "llm:dear"}}, "cannot name the model"),
                ({"settings": {"actors.ana.implementation": "llm:dear"}}, "cannot name the model"),
                ({"settings": {"actors.ana.base_url": server.url}}, "unknown key"),
            ]:
                with pytest.raises(trialyard.TrialyardError, match=complaint):
                    await yard.start(**changes)
            assert (await (await yard.start())).outcome == "truncated"
    assert [each.body["model"] for each in server.requests] == ["listed"]


@pytest.mark.process
def test_check_asks_no_model(server, bazaar):
    done = command("check", cwd=bazaar)
    assert (done.returncode, server.requests) == (0, []) and "not tried" in done.stdout
