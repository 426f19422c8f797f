"""A scorer, whether a function or a model, and the check of what it returns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from trialyard._base.builtin_values import as_builtin
from trialyard._base.errors import UsageError, suggest
from trialyard._base.limits import Limits
from trialyard._base.threads import call_in_thread
from trialyard._base.tracebacks import calls_user_code
from trialyard._project.scorers import takes_notes
from trialyard._store.note_table import NewNote, new_note
from trialyard._store.scores.note_scores import score_of
from trialyard._store.trial_record import TrialRecord

_AT_ONCE = 32
_SHAPE = "{actor: number} or {actor: {part: number}}"


class NoScore(Exception):
    """A trial cannot be scored, for a reason that needs no traceback."""

    def __init__(self, kind: str, detail: str = "") -> None:
        """Failures are grouped by `kind`, so what differs from trial to trial is a `detail`."""
        super().__init__(f"{kind} {detail}".rstrip())
        self.kind = kind


class ScorerDown(NoScore):
    """No other trial could be scored either, as when a server refuses the key."""


class TrialNotes:
    """The notes that a scorer makes on one trial. They are written together, or not at all."""

    def __init__(self, record: TrialRecord, name: str, author: str, limits: Limits) -> None:
        self._record, self._name, self._author, self._limits = record, name, author, limits
        self._extra: list[NewNote] = []

    def note(
        self, name: str, value: Any, actor: str | None = None, tick: int | None = None
    ) -> None:
        """Keep a note beside the scores."""
        if name == self._name and tick is None:
            raise UsageError(f'"{name}" is the name of the scores. Give this note another.')
        self._extra.append(self._checked(name, value, actor, tick))

    def with_scores(self, returned: object) -> list[NewNote]:
        """Return all that is to be written, which with no scores is nothing. Raises `NoScore`."""
        if not isinstance(returned, Mapping):
            raise NoScore(f"A scorer must return {_SHAPE}.", f"It gave {returned!r:.200}.")
        actors, scores = self._record.returns | self._record.team_returns, []
        for actor, value in returned.items():
            if actor not in actors:
                raise NoScore(
                    "A scorer may only score the trial's actors and teams.",
                    f"There is no {actor!r:.80}. {suggest(actor, actors)}",
                )
            if not (score := score_of(as_builtin(value))):
                raise NoScore(
                    "A score must be a finite number or {part: number}.",
                    f'For "{actor}" it is {value!r:.200}.',
                )
            scores.append(self._checked(self._name, score[1] or score[0], actor, None))
        return scores and scores + self._extra

    def _checked(self, name: str, value: Any, actor: str | None, tick: int | None) -> NewNote:
        record = self._record
        return new_note(
            record, record.started, name, value, actor, tick, self._author, self._limits
        )


class Scorer(Protocol):
    """What scores trials. It belongs to one event loop."""

    at_once: int
    """How many trials it is given at a time, unless the caller says."""
    tokens: dict[str, int] | None
    cost: float | None

    async def score(self, record: TrialRecord, notes: TrialNotes) -> object: ...

    async def close(self) -> None: ...


class FunctionScorer(Scorer):
    """A user's function. One that is not async runs on threads."""

    def __init__(self, function: Callable[..., Any], name: str, limits: Limits) -> None:
        self.at_once, self.tokens, self.cost = _AT_ONCE, None, None
        self._function, self._takes_notes = function, takes_notes(function)
        self._owner, self._limits = f'the scorer "{name}"', limits

    @calls_user_code
    async def score(self, record: TrialRecord, notes: TrialNotes) -> object:
        def call() -> Any:
            return self._function(record, **{"note": notes.note} if self._takes_notes else {})

        is_async = inspect.iscoroutinefunction(self._function)
        returned = call() if is_async else await call_in_thread(self._owner, self._limits, call)
        return await returned if inspect.isawaitable(returned) else returned

    async def close(self) -> None:
        pass
