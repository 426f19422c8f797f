"""The interfaces through which a pool reaches its workers, as processes or on Ray."""

from pathlib import Path
from typing import Any, Protocol

from trialyard._project import Project
from trialyard._run.workers.messages import Load


class WorkerLost(Exception):
    """A worker is gone. The text says how, as in "its process ended with status 9"."""


class Channel(Protocol):
    """The connection to one worker. One `send` and one `receive` may be under way at a time."""

    async def send(self, data: bytes) -> None:
        """Send a batch. This never raises: `receive` reports a loss."""

    async def receive(self) -> bytes:
        """The next batch. Raises `WorkerLost`."""

    async def is_frozen(self) -> bool:
        """Whether the worker's process is suspended. False if that cannot be found out."""

    def kill(self) -> None: ...


class Transport(Protocol):
    """A place where workers can be started: this machine, or a Ray cluster."""

    cloudpickle: Any

    @property
    def import_path(self) -> list[str]: ...

    async def open(self, workers: int | None) -> int:
        """Connect, and return the number of workers to start."""

    def spawn(self) -> Channel: ...
    async def locate(self, project: Project) -> Load: ...
    async def close(self) -> None: ...


def is_suspended(pid: int) -> bool:
    """Whether the system has stopped a process. A heartbeat would take a held GIL for that."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:
        return False
