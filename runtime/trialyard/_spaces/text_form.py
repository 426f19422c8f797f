"""The text form of what a seat sees and does, for a language model or a person.

All lines of a labelled value but the first are indented, so that what one player writes cannot
pass for news from another.
"""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from trialyard._spaces.json_form import to_json
from trialyard._spaces.model import WHOLE_ACTION, ValueType

_WIDTH = 80
_MOST_NUMBERS = 4_096


def to_text(value: Any) -> str:
    """A string as it is, and any other value as JSON on one line."""
    return value if isinstance(value, str) else json.dumps(to_json(value), ensure_ascii=False)


def view_text(observation: Any, info: Mapping[str, Any] | None = None) -> str:
    lines = _labelled("Meanwhile:", to_json(observation))
    return "\n".join([*lines, *_indented(_labelled("Info:", to_json(info)) if info else ())])


def message_text(sender: str, payload: Any) -> str:
    said = to_json(payload)
    if isinstance(said, dict) and "@type" in said:
        del said["@type"]
        said = said["value"] if said.keys() == {"value"} else said
    return "\n".join(_labelled(f"Message from {sender}:", said))


def signal_text(source: str, text: str, data: Any = None) -> str:
    label = f"Signal from {' '.join(source.split())}:" if source else "Signal:"
    return "\n".join(_labelled(label, text if data is None else f"{text} {to_text(data)}"))


def turn_text(
    observation: Any,
    choices: Mapping[str, Any] | None = None,
    news: Iterable[str] = (),
    info: Mapping[str, Any] | None = None,
) -> str:
    """The text of one turn. `news` has all that reached the seat since its last action."""
    seen = to_json(observation)
    lines = [*news, *([seen] if isinstance(seen, str) else _block(seen))]
    if info:
        lines += _labelled("Info:", to_json(info))
    for path, allowed in (choices or {}).items():
        label = "Allowed" if path == WHOLE_ACTION else f"Allowed for {path}"
        lines.append(f"{label}: {to_text(allowed)}")
    return "\n".join(lines)


def legend(model: ValueType) -> str:
    """An outline of a message's descriptions, nested as its fields are. Empty if it has none."""
    return "\n".join(_outline(model, set()))


def _outline(model: ValueType, explained: set[str]) -> list[str]:
    """Each message and enum is explained only where it first appears."""
    model = model.element
    if model.json_type or model.name in explained:
        return []
    explained.add(model.name)
    lines = [_one_line(model.description)] if model.description else []
    notes = [(each.value, each.description) for each in model.values]
    notes += [(" or ".join(each.fields), each.description) for each in model.oneofs]
    lines += [f"{label}: {_one_line(text)}" for label, text in notes if text]
    for name, field in model.fields.items():
        if (inner := _outline(field.type, explained)) or field.description:
            lines += [f"{name}: {_one_line(field.description)}".rstrip(), *_indented(inner)]
    return lines


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _labelled(label: str, value: Any) -> list[str]:
    lines = [to_text(value)] if _is_brief(value) else _block(value)
    if len(lines) == 1 and (_is_brief(value) or not isinstance(value, dict)):
        return [f"{label} {lines[0]}"]
    return [label, *_indented(lines)]


def _block(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.splitlines() if value.strip() else ['""']
    if isinstance(value, dict) and value:
        return [
            line
            for key, item in value.items()
            for line in _labelled(f"{key if key.isprintable() else json.dumps(key)}:", item)
        ]
    sizes = _array_sizes(value)
    if math.prod(sizes) > _MOST_NUMBERS:
        return [f"({' x '.join(map(str, sizes))} numbers, too many to show)"]
    if len(sizes) > 1:
        return list(map(to_text, value))
    if sizes or _is_brief(value) or not isinstance(value, list):
        return [to_text(value)]
    items = map(_block, value)
    return [line for first, *rest in items for line in (f"- {first}", *_indented(rest))]


def _is_brief(value: Any) -> bool:
    """Whether it reads well as JSON on one line. A grid never does, and text needs no quotes."""
    if isinstance(value, str) or len(_array_sizes(value)) > 1:
        return False
    if isinstance(value, dict) and any(len(_array_sizes(item)) > 1 for item in value.values()):
        return False
    line = to_text(value)
    return len(line) <= _WIDTH and "\\n" not in line and line.isprintable()


def _array_sizes(value: Any) -> list[int]:
    """The dimensions of nested lists of numbers. Empty for any other value."""
    sizes = []
    while isinstance(value, list) and value:
        sizes.append(len(value))
        value = value[0]
    return sizes if isinstance(value, int | float) else []


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]
