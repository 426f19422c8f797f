"""Diagnosis: why a trial does not repeat, found by changing one thing at a time.

The baseline is a play on a new instance, with the global generators seeded. A cause is named only
if a play that differs from the baseline in that alone gives another result. A setting is named as
the cure only after plays with it have agreed.
"""

import asyncio
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.global_generators import global_generators, global_generators_restored
from trialyard._core.ticks import Tick
from trialyard._engine.plan import adapter_of
from trialyard._hosted.libraries import PROCESS, is_remote
from trialyard._run.comparison import Difference, differences
from trialyard._run.experiments import Disturbance, Experiments
from trialyard._run.ignoring import IgnoredPaths, general_path, is_ignorable, paths_overlap

REUSED_INSTANCE = "reused_instance"
GLOBAL_GENERATOR = "global_generator"
PROCESS_STATE = "process_state"
OTHER = "other"

_NEW_INSTANCES = {"environment.reuse": False}
_OWN_PROCESS = {"environment.isolation": PROCESS}
_SIDE_DATA = re.compile(r"(info|state|action_info)\b|.*\.metadata\b")
"""What can differ without changing the play."""
_IGNORABLE = re.compile(r"info|state|action_info|(observation|messages).*\.")
"""What is worth leaving out: without a whole observation or a reward, little is compared."""
_MOST_VARYING_FIELDS = 4
_MOST_DIFFERENCES_READ = 10_000
_MOST_REPEATS = 12  # two plays that toss one coin agree half the time
_SECONDS_FOR_REPEATS = 2.0
_LEAST_SECONDS = 120.0
_MOST_PLAYS = 20
_NEITHER = "Neither an instance's earlier trials nor a global random generator is the cause"


@dataclass(slots=True)
class Diagnosis:
    """The causes of a difference, and what removes it."""

    causes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those with which the trial was seen to repeat."""
    ignore: list[str] = field(default_factory=list)
    """The fields that differ whatever is held fixed."""
    text: str = ""

    def say(self, line: str) -> None:
        self.text = f"{self.text}\n{line}".lstrip()


async def diagnose(
    experiments: Experiments, ignored: IgnoredPaths, seconds: float, recorded: str | None = None
) -> Diagnosis:
    """Find out why plays differ. It took `seconds` to see that they do.

    `recorded` is the field in which a replay differs from its record, if that is the difference.
    """
    search, limit = _Search(experiments, ignored, recorded), _LEAST_SECONDS + _MOST_PLAYS * seconds
    with global_generators_restored():
        try:
            await asyncio.wait_for(search.run(), limit)
        except TimeoutError:
            search.found.say(f"The search for a cause and its cure was ended after {limit:.0f} s.")
        except UsageError as error:
            search.found.say(f"The search for a cause and its cure could not go on. {error}")
    return search.found


class _Search:
    """One series of experiments, and what they have shown so far."""

    def __init__(
        self, experiments: Experiments, ignored: IgnoredPaths, recorded: str | None
    ) -> None:
        self.found = Diagnosis()
        self._experiments = experiments
        self._ignored = ignored
        self._recorded = recorded
        self._spec = experiments.plan.spec
        self._adapter = adapter_of(experiments.plan)
        self._is_remote = bool(self._adapter and is_remote(self._adapter.recipe))
        self._baseline: list[Tick] = []
        self._varying: list[str] = []
        """The paths that differ between plays under the same conditions."""
        self._explains_record = recorded is None or not is_ignorable(recorded)
        """Whether any play has differed in the field where the record does."""
        self._cure: dict[str, Any] = {}

    async def run(self) -> None:
        self._baseline, generators = await self._experiments.controlled(new=True)
        for _ in _repeats():
            ticks, _ = await self._experiments.controlled(new=True)
            self._note_varying(self._baseline, ticks, self._varying)
        if self._varying:
            await self._try_new_processes()
        if all(map(_SIDE_DATA.match, self._varying)):  # or else plays may differ anywhere
            await self._try_used_instance()
            for name in sorted(generators):
                await self._try_generator(name)
        if not (self.found.causes or self._varying) or not self._explains_record:
            self.found = Diagnosis(text=self._steady_text())
            return
        if self._cure:
            await self._try_cure()
        if self._recorded and self.found.causes == [REUSED_INSTANCE]:
            self.found.say("If this trial was the first on its instance, the code has changed too.")
        if self._varying:
            self._report_varying()

    # Causes

    async def _try_new_processes(self) -> None:
        if not self._adapter or self._is_remote:
            return
        cure = _NEW_INSTANCES | _OWN_PROCESS
        try:
            still_varying = await self._varying_with(cure, known=[], sought=self._varying)
        except UsageError:
            return  # then it cannot be the cure either
        if not set(self._varying) <= set(still_varying):
            self._cure |= cure
            self._varying = still_varying
            self.found.causes.append(PROCESS_STATE)
            self.found.say(
                "Cause: state outside the instance, as in a module or a class. Each new instance "
                "plays differently, unless it has a new process."
            )

    async def _try_used_instance(self) -> None:
        if not (self._adapter and self._spec.environment.reuse) or self._cure:
            return
        for warm_up in (self._experiments.seed, self._experiments.seed ^ 1):
            await self._experiments.controlled(new=True, seed=warm_up)
            ticks, _ = await self._experiments.controlled(new=False)
            if self._first_change(ticks):
                self._cure |= _NEW_INSTANCES
                self.found.causes.append(REUSED_INSTANCE)
                self.found.say(
                    "Cause: a reused instance. The environment carries state past a reset, so it "
                    "plays differently after another trial."
                )
                return

    async def _try_generator(self, name: str) -> None:
        if PROCESS_STATE in self.found.causes:
            return
        for variant in _repeats(least=4):
            disturbance = Disturbance([name], variant)
            ticks, _ = await self._experiments.controlled(new=True, disturbance=disturbance)
            if change := self._first_change(ticks):
                break
        else:
            return
        if GLOBAL_GENERATOR not in self.found.causes:
            self.found.causes.append(GLOBAL_GENERATOR)
        text = (
            f'Cause: a global random generator. "{change.participant}" draws from `{name}`, which '
            "the whole process shares."
        )
        if self._adapter and change.participant == self._spec.environment.name:
            self._cure |= _OWN_PROCESS
            self.found.say(text)
        else:
            self.found.say(f"{text} No setting cures that: draw from session.rng instead.")

    # Cures

    async def _try_cure(self) -> None:
        try:
            left = await self._varying_with(self._cure, self._varying)
            if left and self._cure == _OWN_PROCESS and self._spec.environment.reuse:
                left = await self._varying_with(self._cure | _NEW_INSTANCES, self._varying)
                if not left:
                    self._cure |= _NEW_INSTANCES
        except UsageError as error:
            self.found.say(f"The usual cure, {_shown(self._cure)}, does not work here: {error}")
            return
        if left:
            self.found.say(f"Even with {_shown(self._cure)}, two trials differ in {left[0]}.")
            return
        self.found.settings = self._cure
        again = " Record the trial again with that." if self._recorded else ""
        but = f" apart from {' and '.join(self._varying)}" if self._varying else ""
        self.found.say(f"Cure: {_shown(self._cure)}, with which the trial repeats{but}.{again}")

    async def _varying_with(
        self, settings: Mapping[str, Any], known: list[str], sought: Collection[str] = ()
    ) -> list[str]:
        """Return the paths beyond `known` that differ with these settings, in plays as in a run.

        It stops once all of `sought` have differed or, if there are none, at the first that does.
        """
        experiments, varying = self._experiments, known.copy()
        plan = await asyncio.to_thread(experiments.plan_with, settings)
        await experiments.replace_instance(plan)
        first, baseline = await experiments.play(plan)
        if first.error and len(baseline) <= 1 < len(self._baseline):  # it could not even start
            raise UsageError(first.error.message)
        for variant in _repeats(least=2):
            if variant % 2 == 0:
                await experiments.replace_instance(plan)
            disturbance = Disturbance(global_generators(), variant)
            _, ticks = await experiments.play(plan, disturbance=disturbance)
            self._note_varying(baseline, ticks, varying)
            if len(varying) > len(known) and set(sought) <= set(varying):
                break
        await experiments.replace_instance(plan)
        return varying[len(known) :]

    # Comparing

    def _differences(
        self, first: list[Tick], second: list[Tick], varying: list[str]
    ) -> Iterator[Difference]:
        ignored = IgnoredPaths([*self._ignored.paths, *filter(is_ignorable, varying)])
        return differences(self._spec, first, second, ignored)

    def _note_varying(self, first: list[Tick], second: list[Tick], varying: list[str]) -> None:
        """Add the paths that differ to `varying`, up to the first that can change the play."""
        while len(varying) < _MOST_VARYING_FIELDS and all(map(_SIDE_DATA.match, varying)):
            found = self._first(self._differences(first, second, varying))
            if found is None or (path := general_path(found.field)) in varying:
                return
            varying.append(path)

    def _first_change(self, ticks: list[Tick]) -> Difference | None:
        return self._first(self._differences(self._baseline, ticks, self._varying))

    def _first(self, found: Iterator[Difference]) -> Difference | None:
        """Return the first difference, and note whether any is where the record differs."""
        first = None
        for each in islice(found, _MOST_DIFFERENCES_READ):
            first = first or each
            if self._explains_record or paths_overlap(each.field, self._recorded or ""):
                self._explains_record = True
                break
        return first

    # Reporting

    def _report_varying(self) -> None:
        found, paths = self.found, [each for each in self._varying if _IGNORABLE.match(each)]
        where = " and ".join(self._varying)
        if self._is_remote:
            found.say(
                f"Even new instances differ in {where}, so earlier trials on one are not the cause "
                "of that. The server may use a clock or a global random generator."
            )
        else:
            found.say(f"{_NEITHER} of the difference in {where}.\n{self._advice}")
        found.causes.append(OTHER)
        found.ignore = paths
        if paths:
            flags = " ".join(f"--ignore {shlex.quote(path)}" for path in paths)
            found.say(f"If it does not matter, as with a clock, leave it out: {flags}")

    @property
    def _advice(self) -> str:
        source = "the seed that reset is given" if self._adapter else "session.rng or session.seed"
        return f"Draw only from {source}, read no clock, and keep nothing between trials."

    def _steady_text(self) -> str:
        if self._recorded is None:
            return f"The difference did not come back, so its cause is unknown. {self._advice}"
        return (
            f"{_NEITHER}: replays agree with each other in {self._recorded}. The code, or what it "
            "reads, has probably changed since the record."
        )


def _repeats(least: int = 1) -> Iterator[int]:
    """Count from 1, for as long as plays are cheap."""
    until = monotonic() + _SECONDS_FOR_REPEATS
    for number in range(1, _MOST_REPEATS + 1):
        if number > least and monotonic() > until:
            return
        yield number


def _shown(settings: Mapping[str, Any]) -> str:
    """Return settings as a project writes them, and as flags."""
    pairs = [(path, str(value).lower()) for path, value in settings.items()]
    keys = " and ".join(f"`{path.rpartition('.')[2]}: {value}`" for path, value in pairs)
    flags = " ".join(
        f"--isolation {value}" if path in _OWN_PROCESS else f"--set {path}={value}"
        for path, value in pairs
    )
    return f"{keys} ({flags})"
