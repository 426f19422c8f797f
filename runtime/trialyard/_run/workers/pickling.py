"""Pickles a trial's options, with the functions and the recorded parent that they may hold."""

import pickle
import pkgutil
from collections import deque
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.pickling import cloudpickle_advice, installed_cloudpickle, pickled
from trialyard._run.forks import Parent
from trialyard._run.options import TrialOptions
from trialyard._sessions.policy import Policy
from trialyard._store.decoding import Types
from trialyard._store.history import History
from trialyard._store.results import TrialResult, with_history
from trialyard._store.setups import with_imports


def pickled_options(options: TrialOptions, cloudpickle: Any = None) -> bytes:
    """The options as bytes. With cloudpickle, given or installed, code goes by value too."""
    cloudpickle = cloudpickle or installed_cloudpickle()
    try:
        return pickled(options, cloudpickle, _reduce)
    except Exception as error:
        culprit = "A setting"
        for name, placed in [("the environment", options.environment), *options.players]:
            player = placed and placed.code
            try:
                pickled(player, cloudpickle, _reduce)
            except Exception:
                kind = "class" if isinstance(player, type) else "function"
                culprit = f"The {kind} {getattr(player, '__name__', player)}, which plays {name},"
        raise UsageError(
            f"{culprit} cannot be sent to a worker: {error}. Define it at the top of a module "
            f"that workers can import, or list it in cogment.yaml.{cloudpickle_advice()}"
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


def _reduce(item: Any) -> Any:
    if isinstance(item, Parent):
        return _reduce_parent(item)
    if isinstance(item, Policy) and (name := _importable_name(item)):
        return pkgutil.resolve_name, (name,)
    return None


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
