"""Overrides of Ray's private names, for settings that Ray has no option for.

No other module touches `ray._private`. If a name has gone, Ray is not started.
"""

import os
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module

from trialyard._base.errors import UsageError

_CONSTANTS = "ray._private.ray_constants"
_LOCAL_VARIABLES = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_FIRST_WITH_OPTIONAL_CRASH_HANDLER = (2, 53)


@contextmanager
def loopback_only() -> Iterator[None]:
    """Keep a Ray that is imported and started in this block on loopback, with no outside calls."""
    before = {name: os.environ.get(name) for name in _LOCAL_VARIABLES}
    os.environ.update(_LOCAL_VARIABLES)
    try:
        # With no dashboard and no statistics, Ray still starts their process, which then asks
        # each cloud's metadata address where it is.
        with (
            _overridden("ray._private.node:Node", "start_api_server", lambda *_, **__: None),
            _overridden(_CONSTANTS, "ENABLE_RAY_CLUSTER", False),
        ):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def without_crash_handler() -> Iterator[None]:
    """Keep `ray.init` from taking SIGTERM for a crash, which would abort a drain after 3 s."""
    release = tuple(map(int, _version().split(".")[:2]))
    with (
        _overridden(_CONSTANTS, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
        if release >= _FIRST_WITH_OPTIONAL_CRASH_HANDLER
        else nullcontext()
    ):
        yield


@contextmanager
def _overridden(owner_name: str, name: str, value: object) -> Iterator[None]:
    version = _version()
    try:
        owner = pkgutil.resolve_name(owner_name)
        original = getattr(owner, name)
    except (ImportError, AttributeError):
        raise UsageError(
            f"Ray {version} has no {owner_name.replace(':', '.')}.{name}, which trialyard needs "
            "to start it safely. Install an earlier Ray, or a later trialyard."
        ) from None
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _version() -> str:
    return str(import_module("ray").__version__)
