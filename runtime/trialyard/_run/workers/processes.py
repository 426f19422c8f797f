"""Workers in spawned processes. Run as a module, this is one of them."""

import asyncio
import os
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, NoReturn

from trialyard._project import Project
from trialyard._run.workers.messages import Load
from trialyard._run.workers.transports import Channel, WorkerLost, is_suspended
from trialyard._run.workers.worker import serve

_LENGTH_BYTES = 8
_SECONDS_BETWEEN_LOOKS = 0.5


class Processes:
    cloudpickle = None

    @property
    def import_path(self) -> list[str]:
        return [os.path.abspath(entry) for entry in sys.path]

    async def open(self, workers: int | None) -> int:
        return workers or 1

    def spawn(self) -> Channel:
        return _Process()

    async def locate(self, project: Project) -> Load:
        return Load(str(project.spec_file.absolute()))

    async def close(self) -> None:
        pass


class _Process:
    def __init__(self) -> None:
        # Not multiprocessing, whose children run the parent's main script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"GRPC_VERBOSITY": "NONE", **os.environ},
            start_new_session=True,  # Ctrl-C is for the parent, which ends its trials in order
        )
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1, "trialyard-worker")
        self._received: asyncio.Queue[bytes | int] = asyncio.Queue()
        # A thread for each: children that user code forked may keep the pipe open after an exit.
        self._reader = threading.Thread(target=self._read_all, name="trialyard-worker", daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_exit, name="trialyard-worker", daemon=True).start()

    async def send(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, RuntimeError):
            await self._loop.run_in_executor(self._writer, _write, self._process.stdin, data)

    async def receive(self) -> bytes:
        received = await self._received.get()
        if isinstance(received, bytes):
            return received
        how = f"was killed by signal {-received}" if received < 0 else f"exited with {received}"
        raise WorkerLost(f"its process {how}")

    async def is_frozen(self) -> bool:
        return is_suspended(self._process.pid)

    def kill(self) -> None:
        self._process.kill()

    def _read_all(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, RuntimeError):
            while True:
                self._loop.call_soon_threadsafe(self._received.put_nowait, _read(pipe))

    def _await_exit(self) -> None:
        assert self._process.stdin
        status = self._process.wait()
        self._reader.join(_SECONDS_BETWEEN_LOOKS)
        with suppress(RuntimeError):  # the loop has closed, or Python is exiting
            self._writer.submit(self._process.stdin.close)
            self._writer.shutdown(wait=False)
            self._loop.call_soon_threadsafe(self._received.put_nowait, status)


def _write(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(_LENGTH_BYTES))
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    length = int.from_bytes(pipe.read(_LENGTH_BYTES))
    if not length or len(data := pipe.read(length)) < length:
        raise EOFError
    return data


def _work() -> NoReturn:
    """It ends with its parent, even if user code has blocked the loop. Prints go to stderr."""
    orders, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def receive() -> bytes:
        try:
            return _read(orders)
        except (EOFError, OSError):
            os._exit(1)

    def send(data: bytes) -> None:
        try:
            _write(results, data)
        except OSError:
            os._exit(1)

    def follow(parent: int) -> None:
        while os.getppid() == parent:  # a fork of the parent would keep the pipe open
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=follow, args=[os.getppid()], daemon=True).start()
    try:
        serve(receive, send)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    sys.exit()


if __name__ == "__main__":
    _work()
