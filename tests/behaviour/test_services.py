"""Services that come and go, and client actors."""

import asyncio
import pickle
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from arena_pb2 import Move, Sight
from arena_scripts import PATIENCE, appeared, mute
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import trialyard
import trialyard.cogment as cogment
from processes import COMMAND, environment

PROJECT = Path(__file__).parent


@pytest.fixture(params=["batched", "cogment"])
def link(request, other_processes):
    return request.param


def bo_at(url, **more):
    return {f"actors.bo.{key}": value for key, value in {"endpoint": url, **more}.items()}


async def test_a_service_may_start_late_die_and_come_back(local_stage, service, link, closed_port):
    stage, settings = local_stage, bo_at(f"grpc://127.0.0.1:{closed_port}")
    early = await stage.start(settings=settings, max_ticks=2)
    with service(link, closed_port) as server:
        assert (await early.end()).outcome == "truncated"
        cut_off = await stage.start(bo=mute, settings=settings)
        spared = await stage.start(
            bo=mute, settings=settings | {"actors.bo.optional": True}, max_ticks=2
        )
        await cut_off.flag("bo was asked")
        await spared.flag("bo was asked")
        server.process.kill()
        await cut_off.end()
        assert cut_off.failure == ("bo", 0, "connection")
        assert server.url in cut_off.result.error.message
        assert (await spared.end()).outcome == "truncated"
    later = await stage.start(settings=settings, max_ticks=2)
    with service(link, closed_port):
        assert (await later.end()).outcome == "truncated"


async def test_a_service_that_never_comes_is_a_connection_failure(local_stage, closed_port):
    url = f"grpc://127.0.0.1:{closed_port}"
    play = await local_stage.play(settings=bo_at(url, initial_connection_timeout=0.1))
    assert play.failure == ("bo", 0, "connection")
    assert url in play.result.error.message


async def test_one_trial_may_use_every_link_at_once(local_stage, batched_url, cogment_url):
    settings = bo_at(batched_url) | {"environment.endpoint": cogment_url}
    plays = [await local_stage.start(settings=settings, max_ticks=n) for n in range(1, 21)]
    for ticks, play in enumerate(plays, 1):
        assert (await play.end()).ticks == ticks
        assert (await play.seen_by("env")).only("actions") == [(t, [t, t]) for t in range(ticks)]


async def test_a_service_has_health_and_reflection(endpoint, link):
    async with grpc.aio.insecure_channel(endpoint.removeprefix("grpc://")) as channel:
        health = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        questions = [
            reflection_pb2.ServerReflectionRequest(list_services=""),
            reflection_pb2.ServerReflectionRequest(
                file_containing_symbol="cogmentAPI.EnvironmentSP"
            ),
        ]
        call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(questions)
        listing, described = [reply async for reply in call]
    assert health.status == health_pb2.HealthCheckResponse.SERVING
    names = {service.name for service in listing.list_services_response.service}
    assert {"cogmentAPI.EnvironmentSP", "cogmentAPI.ServiceActorSP"} <= names
    assert ("trialyard.v1.Participants" in names) == (link == "batched")
    assert described.file_descriptor_response.file_descriptor_proto


async def test_a_service_with_a_token_admits_only_those_who_have_it(
    local_stage, service, link, monkeypatch
):
    async def play_with(token, **changes):
        monkeypatch.setenv("TRIALYARD_TOKEN", token)
        async with trialyard.Orchestrator(Path(__file__).parent, record=False) as local_stage.yard:
            return await local_stage.play(settings=bo_at(server.url), **changes)

    with service(link, env={"TRIALYARD_TOKEN": "right"}) as server:
        for token in ("", "wrong"):
            play = await play_with(token)
            assert play.failure == ("bo", 0, "connection")
            assert "TRIALYARD_TOKEN" in play.result.error.message
        play = await play_with("right", max_ticks=1)
        assert play.result.outcome == "truncated"


# Client actors

GUEST_SEAT = bo_at("cogment://client", implementation="guest", config=None)


async def join_command(url, trial, implementation="scripted"):
    return await asyncio.create_subprocess_exec(
        *COMMAND,
        *("join", url, trial.id, "--as", "bo", "--implementation", implementation),
        cwd=PROJECT,
        env=environment(),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )


@pytest.mark.process
async def test_a_client_plays_its_seat_over_the_batched_link(local_stage):
    url = await local_stage.yard.serve()
    play = await local_stage.start(settings=bo_at("cogment://client"), max_ticks=3)
    client = await join_command(url, play.trial, "doubler")
    output, _ = await client.communicate()
    assert (client.returncode, b"truncated" in output) == (0, True), output
    assert (await play.end()).warnings == []
    assert (await play.seen_by("env")).only("actions")[-1] == (2, [2, 4])


@pytest.mark.process
async def test_a_killed_client_fails_its_trial(local_stage):
    url = await local_stage.yard.serve()
    play = await local_stage.start(bo=mute, settings=bo_at("cogment://client"))
    client = await join_command(url, play.trial)
    try:
        await play.flag("bo was asked")
    finally:
        client.kill()
        await client.communicate()
    await play.end()
    assert play.failure == ("bo", 0, "connection")


@pytest.fixture
async def join_as_cogment(local_stage, monkeypatch):
    """Joins through Cogment's SDK surface, with the batched method hidden as Cogment lacks it."""
    monkeypatch.setattr("trialyard._links.client_actor._join_batched", no_batched_link)
    url = await local_stage.yard.serve()
    settings = SimpleNamespace(
        actor_classes=cogment.ActorClassList(cogment.ActorClass("player", None, Move, Sight)),
        trial=SimpleNamespace(config_type=None),
        environment=SimpleNamespace(config_type=None),
    )

    async def join(trial_id, actor, **seat):
        context = cogment.Context("tester", settings)
        context.register_actor(actor, "guest", ["player"])
        async with asyncio.timeout(PATIENCE):
            await context.join_trial(trial_id, cogment.Endpoint(url), **seat)

    return join


async def no_batched_link(*_):
    return False


async def triples(session):
    session.start()
    async for event in session.all_events():
        if event.observation:
            session.do_action(Move(number=3 * event.observation.observation.number))


@pytest.mark.parametrize("seat", [{"actor_name": "bo"}, {"actor_class": "player"}])
async def test_a_client_plays_its_seat_over_cogments_link(local_stage, join_as_cogment, seat):
    play = await local_stage.start(settings=GUEST_SEAT, max_ticks=3)
    await join_as_cogment(play.trial.id, triples, **seat)
    assert (await play.end()).outcome == "truncated"
    assert (await play.seen_by("env")).only("actions")[-1] == (2, [2, 6])
    assert len(play.result.warnings) == 1
    assert play.warnings == []


async def test_only_an_open_seat_can_be_joined(local_stage, join_as_cogment):
    play = await local_stage.start(settings=GUEST_SEAT, max_ticks=1)
    for trial_id, name in (("no-such-trial", "bo"), (play.trial.id, "ana"), (play.trial.id, "x")):
        with pytest.raises(grpc.aio.AioRpcError):
            await join_as_cogment(trial_id, triples, actor_name=name)
    await join_as_cogment(play.trial.id, triples, actor_name="bo")
    assert (await play.end()).outcome == "truncated"


async def test_a_seat_that_nobody_takes_times_out(local_stage):
    play = await local_stage.play(
        settings=bo_at("cogment://client", initial_connection_timeout=0.05)
    )
    assert play.failure == ("bo", 0, "timeout")
    assert "trialyard join" in play.result.error.message


async def test_a_service_hears_that_its_orchestrator_died(endpoint, tmp_path):
    config = f"{{folder: '{tmp_path}', script: 'arena_scripts:%s'}}"
    seats = {"environment": "counter", "actors.ana": "echo", "actors.bo": "mute"}
    settings = [f"--set={seat}.config={config % script}" for seat, script in seats.items()]
    command = [*COMMAND, "run", *settings, f"--set=actors.bo.endpoint={endpoint}", "--no-record"]
    runner = await asyncio.create_subprocess_exec(*command, cwd=PROJECT, env=environment())
    try:
        await appeared(tmp_path / "bo was asked")
    finally:
        runner.kill()
        await runner.wait()
    record = pickle.loads((await appeared(tmp_path / "bo.record")).read_bytes())
    assert (record.over, record.outcome) == (True, "interrupted")
