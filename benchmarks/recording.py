"""What recording costs: in speed, in memory, and when a store has grown."""

import tempfile
from pathlib import Path
from statistics import median

from harness import TRIALYARD, Table, peak_megabytes, remote, seconds, tick_rate

from trialyard import records


def measure(table: Table, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _speed(table, repeats, Path(folder))
        _memory(table, Path(folder))
        _look_ups(table, repeats, Path(folder))


def _speed(table: Table, repeats: int, folder: Path) -> None:
    with remote() as elsewhere:
        flags = ["--trials=64", "--parallel=64", *elsewhere]
        rounds = [
            (tick_rate(*flags, f"--store={folder}/speed.db"), tick_rate(*flags, "--no-record"))
            for _ in range(repeats)
        ]
    recorded, bare = map(median, zip(*rounds, strict=True))
    measured, yardstick = f"{recorded:,.0f} ticks/s", f"unrecorded: {bare:,.0f}/s"
    table.add("64 trials at once, remote, recorded", measured, yardstick, recorded / bare, 0.7)


def _memory(table: Table, folder: Path) -> None:
    """Peaks hardly vary, so each is measured once."""
    peaks: dict[str, list[float]] = {}
    for scale in (1, 10):
        many, long = (f"--store={folder}/{name}-{scale}.db" for name in ("many", "long"))
        commands = {
            "a run, 10x the trials": ["run", f"--trials={16 * scale}", many],
            "a run, 10x the ticks": [
                "run",
                f"--set=environment.config.ticks={10_000 * scale}",
                long,
            ],
            "export to JSONL, 10x the rows": ["export", f"{folder}/rows.jsonl", many],
            "export to Parquet, 10x the rows": ["export", f"{folder}/rows.parquet", many],
            "export to npz, 10x the rows": ["export", f"{folder}/rows.npz", many],
        }
        for name, words in commands.items():
            peaks.setdefault(name, []).append(peak_megabytes(*words))
    for name, (short, longer) in peaks.items():
        measured, yardstick = f"{longer:.0f} MB", f"1x: {short:.0f} MB"
        table.add(f"Peak memory of {name}", measured, yardstick, longer / short, 1.2, most=True)


def _look_ups(table: Table, repeats: int, folder: Path) -> None:
    commands = {}
    for count in (1_000, 100_000):
        store = folder / f"{count}.db"
        one_tick = ["--set=environment.config.ticks=1", "--parallel=128"]
        seconds(*TRIALYARD, "run", *one_tick, f"--trials={count}", f"--store={store}")
        with records.open(store) as opened:
            (middle,) = opened.trials(offset=count // 2, limit=1)
        commands["list", count] = ["trials", "list", f"--store={store}"]
        commands["show", count] = ["trials", "show", middle.id[:13], f"--store={store}"]
    rounds = [
        {key: seconds(*TRIALYARD, *words) for key, words in commands.items()}
        for _ in range(repeats)
    ]
    for name in ("list", "show"):
        few, many = (median(each[name, count] for each in rounds) for count in (1_000, 100_000))
        measured, yardstick = f"{many * 1000:.0f} ms", f"on 1,000: {few * 1000:.0f} ms"
        table.add(f"trials {name} on 100,000 trials", measured, yardstick, many / few, 2, most=True)
