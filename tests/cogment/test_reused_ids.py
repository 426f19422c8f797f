"""A start that names its id waits for the trial's datastore, and for no other datalog."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
import pytest

import trialyard
import trialyard.cogment as cogment
from ports import reserved_port
from processes import ROOT, served
from trialyard._links.grpc.rpc import service_handler
from trialyard._wire import cogment_pb2 as wire

CLIENT = "cogment://client"
PATIENT = "86400"  # as the liveness, so that a start which waits in vain hangs its test


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setenv("TRIALYARD_LIVENESS", PATIENT)


async def read_silently(requests, context):
    async for _ in requests:
        pass


@asynccontextmanager
async def mock_datalog(*, is_datastore, read=read_silently):
    async def version(request, context):
        return wire.VersionInfo()

    handlers = [service_handler("cogmentAPI.DatalogSP", {"RunTrialDatalog": read})]
    if is_datastore:
        handlers.append(service_handler("cogmentAPI.TrialDatastoreSP", {"Version": version}))
    server = grpc.aio.server(handlers=handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield f"grpc://127.0.0.1:{port}"
    finally:
        await server.stop(0)


def start(yard, trial_id, datalog, **settings):
    settings["datalog.endpoint"] = datalog
    return asyncio.wait_for(yard.start(trial_id=trial_id, settings=settings), 60)


@pytest.fixture(scope="module")
def datastore(tmp_path_factory, other_processes):
    with served("services", "datastore", "--port=0", cwd=tmp_path_factory.mktemp("logs")) as server:
        yield server.url


@pytest.mark.process
@pytest.mark.parametrize("way", ["controller", "remote", "local"])
async def test_a_reader_gets_the_trial_just_started(patient, context, settings, datastore, way):
    reader = context.get_datastore(cogment.Endpoint(datastore))
    for limit in range(1, 11):
        async with AsyncExitStack() as stack:  # a new one knows neither the id nor the datastore
            yard = await stack.enter_async_context(trialyard.Orchestrator(ROOT, record=False))
            url = await yard.serve()
            if way == "remote":
                yard = await stack.enter_async_context(trialyard.Orchestrator(url=url))
            if way == "controller":
                seat = cogment.ActorParameters(settings, "player", name="a", endpoint=CLIENT)
                params = cogment.TrialParameters(
                    settings, actors=[seat], environment_endpoint=url, datalog_endpoint=datastore
                )
                params.max_steps = limit
                controller = context.get_controller(cogment.Endpoint(url))
                await controller.start_trial(trial_id_requested=way, trial_params=params)
            else:
                await start(yard, way, datastore, max_steps=limit)
            assert [each.parameters.max_steps for each in await reader.get_trials([way])] == [limit]


async def test_a_dead_datalog_and_one_that_is_no_datastore_are_not_waited_for(patient):
    async with (
        mock_datalog(is_datastore=False) as silent,
        trialyard.Orchestrator(ROOT, record=False) as yard,
    ):
        await start(yard, "silent", silent, tick_interval="manual")
        with reserved_port() as port:
            await start(yard, "dead", f"grpc://127.0.0.1:{port}", tick_interval="manual")


async def test_a_late_datastore_is_waited_for_once(caplog):
    async with (
        mock_datalog(is_datastore=True) as late,
        trialyard.Orchestrator(ROOT, record=False) as yard,
    ):
        for trial_id in "abc":
            await start(yard, trial_id, late, tick_interval="manual")
    assert caplog.text.count("did not answer within 1 s") == 1


async def test_the_logs_of_one_id_reach_a_stalled_datastore_in_order():
    arrivals, resumed = asyncio.Queue(), asyncio.Event()

    async def read(requests, context):
        async for request in requests:
            if request.HasField("trial_params"):
                arrivals.put_nowait(request.trial_params.properties["place"])
                await resumed.wait()
                await context.write(wire.RunTrialDatalogOutput())

    async with (
        mock_datalog(is_datastore=True, read=read) as stalled,
        trialyard.Orchestrator(ROOT, record=False) as yard,
    ):
        for trial_id, place in ("a", "first"), ("a", "again"), ("b", "other"):
            await (await start(yard, trial_id, stalled, properties={"place": place}))
        assert [await arrivals.get(), await arrivals.get()] == ["first", "other"]
        resumed.set()
        assert await arrivals.get() == "again"
