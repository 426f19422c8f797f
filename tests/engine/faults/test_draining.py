"""SIGTERM: trials get their grace, everyone hears why, and the exit status is 0."""

import asyncio
import json
from contextlib import ExitStack

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import trialyard
from engine.faults.rig import LINKS, PROJECT, blame, is_whole, on_every_link, report_of
from ports import reserved_port
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.settings import Settings
from trialyard._links.grpc.server import Server
from trialyard._links.host_service import add_participant_services
from trialyard._project import Project
from trialyard._sessions.host import Host
from trialyard.records import Store
from waiting import PATIENCE, until

GRACE = "--grace=2"
LONG_GRACE = "--grace=1000"


def stored(rig):
    with Store(rig.store) as store:
        return {each.id: (each.outcome, each.reason) for each in store.trials()}


@pytest.fixture
def ports():
    """One for each link, which nobody else is given between a server and its successor."""
    with ExitStack() as stack:
        yield {link: stack.enter_context(reserved_port()) for link in LINKS}


async def until_draining(server):
    async with grpc.aio.insecure_channel(server.url.removeprefix("grpc://")) as channel:
        async for reply in health_pb2_grpc.HealthStub(channel).Watch(
            health_pb2.HealthCheckRequest()
        ):
            if reply.status == reply.NOT_SERVING:
                return


async def test_an_orchestrator_ends_whatever_its_trials_are_stuck_in(rig):
    server = await rig.server("orchestrator", "--port=0", "--store", rig.store, GRACE)
    watcher = await rig.spawn("trials", "watch", "--json", "--orchestrator", server.url)
    async with trialyard.Orchestrator(url=server.url) as yard:
        trials = [await yard.start(actors={"bo": each}) for each in ("waits", "threaded")]
        await watcher.stdout.readline()
        # With a limit, its pace could take it there between being interrupted and being stopped.
        trials.append(
            await yard.start(actors={"bo": "blocks"}, tick_interval="manual", max_ticks=0)
        )
        await trials[-1].tick()
        await trials[-1].set_pace(0.01)
        await rig.held(*trials)
        server.terminate()
        assert [(await each).outcome for each in trials] == ["stopped"] * 3
    assert await server.wait() == 0
    assert stored(rig) == {each.id: ("stopped", "The orchestrator is stopping.") for each in trials}
    heard = map(json.loads, (await watcher.stdout.read()).splitlines())
    assert [each["outcome"] for each in heard].count("stopped") == 3


async def test_trials_may_end_by_themselves_until_a_second_signal(rig):
    server = await rig.server("orchestrator", "--port=0", "--store", rig.store, LONG_GRACE)
    async with trialyard.Orchestrator(url=server.url) as yard:
        exited = await (await yard.start(actors={"bo": "exits_in_a_task"}))
        assert exited.error.message == "SystemExit: 3"  # and signals are still heard afterwards
        quick, stuck = [await yard.start(actors={"bo": "waits"}) for _ in range(2)]
        await rig.held(quick, stuck)
        server.terminate()
        await until_draining(server)
        with pytest.raises(trialyard.UsageError, match="No new trial"):
            await yard.start()
        rig.free(quick)
        assert is_whole(await quick)
        server.terminate()
        assert (await stuck).outcome == "stopped"
    assert await server.wait() in (0, 143)
    assert b"Trials under way: 2." in await server.stderr.read()


async def test_a_second_signal_takes_the_loop_back_and_completes_the_store(rig):
    run = await rig.spawn("run", "--actor=bo=blocks", LONG_GRACE, "--json", "--store", rig.store)
    await rig.some_held()
    run.terminate()
    while b"Stopping" not in await run.stderr.readline():
        assert not run.stderr.at_eof()
    run.terminate()
    _, [trial], _ = await report_of(run)
    assert trial["outcome"] == stored(rig)[trial["id"]][0] == "stopped"


async def test_code_that_ignores_cancellation_is_left_behind(rig, monkeypatch):
    monkeypatch.setattr("trialyard._sessions.host.SECONDS_AFTER_HARD_END", 0.01)
    monkeypatch.setattr("trialyard._sessions.host._SECONDS_TO_CANCEL", 0.05)
    monkeypatch.setattr("trialyard._sessions.host._SECONDS_TO_CLOSE", 1000)
    try:
        async with asyncio.timeout(PATIENCE), trialyard.Orchestrator(PROJECT, record=False) as yard:
            trial = await yard.start(actors={"bo": "stubborn"}, trial_id="stubborn")
            await rig.held(trial)
            trial.stop(hard=True)
    finally:
        rig.free("stubborn")
    assert (await trial).outcome == "stopped"


async def test_signals_are_heard_for_the_command_alone(rig):
    words = ["--actor=ana=forks", "--actor=bo=interrupts", "--trials=2", "--no-record", "--json"]
    status, trials, _ = await report_of(await rig.spawn("run", *words))
    assert status == 1
    assert [each["error"]["message"] for each in trials] == ["KeyboardInterrupt: enough"] * 2


async def test_a_trial_that_crosses_a_drain_waits_for_the_successor(yard, ports):
    catalog = Project.load(PROJECT).catalog(["steady"])

    async def scene(link):
        old, new, draining, asked = (
            Server(Settings.read()),
            Server(Settings.read()),
            Host(DEFAULT_LIMITS),
            asyncio.Event(),
        )
        await draining.drain(0)
        decline = draining.open
        draining.open = lambda *seat: asked.set() or decline(*seat)
        add_participant_services(old, catalog, draining, batched=link == "batched")
        add_participant_services(
            new, catalog, successor := Host(DEFAULT_LIMITS), batched=link == "batched"
        )
        port = await old.start(ports[link])
        trial = await yard.start(actors={"bo": f"steady@{old.url}"})
        await asked.wait()
        await old.stop()
        await new.start(port)
        assert is_whole(await trial)
        await asyncio.gather(new.stop(0), successor.close())

    await on_every_link(scene)


async def test_a_service_finishes_its_trials_and_leaves_new_ones_to_its_successor(rig, yard, ports):
    async def scene(link):
        port = ports[link]
        old = await rig.service(link, LONG_GRACE, port=port)
        quick, stuck = [await yard.start(actors={"bo": f"waits@{old.url}"}) for _ in range(2)]
        await rig.held(quick, stuck)
        old.terminate()
        while await is_listening(port):
            await asyncio.sleep(0.01)
        rig.free(quick)
        assert is_whole(await quick)  # by now the news of the drain has crossed the connection too
        later = await yard.start(actors={"bo": f"steady@{old.url}"})
        new = await rig.service(link, "--grace=0.2", port=port)
        assert is_whole(await later)

        blocking = await yard.start(actors={"bo": f"blocks@{new.url}"})
        await rig.held(blocking)
        new.terminate()
        old.terminate()
        for trial in (blocking, stuck):
            assert blame(await trial) == ("bo", "connection")
        assert "service was stopped" in (await blocking).error.message
        assert await new.wait() == 0

    await on_every_link(scene)


async def is_listening(port):
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True


async def test_a_run_reports_its_trials_though_they_block_its_loop(rig):
    words = ["--trials=50", "--parallel=4", "--actor=bo=blocks", "--grace=0.2", "--json"]
    run = await rig.spawn("run", *words, "--store", rig.store)
    await rig.some_held()
    run.terminate()
    status, trials, _ = await report_of(run)
    assert (status, [each["outcome"] for each in trials]) == (0, ["stopped"] * 4)
    assert [outcome for outcome, _ in stored(rig).values()] == ["stopped"] * 4


async def test_a_web_episode_may_be_played_to_its_end(rig):
    server = await rig.server("web", "--port=0", "--store", rig.store, LONG_GRACE)
    async with httpx.AsyncClient(base_url=server.url, timeout=60) as http:
        (await http.post("/reset", json={})).raise_for_status()
        server.terminate()
        for _ in range(3):
            step = (await http.post("/step", json={"action": {"move": 1}})).raise_for_status()
    assert (step.json()["done"], await server.wait()) == (True, 0)
    assert [outcome for outcome, _ in stored(rig).values()] == ["truncated"]


async def test_a_blocked_worker_is_drained_and_its_record_is_kept(rig):
    words = ["--workers=1", "--trials=50", "--parallel=1", "--actor=bo=blocks", "--grace=0.2"]
    run = await rig.spawn("run", *words, "--tick-interval=1.5", "--json", "--store", rig.store)
    await rig.some_held()
    run.terminate()
    status, [trial], _ = await report_of(run)
    assert (status, trial["outcome"], trial["returns"]) == (0, "stopped", {"ana": 1, "bo": 1})
    with Store(rig.store) as store:
        [record] = store.trials()
        assert (record.reason, record.ticks) == ("The run was interrupted.", 1)
        assert [row.reward for row in record.transitions("ana")] == [1]


async def test_trials_on_workers_may_end_by_themselves_until_a_second_signal(rig):
    words = ["--workers=2", "--trials=50", "--parallel=2", "--actor=bo=blocks", LONG_GRACE]
    run = await rig.spawn("run", *words, "--json", "--store", rig.store)
    quick, stuck = await rig.some_held(2)
    run.terminate()
    while b"Stopping" not in (line := await run.stderr.readline()):
        assert line
    rig.free(quick)
    await until(lambda: stored(rig).get(quick, [None])[0])
    run.terminate()
    status, trials, _ = await report_of(run)
    outcomes = {quick: "truncated", stuck: "stopped"}
    assert status in (0, 143)
    assert {each["id"]: each["outcome"] for each in trials} == outcomes
    assert {key: outcome for key, (outcome, _) in stored(rig).items()} == outcomes


@pytest.mark.parametrize("turns", range(4))
async def test_a_trial_may_end_in_any_turn_of_the_loop_as_the_orchestrator_closes(turns):
    async def waits(session):
        session.start([("*", 0)])
        started.set()
        async for _ in session.all_events():
            pass

    async def stop_soon():
        for _ in range(turns):
            await asyncio.sleep(0)
        trial.stop(hard=True)

    started, actors = asyncio.Event(), {"ana": "random"}
    async with trialyard.Orchestrator(record=False) as yard:
        trial = await yard.start(environment=waits, actors=actors)
        await started.wait()
        stopping = asyncio.create_task(stop_soon())
    await stopping
    assert (await trial).outcome == "stopped"
