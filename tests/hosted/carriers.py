"""A Gymnasium environment that carries state past a reset."""

import gymnasium

OPEN = []


class Veteran(gymnasium.Env):
    """Its one step pays the number of episodes that the instance has begun."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.episodes = 0
        OPEN.append(self)

    def reset(self, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        return 0, float(self.episodes), True, False, {}

    def close(self):
        OPEN.remove(self)


def normalized():
    return gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
