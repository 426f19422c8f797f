"""Workers as Ray actors."""

import asyncio
import logging
import os
import queue
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from importlib import import_module
from typing import Any

from trialyard._base.errors import PeerError, TrialyardError, UsageError
from trialyard._base.extras import require
from trialyard._base.limits import Limits
from trialyard._project import Project
from trialyard._run.workers import RAY_ADDRESS
from trialyard._run.workers.archives import pack
from trialyard._run.workers.messages import Load
from trialyard._run.workers.ray_internals import loopback_only, without_crash_handler
from trialyard._run.workers.transports import Channel, WorkerLost, is_suspended
from trialyard._run.workers.worker import serve

LOCAL = "local"
_SECONDS_TO_CONNECT = 10.0
_OBJECT_STORE_BYTES = 256 * 2**20  # Ray would set a third of the memory aside

# Ray's processes die with the thread that started them, and pools share its one connection.
_ray_thread = ThreadPoolExecutor(1, "trialyard-ray")
_users: set["Cluster"] = set()
"""The transports that share a connection which trialyard made. The last one closes it."""


class Cluster:
    """A `Transport` whose workers are actors on a Ray cluster.

    A connection that the caller has made with `ray.init` is used as it is, and left open.
    """

    def __init__(self, address: str, limits: Limits) -> None:
        if not RAY_ADDRESS.fullmatch(address):
            raise UsageError(
                f'"{address}" is not the address of a Ray cluster. Write HOST:PORT, '
                'ray://HOST:PORT or "auto", or leave it out to start one on this machine.'
            )
        require("ray", "ray")
        self.import_path: list[str] = []
        self.cloudpickle: Any = None
        self._address = address
        self._limits = limits
        self._ray: Any = None
        self._actor: Any = None
        self._is_closing = False

    async def open(self, workers: int | None) -> int:
        return await asyncio.wrap_future(_ray_thread.submit(self._connect, workers))

    def spawn(self) -> Channel:
        return _ActorChannel(self._ray, self._actor.remote(), self._is_connected)

    async def locate(self, project: Project) -> Load:
        return Load(
            project.spec_file.name, await asyncio.to_thread(pack, project.root, self._limits)
        )

    async def close(self) -> None:
        self._is_closing = True
        await asyncio.wrap_future(_ray_thread.submit(self._disconnect))

    def _is_connected(self) -> bool:
        """Whether Ray may be called. A call during or after its shutdown would start it again."""
        return not self._is_closing and self._ray.is_initialized()

    def _connect(self, workers: int | None) -> int:
        with loopback_only() if self._address == LOCAL else nullcontext():
            ray = self._ray = import_module("ray")
            if _users or not ray.is_initialized():
                _users.add(self)
            if not ray.is_initialized():
                self._init(workers)
        self.cloudpickle = import_module("ray.cloudpickle")
        options = {"num_cpus": 1, "max_concurrency": 2, "scheduling_strategy": "SPREAD"}
        self._actor = ray.remote(**options)(_WorkerActor)
        return workers or max(int(ray.cluster_resources().get("CPU", 0)), 1)

    def _init(self, workers: int | None) -> None:
        options: dict[str, Any] = {"logging_level": logging.ERROR}
        if self._address == LOCAL:
            options |= {
                "num_cpus": workers,
                "include_dashboard": False,
                "object_store_memory": _OBJECT_STORE_BYTES,
            }
        try:
            found = RAY_ADDRESS.fullmatch(self._address)
            if found and found[1]:  # Ray itself would keep trying for many minutes
                peer = found[1].strip("[]"), int(found[2])
                socket.create_connection(peer, _SECONDS_TO_CONNECT).close()
            with without_crash_handler():
                self._ray.init(self._address, **options)
        except TrialyardError:
            raise
        except Exception as error:
            if self._address == LOCAL:
                raise PeerError(f"Ray could not be started on this machine: {error}") from None
            raise PeerError(
                f"The Ray cluster at {self._address} cannot be reached ({error}). "
                "Check that it is running, with `ray status`."
            ) from None

    def _disconnect(self) -> None:
        if _users == {self}:
            self._ray.shutdown()
        _users.discard(self)


class _WorkerActor:
    """The Ray actor that runs one worker on a thread, behind two queues."""

    def __init__(self) -> None:
        self._incoming: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="trialyard", daemon=True).start()

    def location(self) -> tuple[str, int]:
        """Return the ids of its node and its process."""
        return import_module("ray").get_runtime_context().get_node_id(), os.getpid()

    def push(self, data: bytes) -> None:
        self._incoming.put(data)

    def pull(self) -> list[bytes]:
        """Wait for a message, then return all that are queued. An empty one marks the end."""
        return [
            self._outgoing.get(),
            *(self._outgoing.get() for _ in range(self._outgoing.qsize())),
        ]

    def _serve(self) -> None:
        try:
            serve(self._incoming.get, self._outgoing.put)
        except BaseException:
            traceback.print_exc()
        self._outgoing.put(b"")


def _kill_if_suspended(pid: int) -> None:
    if is_suspended(pid):
        os.kill(pid, signal.SIGKILL)


class _ActorChannel:
    """A `Channel` to a worker on Ray."""

    def __init__(self, ray: Any, actor: Any, is_connected: Callable[[], bool]) -> None:
        self._ray = ray
        self._is_connected = is_connected
        self._actor = actor
        self._pulled: list[bytes] = []
        self._location: tuple[str, int] | None = None
        self._was_frozen = False

    async def send(self, data: bytes) -> None:
        try:
            if self._is_connected():
                await self._actor.push.remote(data)
        except Exception:  # it may have missed messages, so it must not go on
            self.kill()

    async def receive(self) -> bytes:
        try:
            self._location = self._location or await self._actor.location.remote()
            self._pulled = self._pulled or await self._actor.pull.remote()
        except Exception as error:
            last_line = (str(error).strip() or repr(error)).splitlines()[-1]
            raise WorkerLost(f"its Ray actor died ({last_line.strip().rstrip('.')})") from None
        if data := self._pulled.pop(0):
            return data
        raise WorkerLost("its Ray actor stopped")

    async def is_frozen(self) -> bool:
        self._was_frozen = False
        if self._location and self._is_connected():
            with suppress(Exception):  # Ray itself tells of a node that is lost
                self._was_frozen = await self._on_its_node(is_suspended)
        return self._was_frozen

    def kill(self) -> None:
        if self._is_connected():
            with suppress(Exception):
                self._ray.kill(self._actor)
                if self._was_frozen:  # Ray asks the actor to exit, which it cannot hear
                    self._was_frozen = False
                    self._on_its_node(_kill_if_suspended)

    def _on_its_node(self, function: Callable[[int], object]) -> Any:
        """Start `function` as a task on the actor's node, with the id of the actor's process."""
        assert self._location
        node, pid = self._location
        strategies = import_module("ray.util.scheduling_strategies")
        there = strategies.NodeAffinitySchedulingStrategy(node, soft=False)
        return self._ray.remote(num_cpus=0, scheduling_strategy=there)(function).remote(pid)
