"""Vectors with Gymnasium's API, of a small game whose episodes all differ."""

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper


class Walk(gymnasium.Env):
    """Lasts from 1 to `longest` steps. It raises for a masked action, and its info varies."""

    def __init__(self, longest=6, start=0, nested=False, bad_reward=False):
        self.longest, self.nested, self.bad_reward = longest, nested, bad_reward
        self.action_space = spaces.Discrete(3, start=start)
        self.observation_space = place = spaces.Box(0, 2**30, (2,), np.int64)
        if nested:
            pair = spaces.Tuple((spaces.Discrete(2), place))
            mask = spaces.MultiBinary(3)
            self.observation_space = spaces.Dict(pair=pair, action_mask=mask)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.name, self.tick = int(self.np_random.integers(2**30)), (options or {}).get("tick", 0)
        self.length = self.tick + 1 + self.name % self.longest
        return self._shown({"name": self.name})

    def step(self, action):
        assert action in self.action_space and self.mask[action - self.action_space.start]
        assert self.tick < self.length
        self.tick += 1
        is_over, is_cut = self.tick == self.length, self.name % 5 == 0
        info = {"odd": {"tick": self.tick, "text": "yes"}} if self.tick % 2 else {}
        seen, info = self._shown(info | ({"score": 0.5} if is_over else {}))
        reward = np.nan if self.bad_reward and self.name % 3 == 0 else 10 * self.tick + int(action)
        return seen, reward, is_over and not is_cut, is_over and is_cut, info

    def _shown(self, info):
        self.mask = (np.arange(3) != (self.name + self.tick) % 3).astype(np.int8)
        place = np.array([self.name, self.tick])
        if self.nested:
            return {"action_mask": self.mask, "pair": (self.tick % 2, place)}, info
        return place, info | {"action_mask": self.mask}


def bare(num_envs, mode="NextStep", **game):
    return SyncVectorEnv([lambda: Walk(**game)] * num_envs, autoreset_mode=mode, copy=False)


def wrapped(num_envs, mode="NextStep", **game):
    """Nothing says that it can reset a single row, unless its mode does."""
    return VectorWrapper(bare(num_envs, mode, **game))


def in_processes(num_envs, mode="NextStep"):
    return AsyncVectorEnv([Walk] * num_envs, autoreset_mode=mode, context="spawn")


def sized(k, /):
    return bare(k)


def three():
    return bare(3)


class Duck:
    """Inherits from nothing, states no mode, and has only the spaces of one row."""

    def __init__(self, num_envs, mode="NextStep", **game):
        self._inner, self.num_envs = bare(num_envs, mode, **game), num_envs
        self.observation_space = self._inner.single_observation_space
        self.action_space = self._inner.single_action_space
        self.step = self._inner.step

    def reset(self, seed=None, options=None):
        return self._inner.reset(seed=seed)


class Pool:
    """As EnvPool, it is seeded as it is built, and its reset takes and describes some rows."""

    all_env_ids = ()

    def __init__(self, num_envs=1, seed=0):
        self._games, self.all_env_ids = [Walk() for _ in range(num_envs)], np.arange(num_envs)
        self.observation_space, self.action_space = Walk().observation_space, Walk().action_space
        for row, game in enumerate(self._games):
            game.np_random = np.random.default_rng(seed + row)

    def reset(self, env_id=None):
        rows = self.all_env_ids if env_id is None else env_id
        seen, infos = zip(*(self._games[row].reset() for row in rows), strict=True)
        return np.array(seen), {"action_mask": np.array([each["action_mask"] for each in infos])}

    def step(self, actions):
        *arrays, infos = zip(*map(Walk.step, self._games, actions), strict=True)
        masks = np.array([each["action_mask"] for each in infos])
        return *map(np.array, arrays), {"action_mask": masks}
