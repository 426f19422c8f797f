"""Ticks a second on `duel` with two workers, against the same load in one process."""

from statistics import median

from harness import Table, tick_rate

TRIALS_EACH = 128
AT_ONCE_EACH = 64


def measure(table: Table, repeats: int) -> None:
    def rate(processes: int, *flags: str) -> float:
        load = f"--trials={TRIALS_EACH * processes}", f"--parallel={AT_ONCE_EACH * processes}"
        return tick_rate("--no-record", *load, *flags)

    # In rounds, so that a busy moment hits both sides of the ratio.
    rounds = [(rate(1), rate(2, "--workers=2")) for _ in range(repeats)]
    one, two = map(median, zip(*rounds, strict=True))
    table.add(
        "Local, --workers 2", f"{two:,.0f} ticks/s", f"with one: {one:,.0f}/s", two / one, 1.7
    )
