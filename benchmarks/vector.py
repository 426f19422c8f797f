"""Hosted CartPoles through `as_vector_env`, beside Gymnasium's own vector of processes."""

import time
from contextlib import closing
from statistics import median

import gymnasium
import numpy as np
from harness import Table

from trialyard.adapters import as_vector_env

_SIZES = (2, 4, 8, 16, 32, 64)
_SECONDS = 1.0


def measure(table: Table, repeats: int) -> None:
    rates = {}
    for size in _SIZES:  # first, since it forks
        with closing(gymnasium.make_vec("CartPole-v1", size, "async")) as theirs:
            rates[size] = median(_step_rate(theirs) for _ in range(repeats))
    with closing(as_vector_env("gymnasium:CartPole-v1", 64, record=False)) as ours:
        rate = median(_step_rate(ours) for _ in range(repeats))
    best = max(rates, key=rates.get)
    measured, yardstick = f"{rate:,.0f} ticks/s", f"Async, {best}: {rates[best]:,.0f}/s"
    case = "64 hosted CartPoles through as_vector_env"
    table.add(case, measured, yardstick, rate / rates[best], 1)


def _step_rate(envs: gymnasium.vector.VectorEnv) -> float:
    """Steps a second under random actions. CartPole pays 1 for a step, and 0 for a reset."""
    rng, steps = np.random.default_rng(0), 0.0
    envs.reset(seed=0)
    began = time.perf_counter()
    while (seconds := time.perf_counter() - began) < _SECONDS:
        steps += envs.step(rng.integers(2, size=envs.num_envs))[1].sum()
    return steps / seconds
