"""A reader that disconnects or stalls keeps no connection, thread or task of the server."""

import asyncio
import gc
import json
import os
import socket
import sqlite3
import threading
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import grpc
import httpx
import pytest
import uvicorn
from fastapi import FastAPI

import trialyard
from trialyard import records
from trialyard._engine.engine import Engine
from trialyard._links.grpc.rpc import method
from trialyard._store import recorder
from trialyard._store.ticks import stored_ticks
from trialyard._wire import cogment_pb2, control_pb2
from trialyard.web import create_app
from waiting import PATIENCE, until

PARLOUR = Path(__file__).parent / "parlour"
TICKS = 400


async def noise(session):
    session.start([("*", b"")])
    async for event in session.all_events():
        if event.actions:
            if event.actions[0].tick_id == TICKS // 2:
                session.add_reward(7, 1, ["ana"], tick_id=1)
            session.produce_observations([("*", session.rng.randbytes(40_000))])


@trialyard.policy
def one(observation):
    return 1


GAME = {"environment": noise, "actors": {"ana": one}}


@pytest.fixture
def trial(store, monkeypatch):
    """The id of a trial of many chunks, which is too large for the buffers of a socket."""
    monkeypatch.setattr(recorder, "FLUSH_BYTES", 2**18)
    monkeypatch.setattr(recorder, "BACKLOG_BYTES", 2**19)
    return trialyard.run(**GAME, max_ticks=TICKS, seed=1, store=store)[0].id


@pytest.fixture(autouse=True)
def no_garbage_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(autouse=True)
def no_error_is_logged(caplog):
    yield
    errors = [each.getMessage() for each in caplog.get_records("call") if each.levelname == "ERROR"]
    # gRPC logs a harmless one whenever two loops of a process wake for the same event.
    assert [each for each in errors if "PollerCompletionQueue" not in each] == []


def connections(store):
    """Count this process's connections. Each has the log open, and closes it with itself."""
    count = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # it has closed meanwhile
            count += os.readlink(descriptor) == f"{store}-wal"
    return count


def reader_threads():
    return [each for each in threading.enumerate() if each.name == "trialyard-reader"]


async def until_idle(store, before):
    """Wait until the readers hold nothing for long enough that they are not just between pages."""
    async with asyncio.timeout(PATIENCE):
        quiet = 0
        while quiet < 20:
            quiet = quiet + 1 if connections(store) <= before and not reader_threads() else 0
            await asyncio.sleep(0.01)


class Site:
    """The app behind a real socket, and the number of requests that it is working on."""

    def __init__(self, app, prefix):
        self.app, self.prefix, self.requests = app, prefix, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = self.listener.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}{prefix}"

    async def __call__(self, scope, receive, send):
        self.requests += 1
        try:
            await self.app(scope, receive, send)
        finally:
            self.requests -= 1

    @asynccontextmanager
    async def asking(self, path):
        """Send a GET, and drop the connection when the block ends."""
        incoming, outgoing = await asyncio.open_connection(*self.address)
        outgoing.write(f"GET {self.prefix}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
        try:
            yield incoming
        finally:
            outgoing.transport.abort()


@pytest.fixture(params=["alone", "mounted"])
async def site(request, store):
    app = create_app(project=PARLOUR, store=store)
    outer = FastAPI()
    outer.mount("/yard", app)

    @outer.middleware("http")
    async def pass_on(request, call_next):
        return await call_next(request)

    site = Site(app, "") if request.param == "alone" else Site(outer, "/yard")
    server = uvicorn.Server(uvicorn.Config(site, lifespan="off", ws="none", log_config=None))
    async with app.router.lifespan_context(app), httpx.AsyncClient(base_url=site.url) as site.http:
        serving = asyncio.create_task(server.serve([site.listener]))
        (await site.http.get("/api/trials", timeout=60)).raise_for_status()
        yield site
        server.should_exit = True
        await serving


async def test_a_download_that_is_dropped_frees_everything(trial, site, store):
    before = connections(store)
    for _ in range(3):
        async with site.asking(f"/api/trials/{trial}") as body:
            await body.readexactly(100_000)
    await until(lambda: not site.requests)
    await until_idle(store, before)


async def test_a_stalled_download_holds_nothing_and_can_go_on(trial, site, store):
    before = connections(store)
    async with site.http.stream("GET", f"/api/trials/{trial}") as download:
        await until_idle(store, before)
        assert site.requests == 1
        with closing(sqlite3.connect(store)) as connection:
            assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        history = json.loads(await download.aread())["history"]
    with records.open(store) as opened:
        assert history == [tick.to_json() for tick in opened.trial(trial).history()]
    assert (len(history), history[1]["rewards"]) == (TICKS + 1, {"ana": 7})


async def test_a_trial_that_is_pruned_meanwhile_breaks_its_download(trial, site, store, caplog):
    before = connections(store)
    async with site.http.stream("GET", f"/api/trials/{trial}") as download:
        await until_idle(store, before)
        with records.open(store) as opened:
            opened.prune([trial])
        with pytest.raises((httpx.RemoteProtocolError, json.JSONDecodeError)):
            json.loads(await download.aread())
    await until(lambda: "was deleted or restarted while it was read" in caplog.text)
    caplog.clear()


@pytest.mark.parametrize("route", ["/returns", "/reactions", "/ticks"])
async def test_a_long_read_stops_when_its_client_leaves(trial, site, store, route, monkeypatch):
    before, decoded, go_on = connections(store), [], threading.Event()
    decode = stored_ticks.decode_chunk

    def slowly(*arguments):
        decoded.append(None)
        go_on.wait(PATIENCE)
        return decode(*arguments)

    monkeypatch.setattr(stored_ticks, "decode_chunk", slowly)
    async with site.asking(f"/api/trials/{trial}{route}"):
        await until(lambda: decoded)
    await until(lambda: not site.requests)
    await site.http.get("/api/scenarios")  # the engine's loop has seen the cancellation by then
    go_on.set()
    await until_idle(store, before)
    assert len(decoded) == 1


async def test_a_long_poll_ends_when_its_client_leaves(site):
    seat = (await site.http.get("/api/scenarios")).json()["scenarios"][0]["id"]
    seats = (await site.http.get(f"/api/scenarios/{seat}")).json()["seats"]
    body = {"scenario": seat, "open_seats": [each["name"] for each in seats]}
    started = (await site.http.post("/api/trials", json=body)).json()
    seat = f"/api/seats/{started['seats'][seats[0]['name']].split('/')[-1]}"
    while (shown := (await site.http.get(seat)).json())["status"] != "must_act":
        await asyncio.sleep(0.01)
    for path in (f"/api/trials/{started['id']}/ticks?from=9", f"{seat}?after={shown['version']}"):
        await until(lambda: not site.requests)
        async with site.asking(f"{path}&wait=60"):
            await until(lambda: site.requests)
        await until(lambda: not site.requests)


@pytest.fixture
async def channel(store):
    async with trialyard.Orchestrator(store=store) as yard:
        address = (await yard.serve(0)).removeprefix("grpc://")
        options = [("grpc.http2.bdp_probe", 0)]  # or the window would grow to take the whole trial
        async with grpc.aio.insecure_channel(address, options) as channel:
            yield channel


@pytest.mark.parametrize("cancel", [True, False])
async def test_a_cancelled_or_stalled_show_holds_nothing(trial, channel, store, cancel):
    show = method(channel, "trialyard.v1.Control", "Show")
    assert len([each async for each in show(control_pb2.ShowRequest(trial=trial))]) == 1
    before = connections(store)
    call = show(control_pb2.ShowRequest(trial=trial, history=True))
    await call.read()
    if cancel:
        call.cancel()
    await until_idle(store, before)
    if not cancel:
        ticks = [json.loads((await call.read()).json)["tick"] for _ in range(TICKS + 1)]
        assert (ticks, await call.read()) == (list(range(TICKS + 1)), grpc.aio.EOF)


async def test_a_cancellation_during_a_write_logs_no_error(store, channel):
    (short,) = await asyncio.to_thread(trialyard.run, **GAME, max_ticks=20, store=store)
    show = method(channel, "trialyard.v1.Control", "Show")
    for number in range(40):
        call = show(control_pb2.ShowRequest(trial=short.id, history=True))
        for _ in range(1 + number % 4):
            await call.read()
        call.cancel()
    await until(lambda: not reader_threads())


@pytest.mark.parametrize(
    ("service", "name", "message"),
    [
        ("trialyard.v1.Control", "Watch", control_pb2.WatchRequest()),
        ("cogmentAPI.TrialLifecycleSP", "WatchTrials", cogment_pb2.TrialListRequest()),
    ],
)
async def test_a_cancelled_watcher_stops_listening(channel, service, name, message, monkeypatch):
    listening, engines = Engine.listening, []
    monkeypatch.setattr(Engine, "listening", lambda *it: engines.append(it) or listening(*it))
    call = method(channel, service, name)(message)
    await until(lambda: engines)
    ((engine, listener),) = engines
    call.cancel()
    await until(lambda: listener not in engine._listeners)


def test_closing_a_store_ends_its_unfinished_reads(trial, store):
    with records.open(store) as opened:
        ticks = opened.trial(trial).history()
        next(ticks)
    assert connections(store) == 0
    with pytest.raises(trialyard.UsageError, match="has been closed"):
        list(ticks)
