"""A random action of any space, within the environment's choices."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from trialyard._base.errors import UsageError, suggest
from trialyard._spaces.space import Space

WHOLE_ACTION = ""
"""The field name of choices among plain values, such as the numbers of a discrete space."""

_MAX_DEPTH = 4  # a message may contain its own type
PLACEHOLDERS = ("UNSPECIFIED", "UNKNOWN")


def random_action(space: Space, choices: Mapping[str, Sequence[Any]], rng: Random) -> Any:
    """Each field in `choices` gets one of its values; `a.b` names a nested field.

    A message's other fields get any enum member or boolean, or a number from 0 to 1, the range
    most often legal. Text and repeated fields stay empty. A plain action is a dict of the chosen
    fields, or None if there are none.
    """
    picked = {field: rng.choice(allowed) for field, allowed in choices.items() if allowed}
    blank = space.decode(b"")
    if not isinstance(blank, Message):
        return picked.get(WHOLE_ACTION, picked or None)
    try:
        return type(blank)(**_fields(blank.DESCRIPTOR, {*choices}, picked, rng, ""))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The choice {picked} does not fit a {space.name}: {error}") from None


def _fields(
    message: Any, named: set[str], picked: Mapping[str, Any], rng: Random, prefix: str
) -> dict[str, Any]:
    def heads(paths: Any) -> set[str]:
        return {path[len(prefix) :].partition(".")[0] for path in paths if path.startswith(prefix)}

    known = message.fields_by_name
    if unknown := sorted(heads(named).difference(known)):
        raise UsageError(
            f'There are choices for "{unknown[0]}", but a {message.full_name} has no such field. '
            + suggest(unknown[0], known)
        )
    chosen = heads(picked)
    left_out = heads(named) - chosen  # nothing is legal there
    for oneof in message.oneofs:
        members = [field.name for field in oneof.fields if field.name not in left_out]
        if members:
            members.remove(rng.choice([name for name in members if name in chosen] or members))
        left_out.update(members)
    values: dict[str, Any] = {}
    for field in message.fields:
        name, path = field.name, prefix + field.name
        if name in left_out:
            continue
        if path in picked:
            bare = is_repeated(field) and not isinstance(picked[path], list | dict)
            values[name] = [picked[path]] if bare else picked[path]
        elif is_repeated(field):
            continue
        elif field.message_type is None:
            values[name] = _scalar(field, rng)
        elif name in chosen or prefix.count(".") < _MAX_DEPTH:
            values[name] = _fields(field.message_type, named, picked, rng, f"{path}.")
    return values


def _scalar(field: Any, rng: Random) -> Any:
    match field.cpp_type:
        case FieldDescriptor.CPPTYPE_ENUM:
            members = list(field.enum_type.values)
            real = [each for each in members if not each.name.endswith(PLACEHOLDERS)]
            return rng.choice(real or members).number
        case FieldDescriptor.CPPTYPE_BOOL:
            return rng.random() < 0.5
        case FieldDescriptor.CPPTYPE_FLOAT | FieldDescriptor.CPPTYPE_DOUBLE:
            return rng.random()
        case FieldDescriptor.CPPTYPE_STRING:
            return field.default_value
    return rng.randint(0, 1)


def is_repeated(field: Any) -> bool:
    if hasattr(field, "is_repeated"):  # protobuf 7 has no `label`, and 4 has only that
        return bool(field.is_repeated)
    return bool(field.label == FieldDescriptor.LABEL_REPEATED)
