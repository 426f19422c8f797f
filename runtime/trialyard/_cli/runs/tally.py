"""Sums up the results of any number of trials, in constant memory."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from trialyard._base.figures import counted, figure, without_numbers
from trialyard._cli import output
from trialyard._core.outcomes import Failure, Outcome
from trialyard._eval.statistics import RunningMean
from trialyard._store.results import TrialResult, totals_of
from trialyard._store.scores.counting import Exclusion, exclusion_of

_KINDS_SHOWN = 20


def failure_text(failure: Failure) -> str:
    return f"{failure}\n{failure.traceback}".rstrip()


@dataclass(slots=True)
class _SimilarTexts:
    """Texts that differ only in their numbers: the first of them, and how many came."""

    text: str
    seed: int
    count: int = 0


class Repeats:
    """Counts texts that are alike but for their numbers, such as ticks."""

    def __init__(self, most_kinds: int) -> None:
        self.kinds: dict[str, _SimilarTexts] = {}
        self.others = 0
        self._most_kinds = most_kinds

    def add(self, text: str, seed: int, gist: str = "") -> int:
        """Count a text, and return how many like it have come. Past the limit, that is 1.

        If it has a `gist`, only that is compared.
        """
        key = without_numbers(gist or text)
        if key not in self.kinds and len(self.kinds) >= self._most_kinds:
            self.others += 1
            return 1
        kind = self.kinds.setdefault(key, _SimilarTexts(text, seed))
        kind.count += 1
        if seed < kind.seed:
            kind.text, kind.seed = text, seed
        return kind.count

    def show(self, noun: str, colour: str) -> None:
        for kind in sorted(self.kinds.values(), key=lambda kind: -kind.count):
            first = "with" if kind.count == 1 else "like this, the first with"
            output.note(f"{counted(kind.count, noun)} {first} seed {kind.seed}:", colour)
            output.note(f"{kind.text}\n")
        if self.others:
            output.note(f"And {counted(self.others, noun)} of other kinds.\n", colour)


class _Returns:
    """The running mean, spread and range of one actor's or team's returns."""

    def __init__(self) -> None:
        self._running = RunningMean()
        self._lowest, self._highest = math.inf, -math.inf

    def add(self, values: list[float]) -> None:
        for value in values:
            self._running.add(value)
        self._lowest, self._highest = min(self._lowest, *values), max(self._highest, *values)

    def cells(self) -> list[str]:
        mean, stderr = self._running.mean, self._running.stderr
        deviation = None if stderr is None else stderr * math.sqrt(self._running.count)
        figures = mean, deviation, self._lowest, self._highest
        return ["-" if each is None else figure(each) for each in figures]


class Tally:
    """The totals of a run: outcomes, returns, failures and warnings."""

    def __init__(self) -> None:
        self.trials = 0
        self.ticks = 0
        self.unscored = 0
        """The trials in which a model fell back through its server's fault."""
        self._outcomes: Counter[Outcome | None] = Counter()
        self._returns: defaultdict[str, _Returns] = defaultdict(_Returns)
        self._team_returns: defaultdict[str, _Returns] = defaultdict(_Returns)
        self._failures = Repeats(_KINDS_SHOWN)
        self._warnings = Repeats(_KINDS_SHOWN)

    @property
    def failed(self) -> int:
        return self._outcomes[Outcome.FAILED]

    @property
    def stopped(self) -> int:
        return self._outcomes[Outcome.STOPPED]

    def add(self, results: list[TrialResult]) -> None:
        self.trials += len(results)
        self.ticks += sum([result.ticks for result in results])
        self._outcomes.update([result.outcome for result in results])
        by_actor: defaultdict[str, list[float]] = defaultdict(list)
        by_team: defaultdict[str, list[float]] = defaultdict(list)
        for result in results:
            for warning in result.warnings:
                self._warnings.add(warning, result.seed)
            if result.outcome == "failed":
                text = failure_text(result.error) if result.error else result.reason
                # Without a traceback, later lines are details, such as what a model answered.
                has_traceback = result.error and result.error.traceback
                gist = "" if has_traceback else text.partition("\n")[0]
                self._failures.add(text, result.seed, gist)
            elif totals_of(result) and exclusion_of(result) is Exclusion.SERVER_FAULT:
                self.unscored += 1
            else:
                for actor, value in result.returns.items():
                    by_actor[actor].append(value)
                if result.team_returns:
                    for team, value in result.team_returns.items():
                        by_team[team].append(value)
        for actor, values in by_actor.items():
            self._returns[actor].add(values)
        for team, values in by_team.items():
            self._team_returns[team].add(values)

    def show_problems(self) -> None:
        self._warnings.show("warning", "yellow")
        self._failures.show("failure", "red")
        if self.unscored:
            trials = f"{counted(self.unscored, 'trial')} {Exclusion.SERVER_FAULT.value}"
            output.note(f"Unscored, and in no mean or rating: {trials}.\n", "yellow")

    def show_tables(self) -> None:
        counts = [(each, self._outcomes[each]) for each in Outcome if self._outcomes[each]]
        output.say_table(
            ["Outcome", ">Trials", ">Share"],
            [(each.value, f"{count:,}", f"{count / self.trials:.1%}") for each, count in counts],
        )
        if self._returns:
            columns = 5 if self.trials - self.failed - self.unscored > 1 else 2
            for heading, rows in ("Actor", self._returns), ("Team", self._team_returns):
                if rows:
                    output.say()
                    output.say_table(
                        [heading, ">Mean return", ">Std dev", ">Min", ">Max"][:columns],
                        [[name, *returns.cells()][:columns] for name, returns in rows.items()],
                    )
            if self.stopped:
                output.say(f"Returns include {counted(self.stopped, 'stopped trial')}.")
            if self.failed:
                output.say(f"Returns leave out {counted(self.failed, 'failed trial')}.")
        if self.unscored:
            output.say(f"Returns leave out {counted(self.unscored, 'unscored trial')}.")
