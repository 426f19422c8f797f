"""Actions that arrive as JSON, from a caller, a language model or a person."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from trialyard._base.errors import Problem, ProjectError, UsageError
from trialyard._base.limits import Limits
from trialyard._config.nodes import from_json
from trialyard._config.problems import ProblemList
from trialyard._spaces.field_rules import broken_rules
from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import WHOLE_ACTION, Choices, Field, ValueType
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.space import VALUE, Space
from trialyard._spaces.validation import conform
from trialyard._spaces.written import read_message

_MOST_PROBLEMS = 20
_MOST_CHOICES_SHOWN = 30


class BadAction(UsageError):
    """An action that is malformed or illegal.

    `where` in each problem is a path such as `lines[2].text`, or empty for the whole action.
    """

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = tuple(problems[:_MOST_PROBLEMS])
        super().__init__(self.problems)
        self.path = self.problems[0].where

    def __str__(self) -> str:
        return " ".join(problem.message for problem in self.problems)


def action_from_json(
    space: Space, data: Any, choices: Choices | None = None, *, limits: Limits
) -> Any:
    """What to give `do_action`. Raises `BadAction` if it is malformed, or outside `choices`."""
    if space.message_type:
        action = _message(space.message_type(), data, limits)
    else:
        action = _plain(space, data, limits)
    if choices and (problems := list(_illegal_parts(space, action, choices))):
        raise BadAction(problems)
    if space.message_type and (problems := list(broken_rules(action, space.model))):
        raise BadAction(problems)
    return action


def choices_to_json(space: Space, choices: Choices) -> dict[str, Any]:
    """The choices as an action spells them: an enum's values by name, not by number."""
    return {path: _spelt(space, path, allowed) for path, allowed in choices.items()}


def misfit(error: ShapeError) -> Problem:
    """The problem to report for an action that does not fit its shape."""
    return Problem(error.path, f"{_label(error.path)} is malformed: {error.message}")


def _label(path: str) -> str:
    return f'"action.{path}"' if path else "The action"


def _plain(space: Space, data: Any, limits: Limits) -> Any:
    try:
        if space.shape:
            data = conform(space.model, data)
            if space.model.gym:
                data = plain(data)
        VALUE.encoder(limits)(data)
    except ShapeError as error:
        raise BadAction([misfit(error)]) from None
    except UsageError as error:
        raise BadAction([Problem("", f"The action cannot be sent. {error}")]) from None
    return data


def _message(action: Message, data: Any, limits: Limits) -> Message:
    if data is None:
        name = action.DESCRIPTOR.full_name
        raise BadAction([Problem("", f"The action must be a {name}, not null.")])
    report = ProblemList()
    try:
        read_message(action, from_json(data, limits), "action", report)
        report.raise_any()
    except ProjectError as error:
        raise BadAction(error.problems) from None
    return action


def _illegal_parts(space: Space, action: Any, choices: Choices) -> Iterator[Problem]:
    for path, allowed in choices.items():
        names = [] if path == WHOLE_ACTION else path.split(".")
        if not (names or allowed) and space.model.gym:
            continue  # a mask allows nothing, and yet the environment waits for an action
        if space.message_type:
            is_legal = _message_keeps_to(action, space.model, names, allowed)
        else:
            is_legal = _value_keeps_to(action, names, allowed)
        if not is_legal:
            shown = list(map(json.dumps, _spelt(space, path, allowed[:_MOST_CHOICES_SHOWN])))
            more = ", ..." if len(allowed) > len(shown) else ""
            rule = f"must be one of {', '.join(shown)}{more}" if shown else "must be left out"
            yield Problem(path, f"{_label(path)} is not a legal move now. It {rule}.")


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


def _message_keeps_to(
    message: Any, model: ValueType, path: Sequence[str], allowed: Sequence[Any]
) -> bool:
    field = model.fields.get(path[0]) if path else None
    if field is None:
        return True  # choices that fit no field are not the caller's mistake
    name, value = field.name, getattr(message, field.name)
    if field.oneof and message.WhichOneof(field.oneof.name) not in (None, name):
        return True  # it is a move of another kind
    if not allowed and len(path) == 1:
        return all(given.name != name for given, _ in message.ListFields())
    if path[1:]:
        if field.type.kind != "object" or (not allowed and not message.HasField(name)):
            return True
        is_ruled_out = field.oneof and not allowed
        return not is_ruled_out and _message_keeps_to(value, field.type, path[1:], allowed)
    if field.has_presence and not message.HasField(name):
        return False
    if not field.type.is_repeated:
        return value in allowed or value in _as_stored(message, field, allowed)
    stored = _as_stored(message, field, allowed)
    return value in stored or all([item] in stored for item in value)


def _as_stored(message: Any, field: Field, allowed: Sequence[Any]) -> list[Any]:
    """The choices as the field would hold them: enums by number, floats rounded to 32 bits."""
    stored = []
    for choice in allowed:
        is_item = field.type.is_repeated and not isinstance(choice, list | dict)
        try:
            holder = type(message)(**{field.name: [choice] if is_item else choice})
        except (TypeError, ValueError):
            continue
        stored.append(getattr(holder, field.name))
    return stored


def _spelt(space: Space, path: str, allowed: Sequence[Any]) -> list[Any]:
    spelt: list[Any] = to_json(allowed)
    model = space.model.at(path) if space.message_type else None
    if model is None or model.kind != "enum":
        return spelt
    names = {each.number: each.value for each in model.values}
    return [names.get(each, each) if type(each) is int else each for each in spelt]
