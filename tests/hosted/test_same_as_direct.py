"""The same seed and actions give the same episode, hosted or not (pitfalls 10 and 12 to 14)."""

from collections import defaultdict

import gymnasium
import numpy as np
import pettingzoo
import pytest

import trialyard
from gym_ids import TAXI


def hosted(adapter, **options):
    results = trialyard.run(adapter, seed=0, record=False, transitions=True, **options)
    assert [result.error for result in results] == [None] * len(results)
    return results


def assert_same(ours, theirs):
    np.testing.assert_equal(ours, theirs)
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None) or np.isscalar(theirs)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", TAXI])
def test_gymnasium(name):
    for result in hosted(f"gymnasium:{name}", trials=3, parallel=2):
        env = gymnasium.make(name)
        observation, info = env.reset(seed=result.seed)
        for step in result.transitions("agent"):
            assert_same(step.observation, observation)
            assert "action_mask" not in info or info["action_mask"][step.action]
            observation, *ours, info = env.step(step.action)
            assert [step.reward, step.terminated, step.truncated] == ours
            assert_same(step.next_observation, observation)
            assert_same(step.info, info)
        assert step.terminated or step.truncated
        assert result.outcome == ("truncated" if step.truncated else "finished")


@pytest.mark.parametrize(
    "name", ["classic/tictactoe-v3", "classic/connect_four-v3", "aec:classic/rps-v2"]
)
def test_turn_based_games(name):
    for result in hosted(f"pettingzoo:{name}", trials=4, parallel=2):
        env = pettingzoo.make("aec", name.removeprefix("aec:"))
        env.reset(seed=result.seed)
        steps = {agent: iter(result.transitions(agent)) for agent in env.agents}
        latest = {}
        for agent in env.agent_iter():
            observation, reward, terminated, truncated, _ = env.last()
            if step := latest.get(agent):
                assert_same(step.next_observation, observation)
                assert (step.reward, step.terminated, step.truncated) == (
                    reward,
                    terminated,
                    truncated,
                )
            if terminated or truncated:
                assert next(steps[agent], None) is None
                env.step(None)
                continue
            step = latest[agent] = next(steps[agent])
            assert_same(step.observation, observation)
            assert "rps" in name or observation["action_mask"][step.action]
            env.step(step.action)
        assert sum(result.returns.values()) == 0


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("butterfly/pistonball-v6", {"n_pistons": 4, "max_cycles": 8}),
        ("butterfly/knights_archers_zombies-v11", {"spawn_delay": 2}),
    ],
)
def test_parallel_games(name, args):
    for result in hosted(f"pettingzoo:{name}", args=args, trials=2, parallel=1):
        env = pettingzoo.make("parallel", name, **args)
        observations, _ = env.reset(seed=result.seed)
        steps = {agent: iter(result.transitions(agent)) for agent in env.agents}
        returns = defaultdict(float)
        while env.agents:
            now = {agent: next(steps[agent]) for agent in env.agents}
            for agent, step in now.items():
                assert_same(step.observation, observations[agent])
            observations, *ours, _ = env.step({agent: step.action for agent, step in now.items()})
            for agent, step in now.items():
                assert_same(step.next_observation, observations[agent])
                assert [step.reward, step.terminated, step.truncated] == [x[agent] for x in ours]
                returns[agent] += step.reward
        assert result.returns == pytest.approx(returns)
        assert not any(next(rest, None) for rest in steps.values())


def test_agents_leave_and_arrive():
    [result] = hosted("pettingzoo:guests:Relay")
    assert result.returns == {"coach": 4, "runner_0": 6, "runner_1": 2, "runner_2": 0}
    seen = {
        name: [(s.observation, s.next_observation, s.terminated) for s in result.transitions(name)]
        for name in result.returns
    }
    assert seen["runner_0"] == [(0, 1, False), (1, 2, True)]
    assert seen["runner_1"] == [(2, 3, False), (3, 4, True)]
    assert seen["runner_2"] == []


def test_a_limit_of_ticks_shows_the_waiting_player_the_last_board_too():
    [result] = hosted("pettingzoo:classic/tictactoe-v3", max_ticks=3)
    assert result.outcome == "truncated"
    for name in result.returns:
        *_, last = result.transitions(name)
        assert last.truncated and last.next_observation["observation"].sum() == 3


def test_agents_that_are_not_announced_must_be_listed(empty_folder):
    adapter = "pettingzoo:pettingzoo.test.example_envs.generated_agents_parallel_v0"
    with pytest.raises(trialyard.UsageError, match="possible_agents"):
        trialyard.run(adapter)
    names = ", ".join(f"{{name: type{kind}_{n}}}" for kind in range(6) for n in range(8))
    (empty_folder / "cogment.yaml").write_text(
        f"trial_params: {{environment: {{implementation: '{adapter}'}}, actors: [{names}]}}"
    )
    [result] = hosted(None, max_ticks=20)
    assert sum(result.returns.values()) == result.ticks == 20
