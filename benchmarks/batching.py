"""One network on `duel`, asked for one action at a time and in batches, with one BLAS thread.

Run as a script, it plays one side and prints its ticks a second.
"""

import os
import subprocess
import sys
import time
from statistics import median

from harness import DUEL, Table

WIDTH, MOVES, TRIALS, TICKS = 256, 3, 64, 300
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def measure(table: Table, repeats: int) -> None:
    rounds = [[_rate(side) for side in ("batched", "unbatched")] for _ in range(repeats)]
    batched, unbatched = map(median, zip(*rounds, strict=True))
    case, yardstick = f"A two-layer network of width {WIDTH}, batched", f"{unbatched:,.0f}/s"
    table.add(case, f"{batched:,.0f} ticks/s", f"unbatched: {yardstick}", batched / unbatched, 3)


def _rate(side: str) -> float:
    command = [sys.executable, __file__, side]
    return float(subprocess.check_output(command, env=os.environ | _ONE_THREAD))


def play(side: str) -> float:
    import numpy as np

    import trialyard

    trialyard.load_project(DUEL)
    from duel_pb2 import Action

    rng = np.random.default_rng(0)
    features = rng.standard_normal((TICKS, WIDTH), np.float32)  # what is seen on each tick
    first, second, head = (
        rng.standard_normal((WIDTH, outputs), np.float32) / WIDTH**0.5
        for outputs in (WIDTH, WIDTH, MOVES)
    )

    def best_moves(inputs: np.ndarray) -> np.ndarray:
        return (np.maximum(np.maximum(inputs @ first, 0) @ second, 0) @ head).argmax(-1)

    @trialyard.policy
    def unbatched(observation):
        return Action(move=int(best_moves(features[observation.tick])))

    @trialyard.policy(batch=2 * TRIALS)
    def batched(observations):
        moves = best_moves(features[[each.tick for each in observations]])
        return [Action(move=move) for move in moves.tolist()]

    player = batched if side == "batched" else unbatched
    run = {"project": DUEL, "record": False, "actors": {"ana": player, "bo": player}}
    trialyard.run("short", **run)  # so that no import is timed
    began = time.perf_counter()
    results = trialyard.run(
        trials=TRIALS, parallel=TRIALS, settings={"environment.config.ticks": TICKS}, **run
    )
    seconds = time.perf_counter() - began
    if {total for each in results for total in each.returns.values()} != {
        best_moves(features).sum()
    }:
        raise SystemExit(f"A benchmark trial went wrong: {results[0]}")
    return TRIALS * TICKS / seconds


if __name__ == "__main__":
    print(play(sys.argv[1]))
