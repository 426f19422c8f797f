import importlib
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from gym_ids import TAXI
from trialyard import UsageError
from trialyard._base import background
from trialyard._hosted import instance_threads as homes
from trialyard.adapters import TrialFailed, as_vector_env

WALK = "gymnasium:guests:Walk"


def walks(make, **keywords):
    """Two, whose episodes both end at their second step."""
    envs = make(as_vector_env, WALK, 2, args={"length": 2}, **keywords)
    envs.reset(seed=0)
    envs.step([0, 0])
    return envs


def test_it_plays_as_gymnasiums_own_does(make):
    ours = make(as_vector_env, f"gymnasium:{TAXI}", 3)
    theirs = gymnasium.make_vec(TAXI, 3, "sync")
    assert ours.observation_space == theirs.observation_space
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    ours.action_space.seed(0)
    for _ in range(10):
        actions = ours.action_space.sample()
        np.testing.assert_equal(ours.step(actions), theirs.step(actions))


def test_next_step_gives_the_final_observation_and_then_resets(make):
    envs = walks(make)
    assert envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    np.testing.assert_equal(envs.step([0, 0])[:3], ([2, 2], [1, 1], [True, True]))
    seen, rewards, terminated, _, info = envs.step([7, 7])
    np.testing.assert_equal((seen, rewards, terminated), ([0, 0], [0, 0], [False, False]))
    assert len({0, 1, *info["seed"]}) == 4


def test_same_step_puts_the_final_observation_in_info(make):
    envs = walks(make, autoreset_mode=AutoresetMode.SAME_STEP)
    seen, rewards, terminated, _, info = envs.step([0, 0])
    np.testing.assert_equal((seen, rewards, terminated), ([0, 0], [1, 1], [True, True]))
    assert info["final_obs"].tolist() == [2, 2]
    assert "deep" in info["final_info"]
    assert envs.step([0, 0])[0].tolist() == [1, 1]


def test_disabled_waits_for_a_reset_of_those_that_ended(make):
    envs = walks(make, autoreset_mode="disabled")
    envs.reset(options={"reset_mask": np.array([True, False])})
    _, _, terminated, _, _ = envs.step([0, 0])
    with pytest.raises(UsageError, match="reset_mask"):
        envs.step([0, 0])
    seen, info = envs.reset(options={"reset_mask": terminated})
    np.testing.assert_equal((seen, info["_seed"]), ([1, 0], [False, True]))


def test_a_step_crosses_to_the_loop_once(make, monkeypatch):
    envs, submit, hops = walks(make, autoreset_mode="same_step"), background.submit, []
    monkeypatch.setattr(background, "submit", lambda work: hops.append(work) or submit(work))
    envs.step([0, 0])
    assert len(hops) == 1


@pytest.mark.parametrize("actions", [[0, 9], [0], 0])
def test_a_bad_batch_steps_none(make, actions):
    envs = walks(make)
    with pytest.raises(UsageError):
        envs.step(actions)
    assert envs.step([0, 0])[0].tolist() == [2, 2]


def test_a_failure_raises_and_calls_for_a_reset(make):
    envs = walks(make)
    envs.reset(options={"reset_mask": np.array([False, True]), "crash": True})
    with pytest.raises(TrialFailed, match="floor gave way"):
        envs.step([0, 0])
    with pytest.raises(UsageError, match="Reset"):
        envs.step([0, 0])
    assert envs.reset(seed=[5, 3])[1]["seed"].tolist() == [5, 3]


@pytest.fixture
def sharing(make, monkeypatch):
    """Three copies that have come to share a thread, however slow this machine is."""
    guests = importlib.import_module("guests")
    guests.GO_ON.clear()
    guests.CALLS.clear()
    monkeypatch.setattr(homes, "_CALLS_JUDGED_TOGETHER", 6)
    monkeypatch.setattr(homes, "_SECONDS_FOR_A_QUICK_BUILD", 60)
    settings = {"environment.response_timeout": 1}
    envs = make(as_vector_env, "gymnasium:guests:MoodyWalk", 3, settings=settings)
    envs.reset(seed=0)
    for _ in range(8):
        envs.step([0, 0, 0])
    assert len({thread for _, _, thread in guests.CALLS[-3:]}) == 1
    yield envs, guests
    guests.GO_ON.set()


def test_copies_that_come_to_share_a_thread_each_keep_to_one(sharing):
    envs, guests = sharing
    envs.close()
    built = [(each, thread) for call, each, thread in guests.CALLS if call == "build"]
    closed = [(each, thread) for call, each, thread in guests.CALLS if call == "close"]
    assert len(built) == len(closed) == 6
    assert set(built) == set(closed) == {(each, thread) for _, each, thread in guests.CALLS}
    for _, thread in built:
        thread.join()


def test_copies_whose_steps_turn_slow_overlap_again(sharing, monkeypatch):
    envs, guests = sharing
    monkeypatch.setattr(homes, "_SECONDS_FOR_SHARED_CALLS", 0)
    for _ in range(4):
        envs.step([0, 0, 0])
    monkeypatch.setattr(guests.MoodyWalk, "meeting", threading.Barrier(3))
    assert envs.step([1, 1, 1])[0].tolist() == [1, 1, 1]


def test_a_step_stuck_on_the_shared_thread_meets_its_deadline_and_is_left_behind(sharing):
    envs, _ = sharing
    with pytest.raises(TrialFailed) as raised:
        envs.step([0, 1, 0])
    assert raised.value.failure.kind == "timeout"
    envs.reset()
    assert envs.step([0, 0, 0])[0].tolist() == [1, 1, 1]


def test_a_class_that_runs_alone_is_refused_rather_than_waited_for(make):
    with pytest.raises(UsageError, match="isolation"):
        make(as_vector_env, "gymnasium:guests:LonelyWalk", 2).reset()
