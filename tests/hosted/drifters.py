"""Environments whose trials do not repeat, each for a reason of its own."""

import os
import random

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation, RecordEpisodeStatistics


class Dice(gymnasium.Env):
    """Shows a roll at each of three steps. `source` says where that comes from."""

    observation_space = gymnasium.spaces.Discrete(1_000_000)
    action_space = gymnasium.spaces.Discrete(2)
    rolls_of_all = 0

    def __init__(self, source="own"):
        self.source = source
        self.built_with = random.randrange(1_000_000) if source == "constructor" else 0
        self.first_seed = None

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        if self.first_seed is None:
            self.first_seed = seed
        if self.source == "reseeded":
            np.random.seed(seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        return self.roll(), float(os.environ.get("PAY", 1)), self.steps == 3, False, {}

    def roll(self):
        Dice.rolls_of_all += 1
        match self.source:
            case "random":
                return random.randrange(1_000_000)
            case "numpy" | "reseeded":
                return np.random.randint(1_000_000)
            case "constructor":
                return self.built_with
            case "first seed":
                return self.first_seed
            case "class":
                return Dice.rolls_of_all
            case "unseeded":
                return int(np.random.default_rng().integers(1_000_000))
            case "idle draw":
                random.random()
        return int(self.np_random.integers(1_000_000))


def timed():
    return RecordEpisodeStatistics(gymnasium.make("CartPole-v1", max_episode_steps=5))


def normalized():
    return NormalizeObservation(gymnasium.make("CartPole-v1", max_episode_steps=5))


def timed_and_normalized():
    return RecordEpisodeStatistics(normalized())


def everything():
    def blurred(observation):
        return observation + np.float32(random.random())

    env = gymnasium.wrappers.TransformObservation(normalized(), blurred, None)
    return RecordEpisodeStatistics(env)
