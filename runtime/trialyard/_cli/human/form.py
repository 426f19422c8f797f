"""Asks a person for an action, by its schema."""

import json
from contextlib import suppress
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._cli.human.terminal import Terminal
from trialyard._config.scalars import quoted
from trialyard._sessions.legal_actions import LegalActions, rivals_of
from trialyard._sessions.text_form import to_text
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.json_schemas import Schema
from trialyard._spaces.schemas import ShapeError, conform

_MOST_NUMBERED = 30
_MOST_LISTED = 200
_MAX_DEPTH = 3
_LEFT_OUT = object()
_FLAGS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}
_KINDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "y or n",
    "string": "text",
    "array": "a list",
    "object": "a JSON object",
}


class _WholeAction(Exception):
    """The person typed all of it as JSON."""


class ActionPrompt:
    def __init__(self, terminal: Terminal, legal: LegalActions) -> None:
        self._terminal = terminal
        self._legal = legal
        self._is_first = True

    async def fill(self) -> Any:
        """Asks until the action is legal. Raises `EOFError`."""
        while True:
            self._is_first = True
            try:
                data = await self._value("", self._legal.schema, required=True)
            except _WholeAction as whole:
                (data,) = whole.args
            try:
                return self._legal.read(data)
            except BadAction as error:
                self._terminal.tell(str(error), "red")

    async def _value(self, path: str, schema: Schema, *, required: bool) -> Any:
        schema = self._legal.resolved(schema)
        has_fields = "properties" in schema and "enum" not in schema
        if not has_fields or path.count(".") >= _MAX_DEPTH:
            return await self._single(path, schema, required)
        if not path and not schema["properties"]:
            await self._terminal.ask("Press Enter to go on:")
        data: dict[str, Any] = {}
        for name, field in schema["properties"].items():
            if rivals_of(name, schema).isdisjoint(data):
                needed = required and name in schema.get("required", ())
                inner = f"{path}.{name}".lstrip(".")
                if (value := await self._value(inner, field, required=needed)) is not _LEFT_OUT:
                    data[name] = value
        if path and not schema["properties"] and not required:  # a move with no details
            return {} if await self._single(path, {"type": "boolean"}, False) is True else _LEFT_OUT
        return data if data or required else _LEFT_OUT

    async def _single(self, path: str, schema: Schema, required: bool) -> Any:
        options = _options(schema)
        hint = _hint(schema, options)
        if options and not _are_numbers(options):
            for number, option in enumerate(options[:_MOST_LISTED], 1):
                self._terminal.tell(f"  {number}) {to_text(option) or '(none)'}")
        prompt = f"{path or 'action'} ({hint}{'' if required else '; Enter leaves it out'}):"
        while True:
            line = await self._terminal.ask(prompt)
            try:
                if self._is_first and path:
                    self._notice_whole_action(line, schema)
                value = _read(line, schema, options, hint) if line or required else _LEFT_OUT
            except UsageError as error:
                self._terminal.tell(str(error), "red")
            else:
                self._is_first = False
                return value

    def _notice_whole_action(self, line: str, schema: Schema) -> None:
        if line.startswith("{"):
            try:
                data = _json(line)
            except UsageError:
                if schema.get("type") == "string" and "enum" not in schema:
                    return
                raise
            is_for_field = schema.get("type") in ("object", None)
            if not is_for_field or data.keys() <= self._legal.schema["properties"].keys():
                raise _WholeAction(data)


def _options(schema: Schema) -> list[Any]:
    if "enum" in schema:
        return list(schema["enum"])
    low, high = schema.get("minimum"), schema.get("maximum")
    if schema.get("type") != "integer" or low is None or high is None:
        return []
    return list(range(int(low), int(high) + 1)) if high - low < _MOST_NUMBERED else []


def _are_numbers(options: list[Any]) -> bool:
    """These stand for themselves: a second numbering would only mislead."""
    return all(type(each) in (int, float) for each in options)


def _hint(schema: Schema, options: list[Any]) -> str:
    if options and _are_numbers(options):
        more = ", ..." if options[_MOST_LISTED:] else ""
        return f"one of {', '.join(map(str, options[:_MOST_LISTED]))}{more}"
    if options:
        return f"1 to {len(options)}, or the choice itself"
    hint = _KINDS.get(str(schema.get("type")), "JSON or text")
    if schema.get("type") == "array" and isinstance(item := schema.get("items"), dict):
        size = f" of {schema['minItems']}" if schema.get("minItems") else ""
        members = ", ".join(map(to_text, item.get("enum", ())[:_MOST_LISTED]))
        if fields := ", ".join(item.get("properties", ())):
            return f"a JSON list{size} of objects with {fields}"
        return f"{hint}{size}, each {f'one of {members}' if members else _hint(item, [])}"
    low, high = schema.get("minimum"), schema.get("maximum")
    if low is not None and high is not None and high < 2**31 - 1:
        return f"{hint} from {low:g} to {high:g}"
    return hint


def _read(line: str, schema: Schema, options: list[Any], hint: str) -> Any:
    kind = schema.get("type")
    wrong = UsageError(f"{quoted(line)} will not do. Type {hint}." if line else f"Type {hint}.")
    if options:
        numbered = not _are_numbers(options) and line in map(str, range(1, len(options) + 1))
        named = [each for each in options if each == _guess(line) or each == line] or [
            each for each in options if to_text(each).casefold() == line.casefold()
        ]
        if not (numbered or named):
            raise wrong
        return options[int(line) - 1] if numbered else named[0]
    if kind == "string":
        return text if isinstance(text := _guess(line), str) else line
    if not line:
        raise wrong
    if kind == "array" and not line.startswith("["):
        is_text = schema.get("items", {}).get("type") == "string"
        words = line.split(",") if is_text else line.replace(",", " ").split()
        if line.startswith("{"):
            return _json(f"[{line}]")
        return [word.strip() if is_text else _guess(word) for word in words]
    if kind in ("array", "object"):
        return _json(line)
    value = _FLAGS.get(line.lower(), line) if kind == "boolean" else _guess(line)
    try:
        return conform(schema, value) if kind else value
    except ShapeError:
        raise wrong from None


def _guess(word: str) -> Any:
    with suppress(UsageError):
        return _json(word)
    with suppress(ValueError):  # as in .5 or +1
        return float(word) if word[-1:].isdigit() else word
    return word


def _json(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"That is not valid JSON: {error}.") from None
