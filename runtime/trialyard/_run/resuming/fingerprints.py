"""Fingerprints of a run's implementations and code, which show whether it can be resumed."""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.secrets.arguments import masked
from trialyard._core.spec import ActorSpec
from trialyard._project.implementations import ListedImplementation
from trialyard._run.options import TrialOptions, function_name
from trialyard._run.planner import Planner
from trialyard._run.run_spec import RunDetails
from trialyard._store.setups import digest

log = logging.getLogger("trialyard")

_MAY_CHANGE = ("base_url", "api_key_env", "concurrency", "timeout", "price")
"""A model's settings that say how it is reached and paid for, and not how it answers."""
_NAMES_SHOWN = 5
_PACKAGE = os.path.join(Path(__file__).parents[2], "")


def fingerprints(planner: Planner, arms: Iterable[TrialOptions]) -> RunDetails:
    """Digests of each implementation's settings, and of the user's code that has been imported."""
    settings, code = {}, dict[str, str]()
    for arm in arms:
        project = planner.project_for(arm)
        for seat in planner.plan(arm).spec.participants:
            if listed := project.listed(seat):
                kind = "actor" if isinstance(seat, ActorSpec) else "environment"
                settings[f'{kind} "{listed.name}"'] = _settings_of(listed)
        for name, placed in [("the environment", arm.environment), *arm.players]:
            if placed and placed.code:
                variant = ", ".join(map(str, json.loads(arm.key.variant).values()))
                place = " in ".join(filter(None, [name, arm.label or variant]))
                code[f"{function_name(placed.code)} as {place}"] = code_digest(placed.code)
    if loaded := planner.loaded_project:
        code |= {name: _content_of(loaded.root / name) for name in _imported_from(loaded.root)}
    return {"implementations": settings, "code": code}


def compare_fingerprints(run: str, then: RunDetails, now: RunDetails, root: Path | None) -> None:
    """Refuse settings that have changed, and warn of changed code. Older runs have neither."""
    for name, before in then.get("implementations", {}).items():
        if (after := now["implementations"].get(name)) is None:
            continue
        if changed := _changed_settings(before, after):
            raise UsageError(
                f"The project has changed {', '.join(changed)} of the {name} since {run} was "
                "played, so old and new trials would not compare. Undo that, or start afresh."
            )
    files = [name for name in then.get("code", {}) if name.endswith(".py")]
    today = {name: _content_of(root / name) for name in files if root} | now["code"]
    if changed := [n for n, old in then.get("code", {}).items() if today.get(n, old) != old]:
        names = ", ".join(changed[:_NAMES_SHOWN] + ["..."] * (len(changed) > _NAMES_SHOWN))
        log.warning(
            "Warning: the code has changed since %s was played (%s), so its old and new trials "
            "may not compare.",
            *(run, names),
        )


def _settings_of(listed: ListedImplementation) -> dict[str, str]:
    settings: dict[str, Any] = {"run": listed.target} if listed.target else {}
    if listed.model:
        own = asdict(listed.model)
        body = own.pop("body")
        # Defaults are left out, so that a release can add a setting and still resume older runs.
        usual = asdict(type(listed.model)(model=listed.model.model))
        settings |= {
            key: own[key] for key in own if key not in _MAY_CHANGE and own[key] != usual[key]
        }
        settings |= body
    return {key: _short(json.dumps(each, sort_keys=True)) for key, each in masked(settings).items()}


def _changed_settings(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    if not (before and after):  # it has moved to a service, or from one
        return []
    return [f'"{key}"' for key in {**before, **after} if before.get(key) != after.get(key)]


def _imported_from(root: Path) -> Iterator[str]:
    """Yield the project's own files among the modules. The caller's script is not one."""
    inside = os.path.join(root, "")
    for name, module in list(sys.modules.items()):
        file = inspect.ismodule(module) and vars(module).get("__file__")
        if isinstance(file, str) and file.startswith(inside) and not file.startswith(_PACKAGE):
            is_foreign = "site-packages" in file or file.endswith("_pb2.py")
            if file.endswith(".py") and not is_foreign and name != "__main__":
                yield Path(file.removeprefix(inside)).as_posix()


def _content_of(file: Path) -> str:
    with suppress(OSError):
        return _short(file.read_text(errors="replace"))
    return ""


def code_digest(code: Callable[..., Any]) -> str:
    """A digest of its source, and of the constants that a factory or `partial` has bound in it."""
    bound: list[Any] = []
    while isinstance(code := inspect.unwrap(code), partial):
        bound += [*code.args, *code.keywords.values()]
        code = code.func
    if inspect.isfunction(code):
        with suppress(ValueError):  # a variable of the factory may have no value yet
            bound += [*(code.__defaults__ or ()), *inspect.getclosurevars(code).nonlocals.values()]
    text = getattr(code, "__qualname__", "")
    text += repr([each for each in bound if isinstance(each, str | int | float | Path)])
    with suppress(OSError, TypeError, SyntaxError):  # as for what was typed at a prompt
        text += inspect.getsource(code)
    return _short(text)


def _short(text: str) -> str:
    return digest(text.encode(errors="replace"))[:12]
