"""The action, observation and state models of an OpenEnv-style class, from its annotations."""

import importlib
import inspect
import os
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from trialyard._spaces.shapes import Shape


def is_stock(model: Any, *names: str) -> bool:
    """Whether it is one of OpenEnv's own classes, which are told by name so as not to import it."""
    return getattr(model, "__name__", "") in names and model.__module__.startswith("openenv.core")


def descends_from(model: Any, name: str) -> bool:
    return inspect.isclass(model) and any(is_stock(base, name) for base in model.__mro__)


def action_model(env: Any) -> Any:
    step = getattr(env, "_step_impl", env.step)  # where a tool environment takes its own actions
    first = next(iter(inspect.signature(step).parameters), "")
    return _model(env, annotation(step, first), "Action")


def observation_model(env: Any) -> Any:
    return _model(env, annotation(env.reset, "return"), "Observation")


def state_model(env: Any) -> Any:
    state = getattr(type(env), "state", None)
    return _model(env, annotation(getattr(state, "fget", state), "return"), "State")


def _model(env: Any, annotated: Any, base: str) -> Any:
    """Return the annotated model or, if that is vague, the only one that the class's module has."""
    vague = annotated in (None, Any) or isinstance(annotated, typing.TypeVar)
    if not (vague or is_stock(annotated, base)):
        return annotated
    owner = type(env)
    generic = [
        arg for each in getattr(owner, "__orig_bases__", ()) for arg in typing.get_args(each)
    ]
    for names in (generic, getattr(sys.modules.get(owner.__module__), "__dict__", {}).values()):
        found = {each for each in names if descends_from(each, base) and _is_own(each)}
        if len(found) == 1:
            return found.pop()
    return None if vague else annotated


def _is_own(model: type) -> bool:
    return not model.__module__.startswith("openenv.core")


def annotation(function: Any, name: str) -> Any:
    """Return an annotation of a function, resolved if it is text, or None."""
    function = inspect.unwrap(function)
    written = getattr(function, "__annotations__", {}).get(name)
    if not isinstance(written, str):
        return written
    holder = type("Holder", (), {"__annotations__": {name: written}})
    known = dict(getattr(function, "__globals__", {}))
    while True:
        try:
            return typing.get_type_hints(holder, known, known)[name]
        except NameError as error:
            missing = error.name
            if not missing or missing in known:
                return None
            nearby = map(vars, _nearby_modules(function.__module__, missing))
            if (found := next((each for each in nearby if missing in each), None)) is None:
                return None
            known[missing] = found[missing]


def _nearby_modules(module: str, name: str) -> Iterator[ModuleType]:
    """Yield the modules that may define a name which `module` uses in annotations alone.

    Python cannot resolve a name that is imported only for type checkers, or not at all, and then
    `step` would get a dict. So the loaded modules of the same package or folder are searched, and
    then those that OpenEnv projects keep their models in, if their source has the name.
    """

    def folder(each: Any) -> str:
        return os.path.dirname(getattr(each, "__dict__", {}).get("__file__") or "")

    top, here = module.partition(".")[0], folder(sys.modules.get(module))
    for loaded, each in list(sys.modules.items()):
        if each and (loaded.startswith(f"{top}.") or (here and folder(each) == here)):
            yield each
    package = module
    while package:
        package = package.rpartition(".")[0]
        for usual in ("models", "action", "actions"):
            with suppress(ImportError, OSError, ValueError):
                spec = find_spec(f"{package}.{usual}".lstrip("."))
                if spec and spec.origin and _may_define(Path(spec.origin), name):
                    yield importlib.import_module(spec.name)


def _may_define(source: Path, name: str) -> bool:
    text = source.read_bytes()
    return name.encode() in text or b"import *" in text


def reader(model: Any) -> Callable[[Any], Any]:
    """Return a function that builds the model, or raises `ValueError` or `TypeError`."""
    if model is None:
        return lambda fields: fields
    if hasattr(model, "model_validate"):
        return model.model_validate  # type: ignore[no-any-return]
    if adapter := _type_adapter(model):
        return adapter.validate_python  # type: ignore[no-any-return]
    return lambda fields: model(**fields) if isinstance(fields, dict) else model(fields)


def schema(model: Any) -> Shape:
    adapter = None if model is None else _type_adapter(model)
    with suppress(Exception):  # a field may be of a type that has no schema
        return dict(adapter.json_schema()) if adapter else {}
    return {}


def _type_adapter(model: Any) -> Any:
    if find_spec("pydantic"):
        import pydantic

        with suppress(pydantic.PydanticUserError):
            return pydantic.TypeAdapter(model)
    return None
