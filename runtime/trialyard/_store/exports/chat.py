"""A trial as conversations for fine-tuning: one for each actor."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from trialyard._spaces.text_form import message_text, signal_text, to_text, turn_text, view_text
from trialyard._store.exports.chosen_seats import ChosenSeats
from trialyard._store.history import TickRecord


def conversations(chosen: ChosenSeats) -> Iterator[dict[str, Any]]:
    """Yield a conversation for each of these actors that gave an action of its own."""
    trial, seats = chosen.trial, [_Conversation(actor) for actor in chosen.actors]
    for record in trial.history():
        for seat in seats:
            seat.hear(record)
    for seat in seats:
        if messages := seat.answered():
            total, parts = chosen.earned(seat.name)
            yield {
                "messages": messages,
                "return": _finite(total),
                "parts": {part: _finite(amount) for part, amount in parts.items()},
                "task": trial.task,
                "sample": trial.sample,
                "variant": trial.variant,
            }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


class _Conversation:
    """One actor's turns, built up tick by tick."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._turns: list[tuple[str, list[str]]] = []
        self._news: list[str] = []

    def hear(self, record: TickRecord) -> None:
        name = self.name
        self._news += [
            signal_text(signal["source"], signal["text"], signal["data"])
            for signal in record.signals
            if name in signal["to"]
        ]
        # A model's fallback has the status "default", and still holds what the model was told.
        if record.stepped and (record.statuses[name] == "active" or name in record.action_info):
            self._act(record)
            self._news.clear()
        elif name in record.observations:
            self._news.append(view_text(record.observations[name]))
        # Whether these came before the action depends on the link, so they wait for the next turn.
        self._news += [
            message_text(message["sender"], message["payload"])
            for message in record.messages
            if name in message["to"]
        ]

    def answered(self) -> list[dict[str, str]]:
        """Return the turns up to the last answer."""
        while self._turns and self._turns[-1][0] != "assistant":
            self._turns.pop()
        return [{"role": role, "content": "\n\n".join(parts)} for role, parts in self._turns]

    def _act(self, record: TickRecord) -> None:
        exchange = record.action_info.get(self.name, {}).get("llm")
        if isinstance(exchange, Mapping) and isinstance(exchange.get("messages"), list):
            for message in exchange["messages"]:
                if isinstance(message, Mapping):
                    self._add(message.get("role"), to_text(message.get("content", "")))
            if exchange.get("answer") is None or exchange.get("fallback"):
                return
            answer = exchange["answer"]
            if not self._turns or self._turns[-1][0] != "user":
                self._add("user", self._prompt(record))
        else:
            answer = record.actions[self.name]
            self._add("user", self._prompt(record))
        self._add("assistant", to_text(answer))

    def _prompt(self, record: TickRecord) -> str:
        observation = record.observations.get(self.name)
        return turn_text(observation, record.choices.get(self.name), self._news)

    def _add(self, role: object, text: str) -> None:
        """Add text, keeping to chat templates: one system turn, then user and assistant."""
        latest = self._turns[-1][0] if self._turns else "system"
        if role != ("system" if latest == "system" else "assistant"):
            role = "user"
        if self._turns and role == latest:
            self._turns[-1][1].append(text)
        else:
            self._turns.append((str(role), [text]))
