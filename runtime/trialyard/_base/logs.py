"""Warnings about a habit, which every trial of a run would otherwise repeat."""

import logging
from functools import lru_cache

ONCE = "once"
"""The attribute of a log record which says that several workers' copies are shown as one."""


@lru_cache(1024)
def warn_once(text: str) -> None:
    """Log a warning, unless this process has logged the same lately."""
    logging.getLogger("trialyard").warning("%s", text, extra={ONCE: True})
