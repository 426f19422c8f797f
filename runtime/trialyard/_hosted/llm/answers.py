"""A language model's answers: the schema that they must fit, and the parser of its text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from trialyard._base.errors import Problem
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.model import Schema

_WRAPPER = "action"
_TAG = "(?:think|thinking|reasoning|thought)"
_THOUGHTS_END = re.compile(f"</{_TAG}>", re.IGNORECASE)
_THOUGHTS_BEGIN = re.compile(rf"\s*<{_TAG}>", re.IGNORECASE)
_FENCED = re.compile(r"```(?:[a-zA-Z]*\s)?(.*?)```", re.DOTALL)
_MOST_CANDIDATES = 200
_decoder = json.JSONDecoder(strict=False)  # models write line breaks inside strings


def answer_schema(legal: LegalActions) -> Schema:
    """The schema of an answer. Servers want an object, so any other action goes inside one."""
    if legal.schema.get("type") == "object":
        return legal.schema
    inner = dict(legal.schema)
    definitions = {"$defs": inner.pop("$defs")} if "$defs" in inner else {}
    fields = {"properties": {_WRAPPER: inner}, "required": [_WRAPPER]}
    return {"type": "object", **fields, "additionalProperties": False, **definitions}


def without_thoughts(answer: str) -> str:
    """The answer without the reasoning that a model writes between `<think>` tags."""
    if answer.lstrip().startswith("{") and answer.rstrip().endswith("}"):
        with suppress(ValueError, RecursionError):
            _decoder.decode(answer)
            return answer.strip()  # any tag is part of the action
    conclusion = _THOUGHTS_END.split(answer)[-1]  # a template may have opened the tag itself
    return "" if _THOUGHTS_BEGIN.match(conclusion) else conclusion.strip()


def action_in(answer: str, legal: LegalActions) -> Any:
    """The last well-formed action in the answer. Raises `BadAction` if it is absent or illegal."""
    mistake = None
    for data in reversed(_candidates(without_thoughts(answer))):
        if isinstance(data, dict) and data.keys() == {_WRAPPER}:
            data = data if _WRAPPER in legal.schema.get("properties", ()) else data[_WRAPPER]
        try:
            legal.read(data, any_choice=True)
        except BadAction as error:
            mistake = mistake or error
        else:
            return legal.read(data)
    raise mistake or BadAction([Problem("", "The answer holds no complete JSON object.")])


def _candidates(text: str) -> list[Any]:
    """JSON that stands alone or in a fence, or else the objects amid prose."""
    found = []
    for piece in (text, *_FENCED.findall(text)[-_MOST_CANDIDATES:]):
        with suppress(ValueError, RecursionError):
            found.append(_decoder.decode(piece))
            if piece is text:
                break
    return found or [data for data, _, _ in objects_in(text)]


def objects_in(text: str) -> Iterator[tuple[Any, int, int]]:
    """The JSON objects amid prose, each with where it starts and ends."""
    position = 0
    for _ in range(_MOST_CANDIDATES):
        if (start := text.find("{", position)) < 0:
            return
        try:
            data, position = _decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:  # a part of a broken object is no answer
            position = max(error.pos, start + 1)
        except (ValueError, RecursionError):
            return
        else:
            yield data, start, position
