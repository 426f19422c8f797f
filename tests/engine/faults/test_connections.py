"""Peers that freeze or are cut off. tests/behaviour has those that raise, die or come late."""

import asyncio
import signal
import subprocess
import sys

import grpc
import pytest

import trialyard
from engine.faults.rig import PROJECT, blame, is_whole, on_every_link, proxied, report_of
from processes import environment
from trialyard._base.settings import Settings
from trialyard._links.grpc.channels import open_channel
from trialyard._links.grpc.rpc import cause_of, method, trial_metadata
from trialyard._wire import cogment_pb2
from trialyard.records import Store
from waiting import LIVENESS

# Just after traffic gRPC has a ping of its own in flight, which would do our noticing for us.
IDLE_SECONDS = 0.4


@pytest.mark.usefixtures("short_liveness")
async def test_a_frozen_service_is_given_up_and_a_blocked_one_is_not(rig, yard):
    async def scene(link):
        frozen, blocked = await asyncio.gather(rig.service(link), rig.service(link))
        slow = await yard.start(actors={"bo": f"blocks@{blocked.url}"})
        with_actor = await yard.start(actors={"bo": f"waits@{frozen.url}"})
        with_environment = await yard.start(
            environment=f"tally@{frozen.url}", actors={"ana": "waits"}
        )
        await rig.held(slow, with_actor, with_environment)
        long_enough = asyncio.create_task(asyncio.sleep(LIVENESS + 0.5))
        await asyncio.sleep(IDLE_SECONDS)
        frozen.send_signal(signal.SIGSTOP)
        assert is_whole(await (await yard.start()))
        assert blame(await with_actor) == ("bo", "connection")
        assert blame(await with_environment) == ("env", "connection")
        assert frozen.url in (await with_actor).error.message

        frozen.send_signal(signal.SIGCONT)
        assert is_whole(await (await yard.start(actors={"bo": f"steady@{frozen.url}"})))
        await long_enough
        rig.free(slow)
        assert is_whole(await slow)

    await on_every_link(scene)


@pytest.mark.usefixtures("short_liveness")
async def test_a_connection_that_is_cut_or_goes_silent_costs_its_own_trials(rig):
    async def suffer(url, fault):
        async with proxied(url) as proxy, trialyard.Orchestrator(PROJECT, record=False) as yard:
            victim = await yard.start(actors={"bo": f"waits@{proxy.url}"})
            bystander = await yard.start(actors={"bo": f"waits@{url}"})
            await rig.held(victim, bystander)
            await asyncio.sleep(IDLE_SECONDS)
            fault(proxy)
            assert blame(await victim) == ("bo", "connection")
            proxy.mutes_new = False
            rig.free(bystander)
            assert is_whole(await bystander)
            assert is_whole(await (await yard.start(actors={"bo": f"steady@{proxy.url}"})))

    async def scene(link):
        url = (await rig.service(link)).url
        await asyncio.gather(
            suffer(url, lambda proxy: proxy.cut()),
            suffer(url, lambda proxy: proxy.mute(new_too=True)),
            suffer(url, lambda proxy: proxy.mute(new_too=False)),
        )

    await on_every_link(scene)


@pytest.mark.usefixtures("short_liveness")
async def test_an_optional_seat_is_joined_again_but_not_over_cogments_protocol(rig, yard):
    url = await yard.serve()
    seat = {"actors.bo.endpoint": "cogment://client", "actors.bo.optional": True}
    trial = await yard.start(settings=seat, tick_interval="manual", max_ticks=4)

    def join(implementation):
        return rig.spawn("join", url, trial.id, "--as", "bo", "--implementation", implementation)

    first = await join("waits")
    await trial.tick()
    second_tick = asyncio.create_task(trial.tick())
    await rig.held(trial)
    first.send_signal(signal.SIGSTOP)
    await second_tick

    async with open_channel(url, Settings.read()) as channel:
        join_as_cogment = method(channel, "cogmentAPI.ClientActorSP", "RunTrial")
        call = join_as_cogment(metadata=tuple(trial_metadata(trial.id)))
        await call.write(cogment_pb2.ActorRunTrialOutput(init_output={"actor_name": "bo"}))
        with pytest.raises(grpc.aio.AioRpcError, match="no open seat"):
            await call.read()

    second = await join("steady")
    while trial._live.vacated_seats():
        assert second.returncode is None
        await asyncio.sleep(0.01)
    await trial.tick()
    await trial.tick()
    result = await trial
    assert (result.outcome, result.returns) == ("truncated", {"ana": 4, "bo": 3})
    assert "disconnected" in result.warnings[0]
    assert await second.wait() == 0


async def test_a_client_that_has_left_hears_the_outcome_but_outwaits_no_fault(rig, yard):
    def join(url, trial_id, implementation):
        return rig.spawn("join", url, trial_id, "--as=bo", f"--implementation={implementation}")

    seat = {"actors.bo.endpoint": "cogment://client", "actors.bo.optional": True}
    going_on = await yard.start(settings=seat, actors={"ana": "waits"})
    crashed = await join(await yard.serve(), going_on.id, "raises")

    run = await rig.spawn("run", "--actor=bo=cogment://client", "--no-record")
    while b"trialyard join" not in (line := await run.stderr.readline()):
        assert line
    quitter = await join(*line.decode().split()[2:4], "quits")
    assert (await quitter.stdout.read()).startswith(b"failed")
    assert (await quitter.wait(), await crashed.wait()) == (1, 1)
    rig.free(going_on)
    assert (await going_on).outcome == "truncated"


@pytest.mark.parametrize("flags", [[], ["--workers=1"]])
async def test_only_lost_connections_are_retried_and_count_once(rig, flags):
    async with proxied((await rig.service("batched")).url) as proxy:
        words = ["run", f"--actor=bo=waits@{proxy.url}", "--seed=5", "--store", rig.store, "--json"]
        run = await rig.spawn(*words, "--retries=1", *flags)
        [first] = await rig.some_held()
        proxy.cut()
        rig.free(*await rig.some_held(2))
        status, [trial], stderr = await report_of(run)
    assert (status, trial["seed"], trial["outcome"]) == (0, 5, "truncated")
    assert "1 attempt" in stderr
    with Store(rig.store) as store:
        assert [(each.id, each.seed) for each in store.trials()] == [(first, 5), (trial["id"], 5)]
    place = {"project": PROJECT, "store": rig.store}
    [resumed] = await asyncio.to_thread(trialyard.run, resume=True, **place)
    assert resumed.id == trial["id"]


async def test_retries_run_out_and_are_not_for_faults_of_code(rig, closed_port):
    gone = f"grpc://127.0.0.1:{closed_port}"
    unreachable = {"actors.bo.endpoint": gone, "actors.bo.initial_connection_timeout": 0.05}
    trials = [{"settings": unreachable}, {"actors": {"bo": "raises"}}]
    async with trialyard.Orchestrator(PROJECT, store=rig.store) as yard:
        results = [each async for each in yard.run(trials=trials, seed=0, retries=2)]
    assert sorted(map(blame, results)) == [("bo", "code"), ("bo", "connection")]
    with Store(rig.store) as store:
        assert sorted(each.seed for each in store.trials()) == [0, 0, 0, 1]
    with pytest.raises(trialyard.UsageError, match="retries"):
        trialyard.run(retries=-1, project=PROJECT, record=False)


FORKS = """
import os, sys, trialyard

def play():
    return trialyard.run(actors={"bo": f"steady@{sys.argv[1]}"}, record=False)[0]

before = play()
if os.fork() == 0:
    print(play().reason, flush=True)
    try:
        trialyard.run(orchestrator=sys.argv[1])
    except trialyard.UsageError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
assert before.outcome == play().outcome == "truncated"
"""


async def test_a_forked_child_is_told_why_it_cannot_connect(rig):
    command = [sys.executable, "-c", FORKS, (await rig.service("batched")).url]
    said = subprocess.check_output(command, cwd=PROJECT, env=environment(), timeout=60)
    assert said.count(b"was forked") == 2


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ("Stream removed (Socket closed)", "Socket closed"),
        ("Stream removed (sendmsg: Broken pipe (32))", "Broken pipe (32)"),
        ("Stream removed (ping timeout)", "it stopped answering"),
    ],
)
def test_a_lost_connection_is_told_by_its_innermost_cause(details, cause):
    nothing = grpc.aio.Metadata()
    error = grpc.aio.AioRpcError(grpc.StatusCode.UNAVAILABLE, nothing, nothing, details)
    assert cause_of(error) == cause
