import asyncio
import json
import socket
from collections import Counter
from contextlib import ExitStack

import pytest

import trialyard
from ports import reserved_port
from processes import served
from processes import trialyard as command
from run.workers.workers_project import place_of


def serving(project, *flags, port=0):
    return served("serve", "spy", "endless", f"--port={port}", *flags, cwd=project)


async def pids(yard, player, trials=8):
    results = yard.run(trials=trials, actors={"ana": player}, transitions=True)
    return Counter([place_of(each)["pid"] async for each in results])


def edit(project, old, new):
    spec = project / "cogment.yaml"
    spec.write_text(spec.read_text().replace(old, new, 1))


@pytest.mark.process
async def test_a_replica_is_avoided_while_it_is_down(project, closed_port):
    with serving(project) as a, serving(project, port=closed_port) as b:
        player = f"spy@{a.url},{b.url}"
        async with trialyard.Orchestrator(record=False) as yard:
            assert await pids(yard, player) == {a.process.pid: 4, b.process.pid: 4}
            b.process.kill()
            b.process.wait()  # the loop has not run, so the loss is not yet known
            assert await pids(yard, player) == {a.process.pid: 8}
            assert await pids(yard, player) == {a.process.pid: 8}
            with serving(project, port=closed_port) as again:
                while again.process.pid not in await pids(yard, player):
                    await asyncio.sleep(0.05)


@pytest.mark.process
@pytest.mark.parametrize("flags", [[], ["--protocol=cogment"]])
async def test_trials_go_to_the_least_loaded(project, flags):
    async def start(endpoints):
        trial = await yard.start(max_ticks=0, actors={"ana": f"endless@{endpoints}"})
        while not (ana := (await trial.diagnostics())["ana"])["latency"]["samples"]:
            await asyncio.sleep(0.01)
        return ana["endpoint"]

    with serving(project, *flags) as a, serving(project, *flags) as b:
        both = f"{a.url},{b.url}"
        async with trialyard.Orchestrator(record=False) as yard:
            for url in (a.url, a.url, a.url, b.url):
                await start(url)
            assert [await start(both), await start(both)] == [b.url, b.url]
            b.process.kill()
            b.process.wait()
            assert [await start(both), await start(both)] == [a.url, a.url]


@pytest.mark.process
def test_the_project_file_and_the_command_line_list_replicas(project):
    with ExitStack() as stack:
        live = stack.enter_context(serving(project)).url
        lacking = stack.enter_context(served("serve", "low", "--port=0", cwd=project)).url
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        urls = [f"grpc://127.0.0.1:{silent.getsockname()[1]}", lacking, live]
        edit(project, '"scale_game:spy"', json.dumps({"endpoints": urls}))
        edit(project, "implementation: roller", f"implementation: endless, endpoint: {urls}")
        for flag in ("--seed=1", "--actor=bo=spy", f"--actor=ana=spy@{','.join(urls)}"):
            done = command("run", "--trials=4", "--json", "--no-record", flag, cwd=project)
            assert done.returncode == 0, done.stderr
            assert {each["outcome"] for each in json.loads(done.stdout)["trials"]} == {"truncated"}


def test_a_trial_fails_when_no_replica_answers(project):
    with reserved_port() as one, reserved_port() as two:
        urls = [f"grpc://127.0.0.1:{each}" for each in (one, two)]
        settings = {"actors.ana.endpoint": urls, "actors.ana.initial_connection_timeout": 0.3}
        (result,) = trialyard.run(settings=settings, record=False)
    assert (result.outcome, result.error.participant) == ("failed", "ana")
    assert all(url in result.error.message for url in urls)


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ("[]", "one or more"),
        ("['grpc://127.0.0.1:1', 'cogment://client']", "not the address of a service"),
        ("['grpc://127.0.0.1:1', 'b:2']", '"b:2" is not an endpoint'),
    ],
)
def test_a_bad_list_is_reported_with_its_line(project, endpoint, message):
    edit(project, "implementation: roller", f"implementation: roller, endpoint: {endpoint}")
    with pytest.raises(trialyard.ProjectError, match=rf"cogment.yaml:\d+: .*{message}"):
        trialyard.load_project()
