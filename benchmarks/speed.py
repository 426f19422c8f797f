"""Ticks a second on `duel`, against the round trips of bare gRPC streams."""

from statistics import median

from harness import Table, echo, remote, tick_rate


def measure(table: Table, repeats: int) -> None:
    with remote() as elsewhere:
        many, one = ["--trials=64", "--parallel=64"], ["--trials=4", "--parallel=1"]
        cases = [
            ("64 trials at once, remote", [*many, *elsewhere], 64, 0.7),
            ("1 trial, remote", [*one, *elsewhere], 1, 0.25),
            ("64 trials at once, local", many, 64, 1.5),
        ]
        trips: dict[int, list[float]] = {64: [], 1: []}
        rates: dict[str, list[float]] = {case[0]: [] for case in cases}
        for _ in range(repeats):  # in rounds, so that a busy moment hits both sides of a ratio
            for streams, measured in trips.items():
                measured.append(echo(streams))
            for name, flags, _, _ in cases:
                rates[name].append(tick_rate("--no-record", *flags))
    for name, _, streams, target in cases:
        rate, yardstick = median(rates[name]), median(trips[streams])
        label = f"echo.py {streams}: {yardstick:,.0f}/s"
        table.add(name, f"{rate:,.0f} ticks/s", label, rate / yardstick, target)
