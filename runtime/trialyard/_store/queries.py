"""The SQL that filters and sorts trials."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._core.seeds import checked_seed

RUNNING = "running"
SORTS = (
    *("started", "seed", "ticks", "scenario", "outcome", "return"),
    *("id", "run", "label", "task", "sample", "variant"),
)

INTERRUPTED_SQL = "(outcome IS NULL AND writer IN (SELECT value FROM json_each(:dead)))"

OUTCOME_SQL = f"CASE WHEN {INTERRUPTED_SQL} THEN '{Outcome.INTERRUPTED}' ELSE outcome END"
# A trial with no row in `samples` is sample 0 of no variant, and its seed's number is its task.
TASK_SQL = (
    "coalesce((SELECT task FROM samples WHERE trial = trials.key), (SELECT CAST(trials.seed"
    " - json_extract(details, '$.seed') AS TEXT) FROM runs WHERE runs.id = trials.run))"
)
SAMPLE_SQL = "coalesce((SELECT sample FROM samples WHERE trial = trials.key), 0)"
VARIANT_SQL = "coalesce((SELECT variant FROM samples WHERE trial = trials.key), '{}')"
RECORD_COLUMNS = (
    f"*, {INTERRUPTED_SQL} AS interrupted,"
    f" {TASK_SQL} AS task, {SAMPLE_SQL} AS sample, {VARIANT_SQL} AS variant"
)
_MEMBERS = (
    "SELECT member.value FROM setups, json_each(parameters, '$.teams') AS team,"
    " json_each(team.value) AS member WHERE digest = setup AND instr(parameters, '\"teams\"')"
    " AND :actor IN (team.key, team.key || '.*')"
)
# SQLite stores NaN as NULL, which `sum` would pass over.
_TEAM_RETURN = (
    "SELECT CASE count(mate.total) WHEN count(*) THEN sum(mate.total) END FROM seats AS mate"
    f" WHERE mate.trial = seats.trial AND mate.position >= 0 AND mate.name IN ({_MEMBERS})"
)
# By value alone, true would be 1 and a list its text. 1 and 1.0 are the same number.
_HAS_VARIANT = (
    f"(SELECT count(*) FROM json_each({VARIANT_SQL}) AS own JOIN json_each(:variant) AS wanted"
    " ON own.key = wanted.key AND own.value IS wanted.value"
    " AND replace(own.type, 'real', 'integer') = replace(wanted.type, 'real', 'integer'))"
    " = (SELECT count(*) FROM json_each(:variant))"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Conditions on trials. A trial must meet every one that is given."""

    scenario: str | None = None
    outcome: str | None = None
    """An outcome, or "running"."""
    run: str | None = None
    """A run's id, or a prefix."""
    label: str | None = None
    id_prefix: str | None = None
    seed: int | None = None
    task: str | None = None
    variant: Mapping[str, Any] | None = None
    """The value of one varied path or more."""
    before: float | None = None
    """Started before this Unix time."""
    implementation: str | None = None
    actor: str | None = None
    """An actor, or a team. Its members then have the team's return, or with `TEAM.*` their own."""
    min_return: float | None = None
    max_return: float | None = None
    """These four describe one seat. Without a return or an actor, it may be the environment's."""

    def __post_init__(self) -> None:
        outcomes = [*Outcome, RUNNING]
        if self.outcome is not None and self.outcome.lower() not in outcomes:
            raise UsageError(f'"{self.outcome}" is no outcome. {suggest(self.outcome, outcomes)}')
        if "" in (self.run, self.id_prefix):  # as from an unset variable; it would match them all
            raise UsageError("The id to look for is empty.")
        if self.seed is not None:
            checked_seed(self.seed)
        if not isinstance(self.task, str | int | None):
            raise UsageError(f"A task is named by its id, not {self.task!r:.80}.")
        if not isinstance(self.variant, Mapping | None):
            raise UsageError(
                f"A variant is a dict, as in {{PATH: VALUE}}, not {self.variant!r:.80}."
            )
        if any(math.isnan(bound or 0) for bound in (self.min_return, self.max_return)):
            raise UsageError("A bound on returns must be a number.")

    @classmethod
    def of(cls, filters: Mapping[str, Any]) -> "Filter":
        for name in filters.keys() - cls.__dataclass_fields__:
            raise UsageError(
                f'There is no filter "{name}". {suggest(name, cls.__dataclass_fields__)}'
            )
        return cls(**filters)

    @property
    def is_empty(self) -> bool:
        """Whether it has no condition. An empty variant is none."""
        return replace(self, variant=self.variant or None) == Filter()

    def values(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return values | {
            "outcome": self.outcome and self.outcome.lower(),
            "task": None if self.task is None else str(self.task),
            "variant": json.dumps(dict(self.variant or {}), sort_keys=True, default=str),
        }

    def where(self) -> str:
        """Return the WHERE clause. It takes `values()`, and `dead`: the dead writers, as JSON."""
        seat = self.seat_where()
        conditions = self._given(
            scenario="scenario = :scenario",
            outcome=_OUTCOMES.get((self.outcome or "").lower(), "outcome = :outcome"),
            run=starts_with("run", ":run"),
            label="label = :label",
            id_prefix=starts_with("id", ":id_prefix"),
            seed="seed = :seed",
            task=f"{TASK_SQL} = :task",
            variant=_HAS_VARIANT,
            before="started < :before",
        )
        if seat != "1":
            conditions.append(f"EXISTS (SELECT 1 FROM seats WHERE trial = key AND {seat})")
        return " AND ".join(conditions) or "1"

    def seat_where(self) -> str:
        conditions = self._given(
            implementation="implementation = :implementation",
            actor=f"position >= 0 AND (name = :actor OR name IN ({_MEMBERS}))",
            min_return=f"{self.seat_return()} >= :min_return",
            max_return=f"{self.seat_return()} <= :max_return",
        )
        return " AND ".join(conditions) or "1"

    def seat_return(self) -> str:
        """Return the SQL of what bounds and sorts take for the return of a chosen seat."""
        if self.actor is None or self.actor.endswith(".*"):
            return "total"
        return f"(CASE name WHEN :actor THEN total ELSE ({_TEAM_RETURN}) END)"

    def describes(
        self, actor: str, implementation: str, total: float, teams: Mapping[str, Sequence[str]]
    ) -> bool:
        """Whether an actor of a trial that meets the filter is one of those in `seat_where`."""
        members = teams.get((self.actor or "").removesuffix(".*"), ())
        return (
            (self.actor in (None, actor) or actor in members)
            and self.implementation in (None, implementation)
            and (self.actor in teams or self.is_within_bounds(total))
        )

    def is_within_bounds(self, total: float) -> bool:
        return (self.min_return is None or total >= self.min_return) and (
            self.max_return is None or total <= self.max_return
        )

    def _given(self, **conditions: str) -> list[str]:
        return [sql for name, sql in conditions.items() if getattr(self, name) is not None]


@dataclass(frozen=True, slots=True, kw_only=True)
class NarrowFilter(Filter):
    """A `Filter` with what else it takes to list the trials behind one figure of a run."""

    failure: str | None = None
    participant: str | None = None
    """The kind of a trial's failure, and who failed."""
    outcomes: Sequence[str] | None = None
    tasks: Sequence[str] | None = None
    keys: Sequence[int] | None = None
    not_keys: Sequence[int] | None = None

    def values(self) -> dict[str, Any]:
        lists = "outcomes", "tasks", "keys", "not_keys"
        return Filter.values(self) | {name: json.dumps(getattr(self, name)) for name in lists}

    def where(self) -> str:
        conditions = self._given(
            failure="json_extract(error, '$.kind') = :failure",
            participant="json_extract(error, '$.participant') = :participant",
            outcomes="+outcome IN (SELECT value FROM json_each(:outcomes))",
            tasks=f"{TASK_SQL} IN (SELECT value FROM json_each(:tasks))",
            keys="key IN (SELECT value FROM json_each(:keys))",
            not_keys="key NOT IN (SELECT value FROM json_each(:not_keys))",
        )
        return " AND ".join([Filter.where(self), *conditions])


_OUTCOMES = {
    RUNNING: f"outcome IS NULL AND NOT {INTERRUPTED_SQL}",
    Outcome.INTERRUPTED: f"(outcome = :outcome OR {INTERRUPTED_SQL})",
}


_SORT_TERMS = {
    "task": (f"CAST({TASK_SQL} AS INTEGER)", TASK_SQL),  # so that task 2 comes before task 10
    "sample": (SAMPLE_SQL,),
    "variant": (VARIANT_SQL,),
}


def starts_with(column: str, parameter: str) -> str:
    """Return a prefix test as a range: LIKE cannot use the index, and would read % and _."""
    return f"{column} >= {parameter} AND {column} < {parameter} || char(1114111)"


def order_by(sort: str, chosen: Filter) -> str:
    """Return the ORDER BY clause for one of `SORTS`. A "-" before it puts the greatest first."""
    name, direction = sort.lower().removeprefix("-"), "DESC" if sort.startswith("-") else "ASC"
    if name not in SORTS:
        raise UsageError(f'Trials cannot be sorted by "{name}". {suggest(name, SORTS)}')
    if name == "started":
        return f"key {direction}"
    if name == "return":  # of the team or the best seat that the filter describes
        seats = f"seats WHERE trial = key AND {chosen.seat_where()}"
        name = f"(SELECT max({chosen.seat_return()}) FROM {seats})"
    return ", ".join(f"{term} {direction}" for term in (*_SORT_TERMS.get(name, [name]), "key"))
