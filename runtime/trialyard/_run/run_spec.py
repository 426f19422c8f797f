"""`RunSpec`: all that a caller can choose about a run, and the form in which a store keeps it."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from trialyard._base.errors import ProjectError, UsageError, suggest, whole_number
from trialyard._base.secrets.arguments import masked
from trialyard._base.secrets.logins import without_logins
from trialyard._config.nodes import setting_keys
from trialyard._config.problems import relocated
from trialyard._project import Placement, Text
from trialyard._project.scenarios.sources import fit_to_record
from trialyard._project.secret_settings import is_only_secrets, masked_setting
from trialyard._run.options import (
    Keywords,
    Player,
    TrialOptions,
    as_json,
    function_name,
    take_arguments,
)
from trialyard._run.planner import Planner
from trialyard._run.spending import checked_max_cost
from trialyard._run.tasks.task_list import Tasks
from trialyard._run.tasks.variants import Varied, variants_of, varied_from, with_variants
from trialyard._store.setups import without_directory_tokens

RunKind = Literal["run", "benchmark", "tournament"]
Trials = int | Iterable[Mapping[str, Any]]
"""A count, or each trial's own changes to the options."""
RunDetails = dict[str, Any]
"""A `RunSpec` as JSON. Its keys are part of the store's format."""

_FROM_PYTHON = "python:"
"""Stands in a store for tasks that were not a file."""
_ADDRESSES_AND_TIMEOUTS = (
    "endpoint",
    "response_timeout",
    "initial_connection_timeout",
    "max_inactivity",
)


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """The options of a run. A keyword or flag of the public calls sets the field of its name.

    What is left open comes from the run that is resumed, or else has its default.
    """

    options: TrialOptions
    """What all its trials have in common."""
    trials: Trials | None = None
    """As a count, how many seeds each arm plays."""
    seed: int | None = None
    tasks: Tasks | None = None
    """In place of the scenario's own. With any, `trials` is how many of them to play."""
    samples: int | None = None
    vary: tuple[Varied, ...] = ()
    tag: str | None = None
    """Play every scenario with this tag, which makes the run a benchmark."""
    parallel: int | None = None
    vector: int | None = None
    """Play in lockstep, in so many rows."""
    retries: int = 0
    max_cost: float | None = None
    """No trial starts once the run has cost so much. A resumed run is given it anew."""
    resume: bool | str = False
    """True for the latest run that agrees with this one, or the id of a run."""
    retry_failed: bool = False
    any_tag: bool = False
    """Whether `resume` may find a benchmark although no tag is given."""
    trial_keywords: tuple[str, ...] = ()
    """The keywords of a trial that the caller's function has. An item of `trials` may set them."""

    @classmethod
    def take(cls, keywords: Keywords, store: Callable[[], Path]) -> Self:
        """Build it from a call's keywords: those of `TrialOptions`, and its own fields."""
        names = tuple(take_arguments(TrialOptions.changed, dict(keywords)))
        options = TrialOptions.take(keywords, store)
        keywords["vary"] = varied_from(keywords.get("vary"))
        if keywords.get("samples") is not None:
            keywords["samples"] = whole_number(keywords["samples"], "samples", 1)
        keywords["max_cost"] = checked_max_cost(keywords.get("max_cost"))
        return cls(options=options, trial_keywords=names, **keywords)

    @property
    def kind(self) -> RunKind:
        return "run" if self.tag is None else "benchmark"

    @property
    def is_evaluation(self) -> bool:
        """Whether it asks for tasks, samples or variants."""
        return self.tasks is not None or self.samples is not None or bool(self.vary)

    @property
    def default_trials(self) -> int:
        return 1

    def settled(self, planner: Planner, remote: bool) -> Self:
        """A copy with the defaults that depend on the project filled in."""
        return self

    def arms(self, planner: Planner, remote: bool) -> list[TrialOptions]:
        """The options of each arm of the run. Every arm plays every sample of every seed.

        They are checked against the project, unless a `remote` orchestrator will do that.
        """
        arms = [self.options] if self.tag is None else self._tagged(self.tag, planner)
        if self.vary:
            arms = list(with_variants(self.options, self.vary, planner))
        for arm in () if remote else arms:
            try:
                planner.plan(arm)
            except ProjectError as error:
                flags = {f"--set {path}": f"--vary {path}" for path, _ in self.vary}
                raise relocated(error, flags) from None
        return arms

    def to_json(self) -> RunDetails:
        """What the store keeps of it: all that decides which trials are played."""
        text = without_logins(json.dumps(self._details(), default=as_json, skipkeys=True))
        return masked_details(json.loads(without_directory_tokens(text)))

    def completed(self, stored: RunDetails) -> Self:
        """A copy in which what was left open is taken from the run that is resumed."""
        asked = self.options
        given = {path: value for path, value in asked.settings if not may_change(path, value)}
        settings = [
            (path, value if may_change(path, value) else given.get(path, value))
            for path, value in map(stored_setting, stored["settings"])
        ]
        # These go last, and so over the stored addresses and the stored masks of secrets.
        settings += [e for e in asked.settings if may_change(*e) or masked_setting(*e) is not e[1]]
        options = replace(
            asked, max_ticks=stored["max_ticks"], settings=tuple(settings), actors={}, coaches={}
        )
        options = options.changed(
            scenario=asked.scenario or stored["scenario"],
            environment=_completed_player(asked.environment, stored["environment"]),
            actors=_completed_players(asked.actors, stored["actors"]),
            coaches=_completed_players(asked.coaches, stored.get("coaches", {})),
        )
        varied = {each.path: each for each in self.vary}  # the stored order of paths holds
        trials = self.trials
        if trials is None and not stored.get("all_tasks"):
            trials = stored["count"]
        vector = self.vector or (None if self.parallel else stored.get("vector"))
        return replace(
            self,
            options=options,
            seed=stored["seed"],
            trials=trials,
            tasks=_stored_tasks(stored.get("tasks")) if self.tasks is None else self.tasks,
            samples=self.samples or stored.get("samples"),
            vary=tuple(
                varied.get(e[0]["path"]) or _stored_varied(e) for e in stored.get("vary", ())
            ),
            tag=stored["tag"],
            vector=vector,
        )

    def _details(self) -> RunDetails:
        options = self.options
        return {
            "scenario": options.scenario,
            "tag": self.tag,
            "max_ticks": options.max_ticks,
            "settings": [_setting_json(*each) for each in options.settings],
            "environment": options.environment and player_json(options.environment),
            "actors": {name: player_json(each) for name, each in options.actors.items()},
            "coaches": {name: player_json(each) for name, each in options.coaches.items()},
            "seed": self.seed,
            "count": self.trials,
            "tasks": _tasks_json(self.tasks),
            "samples": self.samples,
            "vary": [[_setting_json(path, each) for each in values] for path, values in self.vary],
            "variants": variants_of(self.vary) if self.vary else [],
            **({"vector": self.vector} if self.vector else {}),
            "entrants": {},
            "seats": [],
        }

    def _tagged(self, tag: str, planner: Planner) -> list[TrialOptions]:
        if self.options.parent:
            raise UsageError("A fork has the parameters of its parent, so it cannot go with a tag.")
        if self.options.scenario is not None:
            raise UsageError("Name a scenario or a tag, not both.")
        scenarios = planner.project.scenarios.values()
        if not (chosen := [each.id for each in scenarios if tag in each.tags]):
            known = [known for each in scenarios for known in each.tags]
            raise UsageError(f'No scenario has the tag "{tag}". {suggest(tag, known)}')
        return [replace(self.options, scenario=each, label=each) for each in chosen]


def may_change(path: str, value: Any) -> bool:
    """Whether a setting is only a secret, an address or a timeout, so that a resume may differ."""
    keys = setting_keys(path)
    is_own_key = "config" not in keys and "args" not in keys and keys[0] != "properties"
    return (is_own_key and keys[-1] in _ADDRESSES_AND_TIMEOUTS) or is_only_secrets(path, value)


def _setting_json(path: str, value: Any) -> RunDetails:
    if callable(value):
        return {"path": path, **player_json(value)}
    kind = "text" if isinstance(value, Text) else "value"
    return {"path": path, kind: fit_to_record(path, value)}


def stored_setting(stored: RunDetails) -> tuple[str, Any]:
    return stored["path"], Text(stored["text"]) if "text" in stored else stored["value"]


def masked_details(details: RunDetails) -> RunDetails:
    """A copy with `***` for each secret."""
    settings: list[RunDetails] = []
    for each in details.get("settings") or ():
        hidden = _masked_setting_json(each)
        is_repeatable = hidden != each or may_change(*stored_setting(each))
        if is_repeatable and hidden in settings:  # each resume gives it again
            settings.remove(hidden)
        settings.append(hidden)
    vary = [list(map(_masked_setting_json, values)) for values in details.get("vary", ())]
    entrants = {
        label: each | {"config": masked(each["config"])}
        for label, each in details["entrants"].items()
    }
    return details | {"settings": settings, "vary": vary, "entrants": entrants}


def _masked_setting_json(stored: RunDetails) -> RunDetails:
    if "function" in stored:
        return stored
    return stored | {
        "text" if "text" in stored else "value": masked_setting(*stored_setting(stored))
    }


def _stored_varied(values: list[RunDetails]) -> Varied:
    read = [stored_player(v) if "function" in v else stored_setting(v)[1] for v in values]
    return Varied(values[0]["path"], tuple(read))


def _tasks_json(tasks: Tasks | None) -> str | None:
    if isinstance(tasks, str | os.PathLike):
        return os.path.abspath(tasks)
    return None if tasks is None else _FROM_PYTHON


def _stored_tasks(stored: str | None) -> str | None:
    if stored == _FROM_PYTHON:
        raise UsageError(
            "The run to resume had its tasks from Python, and a store does not keep those. "
            "Pass them again, as tasks= or --tasks."
        )
    return stored


def _completed_players(asked: Mapping[str, Placement], stored: RunDetails) -> dict[str, Player]:
    return {
        name: player
        for name in {**stored, **asked}
        if (player := _completed_player(asked.get(name), stored.get(name)))
    }


def _completed_player(asked: Placement | None, stored: RunDetails | None) -> Player | None:
    """A placement that is only a new address keeps the stored implementation."""
    if asked is None or stored is None:
        return asked or (stored_player(stored) if stored else None)
    return replace(asked, implementation=asked.implementation or stored.get("implementation", ""))


def player_json(player: Player) -> RunDetails:
    """Who plays a seat, as a store keeps it. Of a function it keeps only the name."""
    if callable(player):
        return {"function": function_name(player)}
    placement = Placement.parse(player) if isinstance(player, str) else player
    if placement.code:
        return player_json(placement.code)
    return {"implementation": placement.implementation, "endpoint": placement.endpoint}


def stored_player(stored: RunDetails) -> str:
    """The inverse of `player_json`. Raises `UsageError` for a function."""
    if "function" in stored:
        raise UsageError(
            f"The run to resume used the Python class or function {stored['function']}, which a "
            "store cannot keep. Resume it from Python, and pass that again."
        )
    return str(Placement(stored["implementation"], stored["endpoint"]))
