"""Runs whose seats are at `cogment://discover`, while replicas of `serve` come and go."""

import asyncio
import json
from collections import Counter
from contextlib import ExitStack

import pytest

import trialyard
from ports import reserved_port
from processes import served
from processes import trialyard as command
from run.workers.workers_project import place_of

DISCOVER = "cogment://discover"
VARIABLE = "COGMENT_DIRECTORY_ENDPOINT"


@pytest.fixture
def directory(other_processes, monkeypatch):
    with served("services", "directory", "--port=0", "--persistence_file=") as server:
        monkeypatch.setenv(VARIABLE, server.url)
        yield server


def replica(project, directory, *words):
    return served("serve", "--port=0", f"--directory={directory.url}", *words, cwd=project)


async def pids(yard, endpoint=DISCOVER, trials=8):
    results = yard.run(trials=trials, actors={"ana": f"spy@{endpoint}"}, transitions=True)
    return Counter([place_of(each)["pid"] async for each in results])


@pytest.mark.parametrize("flags", [[], ["--protocol=cogment"]])
async def test_replicas_come_and_go_and_no_trial_is_lost(project, directory, flags):
    outcomes, places = Counter(), set()

    async def play():
        while True:
            async for result in yard.run(trials=40, parallel=8, actors=actors):
                outcomes[result.error.message if result.error else result.outcome] += 1

    async def until_playing_at(server):
        while server.url not in places:
            trial = await yard.start(max_ticks=0, actors=actors)
            while not (ana := (await trial.diagnostics())["ana"])["latency"]["samples"]:
                await asyncio.sleep(0.01)
            places.add(ana["endpoint"])
            trial.stop()

    async def start():
        starting = replica(project, directory, "endless", "--grace=100", *flags)
        return await asyncio.to_thread(stack.enter_context, starting)

    async def drain(server):
        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait, 60) == 0

    actors = {"ana": f"endless@{DISCOVER}"}
    with ExitStack() as stack:
        async with trialyard.Orchestrator(record=False) as yard:
            playing = asyncio.create_task(play())  # before any replica is there
            await until_playing_at(first := await start())
            await until_playing_at(second := await start())
            await drain(first)
            await drain(second)
            await until_playing_at(await start())
            enough = outcomes.total() + 16
            while outcomes.total() < enough:
                await asyncio.sleep(0.01)
            playing.cancel()
            await asyncio.wait([playing])
    assert set(outcomes) == {"truncated"}


async def test_a_draining_replica_has_left_the_directory(project, directory):
    with replica(project, directory, "endless", "--grace=100") as server:
        async with trialyard.Orchestrator(record=False) as yard:
            trial = await yard.start(max_ticks=0, actors={"ana": f"endless@{DISCOVER}"})
            while not (await trial.diagnostics())["ana"]["latency"]["samples"]:
                await asyncio.sleep(0.01)
            server.process.terminate()
            await asyncio.to_thread(server.wait_for, "Participants under way: 1")
            listed = command("client", "directory", "inquire", env={VARIABLE: directory.url})
            assert (listed.stdout, server.process.poll()) == ("[0] Services found\n", None)


async def test_properties_choose_and_a_lost_replica_or_directory_is_survived(project, directory):
    with (
        replica(project, directory, "spy", "--directory-properties=gpu=yes") as a,
        replica(project, directory, "spy") as b,
        replica(project, directory, "low"),
    ):
        async with trialyard.Orchestrator(record=False) as yard:
            assert set(await pids(yard, f"{DISCOVER}?gpu=yes")) == {a.process.pid}
            async with asyncio.timeout(60):
                while set(await pids(yard)) != {a.process.pid, b.process.pid}:
                    await asyncio.sleep(0.05)
            for server in (a, directory):
                server.process.kill()
                server.process.wait()
                assert await pids(yard) == {b.process.pid: 8}


def test_a_project_file_discovers_for_workers_and_vectors(project, directory):
    spec = project / "cogment.yaml"
    text = spec.read_text()
    for name in ("dice", "roller", "rows", "rows_roller"):
        seat = f"implementation: {name}"
        text = text.replace(f"{seat}}}", f'{seat}, endpoint: "{DISCOVER}"}}')
    spec.write_text(text)
    assert command("check", "brief", cwd=project).stdout.startswith("ok")
    with replica(project, directory):
        for flags in (["--workers=2"], ["rows", "--vector=2"]):
            words = "run", "--trials=4", "--json", "--no-record", *flags
            done = command(*words, cwd=project, env={VARIABLE: directory.url})
            assert done.returncode == 0, done.stderr
            assert {each["outcome"] for each in json.loads(done.stdout)["trials"]} == {"truncated"}


def test_an_adapter_and_a_built_in_actor_are_found(tmp_path, directory):
    game = "gymnasium:CartPole-v1"
    with replica(tmp_path, directory, game, "random"):
        words = "run", game, f"--set=environment.endpoint={DISCOVER}", "--no-record"
        done = command(*words, cwd=tmp_path, env={VARIABLE: directory.url})
    assert done.returncode == 0, done.stderr


def test_the_token_in_an_endpoint_is_used_but_not_kept(project, directory, tmp_path):
    secret, store = "our-partition", tmp_path / "kept.db"
    endpoint = f"{DISCOVER}?__authentication-token={secret}"
    variables = {VARIABLE: directory.url, "COGMENT_DIRECTORY_AUTHENTICATION_TOKEN": secret}

    def run(*flags):
        return command("run", "--store", store, *flags, cwd=project, env={VARIABLE: directory.url})

    flags = f"--actor=ana=spy@{endpoint}", f"--set=datalog.endpoint={endpoint}"
    datastore = "services", "datastore", "--port=0", f"--file_storage={tmp_path / 'kept.db.log'}"
    with (
        served("serve", "spy", "--port=0", cwd=project, env=variables),
        served(*datastore, cwd=project, env=variables),
    ):
        for done in (run("--trials=1", *flags), run("--resume", "--trials=2", *flags)):
            assert done.returncode == 0, done.stderr
            assert secret not in done.stdout + done.stderr
            assert "again in full" not in done.stdout + done.stderr
        done = run("--resume", "--trials=3")
        assert done.returncode != 0 and "again in full" in done.stdout + done.stderr
    kept = b"".join(file.read_bytes() for file in tmp_path.glob("kept.db*"))
    assert b"__authentication-token=***" in kept and secret.encode() not in kept


def failure(**settings):
    own = {f"actors.ana.{key}": value for key, value in settings.items()}
    (result,) = trialyard.run(settings={"actors.ana.endpoint": DISCOVER, **own}, record=False)
    assert (result.outcome, result.error.participant) == ("failed", "ana")
    return result.error.message


def test_a_trial_says_why_it_found_nobody(project, directory, monkeypatch):
    assert "listed no service for it" in failure(initial_connection_timeout=0.3)
    monkeypatch.setenv("TRIALYARD_TOKEN", "the-owners-token")
    assert "Anyone may register" in failure()
    monkeypatch.delenv(VARIABLE)
    assert f"Set {VARIABLE}" in failure()


@pytest.mark.parametrize(
    ("endpoint", "said"),
    [
        (f"{DISCOVER}/actors", 'Did you mean "actor"'),
        (f"{DISCOVER}/datastore", "A trial cannot use"),
        (f"{DISCOVER}/service?__id=1&zone=a", "alone"),
        (f"{DISCOVER}?zone=far north", "no spaces"),
        (f"{DISCOVER}y", "Write a discovery endpoint"),
        ([DISCOVER, "grpc://127.0.0.1:9001"], "cannot stand here"),
    ],
)
def test_a_bad_query_is_refused(project, endpoint, said):
    with pytest.raises(trialyard.TrialyardError, match=said):
        trialyard.run(settings={"actors.ana.endpoint": endpoint}, record=False)


@pytest.mark.process
@pytest.mark.parametrize("key", ["actors.ana.endpoint", "datalog.endpoint"])
def test_a_bad_address_of_the_directory_is_refused_before_any_trial(project, key):
    with reserved_port() as port:
        words, env = (
            ("run", "--no-record", f"--set={key}={DISCOVER}"),
            {VARIABLE: f"127.0.0.1:{port}"},
        )
        done = command(*words, cwd=project, env=env)
    assert (done.returncode, done.stdout) == (2, "")
    assert VARIABLE in done.stderr and done.stderr.endswith("Write grpc://HOST:PORT.\n")
