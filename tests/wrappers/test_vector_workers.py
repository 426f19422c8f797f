"""The processes of `as_vector_env(workers=)`: their faults, and what is left of them."""

import gc
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from trialyard import UsageError
from trialyard.adapters import TrialFailed, as_vector_env
from waiting import DEADLINE

pytestmark = pytest.mark.process

WALK = "gymnasium:guests:Walk"
STAY = np.zeros(4, int)
LAST = np.arange(4) == 3

SCRIPT = """
import os, sys, threading
import gymnasium
from trialyard import TrialyardError
from trialyard.adapters import as_vector_env

class Own(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {"pid": os.getpid()}

    def step(self, action):
        if action:
            print("stuck", flush=True)
            threading.Event().wait()
        return 1, 0.0, False, False, {}
"""


def start(envs):
    """Reset all, and return the workers' process ids."""
    return sorted(set(envs.reset(seed=0)[1]["pid"].tolist()))


def shared_files():
    gc.collect()
    names = []
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            names.append(os.readlink(descriptor))
    return [name for name in names if "memfd:trialyard" in name]


def assert_gone(pids):
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def script(tmp_path, text):
    (tmp_path / "train.py").write_text(SCRIPT + text)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "train.py"], cwd=tmp_path, **pipes)


def test_each_fault_is_named_and_a_reset_mends_it(make):
    envs = make(as_vector_env, WALK, 4, workers=2)
    first = start(envs)
    assert len({os.getpid(), *first}) == 3

    envs.reset(options={"reset_mask": LAST, "crash": True})
    with pytest.raises(TrialFailed, match="floor gave way") as raised:
        envs.step(STAY)
    assert "guests.py" in raised.value.failure.traceback
    assert start(envs) == first

    envs.reset(options={"reset_mask": LAST, "exit": True})
    with pytest.raises(TrialFailed, match="copies 2 to 3 ended with status 7"):
        envs.step(STAY)
    assert_gone(first)

    second = envs.reset()[1]["pid"].tolist()
    os.kill(second[0], signal.SIGKILL)
    with pytest.raises(TrialFailed, match="copies 0 to 1 ended with status -9"):
        envs.step(STAY)
    assert_gone(second)

    third = start(envs)
    assert envs.step(STAY)[0].tolist() == [1] * 4
    envs.close()
    assert_gone(third)
    assert not shared_files()


def test_workers_step_at_once(tmp_path):
    os.mkfifo(tmp_path / "meeting")
    text = """
class Meeting(Own):
    def step(self, action):
        open("meeting", "rw"[action]).close()  # each end waits for the other
        return super().step(0)

envs = as_vector_env(None, 2, environment=Meeting, workers=2, record=False)
envs.reset()
print(*envs.step([0, 1])[0])
"""
    with script(tmp_path, text) as process:
        assert process.communicate(timeout=100) == ("1 1\n", "")


def test_a_stuck_worker_is_killed_at_the_deadline(make):
    envs = make(
        as_vector_env, WALK, 4, workers=2, settings={"environment.response_timeout": DEADLINE}
    )
    pids = start(envs)
    envs.reset(options={"reset_mask": LAST, "hang": True})
    with pytest.raises(TrialFailed, match=f"within {DEADLINE} s"):
        envs.step(STAY)
    assert_gone(pids)
    assert not shared_files()


def test_ctrl_c_ends_the_workers_and_a_script_can_go_on(tmp_path):
    text = """
envs = as_vector_env(None, 2, environment=Own, workers=2, record=False)
print(*envs.reset()[1]["pid"], flush=True)
try:
    envs.step([0, 1])
except KeyboardInterrupt:
    print(*envs.reset()[1]["pid"])
    print(*envs.step([0, 0])[0])
"""
    with script(tmp_path, text) as process:
        first = process.stdout.readline()
        assert process.stderr.readline() == "stuck\n"
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=100)
    second, seen = output.splitlines()
    assert (seen, errors, process.returncode) == ("1 1", "", 0)
    assert_gone(map(int, (first + second).split()))  # though the script closed nothing


def test_a_stuck_worker_ends_with_a_parent_that_is_killed(tmp_path):
    text = """
envs = as_vector_env(None, 1, environment=Own, workers=1, record=False)
envs.reset()
envs.step([1])
"""
    with script(tmp_path, text) as process:
        assert process.stderr.readline() == "stuck\n"
        process.kill()
        process.communicate(timeout=100)  # the worker has this stderr too


def test_an_id_that_only_the_script_knows_gets_advice(tmp_path):
    text = """
gymnasium.register("Own-v0", Own)
try:
    as_vector_env("gymnasium:Own-v0", 1, workers=1, record=False).reset()
except TrialyardError as error:
    print(error)
"""
    with script(tmp_path, text) as process:
        output, _ = process.communicate(timeout=100)
    assert "environment=" in output


PROJECT = {
    "cogment.yaml": """
import: {proto: [game/data.proto]}
environment: {config_type: game.Config}
actor_classes:
  - {name: viewer, observation: {space: game.Sight}, action: {space: {discrete: 2}}}
implementations:
  environments: {clock: "game.clock:Clock"}
trial_params:
  environment: {implementation: clock, config: {hour: 7}}
  actors: [{name: ana, actor_class: viewer, implementation: random}]
""",
    "game/data.proto": """syntax = "proto3";
package game;
message Sight { int32 hour = 1; }
message Config { int32 hour = 1; }
""",
    "game/__init__.py": "",
    "game/clock.py": """
from trialyard import VectorStep

class Clock:
    def __init__(self, size, config):
        self.hour = config.hour

    def reset(self, rows, seeds):
        return VectorStep({"ana": {"hour": seeds + self.hour}})

    def step(self, actions): ...
""",
}


def test_a_worker_finds_the_protos_in_a_package_of_the_project(tmp_path):
    (tmp_path / "game").mkdir()
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)
    text = 'print(*as_vector_env(None, 2, workers=2).reset(seed=0)[0]["hour"].ravel())'
    with script(tmp_path, text) as process:
        assert process.communicate(timeout=100) == ("7 8\n", "")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"workers": 5}, "4 copies cannot keep 5"),
        ({"workers": -1}, "workers"),
        ({"workers": "two"}, "workers"),
        ({"workers": 2, "settings": {"tick_interval": "manual"}}, "tick_interval"),
    ],
)
def test_workers_that_can_have_no_effect_are_refused(make, keywords, message):
    with pytest.raises(UsageError, match=message):
        make(as_vector_env, WALK, 4, **keywords)
