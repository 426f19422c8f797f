"""The progress bar of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Protocol

from trialyard._base.figures import counted, money
from trialyard._run.spending import Spending

_BAR_WIDTH = 16  # leaves room for the terminal to echo ^C without breaking the line


class Counts(Protocol):
    """How many trials are done, and how many of those failed."""

    @property
    def trials(self) -> int: ...

    @property
    def failed(self) -> int: ...


@contextmanager
def progress_bar(
    trials: int, tally: Counts, spending: Spending | None = None
) -> Iterator[Callable[[], None]]:
    """Show the tally's progress on stderr. Yields a function that hides the bar."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    progress = Progress(
        SpinnerColumn(),
        BarColumn(_BAR_WIDTH),
        TextColumn("{task.description}"),
        console=console,
    )
    task = progress.add_task("", total=trials)

    def current() -> Progress:
        parts = [f"{tally.trials:,} of {counted(trials, 'trial')}"]
        if tally.failed:
            parts.append(f"[red]{tally.failed:,} failed[/]")
        if spending:
            parts.append(f"{_short(spending.prompt + spending.completion)} tokens")
            if spending.cost is not None:
                parts.append(f"cost {money(spending.cost)}")
        if seconds := progress.tasks[0].time_remaining:
            parts.append(f"{timedelta(seconds=seconds)} left")
        progress.update(task, completed=tally.trials, description=", ".join(parts))
        return progress

    with Live(
        console=console,
        get_renderable=current,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as live:
        yield live.stop


def _short(count: int) -> str:
    return f"{count:,}" if count < 1_000_000 else f"{count / 1e6:,.1f}M"
