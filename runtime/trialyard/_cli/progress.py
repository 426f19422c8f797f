"""The progress bar of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trialyard._cli.output import plain
from trialyard._cli.tally import Tally


@contextmanager
def progress_bar(title: str, trials: int, tally: Tally) -> Iterator[Callable[[], None]]:
    """Follows the tally on stderr, from a thread. Gives a function that takes the bar away."""
    from rich.console import Console
    from rich.live import Live
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        SpinnerColumn,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    progress = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("trials"),
        TimeElapsedColumn(),
        TextColumn("left"),
        TimeRemainingColumn(),
        TextColumn("{task.fields[failed]}", style="red"),
        console=console,
    )
    task = progress.add_task(plain(title), total=trials, failed="")

    def current() -> Progress:
        failed = f"{tally.failed:,} failed" if tally.failed else ""
        progress.update(task, completed=tally.trials, failed=failed)
        return progress

    with Live(
        console=console,
        get_renderable=current,
        refresh_per_second=8,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as live:
        yield live.stop
