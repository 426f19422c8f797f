"""What a run with tasks, samples or variants prints at the end: its report."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from trialyard._base.errors import StoreError
from trialyard._base.scratch import Scratch
from trialyard._cli import output
from trialyard._cli.report_tables import show_report
from trialyard._cli.runs.summaries import Summary, trial_json
from trialyard._eval.reports.report import Report
from trialyard._eval.reports.sheet import ScoreSheet
from trialyard._eval.reports.stored import stored_report
from trialyard._run.runner import Runner
from trialyard._run.schedules import Schedule
from trialyard._run.tasks.variants import variants_of
from trialyard._store.reader import Store
from trialyard._store.results import Keyed


class EvaluationSummary(Summary):
    """The summary of an evaluation. Results wait on disk, since there may be very many."""

    def __init__(self, runner: Runner, schedule: Schedule, as_json: bool) -> None:
        super().__init__(runner, schedule, as_json)
        self._can_retry = False
        self._source: Path | ScoreSheet = runner.store or _score_sheet(schedule, runner)
        """What the report is made from: the store, or else the results as they come."""
        self._entries = Scratch("entries (key INTEGER PRIMARY KEY, entry)")

    def _keep(self, batch: list[Keyed]) -> None:
        if isinstance(self._source, ScoreSheet):
            self._source.add(result for _, result in batch)
        if self.as_json:
            rows = [(key, json.dumps(trial_json(result))) for key, result in batch]
            self._entries.write("INSERT INTO entries VALUES (?, ?)", rows)

    def _show_json(self, seconds: float) -> None:
        report = self._report()
        head = {"run": self.schedule.id, "ticks": self.tally.ticks, "seconds": seconds}
        head |= self.schedule.spending.to_json()
        rows = self._entries.read("SELECT entry FROM entries ORDER BY key")
        entries = (json.loads(entry) for (entry,) in rows)
        output.say_json_stream(head | {"report": report and report.to_json()}, "trials", entries)

    def _show_tables(self) -> None:
        if report := self._report():
            show_report(report, self._store or self._project if self._recorded else None)
            self._can_retry = any(each.failed or each.unscored for each in report.groups)

    def _show_coaching(self, say: Callable[[str], None]) -> None:
        if not self._recorded:  # a stored report says so itself
            super()._show_coaching(say)

    def _show_next_steps(self, is_unfinished: bool) -> None:
        super()._show_next_steps(is_unfinished)
        if self._can_retry:
            command = self._resume_command()
            output.say(f"Play failed and unscored trials again with: {command} --retry-failed")

    def _report(self) -> Report | None:
        """None if there are no results, or if the store is lost, as the run's error will say."""
        if not self.tally.trials:
            return None
        if isinstance(self._source, ScoreSheet):
            return self._source.report()
        with suppress(StoreError), Store(self._source) as store:
            return stored_report(store, [self.schedule.id])
        return None


def _score_sheet(schedule: Schedule, runner: Runner) -> ScoreSheet:
    planned = () if runner.url else map(runner.planner.plan, schedule.arms)
    return ScoreSheet(
        schedule.id,
        variants_of(schedule.spec.vary),
        [plan.spec.teams for plan in planned],
        samples=schedule.samples,
        tasks=len(schedule.seeds),
    )
