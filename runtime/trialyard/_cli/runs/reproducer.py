"""The command that takes a failed trial to the debugger, or plays it again."""

import json
import shlex

from trialyard._cli import output
from trialyard._core.frozen_texts import SEEDS_ITSELF
from trialyard._project import Text
from trialyard._project.secret_settings import masked_setting
from trialyard._run.options import TrialOptions
from trialyard._run.schedules import Schedule
from trialyard._store.results import Keyed, TrialResult


class Reproducer:
    """Prints the command that repeats the first failure of a run."""

    def __init__(self, schedule: Schedule, places: list[str], *, recorded: bool) -> None:
        """`places` are the flags that name the project and the store."""
        self._schedule = schedule
        self._recorded = recorded
        self._last_seed = 0
        self._first: tuple[int, TrialResult, TrialOptions] | None = None
        self._places = places if recorded else [*places, "--no-record"]

    def add(self, batch: list[Keyed]) -> None:
        self._last_seed = max([self._last_seed] + [result.seed for _, result in batch])
        for key, result in batch:
            if not result.error or SEEDS_ITSELF.text in result.warnings:  # those cannot play alone
                continue
            options = self._schedule.arm_of(key)
            if not options.debug and (not self._first or key < self._first[0]):
                self._first = key, result, options

    def show(self) -> None:
        if self._first is None:
            return
        _, result, options = self._first
        error = result.error
        assert error is not None
        scenario = [result.scenario] if result.scenario else []
        # A fork would run a lost participant here, and the debugger would wait for a late one.
        if self._recorded and error.kind != "connection":
            words = ["--from", result.id, "--at", str(max(result.ticks, error.tick))]
        elif self._schedule.tasks or result.sample:  # no command plays just that one
            return
        else:
            words = [*scenario, "--seed", str(result.seed), *_changes(options)]
        debug = ["--pdb"] if error.kind == "code" and error.traceback else []
        output.note(f"To {'debug' if debug else 'repeat'} the first failure:")
        self._show_command(words, debug)
        if (width := self._schedule.spec.vector) and not self._schedule.tasks:
            # A call fails all its trials, so the cause may be another seed, or the width itself.
            first = self._schedule.seeds.start
            seeds = ["--seed", str(first), "--trials", str(self._last_seed - first + 1)]
            seeds += ["--samples", str(result.sample + 1)] if result.sample else []
            output.note("If that trial does not fail alone, play it in its vector again:")
            self._show_command([*scenario, *seeds, "--vector", str(width), *_changes(options)], [])

    def _show_command(self, words: list[str], debug: list[str]) -> None:
        output.note(f"  trialyard run {shlex.join([*words, *self._places, *debug])}\n")


def _changes(options: TrialOptions) -> list[str]:
    flags = [("--actor", f"{target}={each}") for target, each in options.actors.items()]
    flags += [("--coach", f"{target}={each}") for target, each in options.coaches.items()]
    settings = [(path, masked_setting(path, value)) for path, value in options.settings]
    flags += [("--set", f"{path}={_text(value)}") for path, value in settings]
    if options.environment:
        flags.append(("--environment", str(options.environment)))
    if options.max_ticks is not None:
        flags.append(("--max-ticks", str(options.max_ticks)))
    if options.parent:
        flags += [("--from", options.parent.result.id), ("--at", str(options.parent.at))]
    return [word for flag in flags for word in flag]


def _text(value: object) -> str:
    return value if isinstance(value, Text) else json.dumps(value)
