"""The SDK's logger, and loggers like it."""

import logging
import os
from functools import cache, partial
from typing import Any

__all__ = ["logger", "make_logger"]

_TRACE = 5


def make_logger(name: str, env_name: str | None = None, default_level: str = "INFO") -> Any:
    """Return a standard logger, at the level named in the environment variable `env_name`.

    The level may also be `trace` or `off`. The logger gains `trace()`, and `deprecated()`, which
    warns once for each text.
    """
    levels = logging.getLevelNamesMapping() | {"TRACE": _TRACE, "OFF": logging.CRITICAL}
    level = (os.environ.get(env_name, "").strip() if env_name else "") or default_level
    made = logging.getLogger(name)
    made.setLevel(levels.get(level.upper(), logging.INFO))
    if level.upper() not in levels:
        made.warning("%r is not a log level, so %s logs at INFO.", level, name)
    vars(made).update(TRACE=_TRACE, trace=partial(made.log, _TRACE), deprecated=cache(made.warning))
    return made


logger: logging.Logger = make_logger("cogment.sdk", "COGMENT_LOG_LEVEL")
