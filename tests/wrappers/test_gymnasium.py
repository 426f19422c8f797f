import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from gym_ids import TAXI
from trialyard import UsageError, records
from trialyard.adapters import TrialFailed, as_gymnasium

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric|render modes)")

HOSTED = ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", TAXI]


def pile(stones, **more):
    return {"environment.config": {"stones": stones, **more}}


def outcomes(path):
    with records.open(path) as store:
        return sorted(trial.outcome for trial in store.trials())


@pytest.mark.parametrize(
    "scenario",
    [
        "rps",
        "rps/review_style",
        "saloon",
        "saloon/everything",
        "saloon/flight",
        "saloon/poker",
        "pettingzoo:classic/tictactoe-v3",
        *(f"gymnasium:{name}" for name in HOSTED),
    ],
)
def test_check_env_passes(make, scenario):
    check_env(make(as_gymnasium, scenario))


@pytest.mark.parametrize("name", HOSTED)
def test_a_hosted_environment_plays_as_it_does_directly(make, name):
    ours, theirs = make(as_gymnasium, f"gymnasium:{name}"), gymnasium.make(name)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    theirs.action_space.seed(0)
    expected = [False] * 5
    while not (expected[2] or expected[3]):
        action = theirs.action_space.sample()
        expected = theirs.step(action)
        np.testing.assert_equal(ours.step(action), expected)
    with pytest.raises(UsageError, match="Reset"):
        ours.step(action)


def test_resets_with_no_seed_continue_from_the_last_seed(make):
    env = make(as_gymnasium, "saloon")
    first, again, other = (
        [env.reset(seed=each)[1]["seed"] for each in (seed, None, None)]
        for seed in (0, np.int64(0), 1)
    )
    assert first == again
    assert first[0] == 0
    assert len({*first, *other}) == 6


def test_both_flags_survive(make):
    args = {"max_episode_steps": 1}
    env = make(as_gymnasium, "gymnasium:Blackjack-v1", args=args)
    env.reset(seed=0)
    assert env.step(0)[2:4] == (True, True)


def test_the_loser_is_paid_on_the_step_before_its_rivals_last_move(make, tmp_path):
    env = make(as_gymnasium, "saloon", settings=pile(4), store=tmp_path / "trials.db")
    env.reset()
    seen, reward, terminated, truncated, info = env.step(3)
    assert (seen["stones"], reward, terminated, truncated) == ([0], -0.75, True, False)
    assert "action_mask" not in info
    with records.open(tmp_path / "trials.db") as store:
        [trial] = store.trials()
    assert (trial.id, trial.returns["ana"]) == (env.trial_id, -0.75)


def test_an_episode_that_is_over_before_the_first_move_ends_at_the_first_step(make):
    env = make(as_gymnasium, "saloon", seat="bo", settings=pile(1))
    env.reset()
    assert env.step(1)[1:4] == (-1.0, True, False)


def test_choices_become_a_mask(make):
    env = make(as_gymnasium, "saloon", action_bounds={"stones": (1, 3)})
    _, info = env.reset(options={"stones": 2})
    assert env.action_space == gymnasium.spaces.Discrete(3, start=1)
    assert data_equivalence(info["action_mask"], np.array([1, 1, 0], np.int8))
    assert info["choices"] == {"stones": [1, 2]}


def test_choices_beyond_the_bounds_draw_a_warning(make, caplog):
    make(as_gymnasium, "saloon", action_bounds={"stones": (0, 1)}).reset(seed=0)
    assert "action_bounds" in caplog.text


@pytest.mark.parametrize("options", [{"a": [1]}, {"options": 1}])
def test_options_reach_a_hosted_reset_unchanged(make, options):
    env = make(as_gymnasium, "gymnasium:guests:Walk")
    assert env.reset(options=options)[1]["options"] == options


@pytest.mark.parametrize(
    ("scenario", "bad"), [("rps", 4), ("rps", {"mvoe": 1}), ("gymnasium:CartPole-v1", 0.5)]
)
def test_a_malformed_action_leaves_the_episode_as_it_was(make, scenario, bad):
    env = make(as_gymnasium, scenario)
    env.reset(seed=0)
    with pytest.raises(UsageError, match="does not fit"):
        env.step(bad)
    assert env.step(1)[2:4] == (False, False)


def test_a_failed_trial_raises_and_the_next_starts_afresh(make):
    env = make(as_gymnasium, "saloon")
    env.reset(options={"explode": True})
    with pytest.raises(TrialFailed, match="fell over"):
        env.step(1)
    env.reset()
    assert env.step(1)[1] == 0.25


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seat": "anna"}, 'Did you mean "ana"'),
        ({"action_bounds": {"stone": (1, 3)}}, 'Did you mean "stones"'),
        ({"action_bounds": {"stones": (3, 1)}}, "LOW, HIGH"),
        ({"actors": {"bo": "cogment://client"}}, "nobody can join"),
    ],
)
def test_bad_arguments_are_explained(make, keywords, message):
    with pytest.raises(UsageError, match=message):
        make(as_gymnasium, "saloon", **keywords)


def test_many_threads_each_play_their_own(make):
    def total(env):
        env.reset(seed=3)
        return sum(env.step(1)[1] for _ in range(10))

    envs = [make(as_gymnasium, "rps/luck") for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(total, envs)) == [total(envs[0])] * 4


def test_closing_stops_the_trial_once(make, tmp_path):
    env = make(as_gymnasium, "saloon", store=tmp_path / "trials.db")
    env.reset()
    env.close()
    env.close()
    assert outcomes(tmp_path / "trials.db") == ["stopped"]
    with pytest.raises(UsageError, match="closed"):
        env.reset()


def test_one_that_is_dropped_closes_itself(make):
    env = as_gymnasium("gymnasium:guests:Walk", record=False)
    env.reset()
    lease, calls = env._scenario._lease, sys.modules["guests"].CALLS
    calls.clear()
    del env
    gc.collect()
    lease.closing.result()
    assert [call for call, *_ in calls] == ["close"]


def test_the_callers_steps_ask_for_the_ticks_of_a_manual_pace(make):
    env = make(as_gymnasium, "gymnasium:guests:Walk", settings={"tick_interval": "manual"})
    env.reset()
    assert env.step(0)[0] == 1


@pytest.mark.process
def test_it_records_by_default_and_exits_cleanly_unclosed(tmp_path):
    code = """if True:
        from trialyard.adapters import as_gymnasium
        env = as_gymnasium("gymnasium:CartPole-v1")
        env.reset()
        import threading
        def outlive_the_main_thread():
            threading.main_thread().join()
            env.step(0)
        threading.Thread(target=outlive_the_main_thread).start()
    """
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert outcomes(tmp_path / ".trialyard/trials.db") == ["stopped"]
