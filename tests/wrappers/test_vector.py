import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from gym_ids import TAXI
from trialyard import UsageError
from trialyard._base import background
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


@pytest.mark.parametrize(("settings", "count"), [({}, 0), ({"tick_interval": "manual"}, 1)])
def test_only_separate_trials_cross_to_the_loop_and_once_for_a_step(
    make, monkeypatch, settings, count
):
    envs = walks(make, autoreset_mode="same_step", settings=settings)
    submit, hops = background.submit, []
    monkeypatch.setattr(background, "submit", lambda work: hops.append(work) or submit(work))
    envs.step([0, 0])
    assert len(hops) == count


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


def test_a_class_that_runs_alone_is_refused_rather_than_waited_for(make):
    with pytest.raises(UsageError, match="isolation"):
        make(as_vector_env, "gymnasium:guests:LonelyWalk", 2).reset()
