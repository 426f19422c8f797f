"""A game of turns and its policies, whose process meets with the mishap that MISHAP names.

It comes on the fourth call there of `step` or `recall`.
"""

import itertools
import os
import signal
import threading
from pathlib import Path

import numpy as np

import trialyard

CALLS = itertools.count(1)


def mishap():
    if next(CALLS) != 4:
        return
    match os.environ.get("MISHAP"):
        case "raise":
            raise ValueError("the fourth call")
        case "hang":
            threading.Event().wait()
        case str(name):
            print(name, flush=True)
            os.kill(os.getpid(), signal.Signals[name])


class Count:
    """The seats take turns for 6 to 8 ticks, and earn their actions. Odd seeds begin with bob."""

    def __init__(self, size, config):
        self.config = config or {}
        self.seeds, self.ticks = np.zeros((2, size), np.int64)

    def reset(self, rows, seeds):
        self.seeds[rows], self.ticks[rows] = seeds, 0
        return self.shown(rows, None)

    def step(self, actions):
        mishap()
        self.ticks += 1
        return self.shown(slice(None), actions)

    def shown(self, rows, rewards):
        seeds, ticks = self.seeds[rows], self.ticks[rows]
        is_anas = (seeds + ticks) % 2 == 0
        acting = {"ana": is_anas, "bob": ~is_anas}
        is_over = ticks >= 6 + seeds % 3
        return trialyard.VectorStep(dict.fromkeys(acting, ticks), rewards, is_over, acting=acting)

    def close(self):
        if path := self.config.get("closed"):
            Path(path).touch()


MEMORY = np.zeros(10_000, np.int64)


@trialyard.policy(vector=True)
def recall(observations, batch):
    """Its actions follow from all of a trial's ticks, so a lost memory would show."""
    mishap()
    before = np.where(batch.first, batch.seeds % 1_009, MEMORY[batch.index])
    MEMORY[batch.index] = memory = (before * 5 + observations) % 1_009
    return memory % 3, {"process": np.full(len(memory), os.getpid())}


@trialyard.policy(vector=True)
def rows(observations):
    return observations * 0, {"rows": np.full(len(observations), len(observations))}


@trialyard.policy(vector=True)
async def fetching(observations, batch):
    return np.full(len(observations), await batch.fetch("move"))


@trialyard.policy(vector=True)
def bulky(observations):
    return observations * 0, {"padding": np.zeros((len(observations), 10_000))}


@trialyard.policy(vector=True)
def shy(observations):
    assert len(observations) == 1
    return observations * 0


async def lone(session):
    session.start()


@trialyard.policy
def single(observation):
    return 0
