"""`TaskRow`: the values of one task, and how they become part of an environment's config."""

import datetime
import decimal
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from trialyard._base.errors import Problem, ProjectError
from trialyard._base.limits import Limits
from trialyard._config.nodes import Node, from_python
from trialyard._config.scalars import quoted
from trialyard._spaces.model import ValueType

ID = "id"

_DECIMAL_COMMA = re.compile(r"[-+]?[0-9.]+,[0-9]+")


@dataclass(frozen=True, slots=True)
class TaskRow:
    """One row of a task file, or one dict of Python's."""

    where: str
    values: Mapping[str, Any]
    separator: str = ""
    """That of a CSV file. Its values are all text, until the config's type says what they are."""

    def config(self, model: ValueType | None, limits: Limits, *, is_hosted: bool = False) -> Node:
        """The values that a config of this type takes. One with no type takes them all.

        The config of a hosted environment is the arguments of its reset, so it gets no id.
        """
        names = fields_for(self.values, model)
        if is_hosted:
            names.pop(ID, None)
        entries = {
            name: self._node(column, model and model.spellings[name].type, limits)
            for column, name in names.items()
        }
        return Node({name: node for name, node in entries.items() if node.given}, self.where)

    def as_json_has_it(self) -> Mapping[str, Any]:
        """The values, with each cell as the JSON value that it spells exactly, if it spells one."""

        def exact(cell: str) -> Any:
            value = _cell_value(cell)
            written = json.dumps(value, ensure_ascii=False).replace(" ", "")
            return value if written.lower() == cell.replace(" ", "").lower() else cell

        if not self.separator:
            return self.values
        return {column: exact(cell) for column, cell in self.values.items()}

    def _node(self, column: str, kind: ValueType | None, limits: Limits) -> Node:
        value = self.values[column]
        if not self.separator:
            return from_python(_plain(value, keeps_arrays=kind is None), self.where, limits)
        if kind is None and self.separator == ";" and _DECIMAL_COMMA.fullmatch(value.strip()):
            message = (
                f"{quoted(value)} under {quoted(column)} could be a number or text. Write a number "
                "with a point for decimals. For text, give the config a type, or use JSON Lines."
            )
            raise ProjectError([Problem(self.where, message)])
        is_text = kind is not None and kind.kind in ("string", "bytes")
        return from_python(value if is_text else _cell_value(value), self.where, limits)


def fields_for(columns: Iterable[str], model: ValueType | None) -> dict[str, str]:
    """The field that each column fills. Letter case, and a space for a _, make no difference."""
    if model is None:
        return {column: column for column in columns}
    exact = {column: column for column in columns if column in model.spellings}
    if not (others := [column for column in columns if column not in exact]):
        return exact
    filled = {model.spellings[column].name for column in exact}
    return exact | _matched(others, [name for name in model.fields if name not in filled])


def respelt(config: Node, keys: Iterable[str]) -> Node:
    """A row with no type, whose columns are spelt as the keys that its config has already."""
    names = _matched(config.value, [key for key in keys if key not in config.value])
    return Node({names.get(key, key): each for key, each in config.value.items()}, config.where)


def _matched(columns: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    free = {_folded(name): name for name in names}
    return {column: name for column in columns if (name := free.pop(_folded(column), ""))}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _cell_value(cell: str) -> Any:
    """A number, flag, list or mapping as JSON writes it, or else the text itself."""
    word = cell.strip()
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    with suppress(ValueError, RecursionError):
        value = json.loads(word)
        is_too_long = isinstance(value, int) and value.bit_length() > 63
        if word[0] in "[{-0123456789" and not is_too_long:
            return value
    return cell


def _plain(value: Any, *, keeps_arrays: bool) -> Any:
    """Convert what Parquet and data frames hold, and a config does not."""
    if isinstance(value, Mapping):
        return {key: _plain(each, keeps_arrays=keeps_arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, keeps_arrays=keeps_arrays) for each in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return float(value)
    if hasattr(value, "tolist") and not (keeps_arrays and getattr(value, "ndim", 0) > 0):
        return value.tolist()
    return value
