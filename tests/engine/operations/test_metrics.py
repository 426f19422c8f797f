"""Every server's metrics, as Prometheus's own parser reads them."""

import asyncio
import shutil
import socket
import sqlite3
import threading
from contextlib import ExitStack, closing

import httpx
import pytest
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families

import trialyard
from processes import ROOT, served
from trialyard import cogment
from trialyard._base.settings import Settings
from trialyard._links import metrics_http
from trialyard._links.metrics import Family, MetricsServer

LOBBY = ROOT / "tests/links/access/lobby"
WITH_METRICS = ["--port=0", "--metrics-port=0"]


def scrape(url):
    """By the sample's name and its labels' values, in the order of the labels' names."""
    families = text_string_to_metric_families(httpx.get(url).raise_for_status().text)
    return {
        (name.removeprefix("trialyard_"), *(labels[key] for key in sorted(labels))): value
        for family in families
        for name, labels, value, *_ in family.samples
    }


async def scrape_until(url, holds):
    while not holds(figures := await asyncio.to_thread(scrape, url)):
        await asyncio.sleep(0.02)
    return figures


def next_url(server):
    return server.process.stdout.readline().split()[-1]


@pytest.fixture
def held_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.mark.process
async def test_an_orchestrator_and_a_service_count_what_they_play(held_port):
    away = f"grpc://127.0.0.1:{held_port.getsockname()[1]}"
    with (
        served("orchestrator", *WITH_METRICS, "--no-record", cwd=LOBBY) as server,
        served("serve", *WITH_METRICS, cwd=LOBBY) as service,
    ):
        async with trialyard.Orchestrator(url=server.url) as yard:
            for name in ("steady", "steady", "forger"):
                await (await yard.start(actors={"bo": f"{name}@{service.url}"}))
            await yard.start(actors={"bo": away})
            await (await yard.start(tick_interval="manual")).tick()
            figures = scrape(next_url(server))
        ended = ("sessions_ended_total", "steady", "finished")
        hosted = await scrape_until(next_url(service), lambda it: it.get(ended) == 2)
    assert [figures["trials_total", each] for each in ("finished", "failed", "stopped")] == [
        2,
        1,
        0,
    ]
    assert figures["failures_total", "code"] == 1
    assert figures["ticks_total",] == 3 + 3 + 1
    assert figures["live_trials", "pending"] == figures["live_trials", "running"] == 1
    assert figures["queue_depth", "awaiting_service"] == 1
    assert figures["latency_seconds", "steady", "0.5", "actor"] > 0
    assert figures["latency_seconds", "count", "0.99", "environment"] > 0
    assert hosted["sessions_ended_total", "forger", "failed"] == 1
    assert hosted["session_ticks_total", "steady"] == 6


@pytest.mark.process
async def test_many_names_share_one_series(tmp_path):
    names = [f"player{number}" for number in range(110)]
    listing = "".join(f'    {name}: "lobby_code:steady"\n' for name in names)
    project = shutil.copytree(LOBBY, tmp_path / "lobby") / "cogment.yaml"
    project.write_text(project.read_text().replace("    curious:", f"{listing}    curious:"))
    with served("orchestrator", *WITH_METRICS, "--no-record", cwd=project.parent) as server:
        async with trialyard.Orchestrator(url=server.url) as yard:
            for ana, bo in zip(names[::2], names[1::2], strict=True):
                await (await yard.start(actors={"ana": ana, "bo": bo}))
        labels = {key[1] for key in scrape(next_url(server)) if key[0] == "latency_seconds"}
    assert len(labels) == 101
    assert "(other)" in labels


@pytest.mark.process
async def test_the_lag_grows_while_the_store_is_locked(tmp_path):
    store = tmp_path / "trials.db"
    with served("orchestrator", *WITH_METRICS, "--store", store, cwd=LOBBY) as server:
        url, lag = next_url(server), ("store_lag_seconds",)
        async with trialyard.Orchestrator(url=server.url) as yard:
            trial = await yard.start(tick_interval="manual")
            with closing(sqlite3.connect(store)) as rival:
                rival.execute("BEGIN IMMEDIATE")
                await trial.tick()
                assert (await scrape_until(url, lambda it: it[lag] > 0.6))["store_backlog_bytes",]
            trial.stop(hard=True)
            await trial
            assert scrape(url)[lag] == 0


@pytest.mark.process
def test_cogments_orchestrator_takes_its_own_flag(held_port):
    port = held_port.getsockname()[1]
    held_port.close()
    flags = ["--lifecycle_port=0", "--actor_port=0", f"--prometheus_port={port}"]
    with served("services", "orchestrator", *flags, "--log-format=json") as server:
        assert scrape(next_url(server))["trials_total", "finished"] == 0


async def test_a_cogment_service_serves_its_own_registry_too(caplog):
    async def hook(session):
        session.validate()

    registry = CollectorRegistry()
    Gauge("epsilon", "How often it explores.", registry=registry).set(0.25)
    context = cogment.Context("me", None, prometheus_registry=registry)
    context.register_pre_trial_hook(hook)
    serving = asyncio.create_task(context.serve_all_registered(prometheus_port=0))
    while not (context.served_port or serving.done()):
        await asyncio.sleep(0.01)
    figures = await asyncio.to_thread(scrape, caplog.records[0].args[0])
    serving.cancel()
    await asyncio.wait([serving])
    assert figures["epsilon",] == 0.25


@pytest.fixture
async def own_port():
    def collect():
        yield Family("thread", "gauge", "Who collects.", {(): threading.get_native_id()})

    server = MetricsServer(collect, Settings(), registry=CollectorRegistry())
    port = await server.start(0)
    yield server.url, port
    await server.stop()
    socket.create_server(("127.0.0.1", port)).close()


async def test_the_port_collects_on_the_loop_and_checks_each_request(own_port):
    url, _ = own_port
    figures = await asyncio.to_thread(scrape, f"{url}?name[]=other")
    assert figures == {("thread",): threading.get_native_id()}
    async with httpx.AsyncClient() as client:
        answer = await client.get(url, headers={"accept": "application/openmetrics-text"})
        assert len([*openmetrics.text_string_to_metric_families(answer.text)]) == 1
        for header in ({"host": "example.org"}, {"origin": "http://example.org"}):
            assert (await client.get(url, headers=header)).status_code == 403
        assert (await client.post(url)).status_code == 404
        assert (await client.get(f"{url}/more")).status_code == 404


async def test_idle_callers_are_cut_and_keep_no_scraper_out(own_port, monkeypatch, capfd):
    url, port = own_port
    monkeypatch.setattr(metrics_http, "MOST_CONNECTIONS", 2)
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in "ab"]
        assert await asyncio.to_thread(scrape, url)
        assert await asyncio.to_thread(idle[0].recv, 1) == b""
    assert capfd.readouterr().err == ""
