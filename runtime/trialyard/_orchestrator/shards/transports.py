"""What a pool needs of the place where its shards run."""

from pathlib import Path
from typing import Any, Protocol

from trialyard._orchestrator.shards.messages import Load
from trialyard._project import Project


class Lost(Exception):
    """A shard is gone. The text says how, as in "its process ended with status 9"."""


class Line(Protocol):
    """To one shard. One `send` and one `receive` may be under way at a time."""

    async def send(self, data: bytes) -> None:
        """Never raises: `receive` tells of a loss."""

    async def receive(self) -> bytes:
        """Raises `Lost`."""

    async def is_frozen(self) -> bool:
        """Never raises. False if that cannot be told."""

    def kill(self) -> None: ...


class Transport(Protocol):
    cloudpickle: Any

    @property
    def import_path(self) -> list[str]: ...

    async def open(self, workers: int | None) -> int:
        """Gives the number of shards to start."""

    def spawn(self) -> Line: ...
    async def locate(self, project: Project) -> Load: ...
    async def close(self) -> None: ...


def is_suspended(pid: int) -> bool:
    """The system is asked: a heartbeat would also cease while user code holds the GIL."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:
        return False
