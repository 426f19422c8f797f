"""Workers as child processes on this machine."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from trialyard._base.child_process import ChildProcess
from trialyard._project import Project
from trialyard._run.workers.messages import Load
from trialyard._run.workers.transports import Channel, WorkerLost, is_suspended
from trialyard._run.workers.worker import serve

_SECONDS_FOR_LAST_MESSAGES = 0.5


class Processes:
    """A `Transport` whose workers are children of this process."""

    cloudpickle = None

    @property
    def import_path(self) -> list[str]:
        return [os.path.abspath(entry) for entry in sys.path]

    async def open(self, workers: int | None) -> int:
        return workers or 1

    def spawn(self) -> Channel:
        return _ProcessChannel()

    async def locate(self, project: Project) -> Load:
        return Load(str(project.spec_file.absolute()))

    async def close(self) -> None:
        pass


class _ProcessChannel:
    """A `Channel` to a worker process, whose blocking pipes are served by threads."""

    def __init__(self) -> None:
        self._child = ChildProcess(serve, variables={"GRPC_VERBOSITY": "NONE", **os.environ})
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "trialyard-worker")
        self._received: asyncio.Queue[bytes | int] = asyncio.Queue()
        """Messages, and last the exit status."""
        # A thread for each: children that user code forked may keep the pipe open after an exit.
        self._reader = threading.Thread(target=self._read_all, name="trialyard-worker", daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_exit, name="trialyard-worker", daemon=True).start()

    async def send(self, data: bytes) -> None:
        with suppress(OSError, RuntimeError):  # RuntimeError: it has exited already
            await self._loop.run_in_executor(self._writer, self._child.send, data)

    async def receive(self) -> bytes:
        received = await self._received.get()
        if isinstance(received, bytes):
            return received
        how = f"was killed by signal {-received}" if received < 0 else f"exited with {received}"
        raise WorkerLost(f"its process {how}")

    async def is_frozen(self) -> bool:
        return is_suspended(self._child.pid)

    def kill(self) -> None:
        self._child.kill()

    def _read_all(self) -> None:
        with suppress(EOFError, RuntimeError):  # RuntimeError: the loop has closed
            while True:
                self._loop.call_soon_threadsafe(self._received.put_nowait, self._child.receive())
        self._child.close_receiving()

    def _await_exit(self) -> None:
        status = self._child.wait()
        self._reader.join(_SECONDS_FOR_LAST_MESSAGES)
        with suppress(RuntimeError):  # the loop has closed, or Python is exiting
            self._writer.submit(self._child.close_sending)
            self._writer.shutdown(wait=False)
            self._loop.call_soon_threadsafe(self._received.put_nowait, status)
