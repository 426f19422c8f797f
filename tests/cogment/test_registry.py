"""The model registry and both of its clients. The conformance kit checks it with the real SDK."""

import asyncio
import base64
import hashlib
import json
import random
import shutil
import signal
from contextlib import contextmanager

import grpc
import pytest
from trialyard.cogment.api.model_registry_pb2_grpc import ModelRegistrySPStub

import processes
import trialyard
import trialyard.cogment as cogment
from ports import reserved_port
from trialyard import records
from trialyard.cogment.api import model_registry_pb2 as api


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture(params=["recorded", "in memory"])
async def yard(request, store):
    options = {"store": store} if request.param == "recorded" else {"record": False}
    async with trialyard.Orchestrator(**options) as opened:
        yield opened


@pytest.fixture
async def endpoint(yard):
    return cogment.Endpoint(await yard.serve(0))


@pytest.fixture
async def registry(context, endpoint):
    return await context.get_model_registry_v2(endpoint)


@pytest.fixture
async def stub(endpoint):
    async with grpc.aio.insecure_channel(endpoint.url.removeprefix("grpc://")) as channel:
        yield ModelRegistrySPStub(channel)


@pytest.fixture
def port():
    with reserved_port() as number:
        yield number


@contextmanager
def service(folder, *flags, port=0, **options):
    words = ["services", "model_registry", f"--port={port}", *flags]
    with processes.served(*words, cwd=folder, **options) as server:
        server.endpoint = cogment.Endpoint(server.url)
        yield server


async def fetched(yard, name, version=None):
    """What a session gets, or else its error."""
    got = []

    async def environment(session):
        try:
            got.append((await session.fetch(name, version), session.versions[name]))
        except trialyard.UsageError as error:
            got.append(str(error))
        session.start([("*", 0)])
        session.end([("*", 0)])

    await (await yard.start(environment=environment, actors={"ann": trialyard.policy(lambda _: 0)}))
    return got[0]


async def numbers(registry, name):
    return [each.iteration for each in await registry.list_iterations(name)]


async def test_a_model_published_either_way_is_fetched_the_other_way(yard, registry):
    assert await yard.publish("net", b"ours") == 1
    assert (await registry.publish_model("net", b"theirs", {"step": "7"})).iteration == 2
    assert await fetched(yard, "net") == (b"theirs", 2)
    assert await registry.retrieve_model("net", -2) == b"ours"
    ours, theirs = await registry.list_iterations("net")
    assert (ours.size, ours.stored, ours.properties) == (4, True, {})
    assert base64.b64decode(ours.hash) == hashlib.sha256(b"ours").digest()
    assert (theirs.stored, theirs.properties) == (False, {"step": "7"})
    assert 0 < theirs.timestamp - ours.timestamp < 100 * 10**9


async def test_a_store_of_format_1_is_read_as_it_is_and_then_migrated(context, store):
    shutil.copy(processes.ROOT / "tests" / "store" / "version-1.db", store)
    async with trialyard.Orchestrator(store=store, record=False) as yard:
        registry = await context.get_model_registry_v2(cogment.Endpoint(await yard.serve()))
        assert await fetched(yard, "legs") == ({"length": 3}, 1)
        assert await numbers(registry, "legs") == [1]
        await registry.publish_model("legs", b"new", {"a": "b"})
    async with trialyard.Orchestrator(store=store, record=False) as yard:
        registry = await context.get_model_registry_v2(cogment.Endpoint(await yard.serve()))
        assert (await registry.get_iteration_info("legs", 2)).properties == {"a": "b"}


async def test_a_value_that_is_not_bytes_arrives_encoded_and_says_so(yard, registry):
    await yard.publish("net", {"rate": 0.5})
    info, data = await registry.get_iteration_info("net", 1), await registry.retrieve_model("net")
    assert (info.properties, info.size) == ({"__encoding": "trialyard.v1.Value"}, len(data))
    assert b"rate" in data


async def test_a_large_model_and_long_lists_come_whole(registry):
    data = random.Random(1).randbytes(5_000_001)
    await registry.store_model("../m00", data)
    assert await registry.retrieve_model("../m00") == data
    names = [f"../m{number:02}" for number in range(20)]
    await asyncio.gather(*(registry.store_model(name, None) for name in names))
    await asyncio.gather(*(registry.publish_model("../m00", b"x") for _ in range(10)))
    assert [each.name for each in await registry.list_models()] == names
    assert await numbers(registry, "../m00") == [*range(1, 12)]


async def test_a_removed_model_is_numbered_anew_only_if_trialyard_never_used_it(yard, registry):
    for name in ("unused", "fetched", "added to"):
        await registry.store_model(name, b"old")
    assert await fetched(yard, "fetched") == (b"old", 1)
    await yard.publish("added to", b"old")
    await yard.publish("published", b"old")
    after = {"unused": 1, "fetched": 2, "added to": 3, "published": 2}
    for name in after:
        await registry.remove_model(name)
    assert await registry.list_models() == []
    assert "No model named" in await fetched(yard, "fetched")
    for name, number in after.items():
        assert (await registry.publish_model(name, b"new")).iteration == number
        assert await fetched(yard, name) == (b"new", number)


async def test_what_is_missing_is_none_or_an_error(registry):
    assert await registry.get_model_info("net") is None
    for call in (registry.retrieve_model, registry.list_iterations, registry.track_latest_model):
        with pytest.raises(cogment.CogmentError, match="no model named"):
            await call("net")
    with pytest.raises(grpc.aio.AioRpcError, match="NOT_FOUND"):
        await registry.remove_model("net")
    with pytest.raises(grpc.aio.AioRpcError, match="INVALID_ARGUMENT"):
        await anext(registry.iteration_updates("net"))
    assert await registry.store_model("net", None) is None
    assert (
        await registry.retrieve_model("net") is await registry.get_iteration_info("net", 1) is None
    )


async def test_a_registry_that_is_down_does_not_read_as_empty(context):
    with reserved_port() as deaf:
        endpoint = cogment.Endpoint(f"grpc://127.0.0.1:{deaf}")
        registry = await context.get_model_registry_v2(endpoint)
        with pytest.raises(cogment.CogmentError, match="cannot be reached"):
            await registry.get_model_info("net")


async def test_misuse_is_explained_and_stores_nothing(registry):
    attempts = {
        "as bytes, not as a str": lambda: registry.store_model("net", "text"),
        "is empty": lambda: registry.store_model("net", b""),
        "text to text": lambda: registry.store_model("net", b"x", {"step": 1}),
        "need a model": lambda: registry.store_model("net", None, {}),
        "printable": lambda: registry.store_model("a\nb", b"x"),
        "whole number": lambda: registry.retrieve_model("net", "1"),
    }
    for complaint, attempt in attempts.items():
        with pytest.raises(cogment.CogmentError, match=complaint):
            await attempt()
    assert await registry.list_models() == []


async def test_bad_uploads_are_refused(registry, stub):
    def header(**fields):
        return {"header": {"version_info": {"model_id": "net", **fields}}}

    await registry.store_model("net", None)
    body = {"body": {"data_chunk": b"ab"}}
    uploads = [
        ("begin with a header", []),
        ("begin with a header", [{"header": {}}]),
        ("only bodies", [header(data_size=2), header()]),
        ("data_size of 3", [header(data_size=3), body]),
        ("data_size of 1", [header(data_size=1), body]),
        ("hash", [header(data_size=2, data_hash="x"), body]),
        ("TRIALYARD_MAX_MODEL_BYTES", [header(data_size=2**40)]),
        ("nanoseconds", [header(creation_timestamp=2**63)]),
    ]
    for complaint, chunks in uploads:
        with pytest.raises(grpc.aio.AioRpcError, match=complaint) as caught:
            await stub.CreateVersion(api.CreateVersionRequestChunk(**each) for each in chunks)
        assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert await numbers(registry, "net") == []


async def test_a_refusal_waits_for_the_client_to_finish_writing(stub):
    call = stub.CreateVersion()
    header = {"version_info": {"model_id": "net", "data_size": 2**40}}
    await call.write(api.CreateVersionRequestChunk(header=header))
    for _ in range(20):  # more than gRPC buffers, so that the server has seen the header
        await call.write(api.CreateVersionRequestChunk(body={"data_chunk": bytes(2**20)}))
    await call.done_writing()
    assert "TRIALYARD_MAX_MODEL_BYTES" in await call.details()


async def test_a_client_that_never_finishes_writing_is_refused_too(stub, monkeypatch):
    monkeypatch.setattr("trialyard._rpc.refusals._SECONDS_TO_FINISH_WRITING", 0.01)
    call = stub.CreateVersion()
    await call.write(api.CreateVersionRequestChunk(header={}))
    assert await call.code() is not grpc.StatusCode.OK


async def test_a_count_may_go_beyond_what_is_listed(registry, stub):
    await registry.store_model("net", b"x")
    models = await stub.RetrieveModels(api.RetrieveModelsRequest(model_ids=["net"], models_count=5))
    versions = await stub.RetrieveVersionInfos(
        api.RetrieveVersionInfosRequest(model_id="net", version_numbers=[-1, 1], versions_count=5)
    )
    assert (len(models.model_infos), len(versions.version_infos)) == (1, 2)


async def test_the_first_client_decodes_a_version_once(context, endpoint, registry):
    first = await context.get_model_registry(endpoint)
    model = cogment.Model("net", b"0", user_data={"a": 1}, version_user_data={"b": 2})
    assert (await first.store_initial_version(model)).archived is False
    found, again = [await first.retrieve_version("net", -1, int) for _ in range(2)]
    assert (found.serialized_model, found.deserialized_model) == (b"0", 0)
    assert (again.serialized_model, again.deserialized_model) == (None, 0)
    assert (again.user_data, again.version_user_data) == ({"a": "1"}, {"b": "2"})
    assert again.stored_version_info.data_hash == (await registry.list_iterations("net"))[0].hash
    assert await first.retrieve_version("net", 2) is await first.retrieve_version("nobody") is None
    with pytest.raises(cogment.CogmentError, match='no "userdata"'):
        cogment.Model("net", b"", userdata={})


async def test_trackers_share_their_work_and_report_a_bad_version(yard, registry):
    decoded = []

    def decode(data):
        decoded.append(data)
        return int(data)

    early = [registry.track_latest_model("net", decode, initial_wait=60) for _ in range(2)]
    one, two, _ = await asyncio.gather(*early, yard.publish("net", b"1"))
    assert [(await each.get())[0] for each in (one, two)] == [1, 1]
    with pytest.raises(cogment.CogmentError, match="another deserialize_func"):
        await registry.track_latest_model("net", float)
    await registry.publish_model("net", b"two")
    with pytest.raises(ValueError, match="two"):
        await one.wait_for_newer(1)
    assert (one.get_no_wait()[0], decoded) == (1, [b"1", b"two"])


@pytest.mark.process
async def test_two_processes_share_a_store(context, tmp_path, store):
    async with trialyard.Orchestrator(store=store) as yard:
        with service(tmp_path, f"--store={store}", "--cache_max_items=3") as server:
            registry = await context.get_model_registry_v2(server.endpoint)
            await registry.publish_model("other", b"stays, as a latest version")
            await yard.publish("net", b"1")
            latest = await registry.track_latest_model("net", int)
            assert (await latest.get())[0] == 1
            await yard.publish("net", b"2")
            await latest.wait_for_newer(1)
            await registry.store_model("net", b"3")
            for data in (b"4", b"5"):
                await registry.publish_model("net", data)
            await latest.wait_for_newer(4)
            await registry.retrieve_model("net", 4)  # so 5 is the least recently used
            await registry.publish_model("net", b"6")
            assert await numbers(registry, "net") == [1, 2, 3, 4, 6]
            assert await numbers(registry, "other") == [1]
            assert await fetched(yard, "net") == (b"6", 6)
            assert "was not archived" in await fetched(yard, "net", 5)
            listed = processes.trialyard("weights", "list", "net", "--json", "--store", store)
            versions = [each["version"] for each in json.loads(listed.stdout)["weights"]]
            assert versions == [1, 2, 3, 4, 6]
            await yard.prune("net", keep=1)
            assert await numbers(registry, "net") == [6]


@pytest.mark.process
async def test_numbers_and_trackers_outlast_a_restart(context, tmp_path, port):
    with service(tmp_path, port=port) as server:
        registry = await context.get_model_registry_v2(server.endpoint)
        await registry.publish_model("net", b"1")
        latest, updates = (
            await registry.track_latest_model("net"),
            registry.iteration_updates("net"),
        )
        await asyncio.gather(latest.get(), anext(updates))
        server.process.send_signal(signal.SIGTERM)
        assert [each async for each in updates] == []
        assert await asyncio.to_thread(server.process.wait) == 0
    with service(tmp_path, port=port):
        registry = await context.get_model_registry_v2(server.endpoint)
        assert (await registry.publish_model("net", b"2")).iteration == 2
        await latest.wait_for_newer(1)
    with records.open(tmp_path / ".cogment" / "model_registry" / "trials.db") as archive:
        assert archive.fetch("net") == b"2"


@pytest.mark.process
async def test_a_token_guards_the_registry(context, tmp_path, monkeypatch):
    token = "a-token-that-is-long-enough"
    with service(tmp_path, env={"TRIALYARD_TOKEN": token}) as server:
        with pytest.raises(cogment.CogmentError, match="TRIALYARD_TOKEN"):
            await (await context.get_model_registry_v2(server.endpoint)).list_models()
        monkeypatch.setenv("TRIALYARD_TOKEN", token)
        registry = await context.get_model_registry_v2(server.endpoint)
        assert (await registry.store_model("net", b"x")).iteration == 1


@pytest.mark.process
@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--archive_dir=old"], "Cogment's own format"),
        (["--archive_dir=missing"], "does not exist"),
        (["--archive_dir=.", "--store=a.db"], "not both"),
        (["--store=old/net/net.yaml"], "not a trialyard store"),
    ],
)
def test_a_place_that_cannot_hold_the_models_is_refused(tmp_path, flags, complaint):
    (tmp_path / "old" / "net").mkdir(parents=True)
    (tmp_path / "old" / "net" / "net.yaml").write_text("model_id: net\n")
    done = processes.trialyard("services", "registry", "--port=0", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert not list(tmp_path.rglob("*.db"))
