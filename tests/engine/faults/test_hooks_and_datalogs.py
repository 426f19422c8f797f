"""A hook that fails refuses its trial. A datalog that fails costs only its own samples."""

import asyncio
import json

import grpc
import pytest

import trialyard
from engine.faults.rig import is_whole, proxied
from trialyard._base.settings import Settings
from trialyard._links.grpc.server import Server
from waiting import until


class Peer:
    """A hook and a datalog."""

    behaviour = "works"

    def __init__(self):
        self.called = asyncio.Event()

    async def hook(self, request, context):
        self.called.set()
        if self.behaviour == "fails":
            await context.abort(grpc.StatusCode.UNKNOWN, "out of order")
        if self.behaviour == "hangs":
            await asyncio.Event().wait()
        return request

    async def datalog(self, samples, context):
        await self.hook(None, context)


@pytest.fixture
async def peer(rig):
    peer, server = Peer(), Server(Settings.read())
    server.add("cogmentAPI.TrialHooksSP", OnPreTrial=peer.hook)
    server.add("cogmentAPI.DatalogSP", RunTrialDatalog=peer.datalog)
    await server.start(0)
    peer.url = server.url
    yield peer
    await server.stop(0)


@pytest.mark.usefixtures("short_liveness")
async def test_a_failing_hook_refuses_its_own_trial_and_holds_up_no_exit(rig, peer):
    url = (await rig.service("batched")).url
    actors = [
        {"name": name, "actor_class": "player", "endpoint": url, "implementation": player}
        for name, player in (("ana", "steady"), ("bo", "waits"))
    ]
    parameters = {"environment": {"endpoint": url, "implementation": "tally"}, "actors": actors}
    (rig.folder / "params.yaml").write_text(json.dumps({"trial_params": parameters}))
    async with proxied(peer.url) as proxy:
        server = await rig.server(
            *("services", "orchestrator", "--lifecycle_port=0", "--actor_port=0", "--grace=0.2"),
            *("--params", rig.folder / "params.yaml", "--pre_trial_hooks", proxy.url),
        )
        async with trialyard.Orchestrator(url=server.url) as yard:
            peer.behaviour = "fails"
            with pytest.raises(trialyard.TrialyardError, match=r"hook at .* out of order"):
                await yard.start()

            peer.behaviour, peer.called = "hangs", asyncio.Event()
            cut_off = asyncio.create_task(yard.start())
            await peer.called.wait()
            proxy.mute(new_too=False)
            peer.behaviour = "works"
            trial = await yard.start()
            await rig.held(trial)
            proxy.mute(new_too=True)
            with pytest.raises(trialyard.TrialyardError, match=r"hook at .* stopped answering"):
                await cut_off

            proxy.mutes_new, peer.behaviour, peer.called = False, "hangs", asyncio.Event()
            hanging = asyncio.create_task(yard.start())
            await peer.called.wait()
            server.terminate()
            assert ((await trial).outcome, await server.wait()) == ("stopped", 0)
            with pytest.raises(trialyard.TrialyardError, match="orchestrator is stopping"):
                await hanging
    assert b"was refused: The pre-trial hook" in await server.stderr.read()


@pytest.mark.parametrize("behaviour", ["fails", "hangs"])
@pytest.mark.usefixtures("short_liveness")
async def test_a_failing_datalog_spoils_no_trial(yard, peer, caplog, behaviour):
    peer.behaviour = behaviour
    result = await (await yard.start(settings={"datalog.endpoint": peer.url}))
    assert is_whole(result)
    await until(lambda: "The datalog" in caplog.text + "".join(result.warnings))
    assert peer.url in caplog.text + "".join(result.warnings)
