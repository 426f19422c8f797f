import numpy as np
import pytest
from gymnasium import spaces

from trialyard import UsageError
from trialyard.adapters import as_gymnasium, as_vector_env


def test_flat_actions_get_the_spaces_that_trainers_take(make):
    assert make(as_gymnasium, "rps").action_space == spaces.Discrete(4)
    assert make(as_gymnasium, "saloon").action_space == spaces.Discrete(256)
    poker = make(as_gymnasium, "saloon/poker", action_bounds={"raise": (0, 4)})
    assert poker.action_space == spaces.MultiDiscrete([2, 3, 2, 5])
    flight = make(as_gymnasium, "saloon/flight", action_bounds={"y": (0, 10)})
    assert flight.action_space == spaces.Box(np.float32([-1, 0]), np.float32([1, 10]))


def test_extreme_observations_are_within_their_space(make):
    env = make(as_gymnasium, "saloon/everything")
    seen, _ = env.reset()
    assert seen in env.observation_space
    assert (seen["big"], seen["huge"], len(seen["say"])) == ([-(2**63)], [2**64 - 1], 9000)
    assert seen["suit"] == 1  # a number that the enum lacks reads as its default


def test_every_kind_of_field_makes_the_round_trip(make):
    env = make(as_gymnasium, "saloon/everything", max_ticks=0)
    env.reset()
    env.action_space.seed(0)
    for _ in range(20):
        action = env.action_space.sample()
        seen, *_, info = env.step(action)
        assert seen in env.observation_space
        assert info["messages"][0]["sender"] == "env"
        kinds = ["say", "go", "rest"]
        assert seen["deed"] == action["deed"] + 1  # an observation may have none set
        del kinds[action["deed"]]
        assert {key: count[0] for key, count in seen["counts"]} == dict(action["counts"])
        for name in action.keys() - {"deed", "counts", *kinds}:
            np.testing.assert_equal(seen[name], action[name], name)


def test_a_mask_covers_enums_oneofs_and_numbers(make):
    env = make(as_gymnasium, "saloon/poker", action_bounds={"raise": (0, 4)})
    mask = env.reset()[1]["action_mask"]
    assert [part.tolist() for part in mask] == [[0, 1], [0, 0, 1], [0, 0], [0, 0, 1, 1, 0]]
    seen = env.step(env.action_space.sample(mask))[0]
    assert (seen["bet"], seen["suit"]) == (2, 2)
    assert seen["raise"][0] in (2, 3)


def test_a_dict_of_fields_is_an_action_too(make):
    env = make(as_gymnasium, "saloon/flight")
    env.reset()
    assert env.step({"y": 40})[0] == {"x": [0], "y": [40]}


def test_every_kind_of_field_can_be_batched(make):
    envs = make(as_vector_env, "saloon/everything", 2)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    assert envs.step(envs.action_space.sample())[0] in envs.observation_space


def test_recursion_is_refused_by_name(make):
    with pytest.raises(UsageError, match=r'saloon\.Tree contains itself, at "branches"'):
        make(as_gymnasium, "saloon/garden")


def test_values_with_only_a_schema_can_be_sampled(make):
    env = make(as_gymnasium, "openenv:stock_guests:Counter")
    assert env.reset(options={"start": 10})[0] in env.observation_space
    env.action_space.seed(0)
    action = env.action_space.sample()
    seen, reward, *_ = env.step(action)
    assert (seen["total"], reward) == (10 + action["amount"], action["amount"])
