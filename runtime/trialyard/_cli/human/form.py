"""The terminal form, which asks a person for an action field by field."""

import json
from contextlib import suppress
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._cli.human.terminal import Terminal
from trialyard._config.scalars import quoted
from trialyard._spaces.json_actions import BadAction
from trialyard._spaces.legal_actions import LegalActions
from trialyard._spaces.model import ANY, ValueType, paragraphs
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.text_form import legend, to_text
from trialyard._spaces.validation import conform

_MOST_NUMBERED = 30
_MOST_LISTED = 200
_MAX_DEPTH = 3
_LEFT_OUT = object()
_YES_OR_NO = ValueType("boolean")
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
    """Raised when the person types the whole action as JSON, in answer to the first question."""


class ActionPrompt:
    """The questions of one turn. Descriptions are shown above the question that they explain."""

    def __init__(self, terminal: Terminal, legal: LegalActions) -> None:
        self._terminal = terminal
        self._legal = legal
        self._is_first = True

    async def fill(self) -> Any:
        """Ask until the action is legal, and return it. Raises `EOFError`."""
        while True:
            self._is_first = True
            try:
                data = await self._value("", self._legal.model, "", required=True)
            except _WholeAction as whole:
                (data,) = whole.args
            try:
                return self._legal.read(data)
            except BadAction as error:
                self._terminal.tell(str(error), "red")

    async def _value(self, path: str, model: ValueType, comment: str, *, required: bool) -> Any:
        model = model.in_json
        item = model.element.in_json if model.is_repeated else None
        self._explain(path, comment, model.description, item.description if item else "")
        if not model.has_fields or model.playable_values or path.count(".") >= _MAX_DEPTH:
            self._explain_parts(item or model)
            return await self._single(path, model, required)
        if not path and not model.fields:
            await self._terminal.ask("Press Enter to go on:")
        data: dict[str, Any] = {}
        for name, field in model.fields.items():
            if field.rivals and field.oneof:
                open_names = [each for each in field.oneof.fields if each in model.fields]
                if name == open_names[0]:
                    self._explain(" or ".join(open_names), field.oneof.description)
            if data.keys().isdisjoint(field.rivals):
                needed = required and name in model.required
                inner = f"{path}.{name}".lstrip(".")
                value = await self._value(inner, field.type, field.summary, required=needed)
                if value is not _LEFT_OUT:
                    data[name] = value
        if path and not model.fields and not required:  # a move with no details
            return {} if await self._single(path, _YES_OR_NO, False) is True else _LEFT_OUT
        return data if data or required else _LEFT_OUT

    def _explain(self, label: str, *texts: str) -> None:
        """Every line starts with "#", so that no description can pass for a question or news."""
        lines = [line for line in paragraphs(*texts).splitlines() if line.strip()]
        if lines and label:
            lines = [f"{label}: {lines[0]}", *(f"  {line}" for line in lines[1:])]
        for line in lines:
            self._terminal.tell(f"# {line}")

    def _explain_parts(self, model: ValueType) -> None:
        """Explain the fields of a message that is typed as JSON, in a single answer."""
        if model.has_fields and model.schema is None:
            for line in legend(model).splitlines()[bool(model.description) :]:
                self._terminal.tell(f"#   {line}")

    async def _single(self, path: str, model: ValueType, required: bool) -> Any:
        options = _options(model)
        hint = _hint(model, options)
        notes = [" ".join(each.description.split()) for each in model.playable_values]
        if options and not _are_numbers(options):
            for number, (option, note) in enumerate(zip(options, notes, strict=True), 1):
                if number <= _MOST_LISTED:
                    line = f"  {number}) {to_text(option) or '(none)'}"
                    self._terminal.tell(f"{line}  # {note}" if note else line)
        elif model.is_repeated:
            for value, _, note in model.element.playable_values[:_MOST_LISTED]:
                self._explain(f"  {value}", note)
        prompt = f"{path or 'action'} ({hint}{'' if required else '; Enter leaves it out'}):"
        while True:
            line = await self._terminal.ask(prompt)
            try:
                if self._is_first and path:
                    self._notice_whole_action(line, model)
                value = _read(line, model, options, hint) if line or required else _LEFT_OUT
            except UsageError as error:
                self._terminal.tell(str(error), "red")
            else:
                self._is_first = False
                return value

    def _notice_whole_action(self, line: str, model: ValueType) -> None:
        if line.startswith("{"):
            try:
                data = _json(line)
            except UsageError:
                if model.json_kind == "string" and not model.playable_values:
                    return
                raise
            is_for_field = model.json_kind in ("object", "any")
            if not is_for_field or data.keys() <= self._legal.model.fields.keys():
                raise _WholeAction(data)


def _options(model: ValueType) -> list[Any]:
    """Every value of a type, if it lists them or has only a few."""
    if values := model.playable_values:
        return [each.value for each in values]
    low, high = model.minimum, model.maximum
    if model.kind != "integer" or low is None or high is None:
        return []
    return list(range(int(low), int(high) + 1)) if high - low < _MOST_NUMBERED else []


def _are_numbers(options: list[Any]) -> bool:
    """Whether the options stand for themselves, so that numbering them would only mislead."""
    return all(type(each) in (int, float) for each in options)


def _hint(model: ValueType, options: list[Any]) -> str:
    if options and _are_numbers(options):
        more = ", ..." if options[_MOST_LISTED:] else ""
        return f"one of {', '.join(map(str, options[:_MOST_LISTED]))}{more}"
    if options:
        return f"1 to {len(options)}, or the choice itself"
    hint = _KINDS.get(model.json_kind, "JSON or text")
    if model.kind == "array" and model.element is not ANY:
        item = model.element.in_json
        size = f" of {model.min_length}" if model.min_length else ""
        values = ", ".join(to_text(each.value) for each in item.playable_values[:_MOST_LISTED])
        if fields := ", ".join(item.fields):
            return f"a JSON list{size} of objects with {fields}"
        return f"{hint}{size}, each {f'one of {values}' if values else _hint(item, [])}"
    low, high = model.minimum, model.maximum
    if low is not None and high is not None and high < 2**31 - 1:
        return f"{hint} from {low:g} to {high:g}"
    return hint


def _read(line: str, model: ValueType, options: list[Any], hint: str) -> Any:
    kind = model.json_kind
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
        is_text = model.element.in_json.json_kind == "string"
        words = line.split(",") if is_text else line.replace(",", " ").split()
        if line.startswith("{"):
            return _json(f"[{line}]")
        return [word.strip() if is_text else _guess(word) for word in words]
    if kind in ("array", "object"):
        return _json(line)
    value = _FLAGS.get(line.lower(), line) if kind == "boolean" else _guess(line)
    try:
        return value if kind == "any" else conform(model, value)
    except ShapeError:
        raise wrong from None


def _guess(word: str) -> Any:
    """Read a word as JSON or as a number if it is one, and otherwise as text."""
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
