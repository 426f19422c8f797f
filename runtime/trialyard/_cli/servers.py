"""What the server commands share: listening, logging trials, and draining on a signal."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Protocol

from trialyard._cli import output
from trialyard._cli.logs import log
from trialyard._cli.runs.tally import Repeats, failure_text
from trialyard._cli.shutdown import Shutdown, until
from trialyard._core.outcomes import TrialState
from trialyard._engine.ended_trials import Snapshot
from trialyard._engine.engine import Engine
from trialyard._links.grpc.server import Server
from trialyard._rpc.datastore.readers import SampleReaders
from trialyard._run.runner import Runner
from trialyard._store.results import coded_warnings

_KINDS_OF_WARNING = 1_000
_MOST_OPEN_FILES = 65_536
_SECONDS_FOR_LAST_SAMPLES = 1.0  # of trials that have used up the grace period
_STOPPING = "The orchestrator is stopping."


class Listener(Protocol):
    """A server that listens on a port: gRPC, web or metrics."""

    url: str

    async def start(self, port: int) -> int: ...
    async def stop(self) -> None: ...


@asynccontextmanager
async def orchestrating(
    runner: Runner, ports: Sequence[tuple[Listener, int]]
) -> AsyncIterator[None]:
    """Start the servers and log trials. On exit, end the trials first, so clients hear how."""
    async with AsyncExitStack() as stack:
        stack.enter_context(
            runner.engine.listening(partial(_log_change, Repeats(_KINDS_OF_WARNING)))
        )
        stack.push_async_callback(runner.close, _STOPPING)
        for server, port in ports:
            await server.start(port)
            runner.on_close.push_async_callback(server.stop)
        for server, _ in ports:
            output.say(f"listening on {server.url}")
        yield


async def until_drained(
    shutdown: Shutdown,
    engine: Engine,
    servers: Sequence[Server] = (),
    readers: SampleReaders | None = None,
) -> None:
    """Wait for a signal. After SIGTERM, also wait for live trials and then their readers."""
    await shutdown.requested.wait()
    for server in servers:
        await server.report_draining()
    if shutdown.drain_by:
        shutdown.log_drain("Trials", len(engine.live))
        await until(shutdown.forced, engine.drain(_STOPPING, shutdown.grace_left))
    if readers:
        readers.stopping.set()  # only now, since the last trials may have needed new weights
        if shutdown.drain_by:
            shutdown.log_drain("Readers of samples", readers.count)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(shutdown.grace_left, _SECONDS_FOR_LAST_SAMPLES)):
                    await until(shutdown.forced, readers.finished())


def raise_open_file_limit() -> None:
    """Let this process hold a socket for each episode. The usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
        if soft != resource.RLIM_INFINITY and soft < most:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _log_change(warnings: Repeats, snapshot: Snapshot) -> None:
    result = snapshot.result
    about = {"trial": result.id, "seed": result.seed, "outcome": result.outcome}
    log.debug("Trial %s: %s", result.id, result.outcome or result.state, extra=about)
    if snapshot.state is not TrialState.ENDED:
        return
    for warning in coded_warnings(result):
        text, extra = warning.text, about | {"participant": warning.participant}
        count = warnings.add(text, result.seed)
        if count == 1:
            log.warning("Trial %s: %s", result.id, text, extra=extra)
        elif str(count).rstrip("0") == "1":  # one habit, in every trial, must not flood the log
            log.warning("Trial %s (%d like this so far): %s", result.id, count, text, extra=extra)
        else:
            log.debug("Trial %s: %s", result.id, text, extra=extra)
    if error := result.error:
        about |= {"participant": error.participant, "tick": error.tick, "kind": error.kind}
        log.error(
            "Trial %s (seed %d): %s", result.id, result.seed, failure_text(error), extra=about
        )
