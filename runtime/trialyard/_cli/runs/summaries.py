"""What `run` and `run --tag` print at the end."""

import shlex
from pathlib import Path

from trialyard._base.figures import counted, figure
from trialyard._cli import output
from trialyard._cli.project_option import project_path
from trialyard._cli.runs.reproducer import Reproducer
from trialyard._cli.runs.tally import Tally
from trialyard._eval.benchmarks import benchmark_result
from trialyard._run.schedules import Results, Schedule
from trialyard._store.results import Keyed


class Summary:
    """The summary of a plain run. It keeps no results, unless it is to print JSON."""

    _keeps_results = False

    def __init__(
        self, schedule: Schedule, as_json: bool, *, recorded: bool, store: Path | None
    ) -> None:
        self.schedule = schedule
        self.as_json = as_json
        self.tally = Tally()
        self._recorded = recorded
        self._project = ["--project", path] if (path := project_path()) else []
        self._store = ["--store", str(store)] if store else []
        self._results: Results = {}
        self._reproducer = Reproducer(schedule, [*self._project, *self._store], recorded=recorded)

    def add(self, batch: list[Keyed]) -> None:
        self.tally.add([result for _, result in batch])
        self._reproducer.add(batch)
        self._keep(batch)

    def show(self, seconds: float) -> None:
        tally, schedule = self.tally, self.schedule
        tally.show_problems()
        self._reproducer.show()
        if self.as_json:
            self._show_json(seconds)
            return
        if tally.trials:
            self._show_tables()
            output.say()
        done = "" if tally.trials == schedule.total else f"{tally.trials:,} of "
        origin = f"Repeat with --seed {schedule.seeds.start}"
        if parent := schedule.spec.options.parent:
            origin = f"Forked from {parent.result.id} at tick {parent.at}"
        output.say(
            f"{done}{counted(schedule.total, 'trial')}, {counted(tally.ticks, 'tick')} "
            f"in {seconds:,.2f} s. {origin}"
        )
        if self._recorded:
            self._show_next_steps(is_unfinished=bool(done or tally.stopped))

    def _keep(self, batch: list[Keyed]) -> None:
        if self.as_json or self._keeps_results:
            self._results.update(batch)

    def _show_next_steps(self, is_unfinished: bool) -> None:
        if is_unfinished and not self.schedule.spec.options.parent:
            output.say(f"Play the rest with: {self._resume_command()}")
        words = shlex.join(["--run", self.schedule.id, *(self._store or self._project)])
        output.say(f"Recorded. See them with: trialyard trials list {words}")

    def _resume_command(self) -> str:
        command = "tournament" if self.schedule.spec.kind == "tournament" else "run"
        words = [command, "--resume", self.schedule.id, *self._store, *self._project]
        return f"trialyard {shlex.join(words)}"

    def _show_json(self, seconds: float) -> None:
        output.say_json(self._document(seconds))

    def _document(self, seconds: float) -> object:
        entries = [self._results[index].to_json() for index in sorted(self._results)]
        return {"trials": entries, "ticks": self.tally.ticks, "seconds": seconds}

    def _show_tables(self) -> None:
        self.tally.show_tables()


class BenchmarkSummary(Summary):
    """The summary of `run --tag`: a score for each scenario and actor."""

    _keeps_results = True

    def _document(self, seconds: float) -> object:
        return benchmark_result(self.schedule, self._results, seconds).to_json()

    def _show_tables(self) -> None:
        output.say_table(
            ["Scenario", "Actor", ">Mean return", ">95% interval", ">Trials", ">Failed"],
            [
                (
                    score.scenario,
                    score.actor,
                    "-" if score.mean is None else figure(score.mean),
                    " to ".join(map(figure, score.interval)) if score.interval else "-",
                    f"{score.trials:,}",
                    f"{score.failures:,}",
                )
                for score in benchmark_result(self.schedule, self._results, 0).scores
            ],
        )
        if self.tally.failed:
            output.say(f"Means leave out {counted(self.tally.failed, 'failed trial')}.")
        if len(self.schedule.seeds) == 1:
            output.say("An interval needs two trials or more: pass --trials N.")
