"""Whether 200 recorded trials at 10 ticks a second open their ticks on time."""

import json
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import DUEL, TRIALYARD, Table

from trialyard import records

TRIALS = 200
TICKS = 99
INTERVAL = 0.1


def lateness() -> list[float]:
    """Of every tick, in order of size, against the ideal schedule from its trial's first tick."""
    with TemporaryDirectory() as folder:
        store = Path(folder, "trials.db")
        flags = [f"--trials={TRIALS}", f"--parallel={TRIALS}", f"--tick-interval={INTERVAL}"]
        flags += [f"--set=environment.config.ticks={TICKS}", f"--store={store}", "--json"]
        done = subprocess.run([*TRIALYARD, "run", *flags], cwd=DUEL, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"The paced trials went wrong:\n{done.stderr}")
        offsets = []
        with records.open(store) as opened:
            for entry in json.loads(done.stdout)["trials"]:
                ticks = opened.trial(entry["id"])._history().ticks()
                times = [tick.opened_at for tick in ticks if tick.stepped]
                if len(times) != TICKS:
                    raise SystemExit(f"A benchmark trial went wrong: {entry}")
                offsets += [abs(times[n] - times[0] - n * INTERVAL) for n in range(1, TICKS)]
    return sorted(offsets)


def measure(table: Table, repeats: int) -> None:
    runs = [lateness() for _ in range(repeats)]
    percent = median(100 * sum(each <= INTERVAL / 5 for each in run) / len(run) for run in runs)
    p99 = median(run[len(run) * 99 // 100] for run in runs)
    table.add(
        f"{TRIALS} live trials at {1 / INTERVAL:g} ticks/s, % on time",
        f"p99 {p99 * 1000:.1f} ms off",
        f"on time: within {INTERVAL / 5 * 1000:g} ms",
        percent,
        99,
    )
