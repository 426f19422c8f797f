"""Ticks a second with `--vector`: `tag` against a bare loop, and CartPoles against Gymnasium."""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np
from harness import TRIALYARD, Table, peak_megabytes, service

TAG = Path(__file__).parent / "tag"
_TRIALS, _WIDTH = 40_000, 1_024
_CARTPOLES, _CARTPOLE_TRIALS = 64, 6_000


def measure(table: Table, repeats: int) -> None:
    cases = {
        f"tag, {_TRIALS:,} trials, --vector {_WIDTH}": (["--no-record"], 0.5),
        "The same, recorded": ([], 0.2),
    }
    for case, (flags, target) in cases.items():
        _compare(table, repeats, case, "bare.py", lambda flags=flags: _tag_rates(flags), target)
    with service("chase", "limp", project=TAG) as url:
        served = ["--no-record", f"--actor=chaser=chase@{url}", f"--actor=runner=limp@{url}"]
        case = "Unrecorded, both policies behind one serve"
        _compare(table, repeats, case, "bare.py", lambda: _tag_rates(served), 0.13)
    case = f"run gymnasium:CartPole-v1 --vector {_CARTPOLES}, recorded"
    _compare(table, repeats, case, "SyncVectorEnv", _cartpole_rates, 0.5)
    _memory(table)


def _compare(
    table: Table,
    repeats: int,
    case: str,
    yardstick: str,
    rates: Callable[[], tuple[float, float]],
    target: float,
) -> None:
    """`rates` runs our case and its yardstick in turn."""
    ours, theirs = map(median, zip(*(rates() for _ in range(repeats)), strict=True))
    table.add(case, f"{ours:,.0f} ticks/s", f"{yardstick}: {theirs:,.0f}/s", ours / theirs, target)


def _run(*words: str) -> dict:
    """The report of one run, into a new store unless it is unrecorded."""
    with tempfile.TemporaryDirectory() as folder:
        store = [] if "--no-record" in words else [f"--store={folder}/trials.db"]
        command = [*TRIALYARD, "run", "--json", "--seed=0", *words, *store]
        return json.loads(subprocess.check_output(command, cwd=TAG))


def _tag_rates(flags: list[str]) -> tuple[float, float]:
    """Both sides must play the very same trials."""
    command = [sys.executable, "bare.py", str(_TRIALS), str(_WIDTH)]
    bare = json.loads(subprocess.check_output(command, cwd=TAG))
    ours = _run(f"--trials={_TRIALS}", f"--vector={_WIDTH}", *flags)
    returns = {
        seat: math.fsum(trial["returns"][seat] for trial in ours["trials"])
        for seat in bare["returns"]
    }
    if (ours["ticks"], returns) != (bare["ticks"], bare["returns"]):
        raise SystemExit(f"tag went wrong: {ours['ticks']} ticks and {returns}, not {bare}")
    return ours["ticks"] / ours["seconds"], bare["ticks"] / bare["seconds"]


def _cartpole_rates() -> tuple[float, float]:
    """Under random actions. CartPole pays 1 for a step, and 0 for a reset."""
    ours = _run("gymnasium:CartPole-v1", f"--trials={_CARTPOLE_TRIALS}", f"--vector={_CARTPOLES}")
    with closing(gymnasium.make_vec("CartPole-v1", _CARTPOLES, "sync")) as envs:
        rng, steps, began = np.random.default_rng(0), 0.0, time.perf_counter()
        envs.reset(seed=0)
        while steps < ours["ticks"]:
            steps += envs.step(rng.integers(2, size=_CARTPOLES))[1].sum()
        return ours["ticks"] / ours["seconds"], steps / (time.perf_counter() - began)


def _memory(table: Table) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = [f"--project={TAG}", "run", f"--vector={_WIDTH}", f"--store={folder}/trials.db"]
        short, long = (peak_megabytes(*run, f"--trials={_TRIALS * n}") for n in (1, 10))
    case = "Peak memory of tag, recorded, 10 times as long"
    table.add(case, f"{long:.0f} MB", f"{short:.0f} MB", long / short, 1.2, most=True)
