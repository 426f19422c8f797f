"""The SDK's datastore client, against `services trial_datastore` and against an orchestrator."""

import asyncio
import random

import grpc
import pytest
from google.protobuf.wrappers_pb2 import Int32Value, StringValue

import trialyard
import trialyard.cogment as cogment
from processes import served
from trialyard.cogment.api import trial_datastore_pb2 as api
from trialyard.cogment.api import trial_datastore_pb2_grpc as api_grpc

Code = grpc.StatusCode
ORCHESTRATOR = ("services", "orchestrator", "--lifecycle_port=0", "--actor_port=0")


def datastore_service(folder, **options):
    return served("services", "datastore", "--port=0", "--file_storage=a.db", cwd=folder, **options)


@pytest.fixture(scope="module")
def urls(tmp_path_factory, other_processes):
    folder = tmp_path_factory.mktemp("datastore")
    with (
        datastore_service(folder) as logs,
        served(*ORCHESTRATOR, "--store", folder / "b.db") as own,
    ):
        yield {"service": logs.url, "orchestrator": own.url}


@pytest.fixture
async def play(context, serve, settings, urls):
    """Start a trial of ticks 0 to 3, which waits for `play.gate` on tick 2."""

    async def environment(session):
        session.start([("*", Int32Value(value=0))])
        async for event in session.all_events():
            if event.actions:
                if (tick := session.get_tick_id()) == 2:
                    await start.gate.wait()
                session.add_reward(tick + 1, 1, ["*"], user_data=StringValue(value="why"))
                send = session.end if tick == 2 else session.produce_observations
                send([("*", Int32Value(value=tick + 1))])

    async def actor(session):
        session.start()
        async for event in session.all_events():
            if event.observation and event.type == cogment.EventType.ACTIVE:
                if session.name == "bob":
                    session.send_message(StringValue(value="hello"), ["ann"])
                session.do_action(StringValue(value=session.name))

    async def start():
        cast = [("player", "ann"), ("judge", "bob")]
        actors = [cogment.ActorParameters(settings, k, name=n, endpoint=url) for k, n in cast]
        params = cogment.TrialParameters(
            settings, actors=actors, environment_endpoint=url, datalog_endpoint=urls["service"]
        )
        controller = context.get_controller(cogment.Endpoint(urls["orchestrator"]))
        return await controller.start_trial(trial_params=params)

    context.register_environment(environment)
    context.register_actor(actor, "actor", ["player", "judge"])
    url, start.gate = await serve(context), asyncio.Event()
    return start


async def info_of(datastore, trial_id):
    (info,) = [each async for each in datastore.all_trials(ids=[trial_id], wait_for_trials=60)]
    return info


async def refusal(work):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await work
    return caught.value


async def every(stream):
    return [item async for item in stream]


@pytest.mark.parametrize("server", ["service", "orchestrator"])
async def test_a_running_trial_is_followed_to_its_end(context, play, urls, server):
    datastore = context.get_datastore(cogment.Endpoint(urls[server]))
    datastore.note = "frameworks set attributes"
    assert await datastore is datastore
    info = await info_of(datastore, await play())
    stream = datastore.all_samples([info])
    samples = [await anext(stream), await anext(stream)]
    play.gate.set()
    samples += await every(stream)
    assert [each.trial_state.name for each in samples] == ["RUNNING"] * 3 + ["ENDED"]
    ann = [each.actors_data["ann"] for each in samples]
    seen = [(each.observation.value, each.action.value, each.reward) for each in ann]
    assert seen == [(0, "ann", 1), (1, "ann", 2), (2, "ann", 3), (3, "", 0)]
    (reward,), (message,) = ann[0].all_received_rewards(), ann[0].all_received_messages()
    assert (reward.sender, reward.receiver, message.sender) == ("env", "ann", "bob")
    assert reward.user_data.Is(StringValue.DESCRIPTOR) and b"hello" in message.payload.value
    (ended,) = await datastore.get_trials([info.trial_id])
    assert (ended.trial_state.name, ended.sample_count) == ("ENDED", 4)
    filters = {"actor_classes": ["judge"], "fields": [cogment.DatastoreFields.ACTION]}
    (bob,) = (await every(datastore.all_samples([info], **filters)))[0].actors_data.values()
    assert (bob.name, bob.observation, bob.action.value, bob.reward) == ("bob", None, "bob", 0)


async def test_samples_that_are_added_read_back_as_they_were(context, play, urls):
    play.gate.set()
    info = await info_of(context.get_datastore(cogment.Endpoint(urls["service"])), await play())
    async with grpc.aio.insecure_channel(urls["service"].removeprefix("grpc://")) as channel:
        stub, metadata = api_grpc.TrialDatastoreSPStub(channel), [("trial-id", "copy")]

        async def samples_of(trial_id):
            replies = stub.RetrieveSamples(api.RetrieveSamplesRequest(trial_ids=[trial_id]))
            samples = [reply.trial_sample async for reply in replies]
            for sample in samples:
                sample.trial_id, sample.user_id, sample.timestamp = "", "", 0
            return samples

        def add(samples):
            requests = (api.AddSampleRequest(trial_sample=each) for each in samples)
            return stub.AddSample(requests, metadata=metadata)

        samples = await samples_of(info.trial_id)
        listed = await stub.RetrieveTrials(api.RetrieveTrialsRequest(trial_ids=[info.trial_id]))
        request = api.AddTrialRequest(trial_params=listed.trial_infos[0].params)
        await stub.AddTrial(request, metadata=metadata)
        await add(samples[:2])
        assert "tick 2 was due" in (await refusal(add(samples[3:]))).details()
        await add(samples[2:])
        assert len(samples) == 4 and await samples_of("copy") == samples


async def test_deleting_a_running_trial_frees_its_reader(context, play, urls):
    datastore = context.get_datastore(cogment.Endpoint(urls["service"]))
    info = await info_of(datastore, await play())
    stream = datastore.all_samples([info])
    await anext(stream)
    await datastore.delete_trials([info.trial_id])
    assert (await refusal(every(stream))).code() is Code.ABORTED
    assert await datastore.get_trials([info.trial_id]) == []
    assert (await refusal(every(datastore.all_samples([info])))).code() is Code.NOT_FOUND


async def test_an_orchestrator_lists_a_trial_at_once_and_deletes_none(context, play, urls):
    datastore = context.get_datastore(cogment.Endpoint(urls["orchestrator"]))
    assert len(await datastore.get_trials([trial_id := await play()])) == 1
    assert "trials prune" in (await refusal(datastore.delete_trials([trial_id]))).details()


@pytest.mark.process
async def test_an_added_trial_that_is_left_idle_frees_its_reader(context, tmp_path):
    with datastore_service(tmp_path, env={"TRIALYARD_MAX_IDLE_SECONDS": "1"}) as server:
        datastore = context.get_datastore(cogment.Endpoint(server.url))
        params = {"actors": [{"name": "ann", "actor_class": "player"}]}
        request = api.AddTrialRequest(user_id="importer", trial_params=params)
        async with grpc.aio.insecure_channel(server.url.removeprefix("grpc://")) as channel:
            stub = api_grpc.TrialDatastoreSPStub(channel)
            with pytest.raises(grpc.aio.AioRpcError, match="broke off while it was read"):
                for name in "abcdefghij":  # a slow reader finds the trial ended, and tries another
                    await stub.AddTrial(request, metadata=[("trial-id", name)])
                    await every(datastore.all_samples(await datastore.get_trials([name])))
        (info,) = await datastore.get_trials([name])
        assert (info.user_id, info.trial_state.name, info.sample_count) == ("importer", "ENDED", 0)


async def record(store, trials=1, ticks=1, size=1):
    async def environment(session):
        noise = random.Random(1)
        session.start([("*", b"")])
        async for event in session.all_events():
            if event.actions:
                is_last = session.get_tick_id() == ticks - 1
                send = session.end if is_last else session.produce_observations
                send([("*", noise.randbytes(size))])

    actors = {"ann": trialyard.policy(lambda _: 0)}
    async with trialyard.Orchestrator(store=store) as yard:
        for _ in range(trials):
            await (await yard.start(environment=environment, actors=actors))


@pytest.mark.process
@pytest.mark.parametrize("command", [ORCHESTRATOR, ("orchestrator", "--port=0")])
async def test_sigterm_lets_a_reader_finish_and_frees_those_who_wait(context, tmp_path, command):
    await record(store := tmp_path / "a.db", ticks=300, size=100_000)  # more than gRPC buffers
    with served(*command, "--store", store, "--grace=100") as server:
        datastore = context.get_datastore(endpoint := cogment.Endpoint(server.url))
        registry = await context.get_model_registry_v2(endpoint)
        await registry.store_model("net", b"1")
        await anext(updates := registry.iteration_updates("net"))
        await anext(samples := datastore.all_samples(await datastore.get_trials()))
        server.process.terminate()
        assert await every(updates) == []
        assert len(await every(datastore.all_trials(wait_for_trials=1000))) == 1
        assert len(await every(samples)) == 300
        assert await asyncio.to_thread(server.process.wait, 60) == 0


@pytest.mark.process
async def test_a_listing_over_the_limit_is_refused_and_not_cut_short(context, tmp_path):
    await record(tmp_path / "a.db", trials=30)
    with datastore_service(tmp_path, env={"TRIALYARD_MAX_MESSAGE_BYTES": "1000"}) as server:
        datastore = context.get_datastore(cogment.Endpoint(server.url))
        for listing in (datastore.get_trials(), every(datastore.all_trials(bundle_size=1000))):
            assert "TRIALYARD_MAX_MESSAGE_BYTES" in (await refusal(listing)).details()
        assert len(await every(datastore.all_trials(bundle_size=4))) == 30
