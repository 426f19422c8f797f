"""A basket must catch a falling fruit. The game and its policy play many trials in one call."""

import warnings

import numpy as np

import trialyard

SIZE = 7
UNTRAINED = np.zeros((SIZE, SIZE, 3))
"""The policy's weights: a logit for each column of the fruit, column of the basket, and move."""


class Catch:
    """Each array has a row for each trial."""

    def __init__(self, size, config):
        self.state = {name: np.zeros(size, np.int64) for name in ("fruit", "height", "basket")}

    def reset(self, rows, seeds):
        self.state["fruit"][rows] = seeds % SIZE
        self.state["basket"][rows] = seeds // SIZE % SIZE
        self.state["height"][rows] = SIZE - 1
        return trialyard.VectorStep({"ana": {name: a[rows] for name, a in self.state.items()}})

    def step(self, actions):
        state = self.state
        state["basket"] = np.clip(state["basket"] + actions["ana"] - 1, 0, SIZE - 1)
        state["height"] -= 1
        landed = state["height"] == 0
        caught = landed & (state["basket"] == state["fruit"])
        return trialyard.VectorStep({"ana": state}, {"ana": 1.0 * caught}, terminated=landed)


def chances(logits):
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@trialyard.policy(vector=True)
async def learner(observations, batch):
    version = batch.config["version"]
    try:
        weights = await batch.fetch("catch", version or None)
    except trialyard.UsageError:
        if version:
            raise
        warnings.warn("Playing untrained. Run train.py, and leave out --no-record.", stacklevel=1)
        weights = UNTRAINED
    moves = chances(weights[observations["fruit"], observations["basket"]])
    return (batch.random()[:, None] > moves.cumsum(axis=1)[:, :-1]).sum(axis=1)
