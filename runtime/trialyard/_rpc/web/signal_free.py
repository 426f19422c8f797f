"""The uvicorn server of every HTTP port."""

from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn


class SignalFreeUvicorn(uvicorn.Server):
    """A uvicorn server that leaves signals to the command line."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
