"""EnvPool's CartPoles through `rollouts`, against EnvPool alone. It needs `pip install envpool`."""

import statistics
import time

import envpool
import numpy as np
from harness import Table

import trialyard

ROWS, TICKS, ROLLOUTS, RUNS = 1_024, 128, 4, 5
RANDOM = np.random.default_rng(0)


def cartpoles(num_envs: int, seed: int):
    return envpool.make_gymnasium("CartPole-v1", num_envs=num_envs, seed=seed)


def choose(observations):
    return RANDOM.integers(2, size=len(observations))


def alone() -> float:
    """Steps a second, counting those on which a row is only reset."""
    pool = cartpoles(ROWS, 0)
    observations, _ = pool.reset()
    began = time.perf_counter()
    for _ in range(ROLLOUTS * TICKS):
        observations, *_ = pool.step(choose(observations))
    return ROWS * ROLLOUTS * TICKS / (time.perf_counter() - began)


def through_rollouts() -> float:
    actors = {"agent": trialyard.policy(choose, vector=True)}
    with trialyard.rollouts(
        environment=cartpoles, actors=actors, vector=ROWS, ticks=TICKS, seed=0, record=False
    ) as rollouts:
        next(rollouts)  # it builds the pool
        began = time.perf_counter()
        actions = sum(next(rollouts)["agent"].acted.sum() for _ in range(ROLLOUTS))
        return actions / (time.perf_counter() - began)


if __name__ == "__main__":
    pairs = [(through_rollouts(), alone()) for _ in range(RUNS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    case = f"{ROWS:,} CartPoles of EnvPool, rollouts"
    Table().add(case, f"{ours:,.0f}/s", f"EnvPool {theirs:,.0f}/s", ours / theirs, 0.7)
