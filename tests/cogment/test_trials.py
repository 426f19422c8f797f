"""Cogment programs against a real orchestrator process."""

import asyncio
import socket
import subprocess
import sys
from contextlib import ExitStack, aclosing

import grpc
import pytest
from google.protobuf.wrappers_pb2 import BoolValue, BytesValue, FloatValue, Int32Value, StringValue

import trialyard.cogment as cogment
from processes import served
from trialyard.cogment import ActorStatus, EventType, TrialState

CLIENT = "cogment://client"


async def counter(session):
    """Shows the tick, and rewards everyone with its config for each set of actions."""
    session.start([("*", Int32Value(value=0))])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(session.config.value, 1.0, ["*"])
            session.produce_observations([("*", Int32Value(value=session.get_tick_id() + 1))])


def echo(seen):
    async def play(session):
        session.start()
        async for event in session.event_loop():
            seen.extend(reward.value for reward in event.rewards)
            if event.observation:
                number = event.observation.snapshot.value
                seen.append((event.type, number))
                session.do_action(StringValue(value=f"{session.name}@{number}"))

    return play


async def crash(session):
    session.start()
    raise LookupError("no such move")


TWO_TICKS = [(EventType.ACTIVE, 0), 0.5, (EventType.ACTIVE, 1), 0.5, (EventType.ENDING, 2)]


def parameters(settings, url, actor_endpoint=None, implementation=None, **others):
    ann = cogment.ActorParameters(
        settings,
        "player",
        name="ann",
        endpoint=actor_endpoint or url,
        implementation=implementation,
    )
    return cogment.TrialParameters(
        settings,
        environment_endpoint=url,
        environment_config=FloatValue(value=0.5),
        actors=[ann],
        **{"max_steps": 1} | others,
    )


async def reaches(controller, trial_id, state=TrialState.ENDED):
    async with aclosing(controller.watch_trials([state], full_info=True)) as changes:
        while (info := await anext(changes)).trial_id != trial_id:
            pass
    return info


def orchestrator(*flags):
    return served("services", "orchestrator", "--lifecycle_port=0", "--actor_port=0", *flags)


@pytest.fixture(scope="module")
def orchestrator_url(other_processes):
    with orchestrator("--gc_frequency=1000") as running:  # tests read trials that have ended
        yield running.url


@pytest.fixture
def start_orchestrator(other_processes):
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(orchestrator(*flags)).url


@pytest.fixture
def endpoint(orchestrator_url):
    return cogment.Endpoint(orchestrator_url)


@pytest.fixture
async def controller(context, endpoint):
    context.register_environment(counter)
    return await context.get_controller(endpoint=endpoint)


async def test_served_participants_play_a_trial(context, controller, serve, settings):
    seen = []
    context.register_actor(crash, "judging", ["judge"])
    context.register_actor(echo(seen), "echo", ["player"])
    params = parameters(settings, await serve(context), properties={"round": "1"})
    trial_id = await controller.start_trial(trial_params=params)
    info = await reaches(controller, trial_id)
    assert (info.tick_id, info.env_name, info.properties["round"]) == (2, "env", "1")
    assert seen == TWO_TICKS
    with pytest.raises(cogment.CogmentError, match="before serve_all_registered"):
        context.register_datalog(crash)


@pytest.mark.parametrize(
    "seat", [{"actor_name": "ann"}, {"actor_class": "player"}, {"impl_name": "echo"}]
)
async def test_a_client_joins(context, controller, serve, settings, endpoint, seat):
    seen = []
    context.register_actor(echo(seen), "echo", ["player"])
    params = parameters(settings, await serve(context), CLIENT)
    trial_id = await controller.start_trial(trial_params=params)
    assert await context.join_trial(trial_id, endpoint, **seat) is None
    assert seen == TWO_TICKS


async def test_join_raises_refusals_and_the_actors_error(
    context, controller, serve, settings, endpoint
):
    context.register_actor(crash, "crash", ["player"])
    params = parameters(settings, await serve(context), CLIENT)
    trial_id = await controller.start_trial(trial_params=params)
    with pytest.raises(grpc.aio.AioRpcError):
        await context.join_trial(trial_id, endpoint, actor_name="nobody")
    with pytest.raises(LookupError, match="no such move"):
        await context.join_trial(trial_id, endpoint, actor_name="ann")
    await reaches(controller, trial_id)


@pytest.mark.parametrize(
    ("implementation", "logged"),
    [("crash", 'raise LookupError("no such move")'), ("crsh", 'Did you mean "crash"')],
)
async def test_a_served_actors_failure_is_logged(
    context, controller, serve, settings, caplog, implementation, logged
):
    context.register_actor(crash, "crash", ["player"])
    params = parameters(settings, await serve(context), implementation=implementation)
    await reaches(controller, await controller.start_trial(trial_params=params))
    (message,) = [r.getMessage() for r in caplog.records if r.levelname == "ERROR"]
    assert message.startswith("The actor 'ann' failed")
    assert logged in message


async def test_a_controller_inspects_and_stops_trials(context, controller, serve, settings):
    params = parameters(settings, await serve(context), CLIENT)
    assert await controller.start_trial(None, "waiting", params) == "waiting"
    assert await controller.start_trial(None, "waiting", params) == ""
    assert await controller.get_actors("waiting") == [cogment.session.ActorInfo("ann", "player")]
    (info,) = await controller.get_trial_info(["waiting", "unknown"])
    assert (info.trial_id, info.state) == ("waiting", TrialState.PENDING)
    assert await controller.get_remote_versions()

    async with aclosing(controller.watch_trials([TrialState.PENDING])) as changes:
        brief = await anext(changes)
    assert (brief.state, brief.tick_id, brief.properties) == (TrialState.PENDING, None, None)
    await controller.terminate_trial("waiting", hard=True)
    await reaches(controller, "waiting")

    with pytest.raises(cogment.CogmentError, match="no trial 'unknown'"):
        await controller.get_actors("unknown")
    with pytest.raises(cogment.CogmentError, match="not both"):
        await controller.start_trial(BytesValue(), trial_params=params)
    with pytest.raises(cogment.CogmentError, match="as trial_params="):
        await controller.start_trial(params)
    with pytest.raises(grpc.aio.AioRpcError):
        await controller.start_trial(trial_params=cogment.TrialParameters(settings))


async def test_a_datalog_reads_every_tick(context, controller, serve, settings):
    logged = asyncio.Future()

    async def datalog(session):
        session.start()
        logged.set_result((session, [sample async for sample in session.all_samples()]))

    context.register_datalog(datalog)
    context.register_actor(echo([]), "echo", ["player"])
    url = await serve(context)
    params = parameters(settings, url, datalog_endpoint=url)
    params.actors.append(
        cogment.ActorParameters(
            settings,
            "player",
            name="bo",
            endpoint=url,
            implementation="missing",
            config=BoolValue(value=True),
            optional=True,
            default_action=StringValue(),
        )
    )
    trial_id = await controller.start_trial(trial_params=params)
    session, samples = await logged

    assert (session.trial_id, session.user_id) == (trial_id, "tester")
    assert [sample.tick_id for sample in samples] == [0, 1, 2]
    assert samples[-1].state is TrialState.ENDED
    old = session.trial_params
    assert (old.nb_actors, old.get_actor(old.get_actor_index("bo"))["config"].value) == (2, True)
    sample = cogment.LogSample(old)
    sample.deserialize(samples[1].serialize())
    assert list(sample.all_actor_names()) == ["ann", "bo"]
    assert sample.get_observation("ann").observation.value == 1
    assert sample.get_action(0).action.value == "ann@1"
    assert (sample.get_action("bo").status, sample.get_action("bo").action) == (
        ActorStatus.DEFAULT,
        None,
    )
    assert [reward.total for reward in sample.all_rewards()] == [0.5]
    with pytest.raises(cogment.CogmentError, match="index 2"):
        sample.get_action(2)


async def test_a_datalog_without_info_still_ends_and_its_error_is_logged(
    context, controller, serve, settings, caplog
):
    logged = asyncio.Future()

    async def datalog(session):
        session.start()
        logged.set_result([(s.tick_id, s.get_action(0)) async for s in session.get_all_samples()])
        raise OSError("disk full")

    context.register_datalog(datalog)
    context.register_actor(echo([]), "echo", ["player"])
    url = await serve(context)
    excluded = {"datalog_endpoint": url, "datalog_exclude_fields": ["info", "actions"]}
    await controller.start_trial(trial_params=parameters(settings, url, **excluded))
    assert await logged == [(None, None)] * 3
    assert "OSError: disk full" in caplog.text


@pytest.mark.process
async def test_a_datalog_can_finish_when_the_orchestrator_dies(context, serve, settings):
    reading, saved = asyncio.Event(), asyncio.Event()

    async def datalog(session):
        session.start()
        async for _ in session.all_samples():
            reading.set()
        await asyncio.sleep(0)  # a cancelled task would get no further
        saved.set()

    context.register_datalog(datalog)
    context.register_environment(counter)
    context.register_actor(echo([]), "echo", ["player"])
    url = await serve(context)
    endless = parameters(settings, url, datalog_endpoint=url, max_steps=0)
    with orchestrator() as running:
        await context.get_controller(cogment.Endpoint(running.url)).start_trial(None, None, endless)
        await reading.wait()
        assert not saved.is_set()
    await saved.wait()


async def test_a_hook_sets_up_trials_or_refuses_them(
    context, serve, settings, start_orchestrator, caplog
):
    seen = []

    async def hook(session):
        word = session.trial_parameters.config.value.decode()
        session.trial_parameters = parameters(settings, url, properties={"word": word})
        seen.append((session.get_trial_id(), session.get_user_id()))

    context.register_pre_trial_hook(hook)
    context.register_environment(counter)
    context.register_actor(echo([]), "echo", ["player"])
    url = await serve(context)
    endpoint = cogment.Endpoint(start_orchestrator(f"--pre_trial_hooks={url}"))
    controller = context.get_controller(endpoint)

    await controller.start_trial(BytesValue(value=b"go"), trial_id_requested="hooked")
    assert (await reaches(controller, "hooked")).properties["word"] == "go"
    assert seen == [("hooked", "tester")]
    with pytest.raises(grpc.aio.AioRpcError, match="UnicodeDecodeError"):
        await controller.start_trial(BytesValue(value=b"\xff"))
    assert "config.value.decode()" in caplog.text


async def test_cancelling_a_service_frees_its_port_and_stops_its_code(
    context, controller, serve, settings
):
    started, stopped = asyncio.Event(), asyncio.Event()

    async def stuck(session):
        try:
            started.set()
            await asyncio.Future()
        finally:
            stopped.set()

    context.register_actor(stuck, "stuck", ["player"])
    params = parameters(settings, await serve(context))
    same_port = cogment.ServedEndpoint(str(context.served_port))
    other = cogment.Context("other", settings)
    other.register_environment(counter)
    with pytest.raises(cogment.CogmentError, match=str(same_port.port)):
        await other.serve_all_registered(same_port)

    trial_id = await controller.start_trial(trial_params=params)
    await started.wait()
    serve.tasks[0].cancel()
    with pytest.raises(asyncio.CancelledError):
        await serve.tasks[0]
    assert stopped.is_set()
    assert context.served_port == 0
    await reaches(controller, trial_id)
    await serve(other, same_port)


async def test_a_trial_runs_over_mutual_tls(context, serve, settings, start_orchestrator, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    url = start_orchestrator(
        f"--private_key={key}", f"--root_cert={certificate}", f"--trust_chain={certificate}"
    )
    endpoint = cogment.Endpoint(url)
    with pytest.raises(grpc.aio.AioRpcError):
        await context.get_controller(endpoint).get_remote_versions()
    endpoint.set_from_files(key, certificate, certificate)
    secured = cogment.ServedEndpoint()
    secured.private_key_certificate_chain_pairs = [(key.read_text(), certificate.read_text())]
    secured.root_certificates = certificate.read_text()

    seen = []
    context.register_environment(counter)
    context.register_actor(echo(seen), "echo", ["player"])
    params = parameters(settings, await serve(context, secured), CLIENT)
    trial_id = await context.get_controller(endpoint).start_trial(trial_params=params)
    await context.join_trial(trial_id, endpoint, actor_name="ann")
    assert seen == TWO_TICKS


async def test_an_unreachable_orchestrator_raises(context):
    context.register_actor(crash, "crash", ["player"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = cogment.Endpoint(f"grpc://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(grpc.aio.AioRpcError):
            await anext(context.get_controller(nowhere).watch_trials())
        with pytest.raises(grpc.aio.AioRpcError):
            await context.join_trial("any", nowhere, actor_name="ann")


def test_a_program_that_closes_nothing_exits_quietly(orchestrator_url):
    program = """
import asyncio, math, sys
import trialyard.cogment as cogment

def allow_slow_steps():  # debug mode reports them, and a busy machine has them
    asyncio.get_running_loop().slow_callback_duration = math.inf

async def hook(session): ...

async def versions():
    global controller
    allow_slow_steps()
    controller = cogment.Context("me", None).get_controller(cogment.Endpoint(sys.argv[1]))
    return await controller.get_remote_versions()

async def main():
    global serving
    allow_slow_steps()
    context = cogment.Context("me", None)
    context.register_pre_trial_hook(hook)
    serving = asyncio.create_task(context.serve_all_registered())
    ann = cogment.ActorParameters(None, "player", name="ann", endpoint="cogment://client")
    params = cogment.TrialParameters(None, actors=[ann], environment_endpoint=sys.argv[1])
    trial_id = await controller.start_trial(trial_params=params)
    await controller.terminate_trial([trial_id], hard=True)
    async for info in controller.watch_trials():
        break

print("trialyard" in asyncio.run(versions()))
# Last, since gRPC may log the end of a server or stream that was left open to a later loop.
asyncio.run(main())
"""
    command = [sys.executable, "-X", "dev", "-c", program, orchestrator_url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")
