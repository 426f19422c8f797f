"""A vector whose participants are behind `serve`: who may play, and services that come and go."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from pathlib import Path

import pytest
import trustme

import trialyard
from processes import served, started
from processes import trialyard as cli
from trialyard.records import Store
from vector_records import everything
from waiting import DEADLINE, LIVENESS

pytestmark = pytest.mark.process

DEPOT = Path(__file__).parent / "depot"
PLACES = ["environment", "actors.ana"]


@contextmanager
def depot(*words, port=0, **variables):
    with served("serve", "--port", port, *words, cwd=DEPOT, env=variables) as server:
        yield server


@pytest.fixture(scope="module")
def service(other_processes):
    with depot() as server:
        yield server.url


def play(place=None, url=None, own=None, **options):
    """Play with one participant at a URL, and with its `own` settings."""
    own = {"endpoint": url, **(own or {})} if place else {}
    settings = {f"{place}.{key}": value for key, value in own.items()}
    usual = {"trials": 12, "vector": 4, "seed": 0, "record": False, "settings": settings}
    return trialyard.run(project=DEPOT, **usual | options)


def scores(results):
    return [(each.seed, each.outcome, each.ticks, each.returns) for each in results]


def failures(results):
    return {
        each.seed: (each.error.participant, each.error.tick, each.error.kind)
        for each in results
        if each.error
    }


def infos(result, seat, key):
    return {each.action_info[key] for each in result.transitions(seat)}


# Playing


def test_seats_that_share_a_served_policy_share_its_call(service):
    actors = dict.fromkeys(["ana", "bob"], f"rows@{service}")
    first = play(actors=actors, trials=4, transitions=True)[0]
    assert infos(first, "ana", "rows") == infos(first, "bob", "rows") == {4}


def test_two_policies_of_one_service_play_as_they_do_here(service):
    here = {"ana": "recall", "bob": "rows"}
    actors = {seat: f"{name}@{service}" for seat, name in here.items()}
    assert scores(play(actors=actors)) == scores(play(actors=here))


def test_a_replica_that_refuses_one_policy_still_plays_the_other(service):
    with depot("recall") as server:
        actors = {"ana": f"recall@{server.url}", "bob": f"rows@{server.url},{service}"}
        expected = scores(play(actors={"ana": "recall", "bob": "rows"}))
        for _ in range(4):  # replicas are tried in a random order
            assert scores(play(actors=actors)) == expected


def test_workers_play_served_participants_as_they_are_played_here(service):
    actors = dict.fromkeys(["ana", "bob"], f"recall@{service}")
    assert scores(play("environment", service, actors=actors, workers=2)) == scores(play())


def test_a_served_environment_is_closed_with_its_run(service, tmp_path):
    play("environment", service, {"config.closed": str(tmp_path / "closed")})
    assert (tmp_path / "closed").exists()


@pytest.mark.parametrize(
    "game",
    ["gymnasium:CartPole-v1", "gymnasium:Blackjack-v1", "pettingzoo:classic/tictactoe_v3"],
)
def test_a_hosted_game_and_random_play_as_they_do_here(game):
    options = {"trials": 7, "seed": 0, "record": False, "transitions": True}
    expected = trialyard.run(game, **options)
    with served("serve", game, "random", "--port", 0, cwd=".") as server:
        actors = dict.fromkeys(expected[0].returns, f"random@{server.url}")
        options |= {"actors": actors, "vector": 3}
        for settings in ({}, {"environment.endpoint": server.url}):
            played = trialyard.run(game, settings=settings, **options)
            assert list(map(everything, played)) == list(map(everything, expected))


def test_another_librarys_vector_plays_as_it_does_here():
    game, options = "gymnasium:vector:CartPole-v1", {"trials": 9, "seed": 0, "record": False}
    with served("serve", game, "--port", 0, cwd=".") as server:
        remote = {"environment.endpoint": server.url}
        played = trialyard.run(game, vector=3, settings=remote, **options)
    expected = trialyard.run(game, vector=3, **options)
    assert scores(played) == scores(expected)
    assert played[0].warnings == expected[0].warnings != []


def test_a_served_policy_fetches_the_latest_weights_and_the_record_has_them(service, tmp_path):
    options = {"actors": {"ana": f"fetching@{service}"}, "store": tmp_path / "s.db", "seed": 0}
    with trialyard.rollouts(project=DEPOT, vector=2, ticks=4, **options) as rollouts:
        for move in (1, 2):
            rollouts.publish("move", move)
            rollout = next(rollouts)
            assert set(rollout["ana"].actions[rollout["ana"].acted]) == {move}
    with Store(tmp_path / "s.db") as store:
        played = store.trial(rollout.results[0].id).weights
    assert [(each["version"], each["tick"]) for each in played] == [(1, 0), (2, 4)]


def test_weights_that_were_never_published_fail_the_call(service):
    [result] = play(actors={"ana": f"fetching@{service}"}, trials=1)
    assert '"move"' in result.error.message


# Refusals


@pytest.mark.parametrize(
    ("place", "implementation", "reason"),
    [
        ("environment", "lone_game", 'environment "env" .*it is a coroutine'),
        ("actors.bob", "lone", 'actor "bob" .*it is a coroutine'),
        ("actors.bob", "single", 'actor "bob" .*a policy of one observation'),
        ("actors.bob", "nobody", 'actor "bob" .*no actor implementation "nobody"'),
        ("environment", "os:system", 'no environment implementation "os:system"'),
    ],
)
def test_an_unfit_participant_is_refused_before_any_trial(
    service, tmp_path, place, implementation, reason
):
    own = {"implementation": implementation}
    with pytest.raises(trialyard.UsageError, match=reason):
        play(place, service, own, record=True, store=tmp_path / "s.db")
    settings = {f"{place}.implementation": implementation, f"{place}.endpoint": service}
    options = {"settings": settings, "store": tmp_path / "s.db"}
    with pytest.raises(trialyard.UsageError, match=reason):
        next(trialyard.rollouts(project=DEPOT, vector=2, ticks=2, **options))
    with Store(tmp_path / "s.db") as store:
        assert not list(store.trials())


def test_a_tournament_is_refused_for_its_last_entrant(service, tmp_path):
    entrants = [f"--entrant={each}" for each in ("recall", "rows", f"single@{service}")]
    store = f"--store={tmp_path}/s.db"
    done = cli("tournament", *entrants, "--vector=2", store, cwd=DEPOT)
    assert done.returncode == 2
    assert f"(single) at {service} cannot play in a vector" in " ".join(done.stderr.split())
    with Store(tmp_path / "s.db") as kept:
        assert not list(kept.trials())


def test_a_service_of_cogments_protocol_is_refused():
    with depot("--protocol=cogment") as server, pytest.raises(trialyard.UsageError) as refusal:
        play("actors.ana", server.url)
    assert refusal.match('"ana" .*only Cogment\'s protocol')


def test_other_args_and_types_are_refused(service, tmp_path):
    game = "gymnasium:CartPole-v1"
    with served("serve", game, "--port", 0, cwd=".") as server:
        options = {"args": {"max_episode_steps": 3}, "vector": 2, "record": False}
        with pytest.raises(trialyard.UsageError, match="but this service has none"):
            trialyard.run(game, settings={"environment.endpoint": server.url}, **options)
    (tmp_path / "other.proto").write_text('syntax = "proto3"; message Other { int32 n = 1; }')
    (tmp_path / "cogment.yaml").write_text(f"""
import: {{proto: [other.proto]}}
actor_classes: [{{name: counter, observation: {{space: Other}}, action: {{space: Other}}}}]
trial_params:
  environment: {{implementation: count, endpoint: "{service}"}}
  actors: [{{name: ana, actor_class: counter, implementation: random}}]
""")
    done = cli("run", "--vector=2", cwd=tmp_path)
    assert (done.returncode, "uses Other where" in " ".join(done.stderr.split())) == (2, True)


def test_a_secure_service_needs_its_token_and_tls(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    issued.private_key_pem.write_to_path(tmp_path / "key")
    flags = "--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key"
    monkeypatch.setenv("TRIALYARD_TLS_CA", str(tmp_path / "ca"))
    with depot(*flags, TRIALYARD_TOKEN="a-token-for-tests") as server:
        with pytest.raises(trialyard.PeerError, match=r'"ana" .*needs its token'):
            play("actors.ana", server.url)
        monkeypatch.setenv("TRIALYARD_TOKEN", "a-token-for-tests")
        with pytest.raises(trialyard.PeerError, match="speaks TLS"):
            play("actors.ana", server.url.replace("grpcs", "grpc"))
        assert scores(play("actors.ana", server.url)) == scores(play())


def test_a_service_keeps_its_limits(monkeypatch):
    with depot(TRIALYARD_MAX_MESSAGE_BYTES="100KiB", TRIALYARD_MAX_TRIALS="4") as server:
        with pytest.raises(trialyard.UsageError, match="TRIALYARD_MAX_TRIALS"):
            play("actors.ana", server.url, vector=5)
        first = play("actors.ana", server.url, {"implementation": "bulky"})[0]
        assert "TRIALYARD_MAX_MESSAGE_BYTES" in first.error.message
        assert not failures(play("actors.ana", server.url, {"implementation": "bulky"}, vector=1))


# Faults


@pytest.mark.parametrize(
    ("place", "failed"), [("environment", [0, 1, 2, 3]), ("actors.ana", [1, 3])]
)
@pytest.mark.parametrize(("mishap", "kind"), [("raise", "code"), ("hang", "timeout")])
def test_a_bad_call_fails_its_trials_and_no_others(place, failed, mishap, kind):
    with depot(MISHAP=mishap) as server:
        played = play(place, server.url, {"response_timeout": DEADLINE})
        assert played[1].error.message in server.log()
    name = "ana" if place == "actors.ana" else "env"
    assert failures(played) == dict.fromkeys(failed, (name, 3, kind))
    assert ("depot.py" in played[1].error.traceback) == (mishap == "raise")
    assert [each for each in scores(played) if each[0] not in failed] == [
        each for each in scores(play()) if each[0] not in failed
    ]


@pytest.mark.parametrize(("mishap", "kind"), [("raise", "code"), ("hang", "timeout")])
def test_a_bad_call_spares_the_other_policy_of_its_service(mishap, kind):
    here = {"ana": "rows", "bob": "recall"}
    settings = {f"actors.{seat}.response_timeout": 5 if mishap == "hang" else 60 for seat in here}
    with depot(MISHAP=mishap) as server:
        actors = {seat: f"{name}@{server.url}" for seat, name in here.items()}
        played = play(actors=actors, settings=settings)
    assert failures(played) == dict.fromkeys([0, 2], ("bob", 3, kind))
    assert scores(played)[3:] == scores(play(actors=here))[3:]


@pytest.mark.parametrize("place", PLACES)
def test_a_service_may_start_late_die_and_come_back(place, closed_port):
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(play, place, f"grpc://127.0.0.1:{closed_port}")
        with depot(port=closed_port, MISHAP="SIGKILL") as server:
            server.process.wait()
        with depot(port=closed_port):
            played = playing.result()
    # Half of them were not ana's turn, but she has forgotten those too.
    assert {seed: kind for seed, (*_, kind) in failures(played).items()} == dict.fromkeys(
        range(4), "connection"
    )
    assert server.url in played[0].error.message
    assert scores(played)[4:] == scores(play())[4:]


@pytest.mark.parametrize("place", PLACES)
def test_retries_go_to_a_replica_that_is_up_and_fit(place, closed_port):
    with depot("rows") as unfit, ThreadPoolExecutor(1) as pool:
        with depot(MISHAP="SIGKILL") as doomed:
            urls = f"{unfit.url},{doomed.url},grpc://127.0.0.1:{closed_port}"
            playing = pool.submit(play, place, urls, retries=1)
            doomed.process.wait()
        with depot(port=closed_port):
            assert scores(playing.result()) == scores(play())


@pytest.mark.parametrize("place", PLACES)
def test_a_service_that_never_comes_is_a_connection_failure(place, closed_port):
    url = f"grpc://127.0.0.1:{closed_port}"
    played = play(place, url, {"initial_connection_timeout": 0.1}, trials=6)
    assert {each.error.kind for each in played} == {"connection"}
    assert f"{url} could not be reached within 0.1 s" in played[0].error.message


def test_a_frozen_service_is_lost_within_the_liveness_time(monkeypatch):
    monkeypatch.setenv("TRIALYARD_LIVENESS", str(LIVENESS))
    with depot(MISHAP="SIGSTOP", TRIALYARD_LIVENESS=str(LIVENESS)) as server:
        played = play("environment", server.url, trials=4)
    assert failures(played) == dict.fromkeys(range(4), ("env", 3, "connection"))
    assert "stopped answering" in played[0].error.message


@pytest.mark.parametrize("place", PLACES)
def test_a_draining_service_ends_its_trials_and_its_successor_gets_the_rest(place, closed_port):
    with ThreadPoolExecutor(1) as pool:
        with depot("--grace=90", port=closed_port, MISHAP="SIGTERM") as server:
            playing = pool.submit(play, place, server.url, trials=2_000, vector=16)
            assert server.process.wait(60) == 0
        assert not playing.done()
        with depot(port=closed_port):
            assert scores(playing.result()) == scores(play(trials=2_000, vector=16))


@pytest.mark.parametrize("mishap", ["SIGKILL", "SIGTERM"])
def test_two_policies_of_one_service_both_go_on_with_its_successor(mishap, closed_port):
    here, options = {"ana": "recall", "bob": "rows"}, {"trials": 400, "retries": 1}
    with ThreadPoolExecutor(1) as pool:
        with depot("--grace=90", port=closed_port, MISHAP=mishap) as server:
            actors = {seat: f"{name}@{server.url}" for seat, name in here.items()}
            playing = pool.submit(play, actors=actors, **options)
            server.process.wait(60)
            log = server.log()
        with depot(port=closed_port):
            assert scores(playing.result()) == scores(play(actors=here, **options))
    assert ("Participants under way: 2." in log) == (mishap == "SIGTERM")


def test_ctrl_c_ends_an_endless_run_whose_service_is_stuck():
    with depot(MISHAP="SIGSTOP") as server:
        flags = f"--trials={10**12}", "--vector=4", f"--actor=ana=recall@{server.url}"
        with started("run", *flags, "--no-record", "--json", cwd=DEPOT) as run:
            assert server.process.stdout.readline() == "SIGSTOP\n"
            run.send_signal(signal.SIGINT)
            report, log = run.communicate(timeout=60)
    assert [each["outcome"] for each in json.loads(report)["trials"]] == ["stopped"] * 4
    assert (run.returncode, "Warning" in log) == (0, False)


async def test_rollouts_go_on_after_their_service_has_had_its_grace(closed_port):
    settings = {"environment.endpoint": f"grpc://127.0.0.1:{closed_port}"}
    async with (
        trialyard.Orchestrator(DEPOT, record=False) as yard,
        aclosing(yard.rollouts(vector=2, ticks=3, settings=settings)) as rollouts,
    ):
        with depot("--grace=0.2", port=closed_port) as server:
            assert not (await anext(rollouts)).results
            server.process.terminate()
            assert await asyncio.to_thread(server.process.wait) == 0
        with depot(port=closed_port):
            rollout = await anext(rollouts)
    assert ["--grace" in each.error.message for each in rollout.results] == [True, True]
    assert rollout["ana"].truncated[0].all()
    assert (rollout["ana"].acted | rollout["bob"].acted)[1:].all()
