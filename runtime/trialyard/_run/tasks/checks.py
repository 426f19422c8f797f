"""`RowChecker`: whether the environment's config takes a task, before anything is played."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from trialyard._base.errors import suggest
from trialyard._base.secrets.arguments import is_secret
from trialyard._config.nodes import Node, setting_keys
from trialyard._config.problems import ProblemList
from trialyard._config.scalars import quoted
from trialyard._project.secret_settings import plain_setting
from trialyard._project.task_rows import ID, TaskRow, fields_for
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner
from trialyard._spaces.model import ValueType
from trialyard._spaces.space import UNTYPED_CONFIG, VALUE, imported_type, named_space
from trialyard._spaces.written import read_message, read_value

log = logging.getLogger("trialyard")

_COLUMNS_NAMED = 20


class RowChecker:
    """Checks rows against each type of config that a run's arms have.

    With no arms, as when another orchestrator has the project, every row passes as it is.
    """

    def __init__(self, planner: Planner, arms: Sequence[TrialOptions]) -> None:
        self._planner, self._arms = planner, arms
        self._limits = planner.settings.limits
        seats = [planner.resolve(replace(each, row=TaskRow("", {}))).environment for each in arms]
        self._base_configs = {seat.config_type: seat.config or b"" for seat in seats}
        self._set_paths = {
            path
            for arm in arms
            for written, value in arm.settings
            for path in _config_paths(setting_keys(written), plain_setting(value))
        }
        self._ignored: dict[str, ValueType] = {}
        self._overridden: set[str] = set()
        self._secret: dict[str, None] = {}
        self._kinds: dict[str, dict[bool, str]] = {}
        """For each untyped column of cells, where it first held text, and where anything else."""
        self._has_warned = False

    def checked(self, row: TaskRow) -> TaskRow:
        """The row without the columns that no config takes. Raises `ProjectError`."""
        if not self._base_configs:
            return row
        report, taken = ProblemList(), set[str]()
        for name, base in self._base_configs.items():
            model = _config_model(name)
            config, fields = row.config(model, self._limits), fields_for(row.values, model)
            if model:
                read_message(imported_type(name).FromString(base), config, "config", report)
                self._note_ignored(row.values.keys() - fields.keys(), model)
            else:
                read_value(config, "config", report)
                self._note_types(config, row)
                self._check_content(config, row, report)
            taken.update(fields)
            self._note_overridden(config, fields, model)
        report.raise_any()
        self._secret |= dict.fromkeys(filter(is_secret, taken))
        return replace(row, values={key: row.values[key] for key in row.values if key in taken})

    def warn(self) -> None:
        """Say, once, which columns have no effect or are not recorded."""
        if self._has_warned:
            return
        mixed = {column: places for column, places in self._kinds.items() if len(places) > 1}
        self._has_warned = bool(self._ignored or self._overridden or self._secret or mixed)
        for column, places in mixed.items():
            log.warning(
                "Warning: %s is read as text at %s, and as a number, flag or list at %s. If they "
                "should be alike, write numbers plainly and lists as JSON, or give the config a "
                "type.",
                *(quoted(column), places[True], places[False]),
            )
        if self._ignored:
            log.warning(
                "Warning: %s", _ignored_text(self._ignored, next(iter(self._ignored.values())))
            )
        if self._overridden:
            names = ", ".join(map(quoted, sorted(self._overridden)))
            log.warning("Warning: what is set or varied replaces each task's own %s.", names)
        if self._secret:
            log.warning(
                "Warning: %s is the name of a secret, so records, scorers and resuming see *** "
                "for that column. If it is none, rename it.",
                ", ".join(map(quoted, self._secret)),
            )

    def _check_content(self, config: Node, row: TaskRow, report: ProblemList) -> None:
        """Refuse a row that would be taken for Cogment's `{content: BASE64}`."""
        if list(config.value) == ["content"]:
            specs = (self._planner.resolve(replace(arm, row=row)) for arm in self._arms)
            if any(e.environment.config and not e.environment.config_type for e in specs):
                message = 'a "content" on its own is read as base64. Add an "id", or rename it.'
                report.add(row.where, message)

    def _note_overridden(
        self, config: Node, fields: Mapping[str, str], model: ValueType | None
    ) -> None:
        def spelt(key: str) -> str:
            return model.spellings[key].name if model and key in model.spellings else key

        for path, (column, name) in product(self._set_paths, fields.items()):
            if not path or (spelt(path[0]) == spelt(name) and _has(config[name], path[1:])):
                self._overridden.add(column)

    def _note_types(self, config: Node, row: TaskRow) -> None:
        for column, node in config.value.items() if row.separator else ():
            if column != ID:
                self._kinds.setdefault(column, {}).setdefault(type(node.value) is str, row.where)

    def _note_ignored(self, columns: Iterable[str], model: ValueType) -> None:
        for column in sorted(columns):
            if column != ID and len(self._ignored) <= _COLUMNS_NAMED:
                self._ignored.setdefault(column, model)


def ignored_in(row: TaskRow, config_type: str) -> str:
    """The warning for a row that no checker has seen. Empty if the config takes all of it."""
    model = _config_model(config_type)
    ignored = sorted(row.values.keys() - fields_for(row.values, model).keys() - {ID})
    return _ignored_text(ignored, model) if model and ignored else ""


def _config_paths(keys: list[str], value: object) -> Iterator[tuple[str, ...]]:
    """Yield the places in the environment's config that a setting replaces. `()` is all of it."""
    if keys[:2] != ["environment", "config"][: len(keys)]:
        return
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _config_paths([*keys, key], each)
    else:
        yield tuple(keys[2:])


def _has(node: Node, path: Sequence[str]) -> bool:
    return _has(node[path[0]], path[1:]) if path and isinstance(node.value, dict) else node.given


def _config_model(config_type: str) -> ValueType | None:
    """The model of a config with this type. None if it takes any values."""
    is_untyped = config_type in ("", VALUE.name, UNTYPED_CONFIG.name)
    return None if is_untyped else named_space(config_type).model


def _ignored_text(columns: Collection[str], model: ValueType) -> str:
    names = [*map(quoted, columns)][:_COLUMNS_NAMED]
    listed = ", ".join(names + ["..."] * (len(columns) > len(names)))
    hints = (suggest(each, model.fields) for each in columns)
    hint = next((each for each in hints if each.startswith("Did you")), "")
    return f"{model.name} has no field for {listed}, so the tasks play without that. {hint}".strip()
