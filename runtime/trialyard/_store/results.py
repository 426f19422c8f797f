"""`TrialResult`: the outcome of a trial, as it is reported to users."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Literal, NamedTuple, TypeVar

from trialyard._base.errors import UsageError, suggest
from trialyard._core.frozen_texts import read_warning
from trialyard._core.outcomes import Failure, Outcome
from trialyard._core.warnings import TrialWarning
from trialyard._store.history import History, TickRecord
from trialyard._store.model_calls import CallReader, ModelCall
from trialyard._store.outlines import LatestOutlines, outlines
from trialyard._store.transitions import Transition, transitions

INTERRUPTED_REASON = "The orchestrator died, or lost its store, before the trial ended."

_latest = LatestOutlines()


class Total(NamedTuple):
    """A named sum that a trial keeps for one actor."""

    actor: str
    kind: Literal["part", "tokens", "cost", "fallbacks", "unplayed"]
    name: str
    """A reward's part; "prompt" or "completion"; empty; or who is to blame, "model" or "server"."""
    value: float


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialResult:
    """How a trial ended or where it stands, with its returns and access to its ticks."""

    id: str
    scenario: str | None
    seed: int
    state: str
    """pending, running, terminating or ended."""
    outcome: Outcome | None
    """None until the trial has ended."""
    reason: str
    ticks: int
    """The sets of actions that the environment received."""
    returns: dict[str, float]
    """Each actor's rewards, as the sum of value x confidence."""
    error: Failure | None
    warnings: list[str]
    run: str | None = None
    """The id of its run, which `trialyard.report` and `resume=` take."""
    task: str | None = None
    """The id of its task. In a run with no tasks, the number of its seed, from "0"."""
    sample: int = 0
    """Which play of the task it is, from 0."""
    variant: dict[str, Any] = field(default_factory=dict)
    """The value that it has for each path that its run varies."""
    team_returns: dict[str, float] = field(default_factory=dict)
    """The sum of the returns of each team's members."""
    _totals: tuple[Total, ...] = field(default=(), repr=False, compare=False)
    _coded_warnings: tuple[TrialWarning, ...] = field(
        default=(), init=False, repr=False, compare=False
    )
    _history: Callable[[], History] | None = field(default=None, repr=False, compare=False)

    def history(self) -> Iterator[TickRecord]:
        """Every tick, the final observations included, read as it is needed."""
        return iter(self._kept_history())

    def transitions(self, actor: str | None = None) -> Iterator[Transition]:
        """One row for each action of this actor, or of all.

        An actor's rewards add up to its return, plus any that are from a coach.
        """
        return transitions_of(self, list(self.returns) if actor is None else [self._known(actor)])

    def calls(self, actor: str) -> Iterator[ModelCall]:
        """Each request that this actor made to its language model, as sent, with the reply."""
        reader = CallReader(self._known(actor))
        return (call for record in self.history() for call in reader.calls_in(record))

    def reactions(self) -> list[dict[str, Any]]:
        """For each tick that carried signals: `tick`, `signals`, `actions` and `rewards`."""
        return self._kept_history().reactions()

    def to_json(self) -> dict[str, Any]:
        """The trial's entry in `trialyard run --json`."""
        error = self.error and {
            "participant": self.error.participant,
            "tick": self.error.tick,
            "kind": self.error.kind,
            "message": self.error.message,
        }
        return {
            "id": self.id,
            "scenario": self.scenario,
            "seed": self.seed,
            "outcome": self.outcome and self.outcome.value,
            "ticks": self.ticks,
            "returns": self.returns,
            "error": error,
            "warnings": self.warnings,
            "task": self.task,
            "sample": self.sample,
            "variant": self.variant,
            "team_returns": self.team_returns,
        }

    def _known(self, actor: str) -> str:
        if actor not in self.returns:
            raise UsageError(f'The trial has no actor "{actor}". {suggest(actor, self.returns)}')
        return actor

    def _kept_history(self) -> History:
        if self._history is None:
            raise UsageError(
                "This trial's ticks were not kept. Record it, or pass transitions=True to run()."
            )
        return self._history()


Keyed = tuple[int, TrialResult]
"""A trial's key in its run, and its result."""


def transitions_of(result: TrialResult, actors: list[str]) -> Iterator[Transition]:
    """The rows of these actors, in the order in which they become complete."""
    history, ended = result._kept_history(), result.outcome is not None
    has_other_seats = len(actors) < len(result.returns)
    ticks = _latest.of(history, result._history) if ended and has_other_seats else outlines(history)
    place = result.id, result.task, result.sample, dict(result.variant)
    return transitions(history, ticks, actors, place, ended)


def complete_result(
    result: TrialResult, history: Callable[[], History] | None, warnings: tuple[TrialWarning, ...]
) -> None:
    """Give a new result what its promised signature has no place for: ticks and coded warnings."""
    object.__setattr__(result, "_history", history)
    object.__setattr__(result, "_coded_warnings", warnings)


def results_from_columns(count: int, **columns: Iterable[Any]) -> list[TrialResult]:
    """Make many results from the values of each field, several times as fast as one by one."""
    results = list(map(object.__new__, repeat(TrialResult, count)))
    for name, values in (columns | {"_coded_warnings": repeat(()), "_totals": repeat(())}).items():
        deque(map(getattr(TrialResult, name).__set__, results, values), 0)
    return results


def coded_warnings(result: TrialResult) -> tuple[TrialWarning, ...]:
    """Return a result's warnings with their codes.

    One that came from a store or from another orchestrator has only their texts.
    """
    return result._coded_warnings or tuple(map(read_warning, result.warnings))


def totals_of(result: TrialResult) -> tuple[Total, ...]:
    return result._totals


_R = TypeVar("_R", bound=TrialResult)


def history_of(result: TrialResult) -> History | None:
    """Return the result's undecoded ticks, or None if they were not kept."""
    return result._history() if result._history else None


def with_history(result: _R, history: Callable[[], History] | None) -> _R:
    """Return a copy that gets its ticks from `history`. With None, it can be pickled."""
    return replace(result, _history=history)
