"""Vector games that are simple enough to work out by hand, and can be made to go wrong."""

import numpy as np

import trialyard


class Count:
    """A trial lasts `seed % 3 + 2` ticks. "ana" sees the seed and tick, and earns her action."""

    def __init__(self, size, config):
        self.seeds, self.ticks = np.zeros((2, size), np.int64)

    def reset(self, rows, seeds):
        self.seeds[rows], self.ticks[rows] = seeds, 0
        return trialyard.VectorStep(self.seen(rows))

    def step(self, actions):
        self.ticks += 1
        over = self.ticks >= self.seeds % 3 + 2
        return trialyard.VectorStep(self.seen(slice(None)), {"ana": actions["ana"]}, over)

    def seen(self, rows):
        return {"ana": np.column_stack([self.seeds[rows], self.ticks[rows]])}


class Cues:
    """For three ticks, each seat is shown a number, and earns 1 for the action that follows it."""

    def __init__(self, size, config):
        self.seeds, self.ticks = np.zeros((2, size), np.int64)

    def cues(self, rows=slice(None)):
        base = self.seeds[rows] + self.ticks[rows]
        return {seat: (base + place) % 4 for place, seat in enumerate(["ana", "bob", "cy"])}

    def reset(self, rows, seeds):
        self.seeds[rows], self.ticks[rows] = seeds, 0
        return trialyard.VectorStep(self.cues(rows))

    def step(self, actions):
        rewards = {seat: actions[seat] == (cue + 1) % 4 for seat, cue in self.cues().items()}
        self.ticks += 1
        return trialyard.VectorStep(self.cues(), rewards, self.ticks == 3)


@trialyard.policy(vector=True)
def ones(observations):
    return np.ones(len(observations), int)


def count(environment=Count, ana=ones, **options):
    """The keywords of an unrecorded run from seed 0."""
    return {
        "environment": environment,
        "actors": {"ana": ana},
        "seed": 0,
        "record": False,
    } | options
