"""The rules that a proto's comments set for an action's fields, as in `[rule: required]`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trialyard._base.errors import Problem, suggest
from trialyard._spaces.model import Condition, Field, ValueType, is_placeholder

_RULE = re.compile(r"\[\s*rule\s*:([^\]]*)\]", re.IGNORECASE)
_LENGTH = re.compile(r"at most (\d[\d,_]{0,12}) (character|item)s?", re.IGNORECASE)
_REQUIRED = re.compile(r"required(?: with (\w+)| if (\w+) is (.+))?", re.IGNORECASE)
_FORMS = (
    '"at most N characters", "at most N items", "required", "required with FIELD" or '
    '"required if FIELD is VALUE or VALUE"'
)


def apply_rules(message: ValueType) -> None:
    """Give a message's fields the rules in their comments, which become plain sentences.

    One that cannot be applied may be an ordinary comment, and stays as it is.
    """
    for field in message.fields.values():
        for written in _RULE.finditer(field.description):
            rule = " ".join(written[1].split()).removesuffix(".")
            if mistake := _apply(rule, field, message):
                message.bad_rules += ((field.name, f'the rule "{rule}" {mistake}'),)
                continue
            sentence = f"{rule[:1].upper()}{rule[1:]}."
            field.description = field.description.replace(written[0], sentence)


def _apply(rule: str, field: Field, message: ValueType) -> str:
    """Return what is wrong with the rule, if it cannot be applied."""
    if length := _LENGTH.fullmatch(rule):
        kind, name = ("array", "repeated") if length[2].lower() == "item" else ("string", "string")
        if field.type.kind != kind:
            return f"is for a {name} field."
        field.type = replace(field.type, max_length=int(re.sub("[,_]", "", length[1])))
        return ""
    if not (required := _REQUIRED.fullmatch(rule)):
        return f"is unknown. Write {_FORMS}."
    if not (other := required[1] or required[2]):
        if field.rivals:
            return "would rule out the other fields of its oneof."
        message.required += (field.name,)
        field.required_when += (Condition(),)
        if field.type.kind in ("string", "array"):
            field.type = replace(field.type, min_length=1)
        return ""
    if other not in message.fields:
        return f"names no field of {message.name}. {suggest(other, message.fields)}"
    values = tuple(re.split(r"\s*,\s*(?:or )?| or ", required[3])) if required[3] else ()
    known = [each.value for each in message.fields[other].type.values]
    for value in values:
        if value not in known:
            hint = suggest(value, known) if known else f'For no enum, write "with {other}".'
            return f'names no value of "{other}". {hint}'
    field.required_when += (Condition(other, values),)
    return ""


def broken_rules(message: Any, model: ValueType, prefix: str = "") -> Iterator[Problem]:
    """Yield a problem for each rule that an action breaks."""
    for name, field in model.fields.items():
        path, value, kind = prefix + name, getattr(message, name), field.type
        if kind.max_length is not None and len(value) > kind.max_length:
            unit = "characters" if kind.kind == "string" else "items"
            excess = f"has {len(value):,} {unit}, and may have at most {kind.max_length:,}."
            yield Problem(path, f'"action.{path}" {excess}', f"action.{path}")
        if field.required_when and not _is_given(message, field, zero_counts=True):
            reasons = (_reason(each, message, model) for each in field.required_when)
            if (reason := next((each for each in reasons if each is not None), None)) is not None:
                yield Problem(path, f'"action.{path}" is required{reason}.', f"action.{path}")
        if kind.element.kind != "object" or kind.element.json_type:
            continue
        if kind.is_repeated:
            for key in value if kind.kind == "map" else range(len(value)):
                place = f"{path}.{key}." if kind.kind == "map" else f"{path}[{key}]."
                yield from broken_rules(value[key], kind.element, place)
        elif message.HasField(name):
            yield from broken_rules(value, kind, f"{path}.")


def _is_given(message: Any, field: Field, *, zero_counts: bool) -> bool:
    """A number with no presence cannot tell zero from nothing, so the caller says which it is."""
    value, kind = getattr(message, field.name), field.type
    if kind.kind == "string":
        return bool(value.strip())
    if field.has_presence:
        return bool(message.HasField(field.name))
    if kind.kind == "enum":
        return not is_placeholder(kind.names.get(value))
    return bool(value) or (zero_counts and kind.kind in ("integer", "number", "boolean"))


def _reason(condition: Condition, message: Any, model: ValueType) -> str | None:
    """Return the words that say why a field is required now, or None if it is not."""
    if not condition.field:
        return ""
    other = model.fields[condition.field]
    if not condition.values:
        return f' with "{other.name}"' if _is_given(message, other, zero_counts=False) else None
    value = other.type.names.get(getattr(message, other.name))
    is_set = not other.has_presence or message.HasField(other.name)
    return f' when "{other.name}" is {value}' if is_set and value in condition.values else None
