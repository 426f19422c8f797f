"""Event loops, and process settings, for running many trials."""

import asyncio
import gc
import os

# A tick makes some sixty short-lived objects. At the default of 700, the collector would run
# several times in each round of trials, and find them all still in use.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 30_000


def new_loop() -> asyncio.AbstractEventLoop:
    """uvloop's, if it is installed and TRIALYARD_LOOP is not "asyncio"."""
    if os.environ.get("TRIALYARD_LOOP", "").lower() != "asyncio":
        try:
            import uvloop
        except ImportError:
            pass
        else:
            return uvloop.new_event_loop()
    return asyncio.new_event_loop()


def tune_collector() -> None:
    """Only for a process of our own: a library must leave its caller's settings alone."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, 3, 3)
