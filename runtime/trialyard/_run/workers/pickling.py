"""Pickles a trial's options, with the functions and the recorded parent that they may hold."""

import io
import pickle
import pkgutil
from collections import deque
from contextlib import suppress
from dataclasses import fields
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._run.forks import Parent
from trialyard._run.options import TrialOptions
from trialyard._sessions.policy import Policy
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.results import TrialResult, with_history
from trialyard._store.setups import with_imports


def pickled_options(options: TrialOptions, cloudpickle: Any = None) -> bytes:
    """The options as bytes. With cloudpickle, given or installed, code goes by value too."""
    if cloudpickle is None and find_spec("cloudpickle"):
        cloudpickle = import_module("cloudpickle")
    try:
        return _dumps(options, cloudpickle)
    except Exception as error:
        culprit = "A setting"
        for name, placed in {"the environment": options.environment, **options.actors}.items():
            player = placed and placed.code
            try:
                _dumps(player, cloudpickle)
            except Exception:
                culprit = f"The function {getattr(player, '__name__', player)}, which plays {name},"
        advice = "" if cloudpickle else " Or, for lambdas and scripts: pip install cloudpickle"
        raise UsageError(
            f"{culprit} cannot be sent to a worker: {error}. Define it at the top of a module "
            f"that workers can import, or list it in cogment.yaml.{advice}"
        ) from None


def unpickled_options(data: bytes) -> TrialOptions:
    try:
        options: TrialOptions = pickle.loads(data)
    except Exception as error:
        raise UsageError(
            f"A function that was passed cannot be loaded there ({type(error).__name__}: {error}). "
            "Define it in a module of the project, or of a package that is installed there."
        ) from None
    return options


def _dumps(value: object, cloudpickle: Any) -> bytes:
    base: Any = cloudpickle.Pickler if cloudpickle else pickle.Pickler

    class Pickler(base):  # type: ignore[misc]
        """A pickler that also handles parents and policies."""

        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, Parent):
                return _reduce_parent(item)
            if isinstance(item, Policy) and (name := _importable_name(item)):
                return pkgutil.resolve_name, (name,)
            if cloudpickle:
                return super().reducer_override(item)
            if callable(item) and getattr(item, "__module__", None) == "__main__":
                raise pickle.PicklingError(
                    "it comes from the script itself, which workers never run"
                )
            return NotImplemented

    buffer = io.BytesIO()
    Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


def _importable_name(policy: Any) -> str | None:
    with suppress(AttributeError, ImportError, ValueError):
        name = f"{policy.__module__}:{policy.__qualname__}"
        if policy.__module__ != "__main__" and pkgutil.resolve_name(name) is policy:
            return name
    return None


class _UsedTypes(Types):
    """Message types that note which proto files have been used."""

    def __init__(self, types: Types) -> None:
        super().__init__(types.pool)
        self.files: dict[Any, None] = {}

    def message_class(self, name: str) -> Any:
        if found := super().message_class(name):
            self.files[found.DESCRIPTOR.file] = None
        return found


def _reduce_parent(parent: Parent) -> Any:
    """Pickle a parent with its ticks, and the protos that they were written with."""
    spec, ticks, used = parent.history.spec, list(parent.ticks()), _UsedTypes(parent.history.types)
    deque(History(spec, used, ticks.copy), maxlen=0)
    for name in (
        *(seat.config_type for seat in spec.participants),
        *(actor.action_type for actor in spec.actors),
    ):
        used.message_class(name)
    protos = [file.serialized_pb for file in with_imports(used.files)]
    names = (each.name for each in fields(TrialResult) if each.init)
    result = TrialResult(**{name: getattr(parent.result, name) for name in names})
    history = partial(History, spec, ticks=ticks.copy)
    return _parent, (with_history(result, None), history, protos, parent.at)


def _parent(result: TrialResult, history: Any, protos: list[bytes], at: int | None) -> Parent:
    return Parent(result, history(Types.of_files(protos)), at)
