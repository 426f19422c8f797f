"""A report in words and tables, which the terminal, `str` and the HTML page all show."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from trialyard._base.figures import counted, figure, money
from trialyard._eval.reports.figures import Comparison, Figures, Group, Variant

_MOST_KS = 5
_MANY_COMPARISONS = 5
_MOST_TASK_TABLES = 3
_NAMING_PATHS = ("implementation", "run", "scenario", "pairing")


class Grid(NamedTuple):
    """A table of text. A column whose heading starts with `>` holds numbers."""

    headings: list[str]
    rows: list[list[str]]


class Wording:
    """The parts of one report's text. `flags` lead a printed command to the same store."""

    def __init__(self, report: Figures, flags: Sequence[str] | None = ()) -> None:
        self.report = report
        self._flags = flags
        self._paths = list(dict.fromkeys(path for each in report.groups for path in each.variant))
        self._several_actors = len({each.actor for each in report.groups}) > 1
        self.measure = "return" if report.score is None else f'"{report.score}" score'

    def blocks(self) -> Iterator[str | Grid]:
        """The whole report, as paragraphs and tables."""
        yield self.title()
        if runs := self.runs():
            yield runs
        if self.report.groups:
            yield from filter(None, [self.means(), self.passes(), self.parts(), self.spending()])
        if remarks := self.remarks():
            yield "\n".join(remarks)
        if self.report.comparisons:
            yield self.differences()
        for comparison in self.widest_comparisons():
            yield f"{self.tasks_heading(comparison)}:"
            yield self.tasks(comparison)
            if commands := self.listings(comparison):
                yield "\n".join(f"See their trials with: {each}" for each in commands)
        if self.report.comparisons:  # last, where a terminal leaves the eye
            yield "\n".join([*map(self.verdict, self.report.comparisons), *self.cautions()])

    def title(self) -> str:
        report = self.report
        runs = f"Run{'s' * (len(report.runs) > 1)} {', '.join(report.runs)}"
        if not report.groups:
            return f"{runs}: no trial has ended."
        varied = f" by {' and '.join(self._paths)}" if self._paths else ""
        return f"{runs}: mean {self.measure}{varied}. Each task has the same weight."

    def runs(self) -> Grid | None:
        """How several runs differ."""
        if not (differences := self.report.run_differences):
            return None
        rows = [
            [
                path,
                *(
                    "-" if (it := run[path]) is None else _value_text(it)
                    for run in differences.values()
                ),
            ]
            for path in differences[self.report.runs[0]]
        ]
        return Grid(["The runs differ in", *differences], rows)

    def name(self, variant: Variant) -> str:
        """A variant's values, each with the end of its path unless it speaks for itself."""
        words = []
        for path, value in variant.items():
            short = self._short(path)
            is_plain = isinstance(value, str) and (len(self._paths) == 1 or short in _NAMING_PATHS)
            words.append(f"{short}=" * (not is_plain) + _value_text(value))
            if path == "run" and (players := self._players(value)):
                words[-1] += f" ({players})"
        return ", ".join(words)

    def label(self, group: Group | Comparison) -> str:
        """The least that tells a group from the others."""
        if not group.variant:
            return group.actor
        return self.name(group.variant) + (f" · {group.actor}" if self._several_actors else "")

    def means(self) -> Grid:
        groups = self.report.groups
        counts = ["tasks", "trials"]
        counts += [n for n in ("failed", "unscored", "fallbacks") if _any(groups, n)]
        is_only_k = len(self.ks()) == 1  # or else `passes` has it
        return self._grid(
            ["Mean", "95% interval", *["pass@1"] * is_only_k, *map(str.capitalize, counts)],
            [
                [_figure(each.mean), _span(each.interval)]
                + [_share(each.pass_at["1"])] * is_only_k
                + [f"{getattr(each, name):,}" for name in counts]
                for each in groups
            ],
        )

    def passes(self) -> Grid | None:
        if len(ks := self.ks()) == 1:
            return None
        return self._grid(
            [f"pass@{k}" for k in ks],
            [[_share(each.pass_at.get(str(k))) for k in ks] for each in self.report.groups],
        )

    def ks(self) -> list[int]:
        """Every k, or if there are many, 1, 2, 4, 8... thinned out, and the last."""
        most = max(len(each.pass_at) for each in self.report.groups)
        if most <= _MOST_KS:
            return list(range(1, most + 1))
        powers = [2**power for power in range((most - 1).bit_length())]
        return [*powers[:: -(-len(powers) // _MOST_KS)], most]

    def parts(self) -> Grid | None:
        names = sorted({name for each in self.report.groups for name in each.parts})
        rows = [[_figure(each.parts.get(name)) for name in names] for each in self.report.groups]
        return self._grid([f"Part: {name}" for name in names], rows) if names else None

    def spending(self) -> Grid | None:
        groups = self.report.groups
        if not (_any(groups, "tokens") or _any(groups, "cost")):
            return None
        return self._grid(
            ["Prompt tokens", "Completion tokens", "Cost"],
            [
                [f"{each.prompt_tokens:,}", f"{each.completion_tokens:,}", money(each.cost)]
                for each in groups
            ],
        )

    def differences(self) -> Grid:
        figures = [">Difference", ">95% interval", ">Tasks", ">Higher", ">Lower"]
        return Grid(
            [self._variant_heading(), "Actor", *figures],
            [
                [self.name(each.variant), each.actor, signed(each.difference)]
                + [_span(each.interval)]
                + [f"{count:,}" for count in (each.tasks, each.higher, each.lower)]
                for each in self.report.comparisons
            ],
        )

    def verdict(self, comparison: Comparison) -> str:
        """Whether the difference is beyond chance, in a sentence or two."""
        variant, baseline = map(self._subject, (comparison.variant, comparison.baseline))
        lead = f"For {comparison.actor}, " if self._several_actors else ""
        tasks, difference = counted(comparison.tasks, "task"), comparison.difference
        if not comparison.tasks:
            return f"{lead}{variant} and {baseline} have no scored task in common."
        if difference is None:
            return f"{lead}{variant} and {baseline} have scores too large to compare."
        left_out = ""
        if unpaired := comparison.unpaired:
            left_out = (
                f" This leaves out {unpaired:,} of {comparison.tasks + unpaired:,} tasks, for lack "
                "of a score on one side or both."
            )
        if not (comparison.higher or comparison.lower):
            every = "all " * (comparison.tasks > 1 and not comparison.unpaired)
            return f"{lead}{variant} scores the same as {baseline} on {every}{tasks}.{left_out}"
        side = "higher" if difference > 0 else "lower"
        finding = f"scores {figure(abs(difference))} {side} than {baseline} on {tasks}"
        if not difference:
            finding = f"has the same mean as {baseline} on {tasks}"
        low, high = comparison.interval or (1.0, 1.0)
        if comparison.beyond_chance:
            judgement = "That is beyond chance."
        elif comparison.rests_on_fallbacks:
            judgement = "That does not show that it is better."
        elif low <= 0 <= high:
            judgement = "That could be chance."
        else:
            judgement = "That is too few tasks to rule out chance."
        return (
            f"{lead}{variant} {finding}. {judgement}{self._fallback_caveat(comparison)}{left_out}"
        )

    def warnings(self) -> Iterator[str]:
        """Where a figure would mislead one who reads only the figures."""
        for each in self.report.comparisons:
            if each.rests_on_fallbacks:
                leader, other = each.groups[:: -1 if (each.difference or 0) < 0 else 1]
                yield (
                    f"The lead of {self.label(leader)} over {self.label(other)} rests on what its "
                    "fallback actions earned, so it is not called beyond chance."
                )
        for group in self.report.groups:
            if (count := group._details.without_usage) and not group._details.members:
                yield (
                    f"The server of {self.label(group)} sent no token counts in "
                    f"{counted(count, 'trial')}, whose tokens and cost are unknown and left out."
                )

    def cautions(self) -> list[str]:
        variants = {self.name(each.variant) for each in self.report.comparisons}
        if len(variants) < _MANY_COMPARISONS:
            return []
        return ["Each is judged by itself: 1 in 20 with no real difference seems beyond chance."]

    def remarks(self) -> list[str]:
        """What the figures leave out, and what they mean."""
        report, groups = self.report, self.report.groups
        remarks = []
        if groups:
            remarks.append(f"A pass is a {self.measure} of at least {report.threshold:g}.")
        if any(0 < count < each.tasks for each in groups for count in each._details.pass_tasks):
            remarks.append("pass@k leaves out the tasks that have fewer than k scores.")
        if _any(groups, "failed"):
            remarks.append("A failed trial is no score, so the means leave it out.")
            remarks += [f"See the failures with: {each}" for each in self._failure_listings()]
        if faults := any(each._details.server_faults for each in groups):
            remarks.append("A trial is unscored if a model fell back through its server's fault.")
        if any(each.unscored > each._details.server_faults for each in groups):
            lacking = "its return is not finite"
            if report.score is not None:
                lacking = (
                    f'it has no note "{report.score}" with a number for that actor: the scorer '
                    "failed on it, gave the actor no score, or has not seen it yet"
                )
            remarks.append(f"A trial is {'also ' * faults}unscored if {lacking}.")
        if _any(groups, "fallbacks"):
            remarks.append(
                "Where a model fell back after its own bad answers, the trial stays in the means "
                "with all that it earned. It is never a pass, and cannot make a lead beyond chance."
            )
        if any(each.cost is not None and each._details.unpriced_tokens for each in groups):
            remarks.append("Some tokens had no price, and the cost leaves them out.")
        if any(each.tasks == 1 for each in groups):
            remarks.append("An interval needs two tasks or more.")
        if report.unplayed:
            verb = "is" if report.unplayed == 1 else "are"
            remarks.append(f"{counted(report.unplayed, 'trial')} {verb} still to play.")
        return remarks

    def widest_comparisons(self) -> list[Comparison]:
        """The few whose tasks are named: the largest, of the varied seats if there are any."""
        differing = [each for each in self.report.comparisons if each.differ_most]
        varied = {path.split(".")[1] for path in self._paths if path.startswith("actors.")}
        differing = [each for each in differing if each.actor in varied] or differing
        return sorted(differing, key=lambda each: -abs(each.difference or 0))[:_MOST_TASK_TABLES]

    def tasks_heading(self, comparison: Comparison) -> str:
        scope = f" for {self.label(comparison)}" if len(self.report.comparisons) > 1 else ""
        return f"The tasks that differ most{scope}"

    def tasks(self, comparison: Comparison) -> Grid:
        names = self.name(comparison.baseline), self.name(comparison.variant)
        return Grid(
            ["Task", *(f">{name}" for name in names), ">Difference"],
            [
                [task, figure(baseline), figure(mean), signed(mean - baseline)]
                for task, mean, baseline in comparison.differ_most
            ],
        )

    def listings(self, comparison: Comparison) -> list[str]:
        """The commands that list the trials of the task that differs most."""
        if self._flags is None:
            return []
        task = comparison.differ_most[0].task
        runs = dict.fromkeys(each._details.run for each in reversed(comparison.groups))
        return [self.command("trials", "list", "--run", run, "--task", task) for run in runs]

    def command(self, *words: str) -> str:
        return shlex.join(["trialyard", *words, *(self._flags or ())])

    def _players(self, run: str) -> str:
        """The implementations that tell a run from the others."""
        own = self.report.run_differences.get(run, {})
        names = (value for path, value in own.items() if path.endswith(".implementation"))
        return ", ".join(dict.fromkeys(each for each in names if isinstance(each, str)))

    def _subject(self, variant: Variant) -> str:
        return f"({self.name(variant)})" if len(variant) > 1 else self.name(variant)

    def _failure_listings(self) -> list[str]:
        groups = () if self._flags is None else self.report.groups
        runs = dict.fromkeys(each._details.run for each in groups if each.failed)
        return [self.command("trials", "list", "--run", it, "--outcome", "failed") for it in runs]

    def _fallback_caveat(self, comparison: Comparison) -> str:
        leader = comparison.groups[(comparison.difference or 0) < 0]
        if not (comparison.difference and leader.fallbacks):
            return ""
        trials = counted(leader.fallbacks, "trial")
        fact = f"{self._subject(leader.variant)} fell back in {trials}"
        if comparison.beyond_chance:
            return f" It holds without what fallback actions earned, though {fact}."
        if comparison.rests_on_fallbacks:
            return f" The lead rests on what fallback actions earned: {fact}. Compare pass@1."
        return f" Also, {fact}, and what a fallback earns is not its own: compare pass@1."

    def _grid(self, headings: list[str], rows: list[list[str]]) -> Grid:
        names = [
            [self.name(each.variant)] * bool(self._paths)
            + [f"{each.actor} (team)" if each._details.members else each.actor]
            for each in self.report.groups
        ]
        return Grid(
            [self._variant_heading()] * bool(self._paths)
            + ["Actor", *(f">{each}" for each in headings)],
            [name + row for name, row in zip(names, rows, strict=True)],
        )

    def _variant_heading(self) -> str:
        is_own_key = self._paths in (["run"], ["scenario"], ["pairing"])
        return self._paths[0].capitalize() if is_own_key else "Variant"

    def _short(self, path: str) -> str:
        endings = Counter(each.rpartition(".")[2] for each in self._paths)
        ending = path.rpartition(".")[2]
        return ending if endings[ending] == 1 else path.removeprefix("actors.")


def as_text(report: Figures) -> str:
    blocks = chain(Wording(report).blocks(), report.warnings)
    return "\n\n".join(each if isinstance(each, str) else _aligned(each) for each in blocks)


def _aligned(grid: Grid) -> str:
    lines = [[each.removeprefix(">") for each in grid.headings], *grid.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if each.startswith(">") else str.ljust for each in grid.headings]
    return "\n".join(
        "   ".join(pad(cell, n) for pad, cell, n in zip(pads, line, widths, strict=True)).rstrip()
        for line in lines
    )


def _any(groups: Sequence[Group], figure_name: str) -> bool:
    return any(getattr(each, figure_name) for each in groups)


def _value_text(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _figure(value: float | None) -> str:
    return "-" if value is None else figure(value)


def signed(value: float | None) -> str:
    return "+" * (value is not None and value > 0) + _figure(value)


def _span(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(figure, interval)) if interval else "-"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"
