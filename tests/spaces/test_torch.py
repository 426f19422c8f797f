"""PyTorch tensors as actions, as action info and as weights."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import trialyard
from trialyard import records
from trialyard.adapters import as_gymnasium
from trialyard.web import Client, create_app

same = np.testing.assert_array_equal


@pytest.fixture
def torch(tmp_path, monkeypatch):
    import torch  # it takes seconds, which only the worker that runs these tests should pay

    monkeypatch.chdir(tmp_path)  # away from the sample project
    torch.manual_seed(0)
    return torch


def play(environment, policy, **options):
    (result,) = trialyard.run(
        environment=environment,
        actors={"agent": policy},
        **{"seed": 0, "max_ticks": 3, "record": False, "transitions": True, **options},
    )
    return result


async def echo(session):
    session.start([("*", 0)])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", event.actions[0].action)])


@pytest.mark.parametrize("batch", [None, 4])
def test_a_network_plays_with_its_own_tensors(torch, batch):
    net = torch.nn.Linear(4, 2)

    def answer(observation):
        moves = torch.distributions.Categorical(logits=net(torch.from_numpy(observation)))
        move = moves.sample()
        return move, {"logp": moves.log_prob(move), "logits": moves.logits}

    function = (lambda observations: [*map(answer, observations)]) if batch else answer
    result = play("gymnasium:CartPole-v1", trialyard.policy(function, batch=batch))
    assert (result.error, result.ticks) == (None, 3)
    for row in result.transitions():
        logp, logits = row.action_info.values()
        assert (type(row.action), type(logp), logits.dtype) == (int, float, np.float32)
        assert logp == logits[row.action]


def test_a_batch_may_be_one_tensor(torch):
    policy = trialyard.policy(lambda seen: torch.ones(len(seen), 1, requires_grad=True), batch=4)
    rows = list(play("gymnasium:Pendulum-v1", policy).transitions())
    same([row.action for row in rows], np.ones((3, 1), np.float32), strict=True)


def test_any_dense_tensor_keeps_its_values(torch):
    grid = torch.arange(6).reshape(2, 3)
    action = {"turned": grid.T, "parts": [grid.bfloat16(), grid.half()], "flags": grid > 2}
    arrived = next(play(echo, trialyard.policy(lambda _: action)).transitions()).next_observation
    expected = np.arange(6).reshape(2, 3)
    same(arrived["turned"], expected.T, strict=True)
    same(arrived["parts"][0], expected.astype(np.float32), strict=True)
    same(arrived["parts"][1], expected.astype(np.float16), strict=True)
    same(arrived["flags"], expected > 2, strict=True)


def test_a_tensor_that_is_no_array_is_refused(torch):
    result = play(echo, trialyard.policy(lambda _: torch.eye(2).to_sparse()))
    assert "This PyTorch tensor cannot become a NumPy array" in result.error.message


async def test_a_state_dict_is_published_and_loads_again(torch, tmp_path):
    def network():
        return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))

    trained, fresh = network(), network()
    trained(torch.rand(5, 3))
    async with trialyard.Orchestrator(store=tmp_path / "trials.db") as yard:
        await yard.publish("nets", {"actor": trained.state_dict()})
        endless = {}
        endless.update(one=endless, other=[endless])
        with pytest.raises(trialyard.UsageError, match="contain itself"):
            await yard.publish("nets", endless)
    with records.open(tmp_path / "trials.db") as store:
        weights = store.fetch("nets")["actor"]
    fresh.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict(), rtol=0, atol=0)


class Echo(gymnasium.Env):
    observation_space = spaces.Discrete(1)
    action_space = spaces.Dict(
        key=spaces.Discrete(3),
        pair=spaces.Tuple([spaces.Discrete(3)] * 2),
        push=spaces.Box(0, 1, (2,)),
    )

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        return 0, action["key"] + sum(action["pair"]) + sum(action["push"]), True, False, {}


def test_a_wrapper_and_a_client_take_tensors_as_actions(torch):
    push = torch.full((2,), 0.25, dtype=torch.bfloat16, requires_grad=True)
    action = {"key": torch.tensor(2), "pair": torch.tensor([1, 2]), "push": push}
    with as_gymnasium(environment=Echo, record=False) as env:
        env.reset()
        assert env.step(action)[1] == 5.5
    with Client(create_app(environment=Echo, record=False)) as client:
        client.reset()
        assert client.step(action).reward == 5.5
