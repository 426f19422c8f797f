"""Ticks a second on `duel`, against the round trips of bare gRPC streams."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import Table, echo, peak_megabytes, remote, seconds, tick_rate

_CROWD = 2_000


def measure(table: Table, repeats: int) -> None:
    with remote() as elsewhere, tempfile.TemporaryDirectory() as folder:
        _rates(table, repeats, elsewhere, f"--store={folder}/trials.db")
        _memory(table, elsewhere)
    _start_up(table, repeats)


def _at_once(count: int, trials: int = 0) -> list[str]:
    return [f"--parallel={count}", f"--trials={trials or count}"]


def _rates(table: Table, repeats: int, elsewhere: list[str], store: str) -> None:
    bare, usual = [*elsewhere, "--no-record"], "64 trials at once, remote"
    crowd = [*_at_once(_CROWD), "--set=environment.config.ticks=60"]
    cases = {
        usual: ([*_at_once(64), *bare], "echo.py 64", 1.4),
        "The same, recorded": ([*_at_once(64), *elsewhere, store], "echo.py 64", 1.0),
        "1 trial, remote": ([*_at_once(1, 4), *bare], "echo.py 1", 0.33),
        "64 trials at once, local": ([*_at_once(64), "--no-record"], "echo.py 64", 2.5),
        "short, 64 at once, remote": (["short", *_at_once(64, 2_000), *bare], "echo.py 64", 0.5),
        "heavy, 16 at once, remote": (["heavy", *_at_once(16, 32), *bare], "echo.py 64", 0.15),
        f"{_CROWD:,} trials at once, remote": ([*crowd, *bare], usual, 0.7),
    }
    rounds = [  # so that a busy moment hits both sides of a ratio
        {f"echo.py {streams}": echo(streams) for streams in (1, 64)}
        | {name: tick_rate(*flags) for name, (flags, _, _) in cases.items()}
        for _ in range(repeats)
    ]
    rates = {name: median(each[name] for each in rounds) for name in rounds[0]}
    for name, (_, yardstick, target) in cases.items():
        label = f"{'at 64' if yardstick == usual else yardstick}: {rates[yardstick]:,.0f}/s"
        ratio = rates[name] / rates[yardstick]
        table.add(name, f"{rates[name]:,.0f} ticks/s", label, ratio, target)


def _memory(table: Table, elsewhere: list[str]) -> None:
    """With enough ticks to fill all that a trial keeps of its past."""
    run = ["run", "--no-record", "--set=environment.config.ticks=210", *elsewhere]
    one, crowd = (peak_megabytes(*run, *_at_once(count)) for count in (1, _CROWD))
    each = (crowd - one) * 1024 / (_CROWD - 1)
    case = f"Orchestrator's memory for each of {_CROWD:,}"
    table.add(case, f"{each:.0f} KB", "100 KB", each / 100, 1, most=True)


def _start_up(table: Table, repeats: int) -> None:
    commands = (
        [str(Path(sys.executable).with_name("trialyard")), "--help"],
        [sys.executable, "-c", "import asyncio"],
    )
    rounds = [[seconds(*command) for command in commands] for _ in range(repeats * 3)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    yardstick = f"import asyncio: {theirs * 1000:.0f} ms"
    table.add("trialyard --help", f"{ours * 1000:.0f} ms", yardstick, ours / theirs, 4, most=True)
