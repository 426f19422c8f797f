"""Random Gymnasium spaces and masks, and environments that play them and keep a diary."""

import enum
from collections import OrderedDict
from fractions import Fraction
from random import Random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

STEPS = 3
DIARY = []
"""The options and actions that the environments of this process have been given."""


class Side(enum.Enum):
    LEFT = "left"


KEYS = ["a", "b", "reward", "value", "1", 1, -2, 2.5, (0, 1), ("x", (2,)), Side.LEFT, None]


class Ratios(spaces.Space):
    """A custom space, whose elements have no plain form that converts back."""

    def sample(self, mask=None, probability=None):
        return Fraction(int(self.np_random.integers(1, 9)), 7)

    def contains(self, x):
        return isinstance(x, Fraction)

    def __eq__(self, other):
        return isinstance(other, Ratios)


def random_space(rng, depth=3, custom=False):
    kinds = ["box", "discrete", "multi_discrete", "multi_binary", "text", *["custom"] * custom]
    if depth:
        kinds += ["dict", "dict", "tuple", "tuple", "sequence", "stack", "one_of", "graph"]
    shape = rng.choice([(1,), (3,), (2, 2)])

    def inner(count):
        return [random_space(rng, depth - 1, custom) for _ in range(count)]

    match rng.choice(kinds):
        case "box":
            dtype = rng.choice([np.float16, np.float32, np.float64, np.uint8, np.int32, np.int64])
            return spaces.Box(0, 100, rng.choice([shape, *[()] * custom]), dtype)
        case "discrete":
            dtype = rng.choice([np.int64, np.int16])
            return spaces.Discrete(rng.randint(1, 5), start=rng.randint(-2, 2), dtype=dtype)
        case "multi_discrete":
            sizes = np.reshape([rng.randint(2, 30) for _ in range(np.prod(shape))], shape)
            return spaces.MultiDiscrete(sizes, rng.choice([np.int64, np.int8]), start=sizes % 3)
        case "multi_binary":
            return spaces.MultiBinary(shape)
        case "text":
            return spaces.Text(4, charset="abé ")
        case "dict":
            keys = rng.sample(KEYS, rng.randint(1, 3))
            return spaces.Dict(list(zip(keys, inner(len(keys)), strict=True)))
        case "tuple":
            return spaces.Tuple(inner(rng.randint(1, 3)))
        case "sequence":
            return spaces.Sequence(*inner(1))
        case "stack":
            row = spaces.Box(0, 1, shape), spaces.Discrete(3)
            feature = rng.choice([*row, spaces.Tuple(row), spaces.Dict(dict(enumerate(row)))])
            return spaces.Sequence(feature, stack=True)
        case "one_of":
            return spaces.OneOf(inner(2))
        case "graph":
            node = rng.choice([spaces.Box(0, 1, shape), spaces.Discrete(3)])
            return spaces.Graph(node, rng.choice([None, spaces.Discrete(2)]))
    return Ratios()


def random_mask(space, rng):
    """A mask in the form that `space.sample` takes. It always allows something."""

    def flags(count):
        allowed = np.int8([rng.random() < 0.4 for _ in range(count)])
        allowed[rng.randrange(count)] = 1
        return allowed

    def cells(sizes):
        return tuple(map(cells, sizes)) if sizes.ndim else flags(int(sizes))

    match space:
        case spaces.Discrete():
            return flags(int(space.n))
        case spaces.MultiDiscrete():
            return cells(space.nvec)
        case spaces.MultiBinary():
            return np.int8(rng.choices(range(3), k=np.prod(space.shape))).reshape(space.shape)
        case spaces.Text():
            return rng.choice([None, 2]), flags(len(space.character_list))
        case spaces.Dict():
            return {key: random_mask(each, rng) for key, each in space.items()}
        case spaces.Tuple() | spaces.OneOf():
            return tuple(random_mask(each, rng) for each in space.spaces)
        case spaces.Sequence():
            lengths = rng.choice([None, int(space.stack), 6, np.array([2, 7])])
            return lengths, random_mask(space.feature_space, rng)
        case spaces.Graph(node_space=spaces.Discrete()):
            return tuple(flags(3) for _ in range(10)), None
    return None


def obeys(space, mask, action):
    if mask is None:
        return True
    match space:
        case spaces.Discrete():
            return bool(mask[action - space.start])
        case spaces.MultiDiscrete():
            flags = [cell for row in mask for cell in row] if space.nvec.ndim > 1 else mask
            return all(map(np.take, flags, np.ravel(action - space.start)))
        case spaces.MultiBinary():
            return bool(((mask == 2) | (mask == action)).all())
        case spaces.Text():
            letters = all(mask[1][space.character_index(each)] for each in action)
            return letters and mask[0] in (None, len(action))
        case spaces.Dict():
            return all(obeys(space[key], mask[key], action[key]) for key in space)
        case spaces.Tuple():
            return all(map(obeys, space.spaces, mask, action))
        case spaces.OneOf():
            return obeys(space.spaces[action[0]], mask[action[0]], action[1])
        case spaces.Sequence():
            if space.stack:
                action = list(gymnasium.vector.utils.iterate(space.stacked_feature_space, action))
            items = all(obeys(space.feature_space, mask[1], each) for each in action)
            return items and (mask[0] is None or len(action) in np.ravel(mask[0]))
    return len(action.nodes) == len(mask[0]) and all(map(np.take, mask[0], action.nodes))


def typed(value):
    """A form of a value that is equal only to that of one with the same types throughout."""
    if isinstance(value, dict):
        return type(value), [(typed(key), typed(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(typed, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, typed(value.tolist())
    return type(value), value


class Sampler(gymnasium.Env):
    """Shows samples of a random space, and pays for an action that keeps to its mask."""

    def __init__(self, number, custom=False):
        rng = Random(number)
        self.observation_space = random_space(rng, custom=custom)
        self.action_space = random_space(rng, custom=custom)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.rng, self.steps = Random(seed), 0
        self.observation_space.seed(seed)
        DIARY.append(options)
        return self.observation_space.sample(), self.info()

    def info(self):
        self.mask = random_mask(self.action_space, self.rng)
        odd = {(1, 2): np.float32(self.steps), 3: [(np.int8(1), "x")], "3": {4}}
        return {"action_mask": self.mask, 7: OrderedDict(odd)}

    def step(self, action):
        DIARY.append(action)
        self.steps += 1
        reward = float(obeys(self.action_space, self.mask, action))
        return self.observation_space.sample(), reward, self.steps == STEPS, False, self.info()


class Samplers(ParallelEnv):
    """Two `Sampler`s side by side."""

    def __init__(self, number, custom=False):
        self.envs = {"ana": Sampler(number, custom), "bo": Sampler(number + 1, custom)}
        self.state_space = spaces.Tuple([spaces.Discrete(STEPS + 1), spaces.Box(0, 9, (1,))])
        self.possible_agents, self.metadata = list(self.envs), {"name": "samplers"}
        self.render_mode = None

    def observation_space(self, agent):
        return self.envs[agent].observation_space

    def action_space(self, agent):
        return self.envs[agent].action_space

    def state(self):
        steps = self.envs["ana"].steps
        return np.int64(steps), np.float32([steps])

    def reset(self, seed=None, options=None):
        self.agents = list(self.envs)
        return self.by_agent([env.reset(seed, options) for env in self.envs.values()])

    def step(self, actions):
        results = self.by_agent([env.step(actions[name]) for name, env in self.envs.items()])
        self.agents = [name for name in self.agents if not results[2][name]]
        return results

    def by_agent(self, rows):
        return tuple(dict(zip(self.envs, part, strict=True)) for part in zip(*rows, strict=True))
