"""MiniGrid, whose observations have a space of its own making."""

import gymnasium
import pytest
from fastapi.testclient import TestClient
from minigrid.core.actions import Actions
from minigrid.wrappers import FlatObsWrapper

import trialyard
from random_spaces import typed
from trialyard.adapters import as_gymnasium, as_vector_env
from trialyard.records import verify
from trialyard.web import create_app

MINIGRID = "minigrid:MiniGrid-Fetch-5x5-N2-v0"


def wander(env):
    env.action_space.seed(0)
    results = []
    for seed in range(3):
        results.append(env.reset(seed=seed))
        for _ in range(30):
            seen, reward, *flags, info = env.step(env.action_space.sample())
            results.append((seen, float(reward), flags, info))
            if any(flags):
                break
    return typed(results)


@pytest.mark.parametrize(
    "isolation", ["thread", pytest.param("process", marks=pytest.mark.process)]
)
def test_minigrid_plays_as_it_does_directly(isolation):
    direct, settings = gymnasium.make(MINIGRID), {"environment.isolation": isolation}
    with as_gymnasium(f"gymnasium:{MINIGRID}", settings=settings, record=False) as env:
        assert env.observation_space == direct.observation_space
        assert env.reset(seed=0)[0] in env.observation_space
        assert wander(env) == wander(direct)
        assert wander(FlatObsWrapper(env)) == wander(FlatObsWrapper(direct))


def test_minigrid_plays_in_a_run_a_vector_and_the_step_api():
    adapter, mission = f"gymnasium:{MINIGRID}", gymnasium.make(MINIGRID).reset(seed=0)[0]["mission"]
    [result] = trialyard.run(adapter, seed=0, max_ticks=5, store="s")
    assert result.error is None and verify(result.id, store="s") is None
    envs = as_vector_env(adapter, 2, record=False)
    assert envs.reset(seed=0)[0]["mission"][0] == mission
    envs.close()
    with TestClient(create_app(adapter, record=False)) as client:
        assert client.post("/reset", json={"seed": 0}).json()["observation"]["mission"] == mission
        assert client.post("/step", json={"action": {"value": 1}}).is_success


def test_minigrid_takes_its_own_named_actions():
    direct = gymnasium.make(MINIGRID)
    with as_gymnasium(f"gymnasium:{MINIGRID}", store="s") as env:
        env.reset(seed=0)
        direct.reset(seed=0)
        for action in (Actions.left, Actions.forward, Actions.right):
            assert typed(env.step(action)[0]) == typed(direct.step(action)[0])
    assert verify(env.trial_id, store="s") is None
