"""Adapters on the command line, in a project and across processes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

import trialyard
from processes import ROOT, served
from processes import trialyard as command
from trialyard.web import create_app

WALK = "gymnasium:guests:Walk"
GUESTS = {"PYTHONPATH": str(Path(__file__).parent)}
PROJECT = """
implementations:
  environments:
    walk: {run: "gymnasium:guests:Walk", args: {length: 4}, config: {wind: north}}
    noughts: "pettingzoo:classic/tictactoe-v3"
    absent: "gymnasium:Absent-v0"
  actors:
    first_free: "hosted_players:first_free"
trial_params: {environment: {implementation: walk}}
scenarios:
  noughts:
    environment: {implementation: noughts}
    actors: [{name: player_2, implementation: first_free}]
  absent: {environment: {implementation: absent}}
"""
PLAYERS = """
import trialyard

@trialyard.policy
def first_free(observation, session):
    return session.choices[""][0]
"""


@pytest.fixture
def project(empty_folder):
    (empty_folder / "cogment.yaml").write_text(PROJECT)
    (empty_folder / "hosted_players.py").write_text(PLAYERS)
    return empty_folder


@pytest.mark.process
def test_a_run_in_an_empty_folder_can_be_replayed_from_its_record(empty_folder):
    lake = "gymnasium:FrozenLake-v1", "--arg", "is_slippery=false", "--arg", "map_name=8x8"
    done = command("run", *lake, "--trials", 20, "--seed", 0, "--json", cwd=empty_folder)
    trials = json.loads(done.stdout)["trials"]
    assert len(trials) == 20 and not any(trial["error"] for trial in trials)
    replayed = command("replay", trials[3]["id"], "--verify", cwd=empty_folder)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


def test_a_hosted_games_controls_are_checked_against_its_space(empty_folder):
    (empty_folder / "cogment.yaml").write_text(
        'trial_params:\n  environment: {implementation: "gymnasium:CartPole-v1"}\n'
        "  controls: {left: 0, jump: 2}\n"
    )
    with pytest.raises(trialyard.ProjectError, match=r'^cogment.yaml:3: "controls.jump" does not'):
        trialyard.run(record=False)


def test_a_scenario_takes_its_seats_from_the_adapter(project):
    [walk] = trialyard.run(record=False, transitions=True)
    assert walk.returns == {"agent": 4}
    assert next(walk.history()).info["agent"]["options"] == {"wind": "north"}
    assert trialyard.run(record=False, args={"length": 2})[0].ticks == 2
    [game] = trialyard.run("noughts", seed=0, record=False, transitions=True)
    assert list(game.returns) == ["player_1", "player_2"]
    for step in game.transitions("player_2"):
        assert step.action == step.observation["action_mask"].argmax()


@pytest.mark.process
def test_loading_a_project_builds_and_imports_no_adapter(project):
    code = (
        "import sys, trialyard; trialyard.load_project();"
        "assert not {'gymnasium', 'pettingzoo', 'numpy', 'guests'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.process
def test_check_plays_each_scenario_with_its_own_arguments(project):
    (project / "cogment.yaml").write_text("""
trial_params: {environment: {implementation: "gymnasium:CartPole-v1"}}
scenarios: {short: {extends: default, environment: {args: {max_episode_steps: 2}}}}
""")
    done = command("check", cwd=project)
    assert done.returncode == 0 and "short: 2 ticks" in done.stdout, done.stdout + done.stderr
    assert "default: 2 ticks" not in done.stdout


@pytest.mark.process
def test_a_tournament(project):
    entrants = "--entrant", "random", "--entrant", "first_free"
    done = command("tournament", "pettingzoo:classic/tictactoe-v3", *entrants, cwd=project)
    assert done.returncode == 0 and "first_free" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("scenario", "options", "words"),
    [
        ("absent", {}, "gymnasium:Absent-v0 cannot be hosted"),
        ("noughts", {"actors": {"player_3": "random"}}, 'unknown actor "player_3"'),
        (None, {"args": {"size": 1}}, "unexpected keyword argument 'size'"),
        (None, {"args": {"length": object()}}, "args"),
        (None, {"settings": {"environment.isolation": "jail"}}, '"process" or "thread"'),
        ("openenv:guests", {}, "openenv:MODULE:CLASS"),
        ("openenv:guests:LookAlik", {}, 'Did you mean "LookAlike"'),
    ],
)
def test_mistakes(project, scenario, options, words):
    with pytest.raises(trialyard.UsageError, match=words):
        trialyard.run(scenario, record=False, **options)


async def test_a_remote_caller_gets_only_the_listed_adapters(project, guests):
    async with trialyard.Orchestrator(project, record=False) as yard:
        url = await yard.serve()
        async with trialyard.Orchestrator(url=url) as remote:
            for asked in ({"scenario": WALK}, {"environment": WALK}, {"args": {"length": 9}}):
                with pytest.raises(trialyard.UsageError, match="remote caller cannot"):
                    await remote.start(**asked)
            assert not guests.CALLS
            assert (await (await remote.start())).returns == {"agent": 4}


@pytest.mark.process
def test_the_record_is_the_same_with_the_environment_and_random_in_a_service(empty_folder):
    with served("serve", WALK, "random", "--port", 0, cwd=empty_folder, env=GUESTS) as service:
        options = {"seed": 0, "record": False, "transitions": True}
        places = {"environment": f"{WALK}@{service.url}", "actors": {"agent": service.url}}
        [there], [here] = trialyard.run(WALK, **options, **places), trialyard.run(WALK, **options)
        [other] = trialyard.run(WALK, args={"length": 9}, **options, **places)
    assert "this service has none" in other.error.message
    first = next(there.history()).info["agent"]
    assert (first["seed"], first["pid"]) == (0, service.process.pid)
    for ours, theirs in zip(here.transitions("agent"), there.transitions("agent"), strict=True):
        assert (ours.action, ours.next_observation) == (theirs.action, theirs.next_observation)
        deep = {"array": [0, 1], "none": None, "raw": b"\xff"}
        np.testing.assert_equal([ours.info, theirs.info], [{"deep": deep}] * 2)


@pytest.mark.process
def test_a_project_keeps_its_own_random_for_its_own_games():
    done = command("run", "gymnasium:CartPole-v1", "--actor", "agent=random", "--no-record")
    assert done.returncode == 0, done.stderr


@pytest.mark.process
def test_random_plays_message_spaces_too(empty_folder):
    for name in ("proto", "environments"):
        (empty_folder / name).symlink_to(ROOT / name)
    (empty_folder / "cogment.yaml").write_text("""
import: {proto: [proto/rps.proto]}
actor_classes: [{name: p, observation: {space: rps.Observation}, action: {space: rps.Action}}]
implementations: {environments: {rps: {run: "environments.rps:rps", config_type: rps.Rules}}}
trial_params:
  environment: {config: {target_score: 3}}
  actors:
    - {name: ana, actor_class: p, implementation: random}
    - {name: bo, actor_class: p, implementation: random}
""")
    done = command("run", "--seed", 0, "--json", "--no-record", cwd=empty_folder)
    assert json.loads(done.stdout)["trials"][0]["outcome"] == "finished"


@pytest.mark.process
def test_a_tournament_on_an_adapter_needs_no_project(tmp_path):
    entrants = ["--entrant", "x=random", "--entrant", "y=random", "--games", 1, "--json"]
    game = ["pettingzoo:classic/rps-v2", "--arg", "max_cycles=2"]
    done = command("tournament", *game, *entrants, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert [each["ticks"] for each in json.loads(done.stdout)["trials"]] == [2, 2]


@pytest.mark.process
def test_the_id_of_an_openenv_episode_is_no_difference(empty_folder):
    (empty_folder / "cogment.yaml").write_text(
        'trial_params: {environment: {implementation: "openenv:guests:LookAlike"}}'
    )
    [result] = trialyard.run()
    for arguments in (["replay", result.id, "--verify"], ["check"]):
        done = command(*arguments, cwd=empty_folder, env=GUESTS)
        assert done.returncode == 0, done.stdout + done.stderr


def test_an_unknown_task_is_refused_although_the_default_scenario_is_hosted(project):
    with TestClient(create_app(project=project, record=False)) as http:
        refused = http.post("/reset", json={"task": "chess"})
    assert (refused.status_code, refused.json()["scenarios"][1]) == (404, "noughts")


@pytest.mark.parametrize(("own", "coachs", "blamed"), [(0, 7, "agent.coach"), (7, None, "agent")])
def test_a_bad_action_is_blamed_on_who_chose_it(own, coachs, blamed):
    [result] = trialyard.run(
        "gymnasium:CartPole-v1",
        actors={"agent": trialyard.policy(lambda observation: own)},
        coaches={"agent": trialyard.policy(lambda observation: coachs)},
        record=False,
    )
    assert f'"{blamed}" sent a bad action' in result.error.message
