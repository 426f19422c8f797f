"""Hosted environments through `as_vector_env`, beside Gymnasium's `SyncVectorEnv`."""

import time
from contextlib import closing
from statistics import median

import gymnasium
import numpy as np
from harness import Table

from trialyard.adapters import as_vector_env

_SECONDS = 2.0


def measure(table: Table, repeats: int) -> None:
    _compare(table, repeats, "64 CartPoles, as_vector_env", "CartPole-v1", 64, None, 1)
    _compare(table, repeats, "8 Pongs, as_vector_env(workers=2)", "ale_py:ALE/Pong-v5", 8, 2, 1.4)


def _compare(
    table: Table, repeats: int, case: str, name: str, size: int, workers: int | None, target: float
) -> None:
    with (
        closing(as_vector_env(f"gymnasium:{name}", size, workers=workers, record=False)) as ours,
        closing(gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make(name)] * size)) as theirs,
    ):
        pairs = [(_step_rate(ours), _step_rate(theirs)) for _ in range(repeats)]
    rate, yardstick = map(median, zip(*pairs, strict=True))
    measured = f"{rate:,.0f} ticks/s"
    table.add(case, measured, f"SyncVectorEnv: {yardstick:,.0f}/s", rate / yardstick, target)


def _step_rate(envs: gymnasium.vector.VectorEnv) -> float:
    """Steps a second under random actions. The call after an episode's end only resets it."""
    rng, steps, choices = np.random.default_rng(0), 0, envs.single_action_space.n
    envs.reset(seed=0)
    began = time.perf_counter()
    while (seconds := time.perf_counter() - began) < _SECONDS:
        _, _, terminated, truncated, _ = envs.step(rng.integers(choices, size=envs.num_envs))
        steps += envs.num_envs - np.count_nonzero(terminated | truncated)
    return steps / seconds
