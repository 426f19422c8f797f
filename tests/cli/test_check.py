import json
import shutil
import subprocess
import sys

import pytest

from processes import trialyard


@pytest.fixture
def check(arena, tmp_path, other_processes):
    """Check the arena with more scenarios, each of which changes the seat of bo."""

    def run(*flags, **seats):
        project = shutil.copytree(arena, tmp_path / "project")
        with (project / "cogment.yaml").open("a") as file:
            for name, seat in seats.items():
                print(f"  {name}: {{extends: default, actors: [{{name: bo, {seat}}}]}}", file=file)
        return trialyard("check", *flags, cwd=project)

    return run


def test_each_scenario_gets_a_verdict(check):
    done = check(
        "--json",
        crash="implementation: picky",
        drift="implementation: forgetful",
        reordered="implementation: shuffled",
        client="endpoint: 'cogment://client'",
        foreign="implementation: theirs, endpoint: 'cogment://client'",
    )
    report = json.loads(done.stdout)
    verdicts = {each["id"]: each for each in report["scenarios"]}
    assert (done.returncode, report["ok"]) == (1, False)
    assert {name: each["status"] for name, each in verdicts.items()} == {
        "default": "ok",
        "endless": "ok",
        "crash": "failed",
        "drift": "differs",
        "reordered": "ok",
        "client": "ok",
        "foreign": "not tried",
    }
    assert verdicts["crash"]["error"]["participant"] == "bo"
    assert verdicts["drift"]["difference"] == {
        "tick": 2,
        "participant": "bo",
        "field": "action.notes[1]",
        "first": "1",
        "second": "2",
    }


@pytest.mark.process
@pytest.mark.parametrize("endpoint", ["client", "cogment://discover"])
def test_a_seat_with_an_endpoint_is_not_told_to_give_one(tmp_path, endpoint):
    (tmp_path / "game.py").write_text("async def game(session): ...\n")
    value = {"space": "trialyard.v1.Value"}
    spec = {
        "actor_classes": [{"name": "player", "observation": value, "action": value}],
        "implementations": {"environments": {"game": "game:game"}},
        "trial_params": {"actors": [{"name": "bo", "actor_class": "player", "endpoint": endpoint}]},
    }
    (tmp_path / "cogment.yaml").write_text(json.dumps(spec))
    done = trialyard("check", cwd=tmp_path)
    assert done.returncode == 0
    assert '"bo" is played by a' in done.stdout
    assert "endpoint" not in done.stdout


def test_code_that_never_answers_cannot_hang_it(check):
    done = check("--timeout", 2, waits="implementation: idle", blocks="implementation: frozen")
    assert done.returncode == 1
    assert 'waits: "bo" failed at tick 0: it sent no action within 2 s' in done.stdout
    assert "blocks: This code blocked the loop" in done.stdout
    assert "time.sleep(1000)" in done.stdout


@pytest.mark.process
def test_an_implementation_that_no_scenario_uses_is_imported_too(arena, tmp_path):
    spec = shutil.copytree(arena, tmp_path / "project") / "cogment.yaml"
    spec.write_text(spec.read_text().replace("arena_code:herald", "arena_code:harald"))
    done = trialyard("check", cwd=spec.parent)
    assert done.returncode == 2
    assert "cogment.yaml:" in done.stderr
    assert "harald" in done.stderr


@pytest.fixture
def catch(tmp_path, other_processes):
    trialyard("init", "catch", "--starter", "train", cwd=tmp_path)
    return tmp_path / "catch"


@pytest.mark.parametrize(
    ("old", "new", "tick", "got"),
    [("SIZE = 7", "SIZE = 9", 0, 8), ('["height"] -= 1', '["height"] -= 4', 2, -2)],
)
def test_an_observation_outside_its_declared_space_fails(catch, old, new, tick, got):
    code = catch / "catch.py"
    code.write_text(code.read_text().replace(old, new))
    done = trialyard("check", cwd=catch)
    assert done.returncode == 1
    assert f'At tick {tick}, the observation of "ana" is outside its space' in done.stdout
    assert f"height: expected a whole number from 0 to 6, but got {got}." in done.stdout


NARROW = """
import gymnasium, numpy

class Narrow(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return numpy.float32([0, 1]), {}

    def step(self, action):
        return numpy.float32([0, 5]), 0.0, True, False, {}

gymnasium.register("Narrow-v0", Narrow, disable_env_checker=True)
"""


@pytest.mark.process
def test_an_observation_outside_a_hosted_space_is_a_warning(tmp_path):
    (tmp_path / "narrow.py").write_text(NARROW)
    (tmp_path / "cogment.yaml").write_text("actor_classes: []")
    done = trialyard("check", "gymnasium:narrow:Narrow-v0", "--json", cwd=tmp_path)
    (verdict,) = json.loads(done.stdout)["scenarios"]
    (warning,) = verdict["warnings"]
    assert (done.returncode, verdict["status"]) == (0, "ok")
    assert "At tick 1" in warning and "1: expected a number from 0.0 to 1.0" in warning


@pytest.mark.parametrize("command", ["run", "check"])
def test_without_numpy_array_spaces_end_on_the_install_command(catch, command):
    code = "import runpy, sys; sys.modules['numpy'] = None; "
    code += "runpy.run_module('trialyard', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, command], cwd=catch, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "pip install" in done.stderr.splitlines()[-1]
