"""What a learner's data costs on the ordinary path: arrays, action info and `transitions`.

The workload, `idle`, does nothing else, and its yardstick sees a number and attaches nothing.
Run as a script, it plays one scenario and prints its ticks a second.
"""

import asyncio
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from harness import Table

IDLE = Path(__file__).parent / "idle"
TRIALS, PARALLEL = 192, 64


def measure(table: Table, repeats: int) -> None:
    rounds = [[_rate(scenario) for scenario in ("learner", "neither")] for _ in range(repeats)]
    learner, neither = map(median, zip(*rounds, strict=True))
    case, yardstick = "Arrays, action info and transitions", f"neither: {neither:,.0f}/s"
    table.add(case, f"{learner:,.0f} ticks/s", yardstick, learner / neither, 0.7)


def _rate(scenario: str) -> float:
    return float(subprocess.check_output([sys.executable, __file__, scenario]))


async def play(scenario: str) -> float:
    import trialyard

    learns = scenario == "learner"
    async with trialyard.Orchestrator(IDLE, record=False) as yard:
        for trials in (1, TRIALS):  # the first, so that no import is timed
            began, ticks = time.perf_counter(), 0
            async for result in yard.run(
                scenario, trials=trials, parallel=PARALLEL, transitions=learns
            ):
                ticks += result.ticks
                for seat, total in result.returns.items():
                    if learns:
                        total = sum([row.reward for row in result.transitions(seat)])
                    if result.outcome != "finished" or total != result.ticks:
                        raise SystemExit(f"A benchmark trial went wrong: {result}")
        return ticks / (time.perf_counter() - began)


if __name__ == "__main__":
    print(asyncio.run(play(sys.argv[1])))
