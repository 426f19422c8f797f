"""`ModelTurns`: a seat's calls to its model, tick by tick, and what each turn added to them."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from trialyard._store.history import TickRecord
from trialyard._store.model_calls import CallReader, ModelCall, report_in

Message = dict[str, Any]


class ModelTurn(NamedTuple):
    """All tries at one turn."""

    asked: list[Message]
    """The messages that came after the last answer that gave an action. They hold no retry."""
    unseen: list[Message]
    """The same since the turn before, even if that gave no action."""
    calls: list[ModelCall]
    has_action: bool = True
    """False for a turn that failed, or was cut short or late."""

    @property
    def answered(self) -> ModelCall | None:
        """The try that gave an action, whether or not a coach let that be played."""
        return next((call for call in self.calls if call.was_played or call.was_replaced), None)


class ModelTurns:
    """Reads one actor's calls in step with the trial's history."""

    def __init__(self, actor: str) -> None:
        self._actor = actor
        self._reader = CallReader(actor)
        self._unplaced: deque[ModelCall] = deque()
        self._answered: list[Message] | None = None
        """The prompt of the latest turn that had an answer."""
        self._latest: list[Message] | None = None
        """That of the latest turn of any kind."""

    def copy(self) -> "ModelTurns":
        """Return one that can go on from this tick, whatever this one reads next."""
        other = ModelTurns(self._actor)
        other._reader, other._unplaced = self._reader.copy(), self._unplaced.copy()
        other._answered, other._latest = self._answered, self._latest
        return other

    def start_afresh(self) -> None:
        """Take the whole of the next prompt as new."""
        self._answered = self._latest = None

    def at(self, record: TickRecord) -> ModelTurn | None:
        """Return the turn of the tick's action, if it has one. Give every tick, in order."""
        return next((turn for turn in self.all_at(record) if turn.has_action), None)

    def all_at(self, record: TickRecord) -> list[ModelTurn]:
        """As `at`, but with the turns before it that gave no action and are recorded here."""
        self._unplaced.extend(self._reader.calls_in(record))
        due: list[ModelCall] = []
        while self._unplaced and self._unplaced[0].tick <= record.tick:
            due.append(self._unplaced.popleft())
        report = report_in(record.action_info.get(self._actor, {}))
        has_action = isinstance(report.get("messages"), list)
        if not (has_action or self._actor in record.unplayed_info):
            return []
        turns = [self._turn(list(calls)) for _, calls in groupby(due, attrgetter("tick"))]
        if not has_action:
            return turns
        turn = turns.pop()._replace(has_action=True) if turns else ModelTurn([], [], [])
        if turn.answered:
            self._answered = turn.calls[0].messages
        return [*turns, turn]

    def _turn(self, calls: list[ModelCall]) -> ModelTurn:
        prompt = calls[0].messages
        unseen, self._latest = _new_in(prompt, self._latest), prompt
        return ModelTurn(_new_in(prompt, self._answered), unseen, calls, has_action=False)


def _new_in(prompt: list[Message], before: list[Message] | None) -> list[Message]:
    if before is None:
        return prompt
    if prompt[: len(before)] == before and answers_in(prompt[len(before) :][:1]):
        return prompt[len(before) + 1 :]
    # The history was cut, or a question was joined to the next, so only the end is sure to be new.
    ends = [index + 1 for index, each in enumerate(prompt) if each["role"] == "assistant"]
    recent = prompt[max(ends, default=0) :]
    return [each for each in recent if each["role"] != "system" or each not in before]


def answers_in(messages: Sequence[Message]) -> int:
    return sum(message["role"] == "assistant" for message in messages)
