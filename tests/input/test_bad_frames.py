"""Across real processes, a bad frame costs its sender's connection and no other."""

import grpc
import pytest

import trialyard
from processes import ROOT, served
from trialyard._links.batched import frames
from trialyard._wire.link_pb2 import Frame, Opening

BAD = [
    b"\xff\xff\xff",
    Frame(codes=[frames.OBSERVATIONS, 0, 0, 2**62]).SerializeToString(),
    Frame(codes=[frames.STEP, 0, 0, 0, 2**62]).SerializeToString(),
    Frame(
        codes=[frames.OPEN, 0], payloads=[Opening(actor_names=["a"] * 10**5).SerializeToString()]
    ).SerializeToString(),
    bytes(2**23),  # past the limit set below
]


async def send_and_lose(url, path, data, *metadata):
    async with grpc.aio.insecure_channel(url.removeprefix("grpc://")) as channel:
        call = channel.stream_stream(path)(metadata=[("trialyard-link", "1"), *metadata])
        assert Frame.FromString(await call.read()).version == 1
        with pytest.raises(grpc.aio.AioRpcError):
            await call.write(data)
            while await call.read() is not grpc.aio.EOF:
                pass


@pytest.mark.process
async def test_a_trial_under_way_outlives_the_bad_frames_of_others(tmp_path):
    small = {"TRIALYARD_MAX_MESSAGE_BYTES": "1MiB"}
    with (
        served("serve", "--port=0", cwd=ROOT, env=small) as service,
        served("orchestrator", "--port=0", "--store", tmp_path / "t.db", env=small) as server,
    ):
        async with trialyard.Orchestrator(url=server.url) as yard:
            seats = {"bo": f"copycat@{service.url}"}
            bystander = await yard.start(actors=seats, tick_interval="manual", max_ticks=2)
            await bystander.tick()
            for data in BAD:
                await send_and_lose(service.url, "/trialyard.v1.Participants/Host", data)
                trial = await yard.start(actors=seats | {"ana": "copycat@cogment://client"})
                seat = ("trial-id", trial.id), ("actor-name-bin", b"ana")
                await send_and_lose(server.url, "/trialyard.v1.Seats/Join", data, *seat)
                error = (await trial).error
                assert (error.participant, error.kind) == ("ana", "connection")
            await bystander.tick()
            assert (await bystander).outcome == "truncated"
        assert "Traceback" not in service.log() + server.log()
