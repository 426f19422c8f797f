"""`TrialRecord`: a trial as a store has it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from trialyard._core.spec import ActorSpec, CoachSpec, TrialSpec
from trialyard._core.ticks import Tick
from trialyard._store.decoding import Types, as_json
from trialyard._store.history import History
from trialyard._store.results import TrialResult


@dataclass(frozen=True, slots=True)
class StoredSetup:
    """A decoded row of `setups`: the parameters, types and commit that trials share."""

    spec: TrialSpec
    types: Types
    commit: str | None
    dirty: bool | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialRecord(TrialResult):
    """A `TrialResult` with what else the store knows. Its ticks can be read while that is open."""

    run: str | None
    label: str | None
    """What a tournament calls this trial's pairing."""
    parent: str | None
    parent_tick: int | None
    """For a fork: the trial that it came from, and the first tick that it played itself."""
    started: float
    ended: float | None
    """Unix times."""
    commit: str | None
    dirty: bool | None
    """The project's git commit, and whether its tracked files differed from that."""
    implementations: dict[str, str]
    """By participant, the environment included."""
    weights: list[dict[str, Any]]
    """Each `participant` that fetched a model: its `name` and `version`, and from which `tick`."""
    _setup: StoredSetup = field(repr=False, compare=False)
    _notes: Callable[[], list[dict[str, Any]]] = field(default=list, repr=False, compare=False)

    @property
    def parameters(self) -> dict[str, Any]:
        """As JSON, in the shape of `trial_params`."""
        spec, decode = self._setup.spec, self._setup.types.decode
        seats = []
        for seat in spec.participants:
            shown = {
                "name": seat.name,
                "implementation": seat.implementation,
                "endpoint": seat.endpoint,
                "config": as_json(decode(seat.config_type, seat.config)),
                "response_timeout": seat.response_timeout,
            }
            if seat.args:
                shown["args"] = json.loads(seat.args)
            if isinstance(seat, CoachSpec):
                shown["seat"] = seat.seat
            elif isinstance(seat, ActorSpec):
                default = as_json(decode(seat.action_type, seat.default_action))
                shown |= {"actor_class": seat.actor_class, "optional": seat.optional}
                shown |= {"default_action": default}
            seats.append(shown)
        return {
            "environment": seats.pop(),
            "actors": seats[: len(spec.actors)],
            **({"coaches": seats[len(spec.actors) :]} if spec.coaches else {}),
            **({"teams": {k: list(v) for k, v in spec.teams.items()}} if spec.teams else {}),
            "max_ticks": spec.max_ticks,
            "max_inactivity": spec.max_inactivity,
            "tick_interval": spec.tick_interval,
            "properties": dict(spec.properties),
            "trial_config": as_json(decode("", spec.trial_config)),
        }


def setup_of(record: TrialRecord) -> tuple[TrialSpec, Types]:
    return record._setup.spec, record._setup.types


def notes_of(record: TrialRecord) -> list[dict[str, Any]]:
    """Return a record's notes. Like its ticks, they can be read while its store is open."""
    return record._notes()


def unstored_record(
    result: TrialResult, spec: TrialSpec, ticks: list[Tick], started: float, ended: float | None
) -> TrialRecord:
    """Return an unrecorded trial as a `TrialRecord`, without what only a store knows."""
    plain = {each.name: getattr(result, each.name) for each in fields(TrialResult) if each.init}
    plain["_history"] = partial(History, spec, Types(), ticks.copy)
    plain |= dict.fromkeys(["label", "parent", "parent_tick", "commit", "dirty"])
    return TrialRecord(
        **plain,
        weights=[],
        started=started,
        ended=ended,
        implementations={seat.name: seat.implementation for seat in spec.participants},
        _setup=StoredSetup(spec, Types(), None, None),
    )
