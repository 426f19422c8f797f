"""Variants: every combination of the values that a run gives some paths."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.secrets.logins import without_logins
from trialyard._base.secrets.values import MASK
from trialyard._config.nodes import Node
from trialyard._config.scalars import quoted
from trialyard._core.spec import seat_coached
from trialyard._project import Text
from trialyard._project.overrides import read_text
from trialyard._project.secret_settings import as_yaml, masked_setting, plain_setting
from trialyard._run.options import Assignments, TrialOptions, as_json, function_name
from trialyard._run.planner import Planner

_EXAMPLE = "as in actors.ana.implementation=small,large"


class Varied(NamedTuple):
    """A path of `--set`, and its values: each a `Text`, a Python value, or a seat's function."""

    path: str
    values: tuple[Any, ...]

    def shown(self) -> list[Any]:
        """The values as results and records have them."""
        shown: list[Any] = []
        for value in self.values:
            name = variant_value(self.path, value)
            while callable(value) and name in shown:
                name += "'"
            if any(
                name == each and isinstance(name, bool) == isinstance(each, bool) for each in shown
            ):
                advice = " A secret is recorded so, and cannot tell variants apart." * (
                    MASK in (text := json.dumps(name))
                )
                raise UsageError(f"{self.path} is given the value {text} twice.{advice}")
            shown.append(name)
        return shown


def varied_from(vary: object) -> tuple[Varied, ...]:
    """Check the keyword `vary`, or the values of `--vary`. Raises `UsageError`."""
    if isinstance(vary, Assignments):
        pairs: Iterable[tuple[Any, Any]] = [(path, _split(path, text)) for path, text in vary]
    elif isinstance(vary, Mapping | None):
        pairs = (vary or {}).items()
    else:
        raise UsageError(f"vary is a dict, as in {{PATH: [A, B]}}, not {vary!r:.80}.")
    found: dict[str, Varied] = {}
    for path, values in pairs:
        is_list = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
        if not (isinstance(path, str) and is_list):
            raise UsageError(
                f"vary has a list of values for each path, not {path!r}: {values!r:.80}."
            )
        varied = Varied(_shortest(path), tuple(values))
        if varied.path in found:
            raise UsageError(f"{path} is varied twice. Give all its values at once, {_EXAMPLE}.")
        if not varied.values:
            raise UsageError(f"{path} is varied, but has no values.")
        found[varied.path] = varied
    return tuple(found.values())


def variant_value(path: str, value: Any) -> Any:
    """One value as JSON, without its secrets. A function is known by its name."""
    if callable(value):
        return function_name(value)
    text = json.dumps(plain_setting(masked_setting(path, value)), default=as_json, sort_keys=True)
    return json.loads(without_logins(text), parse_constant=str)  # SQLite's JSON has no Infinity


def variant_filter(pairs: Iterable[tuple[str, Text]]) -> dict[str, Any]:
    """The values of `--variant`, as `Store.trials` takes them."""
    wanted: dict[str, Any] = {}
    for path, text in pairs:
        if _shortest(path) in wanted:
            raise UsageError(f"--variant names {path} twice, and a trial has one value for it.")
        wanted[_shortest(path)] = variant_value(path, text)
    return wanted


def variant_count(vary: Iterable[Varied]) -> int:
    return math.prod(len(each.values) for each in vary)


def variants_of(vary: Iterable[Varied]) -> list[dict[str, Any]]:
    """Every `{path: value}`. The first is the baseline, and the last path changes fastest."""
    shown = {each.path: each.shown() for each in vary}
    return [dict(zip(shown, values, strict=True)) for values in product(*shown.values())]


def with_variants(
    options: TrialOptions, vary: tuple[Varied, ...], planner: Planner
) -> Iterator[TrialOptions]:
    """Yield the options of each variant, in the order of `variants_of`."""
    paths = [each.path for each in vary]
    fixed = {_shortest(path) for path, _ in options.settings}
    placed = {f"actors.{name}": each for name, each in options.players}
    for seat, placement in (placed | {"environment": options.environment}).items():
        if placement and placement.implementation:
            fixed.add(f"{seat}.implementation")
    fixed.update(
        f"actors.{seat}.coach" for seat, each in options.coaches.items() if each.implementation
    )
    if options.max_ticks is not None:
        fixed.add("max_ticks")
    for path in fixed.intersection(paths):
        raise UsageError(f"{path} is both set and varied. Leave out one of the two.")
    for variant, values in zip(variants_of(vary), product(*(e.values for e in vary)), strict=True):
        own = replace(options, key=replace(options.key, variant=json.dumps(variant)))
        for path, value in zip(paths, values, strict=True):
            own = own.changed(**_keywords(path, value, options, planner))
        yield own


def refuse_equal_variants(planner: Planner, arms: Iterable[TrialOptions]) -> None:
    """Two that come to the same parameters would be compared with themselves."""
    seen: dict[object, str] = {}
    for arm in arms:
        trial = repr(planner.plan(arm).spec), *map(id, arm.functions.values())
        if (first := seen.setdefault(trial, arm.key.variant)) != arm.key.variant:
            raise UsageError(
                f"The variants {first} and {arm.key.variant} give the same parameters, so there "
                "is nothing to compare. Does another setting replace what is varied?"
            )


def _keywords(path: str, value: Any, options: TrialOptions, planner: Planner) -> dict[str, Any]:
    if not callable(value):
        return {"settings": {path: value}}
    seat, _, last = path.rpartition(".")
    if last == "implementation" and seat == "environment":
        return {"environment": value}
    if last == "implementation" and seat.startswith("actors."):
        name = seat.removeprefix("actors.")
        if (coached := seat_coached(name)) and name not in _seat_names(options, planner):
            return {"coaches": {coached: value}}
        return {"actors": {name: value}}
    raise UsageError(f"Only an implementation can be a function, and {path} is none.")


def _seat_names(options: TrialOptions, planner: Planner) -> list[str]:
    try:
        return [actor.name for actor in planner.resolve(options).actors]
    except UsageError:  # the variants may fill what is missing, or else will raise this again
        return []


def _shortest(path: str) -> str:
    return path.removeprefix("trial_params.")


def _split(path: str, text: str) -> list[Text]:
    """The values in `A,B` or `[A, B]`. One that holds a comma is in quotes or brackets."""
    if not text.strip().startswith(("[", "{", '"', "'")):
        values = [each.strip() for each in text.split(",")]
        if not all(values):
            raise UsageError(f"--vary {path}: {quoted(text)} lacks a value. List them {_EXAMPLE}.")
        if not any(each.startswith(("[", "{", '"', "'")) for each in values):
            return list(map(Text, values))
    node = _yaml(text)
    if node.flaw or not isinstance(node.value, list):
        node = _yaml(f"[{text}]")
    if node.flaw:
        raise UsageError(f"--vary {path}: {quoted(text)} is not a list of values: {node.flaw}")
    return [Text(as_yaml(each)) for each in node.value]


def _yaml(text: str) -> Node:
    return read_text(text, "--vary", DEFAULT_LIMITS)
