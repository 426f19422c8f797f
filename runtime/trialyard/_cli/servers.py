"""What the long-running commands have in common."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Protocol

from trialyard._cli import output
from trialyard._cli.logs import log
from trialyard._cli.tally import Repeats, failure_text
from trialyard._core.outcomes import TrialState
from trialyard._orchestrator.runs import STOP_GRACE_SECONDS
from trialyard._orchestrator.yard import Snapshot, Yard

_KINDS_OF_WARNING = 1_000


class Listener(Protocol):
    """A gRPC server, or a web one."""

    url: str

    async def start(self, port: int) -> int: ...
    async def stop(self) -> None: ...


@asynccontextmanager
async def orchestrating(yard: Yard, ports: Sequence[tuple[Listener, int]]) -> AsyncIterator[None]:
    """Listen and log. On leaving, trials end first, so that clients still hear how."""
    async with AsyncExitStack() as stack:
        stack.enter_context(yard.listening(partial(_log_change, Repeats(_KINDS_OF_WARNING))))
        for server, port in ports:
            await server.start(port)
            stack.push_async_callback(server.stop)
        stack.push_async_callback(yard.close, "The orchestrator is stopping.", STOP_GRACE_SECONDS)
        for server, _ in ports:
            output.say(f"listening on {server.url}")
        yield


def _log_change(warnings: Repeats, snapshot: Snapshot) -> None:
    result = snapshot.result
    log.debug("Trial %s: %s", result.id, result.outcome or result.state)
    if snapshot.state is not TrialState.ENDED:
        return
    for warning in result.warnings:
        count = warnings.add(warning, result.seed)
        if count == 1:
            log.warning("Trial %s: %s", result.id, warning)
        elif str(count).rstrip("0") == "1":  # one habit, in every trial, must not flood the log
            log.warning("Trial %s (%d like this so far): %s", result.id, count, warning)
        else:
            log.debug("Trial %s: %s", result.id, warning)
    if result.error:
        log.error("Trial %s (seed %d): %s", result.id, result.seed, failure_text(result.error))
