"""Attribution of a server's validation errors: to the action, or to the server's own models.

The stock server reports every pydantic error of a step alike, without naming the model.
"""

import re
from collections.abc import Iterator
from typing import Any

from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import Shape, schema_model
from trialyard._spaces.validation import conform

# The types of pydantic's errors for rules that a JSON Schema states too.
_IN_SCHEMA = re.compile(
    r"missing|extra_forbidden|enum|literal_error|multiple_of|string_pattern_mismatch"
    r"|(greater|less)_than(_equal)?|(string_)?too_(short|long)"
    r"|(string|int|float|bool|list|dict)_type|(int|float|bool)_parsing|int_from_float"
)


def is_about_action(errors: list[dict[str, Any]], action: dict[str, Any], schema: Shape) -> bool:
    """Whether validating `action`, which was sent as this JSON, can have given these errors."""
    if not any(_quotes(error, action) for error in errors):
        return False
    # An observation may repeat a field of the action, under stricter rules.
    is_stated = all(_IN_SCHEMA.fullmatch(str(error.get("type"))) for error in errors)
    return not (is_stated and _fits(action, schema))


def _quotes(error: dict[str, Any], action: dict[str, Any]) -> bool:
    """Whether the input that the error quotes is in the action, on the way to its location."""
    if "input" not in error or "[key]" in error.get("loc", ()):
        return True
    return any(_alike(part, error["input"]) for part in _along(action, error.get("loc", ())))


def _along(value: Any, location: Any) -> Iterator[Any]:
    yield value
    for key in location:
        if isinstance(value, dict | list):
            try:
                value = value[key]
            except (LookupError, TypeError):  # a missing field, or the name of a union's member
                continue
            yield value


def _alike(sent: Any, quoted: Any) -> bool:
    """Compare loosely, since a validator may have trimmed or converted the value first."""
    return bool(sent == quoted) or str(sent).strip().lower() == str(quoted).strip().lower()


def _fits(action: dict[str, Any], schema: Shape) -> bool:
    """Whether the action is known to keep to the schema. A server may publish none."""
    try:
        conform(schema_model(schema), action)
    except ShapeError:
        return False
    return "properties" in schema
