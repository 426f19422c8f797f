"""Validation of plain values: a small coercion step, then the `jsonschema` library.

The elements of a Gymnasium space go to `gym.elements`, which checks whole arrays at once.
"""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.model import Schema, ValueType
from trialyard._spaces.shape_errors import (
    ShapeError,
    expected,
    missing_field,
    unknown_field,
    within,
)

_MAX_DEPTH = 32
_TYPES = {
    "null": "null",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "string": "text",
    "array": "a list",
    "object": "an object",
}
_LIMITS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "above",
    "exclusiveMaximum": "below",
    "multipleOf": "a multiple of",
    "minLength": "a length of at least",
    "minItems": "a length of at least",
    "maxLength": "a length of at most",
    "maxItems": "a length of at most",
    "pattern": "text that matches",
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_INAPPLICABLE = (re.error, ArithmeticError, AttributeError, RecursionError, TypeError, ValueError)


def conform(model: ValueType, value: Any, *, bounds: bool = True) -> Any:
    """Check a value, and return it as its type has it: 5 for "5", or an array for a list.

    Raises `ShapeError`. Without `bounds`, the numbers of a Gymnasium space may lie outside its
    range, as the observations of many environments do.
    """
    if model.gym:
        return _gym_elements().conform(model, value, "", bounds)
    return _conform(model, value, "", 0)


@cache
def _gym_elements() -> Any:
    """The module needs NumPy. An import statement would cost each step more than its check does."""
    return import_module("trialyard._spaces.gym.elements")


def _conform(model: ValueType, value: Any, path: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise ShapeError(path, f"this is nested past the limit of {_MAX_DEPTH}.")
    if model.schema == {}:
        return value
    value = _coerced(model, value, path, depth + 1)
    if errors := list(_validator(model).iter_errors(value)):
        raise _explained(min(errors, key=_priority), path)
    return value


def _coerced(model: ValueType, value: Any, path: str, depth: int) -> Any:
    """Convert what pydantic would, such as numbers in text, and conform the parts of the value."""
    if model.alternatives:
        return _first_fit(model, value, path, depth)
    if hasattr(value, "tolist"):
        value = value.tolist()
    match (kind := _kind(model)), value:
        case "integer" | "number", str():
            with suppress(ValueError):
                return int(value) if kind == "integer" else float(value)
        case "integer", float() if value.is_integer():
            return int(value)
        case "array", list() | tuple():
            return [
                _conform(model.item_at(index), item, within(path, index), depth)
                for index, item in enumerate(value)
            ]
        case "object", Mapping():
            return {
                key: _conform(model.type_of(key), item, within(path, key), depth)
                for key, item in value.items()
            }
    return value


def _kind(model: ValueType) -> str:
    """The type's kind, also where its schema lists that beside "null"."""
    listed = (model.schema or {}).get("type")
    kinds = [each for each in listed if each != "null"] if isinstance(listed, list) else []
    return str(kinds[0]) if len(kinds) == 1 else model.kind


def _first_fit(model: ValueType, value: Any, path: str, depth: int) -> Any:
    errors = []
    for alternative in model.alternatives:
        try:
            return _conform(alternative, value, path, depth)
        except ShapeError as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.path != path)  # the one that got furthest


def _priority(error: Any) -> tuple[bool, bool]:
    """A misspelt field explains a missing one, and a wrong type explains a wrong value."""
    return error.validator == "required", error.validator not in ("type", "additionalProperties")


def _explained(error: Any, path: str) -> ShapeError:
    """A `jsonschema.ValidationError` in our own words."""
    for key in error.absolute_path:
        path = within(path, key)
    keyword, rule, value = error.validator, error.validator_value, error.instance
    match keyword:
        case "type":
            kinds = [rule] if isinstance(rule, str) else rule
            return expected(path, " or ".join(_TYPES[kind] for kind in kinds), value)
        case "enum" | "const":
            allowed = rule if keyword == "enum" else [rule]
            return expected(path, f"one of {', '.join(map(repr, allowed))}", value)
        case "required":
            return missing_field(path, next(key for key in rule if key not in value))
        case "additionalProperties" if "patternProperties" not in error.schema:
            known = error.schema.get("properties", {})
            return unknown_field(path, next(key for key in value if key not in known), known)
        case _ if keyword in _LIMITS:
            return expected(path, f"{_LIMITS[keyword]} {rule}", value)
    return ShapeError(path, f'{reprlib.repr(value)} breaks the rule "{keyword}" of its schema.')


@lru_cache(1024)
def _validator(model: ValueType) -> Any:
    from referencing import Registry

    document = _without(model.document or {}, "$schema")  # it would select a class that is not ours
    root = _validator_class()(document, registry=Registry())  # an empty registry fetches no URL
    return root.evolve(schema=_own_rules(model))


def _own_rules(model: ValueType) -> Schema:
    """A type's schema without those of its parts, which have cached validators of their own.

    The library would build a validator anew for each part of each value, which is slow.
    """
    schema = _without(json_schema(model) if model.schema is None else model.schema, "$schema")
    if model.alternatives:
        return _without(schema, "anyOf", "oneOf")
    if model.kind == "array":
        return _without(schema, "items", "prefixItems")
    if model.kind != "object":
        return schema
    if schema.get("additionalProperties") is False:
        return {**schema, "properties": dict.fromkeys(model.fields, True)}
    return _without(schema, "properties", "additionalProperties")


def _without(schema: Schema, *keywords: str) -> Schema:
    return {keyword: rule for keyword, rule in schema.items() if keyword not in keywords}


@cache
def _validator_class() -> Any:
    """JSON Schema 2020-12, adapted to plain values and to schemas that others have written."""
    from jsonschema import Draft202012Validator, ValidationError, validators
    from jsonschema.exceptions import UnknownType
    from referencing.exceptions import Unresolvable

    Check = Callable[..., Iterator[ValidationError]]
    checks: dict[str, Check] = dict(Draft202012Validator.VALIDATORS)

    def lenient(check: Check) -> Check:
        """A rule that Python cannot apply, such as a pattern in another dialect, lets all pass."""

        def run(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
            try:
                yield from check(validator, rule, value, schema) or ()
            except (Unresolvable, UnknownType, *_INAPPLICABLE):
                return

        return run

    def without_nan(check: Check) -> Check:
        """JSON has no NaN, so the library's comparisons would put it within every bound."""

        def run(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
            is_nan = isinstance(value, float) and value != value
            return (
                iter([ValidationError("NaN")]) if is_nan else check(validator, rule, value, schema)
            )

        return run

    def multiple_of(validator: Any, rule: Any, value: Any, _: Any) -> Iterator[ValidationError]:
        """The library's own check is exact, and would find that 0.3 is no multiple of 0.1."""
        if validator.is_type(value, "number") and abs(value - round(value / rule) * rule) > 1e-9:
            yield ValidationError("not a multiple")

    # pydantic writes uniqueItems for a set, but accepts a list with repeats.
    checks |= {"multipleOf": multiple_of, "uniqueItems": lambda *_: iter(())}
    checks |= {keyword: without_nan(checks[keyword]) for keyword in _BOUNDS}
    types = Draft202012Validator.TYPE_CHECKER.redefine(
        "string", lambda _, value: isinstance(value, str | bytes)
    )
    adapted = {keyword: lenient(check) for keyword, check in checks.items()}
    return validators.extend(Draft202012Validator, adapted, type_checker=types)  # type: ignore[no-untyped-call]
