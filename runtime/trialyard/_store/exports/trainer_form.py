"""Messages in the form that TRL and chat templates read, made from the form that servers take."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from trialyard._hosted.llm.answers import split_thoughts
from trialyard._store.exports.model_turns import Message
from trialyard._store.model_calls import ModelCall

MESSAGES = [{"role": "string", "content": "string"}]
"""The Parquet type of messages that have nothing but text."""


def for_trainer(**columns: list[Message]) -> dict[str, Any]:
    """Convert a row's columns of messages. Their pictures move to a column `images`."""
    row: dict[str, Any] = {name: list(map(converted, each)) for name, each in columns.items()}
    messages = [message for column in row.values() for message in column]
    if all(isinstance(message["content"], str) for message in messages):
        return row
    # Where some contents are lists, `datasets` reads the text of the others as JSON.
    images = []
    for message in messages:
        parts = content_parts(message["content"])
        images += [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        message["content"] = [
            {"type": "image"} if part["type"] == "image_url" else part for part in parts
        ]
    return row | ({"images": images} if images else {})


def converted(message: Message) -> Message:
    """Return a copy whose content is never null, and whose tool calls have objects as arguments."""
    copy: Message = message | {"content": message.get("content") or ""}
    if calls := copy.pop("tool_calls", None):
        copy["tool_calls"] = [each | {"function": _parsed(each["function"])} for each in calls]
    return copy


def reply_of(call: ModelCall) -> Message:
    """Return the reply, with its reasoning beside it unless that is in its text."""
    reply = call.reply or {"role": "assistant"}
    if not call.reasoning or _has_thoughts_inside(text_of(reply), call.reasoning):
        return reply
    return reply | {"reasoning_content": call.reasoning}


def _has_thoughts_inside(text: str, reasoning: str) -> bool:
    """An answer that only mentions a tag has none."""
    return split_thoughts(text)[0] == reasoning.strip()


def content_parts(content: Any) -> list[dict[str, Any]]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def text_of(message: Message) -> str:
    """Return the content as text, in which a picture is only named."""
    return "\n".join(
        part.get("text", "(a picture)") for part in content_parts(message.get("content"))
    )


def _parsed(function: Mapping[str, Any]) -> Mapping[str, Any]:
    """Arguments that are no JSON object, as a bad answer's may be, stay as they are."""
    with suppress(TypeError, ValueError, RecursionError):
        arguments = json.loads(function["arguments"] or "{}")
        json.dumps(arguments, allow_nan=False)
        if isinstance(arguments, dict):
            return {**function, "arguments": arguments}
    return function
