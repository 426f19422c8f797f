"""Trials that are logged to `services trial_datastore` become ordinary records."""

import asyncio
import json
import random
import re
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest

import trialyard.cogment as cogment
from processes import ROOT, served, trialyard
from trialyard import Orchestrator, policy
from trialyard._base.settings import Settings
from trialyard._links.grpc.rpc import method
from trialyard._links.grpc.server import Server
from trialyard._rpc.datastore.services import serving_datastore
from trialyard._spaces.space import ANYTHING
from trialyard._wire import cogment_pb2 as wire
from trialyard.records import Store

pytestmark = pytest.mark.process
SERVICE = ("services", "trial_datastore", "--port=0")
ANN = {"actors": [{"name": "ann", "actor_class": "red", "endpoint": "cogment://discover"}]}


def sample(tick, state="RUNNING", seen=b"seen", rewards=(), **info):
    return wire.DatalogSample(
        info={"tick_id": tick, "state": state, **info},
        observations={"observations": [seen], "actors_map": [0]},
        actions=[{"tick_id": -2} if state == "ENDED" else {"tick_id": tick, "content": b"act"}],
        rewards=rewards,
    )


def reward(value, tick=-1):
    source = {"sender_name": "env", "value": value, "confidence": 1}
    return {"tick_id": tick, "receiver_name": "*", "sources": [source]}


@asynccontextmanager
async def logging_to(server, trial_id, params=ANN):
    """Give a function that sends samples and awaits their answers. Its `call` is the stream."""
    async with grpc.aio.insecure_channel(server.url.removeprefix("grpc://")) as channel:
        open_stream = method(channel, "cogmentAPI.DatalogSP", "RunTrialDatalog")
        call = open_stream(metadata=[("trial-id", trial_id)])

        async def send(*samples):
            for each in samples:
                await call.write(wire.RunTrialDatalogInput(sample=each))
                await call.read()

        await call.write(wire.RunTrialDatalogInput(trial_params=params))
        await call.read()
        send.call = call
        yield send


async def log(server, trial_id, *samples, params=ANN):
    async with logging_to(server, trial_id, params) as send:
        await send(*samples)
        await send.call.done_writing()
        assert await send.call.code() is grpc.StatusCode.OK


async def soon(condition):
    async with asyncio.timeout(30):
        while not condition():  # another process writes the store
            await asyncio.sleep(0.01)


def store_of(server):
    return Path(re.search(r"recorded in (\S+\.db)", server.log())[1])


@pytest.fixture(scope="module")
def untyped(tmp_path_factory, other_processes):
    folder = tmp_path_factory.mktemp("bare")
    with served(*SERVICE, "--file_storage", cwd=folder) as server, Store(store_of(server)) as store:
        server.store = store
        yield server


@pytest.mark.parametrize("limit", [[], ["--set", "max_ticks=2"]])
def test_a_logged_trial_exports_as_its_own_record_does(tmp_path, limit):
    own, logged = tmp_path / "own.db", tmp_path / "logged.db"
    with served(*SERVICE, f"--file_storage={logged}", "--project", ROOT, cwd=tmp_path) as server:
        datalog = f"datalog.endpoint={server.url}"
        played = trialyard("run", "--seed=1", "--store", own, "--set", datalog, *limit)
        assert played.returncode == 0, played.stderr
    shown, rows = [], []
    for store in (own, logged):
        with Store(store) as opened:
            (trial,) = opened.trials()
        printed = trialyard("trials", "show", trial.id, "--json", "--store", store).stdout
        document = json.loads(printed)
        keys = "id", "outcome", "reason", "ticks", "returns", "warnings"
        shown.append([*map(document.get, keys), document["parameters"]["actors"][0]["name"]])
        assert trialyard("export", store.with_suffix(".jsonl"), "--store", store).returncode == 0
        lines = store.with_suffix(".jsonl").read_text().splitlines()
        keys = "tick", "actor", "observation", "action", "reward", "terminated", "truncated"
        rows.append([[*map(json.loads(line).get, keys)] for line in lines])
    assert shown[0] == shown[1]
    assert rows[0] == rows[1] and "move" in rows[1][0][3]
    refusal = trialyard("replay", trial.id, "--verify", "--store", logged)
    assert "does not carry the seed" in refusal.stderr


@pytest.mark.parametrize(
    ("implementation", "config"),
    [("usual", {"highest": 3}), ("hard", {"content": "CAM="}), ("", {"content": "CAM="})],
)
async def test_a_config_that_may_have_another_type_is_not_misread(tmp_path, implementation, config):
    (tmp_path / "rules.proto").write_text(
        'syntax = "proto3"; package two_rules;'
        "message Usual { int32 highest = 1; } message Hard { int32 lies = 1; }"
    )
    (tmp_path / "cogment.yaml").write_text("""
import: {proto: [rules.proto]}
environment: {config_type: Usual}
actor_classes: [{name: red, observation: {space: Usual}, action: {space: Usual}}]
implementations:
  environments: {usual: "game:play", hard: {run: "game:play", config_type: Hard}}
""")
    environment = {"implementation": implementation, "config": {"content": b"\x08\x03"}}
    with served(*SERVICE, "--file_storage=a.db", "--project=.", cwd=tmp_path) as server:
        await log(server, "a", sample(0, "ENDED"), params=ANN | {"environment": environment})
    with Store(tmp_path / "a.db") as store:
        assert store.trial("a").parameters["environment"]["config"] == config


async def test_with_no_project_the_record_says_that_it_has_no_types(untyped):
    await log(untyped, "bare", sample(0), sample(1, "ENDED"))
    trial = untyped.store.trial("bare")
    assert store_of(untyped).parts[-2:] == (".cogment", "trial_datastore.db")
    assert "no known type" in trial.warnings[0] and "--project" in untyped.log()
    (row,) = trial.transitions()
    assert (row.to_json()["action"], row.terminated) == ({"content": "YWN0"}, True)
    assert trial.parameters["actors"][0]["endpoint"] == "cogment://discover"


async def test_a_late_reward_joins_its_tick_and_a_bad_one_is_reported(untyped):
    late = wire.DatalogSample(info={"tick_id": 0, "out_of_sync": True}, rewards=[reward(5, 0)])
    bad = [reward(float("nan")), reward(1, tick=9)]
    samples = sample(0, rewards=[reward(1)]), sample(1, rewards=bad), late, sample(2, "ENDED")
    await log(untyped, "late", *samples)
    trial = untyped.store.trial("late")
    assert [tick.rewards for tick in trial.history()] == [{"ann": 6}, {}, {}]
    assert trial.returns == {"ann": 6} and "reward was dropped" in trial.warnings[1]


async def test_a_log_may_exclude_info(untyped):
    samples = [sample(0, rewards=[reward(2)]), sample(1), sample(2, "ENDED")]
    for each in samples:
        each.ClearField("info")
    await log(untyped, "no-info", *samples, params=ANN | {"max_steps": 1})
    trial = untyped.store.trial("no-info")
    assert (trial.outcome, trial.ticks, trial.returns) == ("truncated", 2, {"ann": 2})


@pytest.mark.parametrize("with_info", [True, False])
async def test_a_log_that_breaks_off_is_interrupted(untyped, with_info):
    name, samples = f"broken-{with_info}", [sample(0), sample(1)]
    for each in samples if not with_info else ():
        each.ClearField("info")
    async with logging_to(untyped, name) as send:
        await send(*samples)
        send.call.cancel()
    await soon(lambda: untyped.store.count(id_prefix=name, outcome="interrupted"))
    assert "broke off" in untyped.store.trial(name).reason


@pytest.mark.parametrize("outcome", ["finished", "interrupted"])
async def test_a_lost_log_is_told_from_a_closed_one_however_late_it_is_cancelled(tmp_path, outcome):
    async def requests():
        yield wire.RunTrialDatalogInput(trial_params=ANN)
        yield wire.RunTrialDatalogInput(sample={"actions": [{"content": b"act"}]})
        call.is_lost = outcome == "interrupted"

    async def write(_):
        if call.is_lost:
            raise grpc.aio.InternalError

    call = SimpleNamespace(
        is_lost=False, write=write, invocation_metadata=lambda: [("trial-id", "a")]
    )
    server, path = Server(settings := Settings.read()), tmp_path / "a.db"
    async with serving_datastore(server, asyncio.Event(), path, None, settings.limits):
        await server.handler("/cogmentAPI.DatalogSP/RunTrialDatalog").stream_stream(
            requests(), call
        )
    with Store(path) as store:
        assert store.trial("a").outcome == outcome


async def taking_turns(session):
    session.start([("*", 0)], acting=["a"])
    async for event in session.all_events():
        if event.actions:
            tick = session.get_tick_id()
            session.add_reward(1, 1, ["*"])
            session.add_reward(10, 1, ["pair"])
            if tick == 0:
                session.dismiss("c", 0)
            if tick == 3:
                session.end([("*", 0)])
            else:
                session.produce_observations([("*", 0)], acting=["ba"[tick % 2]])


@pytest.mark.parametrize("project", [ROOT / "tests" / "run" / "dojo", None])
async def test_coaches_turns_teams_and_dismissals_are_logged_as_they_were(
    untyped, project, tmp_path, monkeypatch
):
    async def read(url):
        datastore = cogment.Context("me", None).get_datastore(cogment.Endpoint(url))
        return [
            (name, data.action_serialized, data.reward, len([*data.all_received_messages()]))
            async for each in datastore.all_samples(await datastore.get_trials([result.id]))
            for name, data in each.actors_data.items()
        ]

    monkeypatch.chdir(tmp_path)
    settings = {"datalog.endpoint": untyped.url}
    async with Orchestrator(project, store="own.db") as yard:
        if project:
            trial = await yard.start("taught", settings=settings)
        else:
            actors = dict.fromkeys("abc", policy(lambda _: 1))
            settings["teams"] = {"pair": ["a", "b"]}
            trial = await yard.start(environment=taking_turns, actors=actors, settings=settings)
        result = await trial
        assert result.error is None
        await soon(lambda: untyped.store.count(id_prefix=result.id, outcome=result.outcome))
        assert untyped.store.trial(result.id).returns == result.returns
        assert await read(untyped.url) == await read(await yard.serve())


@pytest.mark.parametrize("ending", ["end", "flags", "soft", "hard", "failure"])
async def test_a_log_gives_the_transitions_of_the_trial_however_it_ends(
    untyped, ending, tmp_path, monkeypatch
):
    async def environment(session):
        trial = await started
        session.start([("*", 10)])
        async for event in session.all_events():
            if not event.actions:
                continue
            tick = session.get_tick_id()
            session.add_reward(2**tick, 1, ["*"])
            if tick == 0:
                session.dismiss("d", 40)
                session.produce_observations([("a", 11)], acting=["a"])
            elif tick == 1:
                if ending == "soft":
                    trial.stop()
                session.produce_observations([("*", 12)])
            else:
                session.dismiss("c", 30, truncated=True)
                if ending == "failure":
                    raise ValueError
                if ending == "hard":
                    trial.stop(hard=True)
                    continue
                flags = {"truncated": {"a": True}, "terminated": {"a": True}}
                session.end([("*", 13)], **flags if ending == "flags" else {})

    def rows(record, payload):
        return [
            (
                *(row.tick, row.actor, row.reward, row.terminated, row.truncated),
                None if row.next_observation is None else payload(row.next_observation),
            )
            for row in record.transitions()
        ]

    monkeypatch.chdir(tmp_path)
    async with Orchestrator(store="own.db") as yard:
        actors = dict.fromkeys("abcd", policy(lambda _: 1))
        settings = {"datalog.endpoint": untyped.url}
        started = asyncio.create_task(
            yard.start(environment=environment, actors=actors, settings=settings)
        )
        result = await (await started)
    await soon(lambda: untyped.store.count(id_prefix=result.id, outcome=result.outcome))
    with Store("own.db") as store:
        own, logged = store.trial(result.id), untyped.store.trial(result.id)
        assert rows(logged, bytes) == rows(own, ANYTHING.encode)
        assert logged.ticks == own.ticks == 3 and bool(own.error) == (ending == "failure")


async def test_notes_that_make_no_sense_are_passed_over(untyped):
    notes = ["idle 7", "unseen 7", "dismissed 7:10 1 ", "dismissed 0:10 5 ", "dismissed 0:10 1 a"]
    first = sample(0, special_events=[f"trialyard: {each}" for each in [*notes, "stepped"]])
    await log(untyped, "odd-notes", first, sample(1, "ENDED", b"last"))
    (row,) = untyped.store.trial("odd-notes").transitions()
    assert (row.next_observation, row.terminated) == (b"last", True)


async def test_a_gap_in_the_ticks_is_refused(untyped):
    with pytest.raises(grpc.aio.AioRpcError, match="tick 2 where tick 1 was due") as caught:
        await log(untyped, "gap", sample(0), sample(2))
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


async def test_a_temporary_store_keeps_to_its_size_and_goes_with_its_service(tmp_path):
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}, "fresh": True}
    with served(*SERVICE, **options) as killed:
        left = store_of(killed)
    with served(*SERVICE, "--memory_storage_max_samples_size=25000", **options) as server:
        assert not left.parent.exists()
        for name in "abcd":
            await log(server, name, sample(0, "ENDED", random.Random(name).randbytes(10_000)))
        with Store(path := store_of(server)) as store:
            await soon(lambda: [trial.id for trial in store.trials()] == ["c", "d"])
        server.process.terminate()
        assert server.process.wait(30) == 0
        assert not path.parent.exists()


async def test_making_room_does_not_hand_an_id_back_to_an_earlier_trial(tmp_path):
    def last(tick, seed):
        return sample(tick, "ENDED", random.Random(seed).randbytes(10_000))

    with served(*SERVICE, "--memory_storage_max_samples_size=25000", cwd=tmp_path) as server:
        async with logging_to(server, "a") as send:  # it ends later, so it is used more recently
            await log(server, "a", sample(0), last(1, "latest"))
            await send(last(0, "earlier"))
            assert await send.call.code() is grpc.StatusCode.OK
        await log(server, "b", last(0, "b"))
        with Store(store_of(server)) as store:
            await soon(lambda: len(list(store.trials())) == 2)
            assert store.trial("a").ticks == 1
            await log(server, "c", last(0, "c"))
            await soon(lambda: [trial.id for trial in store.trials()] == ["b", "c"])


def test_a_file_of_cogment_is_refused_and_unharmed(tmp_path):
    content = (bytes(16) + bytes.fromhex("edda0ced02000000")).ljust(32_768, b"\0")
    (file := tmp_path / "cogment.db").write_bytes(content)
    refusal = trialyard(*SERVICE, f"--file_storage={file}", cwd=tmp_path)
    assert refusal.returncode == 2 and "Cogment's own datastore" in refusal.stderr
    assert file.read_bytes() == content and list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    "words",
    [
        ["services", "directory", "--port=0", "--project=."],
        ["services", "registry", "--port=0", "--project=."],
        ["--project=.", "launch", "launch.yaml"],
        ["client", "directory", "inquire", "--project=."],
    ],
)
def test_a_command_that_reads_no_project_refuses_one(tmp_path, words):
    refusal = trialyard(*words, cwd=tmp_path)
    assert refusal.returncode == 2 and "reads no project" in refusal.stderr


def test_a_size_for_a_file_is_refused(tmp_path):
    flags = "--file_storage=a.db", "--memory_storage_max_samples_size=9"
    assert "only one of them" in trialyard(*SERVICE, *flags, cwd=tmp_path).stderr


def test_a_broken_project_stops_the_service_only_if_it_was_named(tmp_path):
    (tmp_path / "cogment.yaml").write_text("import: {proto: [missing.proto]}")
    assert trialyard(*SERVICE, "--project=.", cwd=tmp_path).returncode == 2
    with served(*SERVICE, "--file_storage=a.db", cwd=tmp_path) as server:
        assert "no known type" in server.log() and "missing.proto" in server.log()
