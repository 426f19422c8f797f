"""The warning for Python values that reach a hosted environment as another type."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from trialyard._base.logs import warn_once
from trialyard._config.nodes import setting_keys

_ADVICE = {
    "args": "To pass it as it is, bind it in a factory: environment=functools.partial(...).",
    "config": "The options of a wrapper's reset() keep their types.",
}


def warn_of_lost_types(settings: Iterable[tuple[str, Any]]) -> None:
    """Name, once, the first value in each setting that its recorded form does not keep."""
    for path, value in settings:
        if loss := next(_losses(value, setting_keys(path)), None):
            where, change, advice = loss
            warn_once(f"{where} is kept as plain data, so the environment gets {change}. {advice}")


def _losses(value: Any, keys: list[str]) -> Iterator[tuple[str, str, str]]:
    holder = keys[1] if keys[0] == "environment" and keys[1:] else ""
    if holder in _ADVICE and (change := _change(value, is_json=holder == "args")):
        yield ".".join(keys), change, _ADVICE[holder]
    elif isinstance(value, Mapping | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _losses(item, [*keys, str(key)])


def _change(value: Any, *, is_json: bool) -> str:
    if isinstance(value, tuple):
        return "a list in place of its tuple"
    if isinstance(value, Mapping) and not all(isinstance(key, str) for key in value):
        return "text in place of its keys"
    if is_json and isinstance(value, bytes | bytearray):
        return "base64 text in place of its bytes"
    dimensions: int = getattr(value, "ndim", 0)
    return "a list in place of its array" if is_json and dimensions else ""
