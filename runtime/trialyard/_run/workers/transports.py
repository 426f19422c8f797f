"""What a pool needs of the place where its workers run."""

from pathlib import Path
from typing import Any, Protocol

from trialyard._project import Project
from trialyard._run.workers.messages import Load


class WorkerLost(Exception):
    """A worker is gone. The text says how, as in "its process ended with status 9"."""


class Channel(Protocol):
    """To one worker. One `send` and one `receive` may be under way at a time."""

    async def send(self, data: bytes) -> None:
        """Never raises: `receive` tells of a loss."""

    async def receive(self) -> bytes:
        """Raises `WorkerLost`."""

    async def is_frozen(self) -> bool:
        """Never raises. False if that cannot be told."""

    def kill(self) -> None: ...


class Transport(Protocol):
    cloudpickle: Any

    @property
    def import_path(self) -> list[str]: ...

    async def open(self, workers: int | None) -> int:
        """Gives the number of workers to start."""

    def spawn(self) -> Channel: ...
    async def locate(self, project: Project) -> Load: ...
    async def close(self) -> None: ...


def is_suspended(pid: int) -> bool:
    """The system is asked: a heartbeat would also cease while user code holds the GIL."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:
        return False
