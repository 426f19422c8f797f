"""The far end of a pool: an engine that takes orders and gives results, whatever carries them."""

import asyncio
import logging
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.loops import new_loop, run_until_done, tune_collector
from trialyard._base.settings import Settings
from trialyard._base.version import __version__
from trialyard._engine.engine import Engine
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._links.weights import Announcement, Fetched, RemoteWeights
from trialyard._run.planner import Planner
from trialyard._run.workers import messages as m
from trialyard._run.workers.archives import unpack
from trialyard._run.workers.pickling import unpickled_options
from trialyard._store.chunks import encode_chunk
from trialyard._store.recorder import Recorder
from trialyard._store.results import history_of, with_history
from trialyard._store.writer import Update

log = logging.getLogger("trialyard")


def serve(receive: Callable[[], bytes], send: Callable[[bytes], None]) -> None:
    """Be a worker until the pool, with no trial left, closes it. Both functions may block."""

    async def work() -> None:
        loop, worker = asyncio.get_running_loop(), Worker(send)
        inbox: asyncio.Queue[bytes] = asyncio.Queue()

        def listen() -> None:
            while True:
                loop.call_soon_threadsafe(inbox.put_nowait, receive())

        threading.Thread(target=listen, name="trialyard-orders", daemon=True).start()
        log.handlers, log.propagate = [_Forwarder(worker)], False
        while all(map(worker.obey, pickle.loads(await inbox.get()))):
            pass
        await worker.close()

    tune_collector()
    # The loop is never closed, since that would wait for whatever user code has left running.
    loop = new_loop()
    asyncio.set_event_loop(loop)
    run_until_done(loop.create_task(work()))


class Worker:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._sending = threading.Lock()
        self._loop = asyncio.get_running_loop()
        self._outbox: list[m.ToPool] = []
        self._weights = RemoteWeights(self.tell)
        self._store = _CallersStore(self)
        self._engine: Engine  # made by the first order, which brings the settings
        self._spec_file = ""
        self._planners: dict[bool, Planner] = {}
        self._plans: dict[bytes, Plan | str] = {}
        """A text says why there is no plan."""
        self._scratch = ExitStack()

    def obey(self, order: m.ToWorker) -> bool:
        """False after the last one."""
        match order:
            case m.Play():
                self._play(order)
            case m.Written():
                self._store.written.release()
            case Fetched() | Announcement():
                self._weights.receive(order)
            case m.Stop():
                if trial := self._engine.live.get(order.trial):
                    trial.stop(order.reason, hard=order.hard)
            case m.Prepare():
                self._prepare(order)
            case m.Load():
                self._load(order)
            case m.Setup():
                self._set_up(order)
        return not isinstance(order, m.Close)

    def tell(self, message: m.ToPool) -> None:
        """All that is told in one turn of the loop goes together."""
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(message)

    def tell_now(self, messages: list[m.ToPool]) -> None:
        """From any thread."""
        with self._sending:
            self._send(pickle.dumps(messages, pickle.HIGHEST_PROTOCOL))

    async def close(self) -> None:
        with self._scratch:
            await self._engine.close("The run is over.")

    def _flush(self) -> None:
        batch, self._outbox = self._outbox, []
        self.tell_now(batch)

    def _set_up(self, setup: m.Setup) -> None:
        if setup.version != __version__:
            problem = f"it has trialyard {__version__}. Install {setup.version}, as the caller has."
            self.tell(m.Unfit(problem))
            return
        settings = setup.settings or replace(Settings.read(), liveness=setup.liveness)
        self._engine = Engine(settings, weights=self._weights)
        sys.path[:] = setup.import_path or sys.path
        self._weights.id = setup.weights_id
        if setup.record:
            self._engine.recorder = Recorder(self._store)
        self.tell(m.Ready())

    def _load(self, project: m.Load) -> None:
        self._spec_file = project.spec_file
        if project.archive is not None:
            folder = tempfile.TemporaryDirectory(prefix="trialyard-", ignore_cleanup_errors=True)
            root = Path(self._scratch.enter_context(folder))
            unpack(project.archive, root)
            os.chdir(root)
            self._spec_file = str(root / project.spec_file)

    def _prepare(self, order: m.Prepare) -> None:
        try:
            if order.in_project not in self._planners:
                project = self._spec_file if order.in_project else None
                self._planners[order.in_project] = Planner(project, self._engine.settings)
            options = unpickled_options(order.options)  # only now: it may hold the project's code
            self._plans[order.key] = self._planners[order.in_project].plan(options)
        except TrialyardError as error:
            self._plans[order.key] = str(error)
        if len(self._plans) > m.PLANS_KEPT:
            del self._plans[next(iter(self._plans))]
        self.tell(m.Ready())

    def _play(self, order: m.Play) -> None:
        plan = self._plans[order.key]
        try:
            if isinstance(plan, str):
                raise UsageError(plan)
            trial = self._engine.start(plan, order.seed, order.trial)
        except TrialyardError as error:
            self.tell(m.Refused(order.trial, str(error)))
        else:
            trial.ended.add_done_callback(partial(self._report, trial, plan.keep_ticks))

    def _report(self, trial: LiveTrial, keep_ticks: bool, _: object) -> None:
        if error := trial.ended.exception():
            self.tell(m.Refused(trial.id, str(error)))
            return
        result, chunk = trial.ended.result(), None
        history = history_of(result) if keep_ticks else None
        if history and (ticks := list(history.ticks())):
            chunk = encode_chunk(ticks, trial.epoch).SerializeToString()
        self.tell(m.Ended(with_history(result, None), chunk))


class _CallersStore:
    """A `Destination` that blocks until the pool has written, so a slow disk holds trials back."""

    path = Path("the caller's store")

    def __init__(self, worker: Worker) -> None:
        self.written = threading.Semaphore(0)
        self._worker = worker

    def write(self, updates: Sequence[Update]) -> None:
        trials = [
            m.Progress(
                with_history(each.result, None),
                each.ended,
                each.chunks,
                [*each.packed_types],
                each.played,
            )
            for each in updates
        ]
        self._worker.tell_now([m.Write(trials)])
        self.written.acquire()

    def note_run(self, run: str, kind: str, details: Mapping[str, Any]) -> None:
        raise AssertionError("Only the caller knows of runs.")

    def close(self) -> None:
        pass


class _Forwarder(logging.Handler):
    """At once, since what is logged may be that the loop is blocked."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.tell_now([m.Logged(record.levelno, self.format(record))])
