"""What the benchmarks share: real trialyard processes on the `duel` project, and the table."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DUEL = Path(__file__).parent / "duel"
TRIALYARD = [sys.executable, "-m", "trialyard"]

# A child's peak starts at its parent's size, so a small process stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 2 ** (20 if sys.platform == "darwin" else 10))
"""


class Table:
    _ROW = "{:<46} {:>14} {:>24} {:>6} {:>8}  {}"

    def __init__(self) -> None:
        print(self._ROW.format("Case", "Measured", "Yardstick", "Ratio", "Target", ""))

    def add(
        self,
        case: str,
        measured: str,
        yardstick: str,
        ratio: float,
        target: float,
        most: bool = False,
    ) -> None:
        """The target is the least ratio that will do or, with `most`, the greatest."""
        verdict = "met" if (ratio <= target if most else ratio >= target) else "MISSED"
        goal = f"{'<=' if most else '>='} {target:g}"
        print(
            self._ROW.format(case, measured, yardstick, f"{ratio:.2f}", goal, verdict), flush=True
        )


def echo(streams: int) -> float:
    """Round trips a second of bare gRPC streams."""
    command = [sys.executable, str(DUEL / "echo.py"), str(streams)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def tick_rate(*flags: str) -> float:
    """Ticks a second of one `trialyard run`, whose every trial must have its exact return."""
    command = [*TRIALYARD, "run", "--json", *flags]
    report = json.loads(
        subprocess.run(command, cwd=DUEL, stdout=subprocess.PIPE, check=True).stdout
    )
    for trial in report["trials"]:
        if trial["outcome"] != "finished" or set(trial["returns"].values()) != {trial["ticks"]}:
            raise SystemExit(f"A benchmark trial went wrong: {trial}")
    return report["ticks"] / report["seconds"]


def seconds(*command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=DUEL, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def peak_megabytes(*words: str) -> float:
    """The greatest resident size of one trialyard command."""
    return float(
        subprocess.check_output([sys.executable, "-c", _PEAK, *TRIALYARD, *words], cwd=DUEL)
    )


@contextmanager
def service(*implementations: str, project: Path = DUEL) -> Iterator[str]:
    command = [*TRIALYARD, "serve", *implementations, "--port", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@contextmanager
def remote() -> Iterator[list[str]]:
    """The flags that put the environment in one process, and both actors in another."""
    with service("duel") as environment, service("player") as actors:
        yield [
            f"--environment=duel@{environment}",
            f"--actor=ana=player@{actors}",
            f"--actor=bo=player@{actors}",
        ]
