"""What a pool needs of the place where its shards run."""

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
