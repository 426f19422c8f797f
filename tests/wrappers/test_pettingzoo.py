from collections import Counter
from functools import partial

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from trialyard import UsageError
from trialyard.adapters import as_pettingzoo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # advice on names and shapes

RELAY = "pettingzoo:guests:Relay"
SCENARIOS = ["rps", "saloon", "pettingzoo:classic/tictactoe-v3", "gymnasium:CartPole-v1", RELAY]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_pettingzoos_own_tests_pass(make, scenario):
    in_turns = partial(make, as_pettingzoo, scenario)
    api_test(in_turns(), 50)
    seed_test(in_turns, 20)
    parallel_api_test(in_turns(parallel=True), 50)
    parallel_seed_test(partial(in_turns, parallel=True), 20)


def turns(env):
    env.reset(seed=0)
    yield list(env.agents)
    rng = np.random.default_rng(0)
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, _ = env.last()
        yield agent, seen, reward, terminated, truncated
        env.step(None if terminated else rng.choice(np.flatnonzero(seen["action_mask"])))


@pytest.mark.parametrize("name", ["classic/tictactoe-v3", "classic/connect_four-v3"])
def test_a_hosted_game_plays_as_it_does_directly(make, name):
    ours = list(turns(make(as_pettingzoo, f"pettingzoo:{name}")))
    theirs = list(turns(pettingzoo.make("aec", name)))
    np.testing.assert_equal(ours[:-2], theirs[:-2])
    np.testing.assert_equal(sorted(ours[-2:]), sorted(theirs[-2:]))  # closing turns, in any order


def test_agents_leave_and_arrive_in_parallel(make):
    env = make(as_pettingzoo, RELAY, parallel=True)
    env.reset()
    present, totals = [], Counter()
    while env.agents:
        present.append(env.agents)
        totals.update(env.step(dict.fromkeys(env.agents, 0))[1])
    assert present == [["coach", "runner_0"]] * 2 + [["coach", "runner_1"]] * 2
    assert totals == {"coach": 4, "runner_0": 6, "runner_1": 2}


def test_agents_leave_and_arrive_in_turns(make):
    env = make(as_pettingzoo, RELAY)
    env.reset()
    assert env.agents == ["coach", "runner_0"]
    last_seen, totals = {}, Counter()
    for agent in env.agent_iter():
        last_seen[agent], reward, terminated, _, _ = env.last()
        totals[agent] += reward
        env.step(None if terminated else 0)
    assert totals == {"coach": 4, "runner_0": 6, "runner_1": 2}
    assert last_seen == {"coach": 4, "runner_0": 2, "runner_1": 4}


def test_in_parallel_only_the_agent_whose_turn_it_is_needs_an_action(make):
    env = make(as_pettingzoo, "saloon", parallel=True)
    _, infos = env.reset(options={"stones": 4})
    assert (infos["bo"]["waiting"], "waiting" in infos["ana"]) == (True, False)
    with pytest.raises(UsageError, match="action for ana"):
        env.step({"bo": 1})
    assert env.step({"ana": 1})[1] == {"ana": 0.25, "bo": 0}
    assert env.step({"ana": 1, "bo": 3})[1] == {"ana": -1, "bo": 1}
    assert env.agents == []


@pytest.mark.parametrize(("stones", "rewards"), [(1, [-1]), (3, [0, -0.75])])
def test_the_scenario_plays_the_seats_that_are_not_held(make, stones, rewards):
    env = make(as_pettingzoo, "saloon", seats=["bo"])
    env.reset(options={"stones": stones})
    paid = []
    for _ in env.agent_iter():
        _, reward, terminated, _, _ = env.last()
        paid.append(reward)
        env.step(None if terminated else 1)
    assert (env.possible_agents, paid) == (["bo"], rewards)
