"""`Worker`: an engine in another process, which plays the trials that its pool sends."""

import asyncio
import logging
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._base.logs import ONCE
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
from trialyard._run.workers.callers_store import CallersStore
from trialyard._run.workers.pickling import unpickled_options
from trialyard._store.recorder import Recorder
from trialyard._store.results import history_of, with_history
from trialyard._store.ticks.chunks import encode_chunk
from trialyard._store.writer import Update

if TYPE_CHECKING:
    from trialyard._run.workers.vector.share_player import SharePlayer

log = logging.getLogger("trialyard")


def serve(receive: Callable[[], bytes], send: Callable[[bytes], None]) -> None:
    """Run a worker until its pool closes it. Both functions may block."""

    async def work() -> None:
        loop, worker = asyncio.get_running_loop(), Worker(send)
        inbox: asyncio.Queue[bytes] = asyncio.Queue()

        def listen() -> None:
            while True:
                loop.call_soon_threadsafe(inbox.put_nowait, receive())

        threading.Thread(target=listen, name="trialyard-pool", daemon=True).start()
        log.handlers, log.propagate = [_LogForwarder(worker)], False
        while all(map(worker.handle, pickle.loads(await inbox.get()))):
            pass
        await worker.close()

    tune_collector()
    # The loop is never closed, since that would wait for whatever user code has left running.
    loop = new_loop()
    asyncio.set_event_loop(loop)
    run_until_done(loop.create_task(work()))


class Worker:
    """Handles the pool's messages with an engine of its own."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._sending = threading.Lock()
        self._loop = asyncio.get_running_loop()
        self._outbox: list[m.ToPool] = []
        self._weights = RemoteWeights(self.send)
        self._store = CallersStore(self._send_updates)
        self._engine: Engine  # made by the first message, which brings the settings
        self._spec_file = ""
        self._planners: dict[bool, Planner] = {}
        self._plans: dict[bytes, Plan | str] = {}
        """By key: a plan, or the reason why there is none."""
        self._shares: dict[int, tuple[SharePlayer, asyncio.Task[None]]] = {}
        self._scratch = ExitStack()

    def handle(self, message: m.ToWorker) -> bool:
        """Act on one message. Returns False after the last."""
        match message:
            case m.Play():
                self._play(message)
            case m.Written():
                self._store.written.release()
            case m.OfShare(number, m.OpenShare() as opening):
                self._open_share(number, opening)
            case m.OfShare(number, inner) if number in self._shares:
                self._shares[number][0].handle(inner)
            case Fetched() | Announcement():
                self._weights.receive(message)
            case m.Stop():
                if trial := self._engine.live.get(message.trial):
                    trial.stop(message.reason, hard=message.hard)
            case m.Prepare():
                self._prepare(message)
            case m.Load():
                self._load(message)
            case m.Setup():
                self._set_up(message)
        return not isinstance(message, m.Close)

    def send(self, message: m.ToPool) -> None:
        """Queue a message. All that is queued in one turn of the loop goes together."""
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(message)

    def send_now(self, messages: list[m.ToPool]) -> None:
        """Send at once, from any thread."""
        with self._sending:
            self._send(pickle.dumps(messages, pickle.HIGHEST_PROTOCOL))

    async def close(self) -> None:
        with self._scratch:
            await self._engine.close("The run is over.")

    def _flush(self) -> None:
        batch, self._outbox = self._outbox, []
        self.send_now(batch)

    def _set_up(self, setup: m.Setup) -> None:
        if setup.version != __version__:
            problem = f"it has trialyard {__version__}. Install {setup.version}, as the caller has."
            self.send(m.Incompatible(problem))
            return
        settings = setup.settings or replace(Settings.read(), liveness=setup.liveness)
        self._engine = Engine(settings, weights=self._weights)
        sys.path[:] = setup.import_path or sys.path
        self._weights.id = setup.weights_id
        if setup.record:
            self._engine.recorder = Recorder(self._store)
        self.send(m.Ready())

    def _load(self, project: m.Load) -> None:
        self._spec_file = project.spec_file
        if project.archive is not None:
            folder = tempfile.TemporaryDirectory(prefix="trialyard-", ignore_cleanup_errors=True)
            root = Path(self._scratch.enter_context(folder))
            unpack(project.archive, root)
            os.chdir(root)
            self._spec_file = str(root / project.spec_file)

    def _prepare(self, message: m.Prepare) -> None:
        try:
            if message.in_project not in self._planners:
                project = self._spec_file if message.in_project else None
                planner = Planner(project, self._engine.settings)
                if message.in_project:
                    _ = planner.project  # the options may hold its code, so it is loaded first
                self._planners[message.in_project] = planner
            options = unpickled_options(message.options)
            self._plans[message.key] = self._planners[message.in_project].plan(options)
        except TrialyardError as error:
            self._plans[message.key] = str(error)
        if len(self._plans) > m.PLANS_KEPT:
            del self._plans[next(iter(self._plans))]
        self.send(m.Ready())

    def _play(self, message: m.Play) -> None:
        plan = self._plans[message.key]
        try:
            if isinstance(plan, str):
                raise UsageError(plan)
            trial = self._engine.start(plan, message.seed, message.trial)
        except TrialyardError as error:
            self.send(m.Rejected(message.trial, str(error)))
        else:
            trial.ended.add_done_callback(partial(self._report, trial, plan.keep_ticks))

    def _open_share(self, number: int, opening: m.OpenShare) -> None:
        from trialyard._run.workers.vector.share_player import SharePlayer

        player = SharePlayer(opening, lambda inner: self.send_now([m.OfShare(number, inner)]))
        task = asyncio.create_task(player.play(self._engine, self._plans[opening.key]))
        self._shares[number] = player, task
        task.add_done_callback(lambda _: self._shares.pop(number))

    def _send_updates(self, updates: Sequence[Update]) -> None:
        self.send_now([m.Write(list(map(m.Progress.of, updates)))])

    def _report(self, trial: LiveTrial, keep_ticks: bool, _: object) -> None:
        if error := trial.ended.exception():
            self.send(m.Rejected(trial.id, str(error)))
            return
        result, chunk = trial.ended.result(), None
        history = history_of(result) if keep_ticks else None
        if history and (ticks := list(history.ticks())):
            chunk = encode_chunk(ticks, trial.epoch).SerializeToString()
        self.send(m.Ended(with_history(result, None), chunk))


class _LogForwarder(logging.Handler):
    """Sends each log line to the pool at once, since it may say that the loop is blocked."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        once = getattr(record, ONCE, False)
        self._worker.send_now([m.Logged(record.levelno, self.format(record), once)])
