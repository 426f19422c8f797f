"""What `run` and `run --tag` print at the end."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from trialyard._base.errors import StoreError
from trialyard._base.faults import FaultCode
from trialyard._base.figures import counted, figure, money
from trialyard._cli import output
from trialyard._cli.project_option import project_flags, store_flags
from trialyard._cli.runs.reproducer import Reproducer
from trialyard._cli.runs.tally import Tally
from trialyard._eval.benchmarks import benchmark_result
from trialyard._eval.reports.coaching import coaching_note, stored_coaching_notes
from trialyard._run.runner import Runner
from trialyard._run.schedules import Results, Schedule
from trialyard._run.spending import Spending
from trialyard._store.reader import Store
from trialyard._store.results import Keyed, TrialResult, totals_of

_LOCKOUTS = {
    FaultCode.BALANCE_SPENT: "A model's balance is spent, so no more trials started. Add credit.",
    FaultCode.KEY_REFUSED: "A model's key was refused, so no more trials started. Correct it.",
}


def trial_json(result: TrialResult) -> dict[str, Any]:
    """A trial's entry in `--json`, with its tokens and cost if it had a model."""
    if not (totals := totals_of(result)):
        return result.to_json()
    spending = Spending()
    spending.add(totals)
    return result.to_json() | spending.to_json()


def _unstored_flags() -> list[str]:
    """This command's flags for how trials are played, which the store does not keep."""
    given = click.get_current_context().params
    names = ("parallel", "workers", "ray", "retries")
    return [word for name in names if given.get(name) for word in (f"--{name}", str(given[name]))]


def _coaching_notes(runner: Runner, schedule: Schedule) -> list[str]:
    """Say which seats were coached. Only a record tells how many actions a coach chose."""
    if runner.url:  # its scenarios are not known here
        seats = [seat for arm in schedule.arms for seat in arm.coaches]
    else:
        plans = map(runner.planner.plan, schedule.arms)
        seats = [coach.seat for plan in plans for coach in plan.spec.coaches]
    if seats and runner.store:
        with suppress(StoreError), Store(runner.store) as store:
            return stored_coaching_notes(store, [schedule.id])
    return [coaching_note(seat) for seat in dict.fromkeys(seats)]


class Summary:
    """The summary of a plain run. It keeps no results, unless it is to print JSON."""

    _keeps_results = False

    def __init__(self, runner: Runner, schedule: Schedule, as_json: bool) -> None:
        self.schedule = schedule
        self.as_json = as_json
        self.tally = Tally()
        self._runner = runner
        self._recorded = recorded = bool(runner.store)
        self._project = project_flags()
        self._store = store_flags(runner.named_store)
        self._unstored = _unstored_flags()
        self._results: Results = {}
        self._reproducer = Reproducer(schedule, [*self._project, *self._store], recorded=recorded)

    def add(self, batch: list[Keyed]) -> None:
        self.tally.add([result for _, result in batch])
        self._reproducer.add(batch)
        self._keep(batch)

    def show(self, seconds: float, lockout: FaultCode | None = None) -> None:
        tally, schedule = self.tally, self.schedule
        tally.show_problems()
        if lockout:
            output.note(_LOCKOUTS[lockout], "red")
        else:
            self._reproducer.show()
        is_unfinished = bool(tally.trials != schedule.total or tally.stopped or lockout)
        if self.as_json:
            self._show_json(seconds)
            self._show_coaching(output.note)
            if self._recorded and is_unfinished and (lockout or self._is_at_max_cost):
                self._show_resuming(output.note)
            return
        if tally.trials:
            self._show_tables()
            self._show_coaching(output.say)
            output.say()
        done = "" if tally.trials == schedule.total else f"{tally.trials:,} of "
        origin = f"Repeat with --seed {schedule.seeds.start}"
        if parent := schedule.spec.options.parent:
            origin = f"Forked from {parent.result.id} at tick {parent.at}"
        output.say(
            f"{done}{counted(schedule.total, 'trial')}, {counted(tally.ticks, 'tick')} "
            f"in {seconds:,.2f} s. {origin}"
        )
        self._show_spending()
        if self._recorded:
            self._show_next_steps(is_unfinished)

    @property
    def _is_at_max_cost(self) -> bool:
        return self.schedule.spending.has_reached(self.schedule.spec.max_cost)

    def _show_coaching(self, say: Callable[[str], None]) -> None:
        for note in _coaching_notes(self._runner, self.schedule) if self.tally.trials else ():
            say(note)

    def _show_spending(self) -> None:
        spent = self.schedule.spending
        if spent:
            cost = "" if spent.cost is None else f", at a cost of {money(spent.cost)}"
            output.say(
                f"Models used {counted(spent.prompt + spent.completion, 'token')} "
                f"({spent.prompt:,} prompt, {spent.completion:,} completion){cost}."
                + (" Some had no price." if cost and spent.unpriced else "")
            )
        if self.schedule.spec.max_cost and self.tally.trials and spent.cost is None:
            output.note("--max-cost had no effect, since no seat reported a cost.", "yellow")

    def _show_resuming(self, say: Callable[[str], None]) -> None:
        if self.schedule.spec.options.parent:
            return
        say(f"Play the rest with: {self._resume_command()}")
        if self._is_at_max_cost:
            say("That has no limit. To keep one, add a higher --max-cost: it is for the whole run.")

    def _keep(self, batch: list[Keyed]) -> None:
        if self.as_json or self._keeps_results:
            self._results.update(batch)

    def _show_next_steps(self, is_unfinished: bool) -> None:
        if is_unfinished:
            self._show_resuming(output.say)
        words = shlex.join(["--run", self.schedule.id, *(self._store or self._project)])
        output.say(f"Recorded. See them with: trialyard trials list {words}")

    def _resume_command(self) -> str:
        command = "tournament" if self.schedule.spec.kind == "tournament" else "run"
        words = [command, "--resume", self.schedule.id, *self._store, *self._project]
        words += self._unstored
        if (limit := self.schedule.spec.max_cost) and not self._is_at_max_cost:
            words += ["--max-cost", f"{limit:.15g}"]
        return f"trialyard {shlex.join(words)}"

    def _show_json(self, seconds: float) -> None:
        output.say_json(self._document(seconds) | self.schedule.spending.to_json())

    def _document(self, seconds: float) -> dict[str, Any]:
        entries = [trial_json(self._results[index]) for index in sorted(self._results)]
        return {"trials": entries, "ticks": self.tally.ticks, "seconds": seconds}

    def _show_tables(self) -> None:
        self.tally.show_tables()


class BenchmarkSummary(Summary):
    """The summary of `run --tag`: a score for each scenario and actor."""

    _keeps_results = True

    def _document(self, seconds: float) -> dict[str, Any]:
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
