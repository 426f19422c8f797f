"""What a seat sees and does, as text for a language model or a person."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from trialyard._sessions.json_form import to_json


def to_text(value: Any) -> str:
    """Text stays as it is, and all else is JSON on one line."""
    return value if isinstance(value, str) else json.dumps(to_json(value), ensure_ascii=False)


def view_text(observation: Any) -> str:
    return f"Meanwhile: {to_text(observation)}"


def message_text(sender: str, payload: Any) -> str:
    return f"Message from {sender}: {to_text(payload)}"


def signal_text(source: str, text: str, data: Any = None) -> str:
    line = f"Signal from {source}: {text}" if source else f"Signal: {text}"
    return line if data is None else f"{line} {to_text(data)}"


def turn_text(
    observation: Any, choices: Mapping[str, Any] | None = None, news: Iterable[str] = ()
) -> str:
    """`news` holds a line for each thing that reached the seat since its last action."""
    allowed = [f"Allowed: {to_text(choices)}"] if choices else []
    return "\n".join([*news, to_text(observation), *allowed])
