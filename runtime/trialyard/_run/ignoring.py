"""The paths of a tick's fields, and `IgnoredPaths`, those that a comparison leaves out."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from trialyard._base.errors import UsageError

EXAMPLE = "info.episode.t"

_CONTROL_FIELDS = ("end", "acting", "waited_for_actions", "error")
_GONE: Any = object()
_PATH = re.compile(r"\w+([.\[].*)?", re.DOTALL)


def is_ignorable(path: str) -> bool:
    """Return False for what steers a trial: once that differs, the ticks do not line up."""
    return path not in _CONTROL_FIELDS


def general_path(path: str) -> str:
    """Return the path of a field for any seat or index, as in `info.episode.t`."""
    path = re.sub(r"^dismissals\[\d+\]\.(?=info|observation)|(\[\d+\])+$", "", path)
    return re.sub(r"\[\d+\]", "[*]", re.sub(r"^(\w+)\[[^]]*\](?=\.|$)", r"\1", path))


def paths_overlap(one: str, other: str) -> bool:
    """Whether one of two fields is the other, or is inside it."""
    shorter, longer = sorted((f"{general_path(one)}.", f"{general_path(other)}."), key=len)
    return longer.replace("[", ".[").startswith(shorter.replace("[", ".["))


class IgnoredPaths:
    """Paths as a difference shows them, such as `info[ana].episode.t`, and which have matched.

    A path covers all that is under it. `[*]` is any seat or index, and the first pair of brackets
    may be left out.
    """

    def __init__(self, paths: str | Iterable[str] = ()) -> None:
        given = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else [*paths]
        for path in given:
            if not (isinstance(path, str) and _PATH.fullmatch(path)):
                raise UsageError(f"A field to ignore is a path such as {EXAMPLE}, not {path!r}.")
            if not is_ignorable(path):
                raise UsageError(
                    f'"{path}" cannot be ignored: once it differs, the ticks no longer line up.'
                )
        self.paths = list(dict.fromkeys(map(str, given)))
        self.unmatched = self.paths.copy()
        """Those that have named no field so far."""

    @property
    def warnings(self) -> list[str]:
        return [
            f'The path to ignore "{path}" matches no field. Write it as a difference shows it, '
            f"as in {EXAMPLE}."
            for path in self.unmatched
        ]

    def strip(self, fields: dict[str, Any], decode: Callable[[Any], Any]) -> dict[str, Any]:
        """Return a tick's fields without the ignored ones. `decode` opens a value on the way."""
        for path in self.paths:
            removal = _Removal(decode)
            fields = removal.from_fields(fields, path)
            if removal.has_matched and path in self.unmatched:
                self.unmatched.remove(path)
        return fields


class _Removal:
    """The removal of one path. What it empties goes too, and so equals what was never sent."""

    def __init__(self, decode: Callable[[Any], Any]) -> None:
        self.has_matched = False
        self._decode = decode

    def from_fields(self, fields: dict[str, Any], path: str, seat: str = "") -> dict[str, Any]:
        kept = {}
        for key, value in fields.items():
            name = key.partition("[")[0]
            if key == "dismissals":  # its last observation and info go by the seat's usual paths
                value = [self.from_fields(each, path, f"[{each.get('actor')}]") for each in value]
            if seat or key != name:
                rest = _after(path, key + seat, f"{name}[*]")
                if rest is None and not path.startswith(f"{name}["):
                    rest = _after(path, name)
            elif (rest := _after(path, name)) and rest[0] == "." and isinstance(value, list):
                rest = f"[*]{rest}"
            if (value := self._without(value, rest)) is not _GONE:
                kept[key] = value
        return kept

    def _without(self, value: Any, rest: str | None) -> Any:
        if rest is None:
            return value
        if not rest:
            self.has_matched = True
            return _GONE
        value = self._decode(value)
        if isinstance(value, dict):
            pairs = ((k, self._without(v, _after(rest, f".{k}"))) for k, v in value.items())
            return {key: item for key, item in pairs if item is not _GONE} or _GONE
        if isinstance(value, list):
            items = [self._without(v, _after(rest, f"[{i}]", "[*]")) for i, v in enumerate(value)]
            while items and items[-1] is _GONE:
                items.pop()
            return [None if item is _GONE else item for item in items]
        return value


def _after(path: str, *steps: str) -> str | None:
    """Return the rest of a path that starts with one of these whole steps, or else None."""
    for step in steps:
        if path.startswith(step) and path[len(step) : len(step) + 1] in ("", ".", "["):
            return path[len(step) :]
    return None
