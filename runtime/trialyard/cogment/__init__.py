"""Cogment's Python SDK, on trialyard's sessions: `import trialyard.cogment as cogment`."""

import pkgutil as _pkgutil
import sys as _sys
from importlib import import_module as _import_module

from trialyard.cogment import (
    actor,
    context,
    control,
    datalog,
    datastore,
    directory,
    endpoints,
    environment,
    errors,
    model_registry,
    model_registry_v2,
    parameters,
    prehook,
    session,
)
from trialyard.cogment.actor import ActorClass, ActorClassList
from trialyard.cogment.context import Context
from trialyard.cogment.control import TrialState
from trialyard.cogment.datalog import LogParams, LogSample
from trialyard.cogment.datastore import DatastoreFields
from trialyard.cogment.endpoints import Endpoint, ServedEndpoint
from trialyard.cogment.errors import CogmentError
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.model_registry import Model
from trialyard.cogment.parameters import ActorParameters, TrialParameters
from trialyard.cogment.session import ActorStatus, EventType
from trialyard.cogment.utils import make_logger
from trialyard.cogment.version import __version__

__all__ = [
    "ActorClass",
    "ActorClassList",
    "ActorParameters",
    "ActorStatus",
    "CogmentError",
    "Context",
    "DatastoreFields",
    "Endpoint",
    "EventType",
    "GrpcMetadata",
    "LogParams",
    "LogSample",
    "Model",
    "ServedEndpoint",
    "TrialParameters",
    "TrialState",
    "__version__",
    "actor",
    "context",
    "control",
    "datalog",
    "datastore",
    "directory",
    "endpoints",
    "environment",
    "errors",
    "install",
    "make_logger",
    "model_registry",
    "model_registry_v2",
    "parameters",
    "prehook",
    "session",
]


def install() -> None:
    """Make `import cogment` give this package, in this process. A second call does nothing."""
    package = _sys.modules[__name__]
    if _sys.modules.setdefault("cogment", package) is not package:
        raise CogmentError(
            'Another module named "cogment" has been imported already. Call '
            "trialyard.cogment.install() before anything that imports it, such as cog_settings."
        )
    for module in _pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            _sys.modules[f"cogment.{module.name}"] = _import_module(f"{__name__}.{module.name}")
    for name in [name for name in _sys.modules if name.startswith(f"{__name__}.api.")]:
        _sys.modules[name.removeprefix("trialyard.")] = _sys.modules[name]
