"""The directory as a process, met through the SDK and `client directory`."""

import asyncio
import re
import stat
from contextlib import ExitStack, asynccontextmanager

import grpc
import pytest
from google.protobuf.wrappers_pb2 import Int32Value, StringValue

import trialyard.cogment as cogment
from ports import reserved_port
from processes import served, started, trialyard
from trialyard._wire.cogment_pb2 import StatusReply
from trialyard.cogment.directory import ServiceType

pytestmark = pytest.mark.process

HOST = "127.0.0.1"
TOKEN = {"TRIALYARD_TOKEN": "the-owners-token"}


def running(*flags, port=0, file="", **options):
    words = f"--port={port}", f"--persistence_file={file}"
    return served("services", "directory", *words, *flags, **options)


def port_of(server):
    return int(server.url.rpartition(":")[2])


def client(server, *words, **options):
    return trialyard("client", "directory", f"--directory_endpoint={server.url}", *words, **options)


def joined(settings, server, token=None):
    endpoint = cogment.Endpoint(server.url)
    return cogment.Context("me", settings, directory_endpoint=endpoint, directory_auth_token=token)


async def ports(directory, kind=ServiceType.ACTOR, **properties):
    found = await directory.inquire_by_type(kind, properties)
    return [int(url.rpartition(":")[2]) for url, _ in found]


async def until(read, expected):
    async with asyncio.timeout(60):
        while await read() != expected:
            await asyncio.sleep(0.02)


async def until_listed(directory, kind, count=1):
    """A service on a busy machine may fail its first health check, and pass a later one."""

    async def listed():
        return len(await ports(directory, kind))

    await until(listed, count)


async def add_actor(directory, port):
    """Register an actor service, and wait until it has passed a health check."""
    receipt = await directory.register_host(ServiceType.ACTOR, HOST, port)
    await until(lambda: directory.inquire_by_id(receipt[0]), [(f"grpc://{HOST}:{port}", False)])
    return receipt


@pytest.fixture(scope="module")
def shared(other_processes):
    with running() as server:
        yield server


@pytest.fixture
def token(request):
    """A partition of the shared directory for this test alone."""
    return request.node.originalname


@asynccontextmanager
async def actor_service(load=0, heard=None, reply=None):
    """Answers only Status. With a load of None it answers only Version, as early SDKs do."""

    async def answer(_, call):
        if heard is not None:
            heard.append(dict(call.invocation_metadata()))
        return reply or StatusReply(statuses={"overall_load": str(load)}).SerializeToString()

    methods = {"Version" if load is None else "Status": grpc.unary_unary_rpc_method_handler(answer)}
    handler = grpc.method_handlers_generic_handler("cogmentAPI.ServiceActorSP", methods)
    server = grpc.aio.server(handlers=[handler])
    port = server.add_insecure_port(f"{HOST}:0")
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


async def environment(session):
    session.start([("*", Int32Value())])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", Int32Value())])


def player(seen, name):
    async def play(session):
        seen.append((session.name, name))
        session.start()
        async for event in session.all_events():
            if event.observation and event.type == cogment.EventType.ACTIVE:
                session.do_action(StringValue())

    return play


async def test_a_context_is_listed_while_it_serves(shared, token, settings, serve):
    context = joined(settings, shared, token)
    context.register_actor(player([], ""), "both", ["player", "judge"], {"zone": "north"})
    context.register_environment(environment)
    url = await serve(context)
    directory = context.get_context_directory()
    await until_listed(directory, ServiceType.ACTOR, 2)
    await until_listed(directory, ServiceType.ENVIRONMENT)
    wanted = {"zone": "north", "__implementation": "both", "__actor_class": "judge"}
    assert await directory.inquire_by_type(ServiceType.ACTOR, wanted) == [(url, False)]
    found = await directory.get_inquired_endpoint(cogment.Endpoint(), ServiceType.ENVIRONMENT)
    assert found.url == url
    unmatched = cogment.Endpoint("cogment://discover/actor?zone=south")
    assert await directory.get_inquired_endpoint(unmatched) is unmatched
    assert await ports(context.get_directory(cogment.Endpoint(shared.url), "another")) == []
    with pytest.raises(cogment.CogmentError, match="asks for TLS"):
        await directory.get_inquired_endpoint(cogment.Endpoint(use_ssl=True), ServiceType.ACTOR)

    serve.tasks[0].cancel()
    await asyncio.wait(serve.tasks)
    assert await ports(directory) == await ports(directory, ServiceType.ENVIRONMENT) == []


async def test_a_trial_finds_all_its_services_and_a_hook_may_move(shared, token, settings, serve):
    seen = []

    async def hook_of(name):
        async def hook(session):
            seats = [
                cogment.ActorParameters(settings, "player", name="ann", implementation=name),
                cogment.ActorParameters(settings, "judge", name="bo", endpoint="cogment://client"),
            ]
            session.trial_parameters = cogment.TrialParameters(settings, actors=seats)

        context = joined(settings, shared, token)
        context.register_pre_trial_hook(hook)
        context.register_actor(player(seen, name), name, ["player"])
        context.register_environment(environment)
        await serve(context)
        for kind in (ServiceType.HOOK, ServiceType.ACTOR, ServiceType.ENVIRONMENT):
            await until_listed(directory, kind)

    flags = [f"--directory_endpoint={shared.url}", f"--directory_authentication_token={token}"]
    flags += ["--lifecycle_port=0", "--actor_port=0", "--pre_trial_hooks=cogment://discover"]
    guest = joined(settings, shared, token)
    guest.register_actor(player(seen, "guest"), "guest", ["judge"])
    directory = guest.get_context_directory()
    with served("services", "orchestrator", *flags) as orchestrator:
        await until(lambda: ports(directory, ServiceType.CLIENT_ACTOR), [port_of(orchestrator)])
        await until_listed(directory, ServiceType.LIFE_CYCLE)
        with pytest.raises(AttributeError, match="must be awaited"):
            guest.get_controller().start_trial()
        controller = await guest.get_controller()
        with pytest.raises(grpc.aio.AioRpcError, match="no service for cogment://discover/prehook"):
            await controller.start_trial()
        for name in ("first", "second"):
            await hook_of(name)
            await guest.join_trial(await controller.start_trial(), actor_name="bo")
            serve.tasks[-1].cancel()
            await asyncio.wait(serve.tasks)
        orchestrator.process.terminate()
        assert orchestrator.process.wait(30) == 0
    assert [name for seat, name in seen if seat == "ann"] == ["first", "second"]
    with pytest.raises(cogment.CogmentError, match="no service for cogment://discover/lifecycle"):
        await guest.get_controller()


async def test_mistakes_in_a_program_are_named(settings, shared):
    context = joined(settings, shared)
    with pytest.raises(cogment.CogmentError, match='"__implementation" is set for you'):
        context.register_environment(environment, properties={"__implementation": "mine"})
    with pytest.raises(cogment.CogmentError, match="text to text"):
        context.register_environment(environment, properties={"size": 3})


async def test_with_no_directory_properties_are_not_read(context, serve):
    context.register_environment(environment, properties={"size": 3})
    context.register_actor(player([], ""), "any", properties={"__implementation": "mine"})
    await serve(context)
    assert context.get_context_directory() is None
    with pytest.raises(cogment.CogmentError, match="needs a directory"):
        context.get_controller()


async def test_a_bad_variable_is_named_when_the_directory_is_first_needed(settings, monkeypatch):
    monkeypatch.setenv("COGMENT_DIRECTORY_ENDPOINT", "no-scheme:1")
    context = cogment.Context("me", settings)
    context.register_environment(environment)
    with reserved_port() as port:
        context.get_controller(endpoint := cogment.Endpoint(f"grpc://{HOST}:{port}"))
        await context.get_model_registry_v2(endpoint)
    for use in (context.get_controller, context.serve_all_registered):
        with pytest.raises(cogment.CogmentError, match="COGMENT_DIRECTORY_ENDPOINT cannot be used"):
            await use()


async def test_an_entry_that_stops_answering_is_hidden_and_then_deleted(settings):
    with running("--liveness=1") as server:
        directory = joined(settings, server).get_context_directory()
        async with actor_service(load=None) as port:
            receipt = await add_actor(directory, port)
        await until(lambda: ports(directory), [])
        server.wait_for("Deleted entry")
        with pytest.raises(cogment.CogmentError, match="no entry has that id"):
            await directory.deregister_service(*receipt)


async def test_an_entry_whose_status_cannot_be_read_holds_up_no_inquiry(settings, shared, token):
    directory = joined(settings, shared, token).get_context_directory()
    async with actor_service() as good, actor_service(reply=b"not a status") as bad:
        await add_actor(directory, good)
        async with asyncio.timeout(30):
            await directory.register_host(ServiceType.ACTOR, HOST, bad)
            assert await ports(directory) == [good]


async def test_load_balancing_lists_the_least_loaded(settings):
    with running("--load_balancing") as server:
        directory = joined(settings, server).get_context_directory()
        async with (
            actor_service(255) as full,
            actor_service(31) as busy,
            actor_service(30) as near,
            actor_service(20) as light,
        ):
            await add_actor(directory, full)
            assert await ports(directory) == []
            for port in (busy, near, light):
                await add_actor(directory, port)
            assert sorted(await ports(directory)) == sorted([near, light])


async def test_a_service_waits_for_its_directory_and_outlives_it(settings, serve, monkeypatch):
    monkeypatch.setenv("TRIALYARD_LIVENESS", "6")
    with reserved_port() as port:
        endpoint = cogment.Endpoint(f"grpc://{HOST}:{port}")
        context = cogment.Context("me", settings, directory_endpoint=endpoint)
        context.register_environment(environment)
        await serve(context)
        directory = context.get_context_directory()
        for _ in range(2):
            with running(port=port):
                await until_listed(directory, ServiceType.ENVIRONMENT)


async def test_the_token_goes_only_where_a_holder_of_it_has_pointed(
    shared, token, settings, serve, monkeypatch
):
    heard = []
    async with actor_service(heard=heard) as port:
        stranger = joined(settings, shared, token).get_context_directory()
        await add_actor(stranger, port)
        with running(env=TOKEN) as guarded:
            with pytest.raises(cogment.CogmentError, match="needs its token"):
                await ports(joined(settings, guarded).get_context_directory())
            monkeypatch.setenv(*next(iter(TOKEN.items())))
            owner = joined(settings, guarded)
            owner.register_environment(environment)
            url, directory = await serve(owner), owner.get_context_directory()
            await until_listed(directory, ServiceType.ENVIRONMENT)
            found = await directory.get_inquired_endpoint(
                cogment.Endpoint(), ServiceType.ENVIRONMENT
            )
            assert found.url == url
            await add_actor(directory, port)
        with pytest.raises(cogment.CogmentError, match="Anyone may register"):
            await joined(settings, shared, token).get_controller(
                cogment.Endpoint("cogment://discover/actor")
            )
    assert len(heard) >= 2
    assert not any("authorization" in metadata for metadata in heard)


async def test_a_directory_that_demands_no_token_gets_none(settings, monkeypatch):
    heard = []

    async def answer(_, call):
        heard.append(dict(call.invocation_metadata()))
        await call.write(b"")

    methods = dict.fromkeys(["Version", "Inquire"], grpc.unary_stream_rpc_method_handler(answer))
    handler = grpc.method_handlers_generic_handler("cogmentAPI.DirectorySP", methods)
    server = grpc.aio.server(handlers=[handler])
    monkeypatch.setenv(
        "COGMENT_DIRECTORY_ENDPOINT", f"grpc://{HOST}:{server.add_insecure_port(f'{HOST}:0')}"
    )
    monkeypatch.setenv(*next(iter(TOKEN.items())))
    await server.start()
    try:
        await cogment.Context("me", settings).get_context_directory().inquire_by_id(1)
    finally:
        await server.stop(None)
    assert ["authorization" in metadata for metadata in heard] == [False, False]


async def test_force_permanent_lists_an_entry_that_never_answers(settings):
    with running("--force_permanent") as server, reserved_port() as dead:
        directory = joined(settings, server).get_context_directory()
        await directory.register_host(ServiceType.ACTOR, HOST, dead)
        assert await ports(directory) == [dead]
        assert "Permanent [true]" in client(server, "inquire", "--type=actor").stdout


def test_beyond_loopback_it_needs_a_token():
    done = trialyard("services", "directory", "--port=0", "--persistence_file=", "--host=0.0.0.0")
    assert done.returncode == 2
    assert "TRIALYARD_TOKEN" in done.stderr


async def test_the_file_is_private_and_outlives_the_directory(settings, tmp_path):
    file = tmp_path / "entries"
    with ExitStack() as stack:
        dead = stack.enter_context(reserved_port())
        async with actor_service() as alive:
            with running(file=file) as server:
                directory = joined(settings, server, "ours").get_context_directory()
                receipt = await directory.register_host(ServiceType.ACTOR, HOST, alive)
                lost = await directory.register_host(ServiceType.ACTOR, HOST, dead)
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
            assert list(tmp_path.iterdir()) == [file]
            with running(file=file) as server:
                directory = joined(settings, server, "ours").get_context_directory()
                assert await ports(directory) == [alive]
                with pytest.raises(cogment.CogmentError, match="no entry has that id"):
                    await directory.deregister_service(*lost)
                assert await directory.inquire_by_id(receipt[0]) != []
            with running(file=file, env=TOKEN) as server:
                listed = client(server, "inquire", "--auth_token=ours", env=TOKEN)
                assert listed.stdout == "[0] Services found\n"
                assert "made without this TRIALYARD_TOKEN" in server.log()


def test_a_file_that_cannot_be_trusted_is_left_alone(tmp_path):
    def refusal(**options):
        before = file.read_bytes()
        done = trialyard("services", "directory", "--port=0", cwd=tmp_path, **options)
        assert (done.returncode, file.read_bytes()) == (2, before)
        return done.stderr

    file = tmp_path / ".cogment-directory-data"
    with running(file=file) as server, reserved_port() as port:
        client(
            server, "register", f"--host={HOST}", f"--port={port}", "--type=actor", "--permanent"
        )
    assert "made without this TRIALYARD_TOKEN" in refusal(env=TOKEN)
    file.write_bytes(b"\xff\x81 written by another program")
    assert "is not a file of this release's directory" in refusal()


def test_the_client_adds_lists_and_removes():
    with running(env={"TRIALYARD_MAX_ENTRIES": "1"}) as server:
        entry = "register", "--protocol=cogment", "--host=client", "--type=actor"
        added = client(server, *entry, "--properties=a=1, b")
        number, secret = re.findall(r"\[(.*?)\]", added.stdout)
        full = client(server, *entry)
        assert (full.returncode, "TRIALYARD_MAX_ENTRIES" in full.stderr) == (1, True)
        assert client(server, "inquire", "--type=actor", "--properties=b").stdout.split("\n\t") == [
            f"[1] Services found\nService ID [{number}]",
            "Endpoint [cogment://client] SSL required [false]",
            "Type [actor]",
            "Permanent [false]",
            "[a] = [1]",
            "[b] = []\n",
        ]
        remove = "deregister", f"--service_id={number}"
        assert client(server, *remove, "--secret=wrong").returncode == 1
        assert client(server, *remove, f"--secret={secret}").returncode == 0


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["trial_datastore", "list"], 2, "no `client trial_datastore`"),
        (["--timeout=200ms", "directory", "WaitForReady"], 1, "The directory "),
        (["directory", "inquire", "--timeout=soon"], 2, "such as 30s"),
        (["directory", "inquire", "--service_id=1", "--type=actor"], 2, "--service_id alone"),
        (["directory", "inquire", "--properties==1"], 2, "has no name"),
    ],
)
def test_what_the_client_cannot_do_is_named(words, status, said):
    with reserved_port() as port:
        where = {"COGMENT_DIRECTORY_ENDPOINT": f"grpc://{HOST}:{port}"}
        done = trialyard("client", *words, env=where)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1)
    assert said in done.stderr


def test_register_warns_of_an_entry_that_is_hidden(shared):
    with reserved_port() as port:
        words = "register", f"--host={HOST}", f"--port={port}", "--type=prehook"
        words += ("--directory_authentication_token=hidden",)
        dead, unchecked = client(shared, *words), client(shared, *words, "--permanent")
    assert (dead.returncode, dead.stdout.count("\n")) == (0, 1)
    assert f"cannot reach a service of type prehook at grpc://{HOST}:{port}" in dead.stderr
    assert unchecked.returncode == 0 and "cannot reach" not in unchecked.stderr


def test_a_client_says_that_it_waits_for_a_dead_directory():
    with reserved_port() as port:
        flags = f"--directory_endpoint=grpc://{HOST}:{port}", "--timeout=10m"
        with started("client", "directory", "inquire", *flags) as process:
            assert "Waiting up to 600 s for the directory" in process.stderr.readline()


async def test_an_actor_of_any_class_is_listed_as_hosted_and_with_no_class(settings, tmp_path):
    with (
        running() as server,
        served("serve", "random", "--port=0", f"--directory={server.url}", cwd=tmp_path),
    ):
        await until_listed(joined(settings, server).get_context_directory(), ServiceType.ACTOR, 2)
        assert re.findall(r"__actor_class\] = \[(.*)\]", client(server, "inquire").stdout) == [
            "hosted"
        ]
