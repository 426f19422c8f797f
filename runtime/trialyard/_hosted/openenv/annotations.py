"""Finds out which models a class in OpenEnv's style takes and gives, from its annotations."""

import importlib
import inspect
import os
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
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
    """Where the annotation says little, the one model that the class or its module names."""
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
    """None if there is none. One that is written as text may name what was never imported."""
    function = inspect.unwrap(function)
    written = getattr(function, "__annotations__", {}).get(name)
    if not isinstance(written, str):
        return written
    holder = type("Holder", (), {"__annotations__": {name: written}})
    known = dict(getattr(function, "__globals__", {}))
    neighbours = _neighbours(function.__module__)
    while True:
        try:
            return typing.get_type_hints(holder, known, known)[name]
        except NameError:
            if (module := next(neighbours, None)) is None:
                return None
            known = {**vars(module), **known}


def _neighbours(module: str) -> Iterator[Any]:
    """Loaded modules of its package or folder, then the places where models are usually kept."""

    def folder(each: Any) -> str:
        return os.path.dirname(getattr(each, "__dict__", {}).get("__file__") or "")

    top, here = module.partition(".")[0], folder(sys.modules.get(module))
    for name, each in list(sys.modules.items()):
        if name.startswith(f"{top}.") or (here and folder(each) == here):
            yield each
    package = module
    while package:
        package = package.rpartition(".")[0]
        for usual in ("models", "action", "actions"):
            with suppress(ImportError):
                yield importlib.import_module(f"{package}.{usual}".lstrip("."))


def reader(model: Any) -> Callable[[Any], Any]:
    """Builds the model from plain values. It raises `ValueError` or `TypeError` for bad ones."""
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
