"""A peer that breaks the protocol costs its own connection and nothing more."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest

import trialyard
from processes import ROOT, served
from trialyard._wire.link_pb2 import Frame

GREETING = Frame(version=1).SerializeToString()
NONSENSE = {
    "no frame": b"\xff\xff\xff",
    "unknown kind": Frame(codes=[99, 0]).SerializeToString(),
    "cut short": Frame(codes=[13]).SerializeToString(),
}


@pytest.fixture(scope="module")
def service(other_processes):
    with served("serve", "--port", 0) as server:
        yield server


@pytest.fixture
async def yard():
    async with trialyard.Orchestrator(ROOT, record=False) as yard:
        yield yard


@asynccontextmanager
async def calling(url, version):
    async with grpc.aio.insecure_channel(url.removeprefix("grpc://")) as channel:
        host = channel.stream_stream("/trialyard.v1.Participants/Host")
        yield host(metadata=[("trialyard-link", version)])


@asynccontextmanager
async def service_that_says(*replies):
    async def host(_, context):
        await context.write(replies[0])
        for reply in replies[1:]:
            await context.read()
            await context.write(reply)
        await asyncio.Event().wait()

    server = grpc.aio.server()
    handlers = {"Host": grpc.stream_stream_rpc_method_handler(host)}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("trialyard.v1.Participants", handlers)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield f"grpc://127.0.0.1:{port}"
    finally:
        await server.stop(None)


async def play_at(yard, url):
    return await (await yard.start(max_ticks=2, actors={"bo": f"copycat@{url}"}))


async def test_a_service_refuses_another_version(service):
    async with calling(service.url, "2") as call:
        with pytest.raises(grpc.aio.AioRpcError, match="same release"):
            await call.read()


@pytest.mark.parametrize("nonsense", NONSENSE)
async def test_a_service_drops_only_the_connection_that_sent_nonsense(service, yard, nonsense):
    assert (await play_at(yard, service.url)).outcome == "truncated"
    async with calling(service.url, "1") as call:
        assert await call.read() == Frame(version=1, names=["coaches"]).SerializeToString()
        await call.write(NONSENSE[nonsense])
        with pytest.raises(grpc.aio.AioRpcError, match="frame") as refusal:
            await call.read()
    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert (await play_at(yard, service.url)).outcome == "truncated"


async def test_a_trial_fails_at_once_on_a_service_of_another_version(yard):
    async with service_that_says(Frame(version=2).SerializeToString()) as url:
        error = (await play_at(yard, url)).error
    assert (error.participant, error.kind) == ("bo", "connection")
    assert "same release" in error.message


@pytest.mark.parametrize("nonsense", NONSENSE)
async def test_nonsense_from_a_service_fails_only_its_own_trials(service, yard, nonsense):
    async with service_that_says(GREETING, NONSENSE[nonsense]) as url:
        broken, sound = await asyncio.gather(play_at(yard, url), play_at(yard, service.url))
    assert (broken.error.participant, broken.error.kind) == ("bo", "connection")
    assert "broke the protocol" in broken.error.message
    assert sound.outcome == "truncated"


async def test_listening_beyond_loopback_needs_a_token(yard, monkeypatch):
    def no_server(*arguments, **keywords):
        pytest.fail("the refusal must come before any server is made")

    monkeypatch.setattr(grpc.aio, "server", no_server)
    with pytest.raises(trialyard.UsageError, match="TRIALYARD_TOKEN"):
        await yard.serve(host="0.0.0.0")
    monkeypatch.setenv("TRIALYARD_HOST", "::")
    monkeypatch.setenv("TRIALYARD_INSECURE", "false")
    async with trialyard.Orchestrator(record=False) as other:
        with pytest.raises(trialyard.UsageError, match="TRIALYARD_TOKEN"):
            await other.serve()


async def test_a_busy_port_is_refused(yard):
    url = await yard.serve()
    assert url.startswith("grpc://127.0.0.1:")
    with pytest.raises(trialyard.UsageError, match="in use"):
        await yard.serve(int(url.rpartition(":")[2]))
