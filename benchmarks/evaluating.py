"""An evaluation of many tasks that is killed, resumed and reported: its memory and its counts."""

import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import DUEL, TRIALYARD, Table, peak_megabytes

from trialyard import TrialyardError, records

FEW, MANY = 10_000, 100_000
VARIANTS = "max_ticks=1,2"


def measure(table: Table, repeats: int) -> None:
    """Peaks hardly vary, so each is measured once."""
    with tempfile.TemporaryDirectory() as folder:
        few, many = (_peaks(Path(folder), tasks) for tasks in (FEW, MANY))
    for name in few:
        measured, yardstick = f"{many[name]:.0f} MB", f"{FEW:,} tasks: {few[name]:.0f} MB"
        ratio = many[name] / few[name]
        table.add(
            f"Peak memory of {name}, {MANY:,} tasks", measured, yardstick, ratio, 1.2, most=True
        )


def _peaks(folder: Path, tasks: int) -> dict[str, float]:
    file, store = folder / f"{tasks}.jsonl", folder / f"{tasks}.db"
    rows = ({"id": f"task-{number}", "ticks": 2 + number} for number in range(tasks))
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    flags = [f"--tasks={file}", f"--vary={VARIANTS}", f"--store={store}", "--parallel=64"]
    peaks = {"a run": _peak_until_killed(["run", *flags], store, trials=tasks)}
    peaks["resuming"] = peak_megabytes("run", *flags, "--resume")
    peaks["report"] = peak_megabytes("report", f"--store={store}")
    _check_counts(store, tasks)
    return peaks


def _peak_until_killed(words: list[str], store: Path, trials: int) -> float:
    with subprocess.Popen([*TRIALYARD, *words], cwd=DUEL, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and _count(store) < trials:
            time.sleep(0.5)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def _count(store: Path) -> int:
    with suppress(TrialyardError), records.open(store) as opened:  # it may not be there yet
        return opened.count()
    return 0


def _check_counts(store: Path, tasks: int) -> None:
    report = json.loads(
        subprocess.check_output([*TRIALYARD, "report", "--json", f"--store={store}"])
    )
    assert {(each["tasks"], each["trials"]) for each in report["groups"]} == {(tasks, tasks)}
    with records.open(store) as opened:
        ended = (each for each in opened.trials() if each.outcome != "interrupted")
        plays = Counter((each.task, each.sample, str(each.variant)) for each in ended)
    assert (len(plays), set(plays.values())) == (2 * tasks, {1})
