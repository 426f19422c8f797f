"""Actions that arrive as JSON, from a caller, a language model or a person."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._config.nodes import from_json
from trialyard._config.problems import ProblemList
from trialyard._spaces.json_form import to_json
from trialyard._spaces.json_schemas import Schema, message_schema
from trialyard._spaces.sampling import WHOLE_ACTION, is_repeated
from trialyard._spaces.shapes import ShapeError, conform, parsed
from trialyard._spaces.space import ANYTHING, VALUE, imported_type
from trialyard._spaces.written import read_message

Choices = Mapping[str, Sequence[Any]]

PLAIN_TYPES = ("", VALUE.name, ANYTHING.name)
_MOST_PROBLEMS = 20
_MOST_CHOICES_SHOWN = 30
_imported = cache(imported_type)


class BadAction(UsageError):
    """`where` in each problem is a path such as `lines[2].text`, or empty for the whole action."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = tuple(problems[:_MOST_PROBLEMS])
        super().__init__(self.problems)
        self.path = self.problems[0].where

    def __str__(self) -> str:
        return " ".join(problem.message for problem in self.problems)


def schema_of(type_name: str, shape: str = "", *, written: bool = False) -> Schema:
    """The JSON Schema of a space, with local references only. It is `{}` if nothing is known.

    `shape` is that of a space of plain values. Pass `written` for what `to_json` writes, such as
    observations, where a number may be "NaN".
    """
    if type_name in PLAIN_TYPES:
        return json.loads(shape) if shape else {}
    return message_schema(_imported(type_name).DESCRIPTOR, written=written)


def action_from_json(
    type_name: str, shape: str, data: Any, choices: Choices | None = None, *, limits: Limits
) -> Any:
    """What to give `do_action`. Raises `BadAction` if it is malformed, or outside `choices`."""
    action = (
        _plain(shape, data, limits)
        if type_name in PLAIN_TYPES
        else _message(type_name, data, limits)
    )
    if choices and (problems := list(_outside(action, choices))):
        raise BadAction(problems)
    return action


def misfit(error: ShapeError) -> Problem:
    label = f'"action.{error.path}"' if error.path else "The action"
    return Problem(error.path, f"{label} is malformed: {error.message}")


def _plain(shape: str, data: Any, limits: Limits) -> Any:
    try:
        if shape:
            data = conform(parsed(shape), data)
        VALUE.encoder(limits)(data)
    except ShapeError as error:
        raise BadAction([misfit(error)]) from None
    except UsageError as error:
        raise BadAction([Problem("", f"The action cannot be sent. {error}")]) from None
    return data


def _message(type_name: str, data: Any, limits: Limits) -> Message:
    if data is None:
        raise BadAction([Problem("", f"The action must be a {type_name}, not null.")])
    report = ProblemList()
    try:
        action: Message = read_message(
            _imported(type_name)(), from_json(data, limits), "action", report
        )
        report.raise_any()
    except ProjectError as error:
        raise BadAction(error.problems) from None
    return action


def _outside(action: Any, choices: Choices) -> Iterator[Problem]:
    for path, allowed in choices.items():
        check = _field_keeps_to if isinstance(action, Message) else _value_keeps_to
        if not check(action, [] if path == WHOLE_ACTION else path.split("."), allowed):
            label = f'"action.{path}"' if path else "The action"
            shown = [json.dumps(each) for each in _spelt(action, path, allowed)]
            more = ", ..." if len(allowed) > len(shown) else ""
            legal = f"must be one of {', '.join(shown)}{more}" if shown else "must be left out"
            yield Problem(path, f"{label} is not a legal move now. It {legal}.")


def _value_keeps_to(value: Any, path: Sequence[str], allowed: Sequence[Any]) -> bool:
    value, allowed = to_json(value), to_json(allowed)
    for key in path:
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return not allowed
    return value in allowed


def _field_keeps_to(message: Any, path: Sequence[str], allowed: Sequence[Any]) -> bool:
    field = message.DESCRIPTOR.fields_by_name.get(path[0]) if path else None
    if field is None:
        return True  # choices that fit no field are not the caller's mistake
    oneof, value = field.containing_oneof, getattr(message, field.name)
    if oneof and message.WhichOneof(oneof.name) not in (None, field.name):
        return True  # it is a move of another kind
    if not allowed and len(path) == 1:
        return all(given is not field for given, _ in message.ListFields())
    if path[1:]:
        if not isinstance(value, Message) or (not allowed and not message.HasField(field.name)):
            return True
        return (bool(allowed) or not oneof) and _field_keeps_to(value, path[1:], allowed)
    if field.has_presence and not message.HasField(field.name):
        return False
    if not is_repeated(field):
        return value in allowed or value in _as_stored(message, field, allowed)
    stored = _as_stored(message, field, allowed)
    return value in stored or all([item] in stored for item in value)


def _as_stored(message: Any, field: Any, allowed: Sequence[Any]) -> list[Any]:
    """A choice may be an enum's name, a dict of fields, or a number that a float field rounds."""
    stored = []
    for choice in allowed:
        bare = is_repeated(field) and not isinstance(choice, list | dict)
        try:
            holder = type(message)(**{field.name: [choice] if bare else choice})
        except (TypeError, ValueError):
            continue
        stored.append(getattr(holder, field.name))
    return stored


def choices_to_json(type_name: str, choices: Choices) -> dict[str, Any]:
    """The choices as an action spells them: an enum's members by name, not by number."""
    blank = None if type_name in PLAIN_TYPES else _imported(type_name)()
    return {path: _spelt(blank, path, allowed, None) for path, allowed in choices.items()}


def _spelt(
    action: Any, path: str, allowed: Sequence[Any], most: int | None = _MOST_CHOICES_SHOWN
) -> list[Any]:
    owner: Any = action.DESCRIPTOR if isinstance(action, Message) else None
    field: Any = None
    for name in path.split("."):
        field = owner and owner.fields_by_name.get(name)
        owner = field and field.message_type
    members = field.enum_type.values if field and field.enum_type else ()
    names = {member.number: member.name for member in members}
    return [
        names.get(each, each) if type(each) is int else each for each in to_json(allowed[:most])
    ]
