"""`RunSpec`: all that a caller can choose about a run, and the form in which a store keeps it."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from google.protobuf import json_format
from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._base.logins import without_logins
from trialyard._base.secret_arguments import masked
from trialyard._project import Placement, Text
from trialyard._project.secret_settings import is_only_secrets, masked_setting
from trialyard._project.sources import fit_to_record
from trialyard._run.options import Keywords, Player, TrialOptions, function_name, take_arguments
from trialyard._run.planner import Planner

RunKind = Literal["run", "benchmark", "tournament"]
Trials = int | Iterable[Mapping[str, Any]]
"""A count, or each trial's own changes to the options."""
RunDetails = dict[str, Any]
"""A `RunSpec` as JSON. Its keys are part of the store's format."""


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """The options of a run. A keyword or flag of the public calls sets the field of its name.

    What is left open comes from the run that is resumed, or else has its default.
    """

    options: TrialOptions
    """What all its trials have in common."""
    trials: Trials | None = None
    """As a count, how many seeds each part plays."""
    seed: int | None = None
    tag: str | None = None
    """Play every scenario with this tag, which makes the run a benchmark."""
    parallel: int | None = None
    vector: int | None = None
    """Play in lockstep, in so many rows."""
    retries: int = 0
    resume: bool | str = False
    """True for the latest run that agrees with this one, or the id of a run."""
    any_tag: bool = False
    """Whether `resume` may find a benchmark although no tag is given."""
    trial_keywords: tuple[str, ...] = ()
    """The keywords of a trial that the caller's function has. An item of `trials` may set them."""

    @classmethod
    def take(cls, keywords: Keywords, store: Callable[[], Path]) -> Self:
        """Build it from a call's keywords: those of `TrialOptions`, and its own fields."""
        names = tuple(take_arguments(TrialOptions.changed, dict(keywords)))
        options = TrialOptions.take(keywords, store)
        return cls(options=options, trial_keywords=names, **keywords)

    @property
    def kind(self) -> RunKind:
        return "run" if self.tag is None else "benchmark"

    @property
    def default_trials(self) -> int:
        return 1

    def settled(self, planner: Planner, remote: bool) -> Self:
        """A copy with the defaults that depend on the project filled in."""
        return self

    def parts(self, planner: Planner, remote: bool) -> list[TrialOptions]:
        """The options of each part of the run. Every part plays every seed.

        They are checked against the project, unless a `remote` orchestrator will do that.
        """
        parts = [self.options] if self.tag is None else self._tagged(self.tag, planner)
        for part in () if remote else parts:
            planner.plan(part)
        return parts

    def to_json(self) -> RunDetails:
        """What the store keeps of it: all that decides which trials are played."""
        text = without_logins(json.dumps(self._details(), default=_as_json, skipkeys=True))
        return masked_details(json.loads(text))

    def completed(self, stored: RunDetails) -> Self:
        """A copy in which what was left open is taken from the run that is resumed."""
        asked = self.options
        settings = list(map(stored_setting, stored["settings"]))
        if not all(is_only_secrets(*each) for each in asked.settings):  # it repeats the others
            settings = [each for each in settings if is_only_secrets(*each)]
        options = replace(
            asked, max_ticks=stored["max_ticks"], settings=(*settings, *asked.settings)
        ).changed(
            scenario=asked.scenario or stored["scenario"],
            environment=asked.environment
            or (stored["environment"] and stored_player(stored["environment"])),
            actors=asked.actors
            or {name: stored_player(each) for name, each in stored["actors"].items()},
        )
        trials = stored["count"] if self.trials is None else self.trials
        vector = self.vector or (None if self.parallel else stored.get("vector"))
        return replace(
            self,
            options=options,
            seed=stored["seed"],
            trials=trials,
            tag=stored["tag"],
            vector=vector,
        )

    def _details(self) -> RunDetails:
        options = self.options
        return {
            "scenario": options.scenario,
            "tag": self.tag,
            "max_ticks": options.max_ticks,
            "settings": [
                {
                    "path": path,
                    "text" if isinstance(value, Text) else "value": fit_to_record(path, value),
                }
                for path, value in options.settings
            ],
            "environment": options.environment and player_json(options.environment),
            "actors": {name: player_json(each) for name, each in options.actors.items()},
            "seed": self.seed,
            "count": self.trials,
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


def stored_setting(stored: RunDetails) -> tuple[str, Any]:
    return stored["path"], Text(stored["text"]) if "text" in stored else stored["value"]


def masked_details(details: RunDetails) -> RunDetails:
    """A copy with `***` for each secret."""
    settings: list[RunDetails] = []
    for each in details.get("settings") or ():
        path, value = stored_setting(each)
        hidden = {"path": path, "text" if "text" in each else "value": masked_setting(path, value)}
        if not (is_only_secrets(path, value) and hidden in settings):  # each resume gives it again
            settings.append(hidden)
    entrants = {
        label: each | {"config": masked(each["config"])}
        for label, each in details["entrants"].items()
    }
    return details | {"settings": settings, "entrants": entrants}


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


def _as_json(value: Any) -> object:
    if isinstance(value, Message):
        return json_format.MessageToDict(value, preserving_proto_field_name=True)
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
