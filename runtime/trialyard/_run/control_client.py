"""An orchestrator in another process, through `trialyard.v1.Control`."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import grpc

from trialyard._base.errors import Draining, PeerError, StoreError, TrialyardError, UsageError
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Outcome, TrialState
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import explain, method
from trialyard._run.control_messages import result_of, start_message
from trialyard._run.planner import TrialOptions
from trialyard._store.results import TrialResult
from trialyard._wire import control_pb2 as wire

_CALL_SECONDS = 120.0  # a start may import an implementation, or wait for hooks
_SECONDS_TO_CLOSE = 2.0
_REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)


class ControlClient:
    """Refusals raise `UsageError`, and an orchestrator that is away `PeerError`."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self.settings = settings
        self._channel = open_channel(url, settings, trialyard=True)
        self.models = _Models(self)
        self._stops: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._stops:
            await asyncio.wait(self._stops, timeout=_SECONDS_TO_CLOSE)
        await self._channel.close()

    async def start(
        self, request: TrialOptions, seed: int | None, trial_id: str = ""
    ) -> "RemoteTrial":
        entry = await self.launch(request, seed, trial_id)
        return RemoteTrial(self, entry.id, entry.seed)

    async def launch(
        self, request: TrialOptions, seed: int | None, trial_id: str = ""
    ) -> TrialResult:
        """Start a trial, and do not follow it."""
        return result_of(await self._call("Start", start_message(request, seed, trial_id)))

    async def document(self, name: str, message: Any, *, patient: bool = False) -> Any:
        """For a call that answers in JSON. A `patient` one waits as long as the trial does."""
        reply = await self._call(name, message, None if patient else _CALL_SECONDS)
        return json.loads(reply.json)

    async def wait(self, trial: str) -> TrialResult:
        result = result_of(await self._call("Wait", wire.WaitRequest(trial=trial), None))
        if result.outcome is Outcome.INTERRUPTED:  # it lives, so it is its store that failed
            raise StoreError(f"At the orchestrator: {result.reason}")
        return result

    async def trials(self) -> list[TrialResult]:
        return list(map(result_of, (await self._call("List", wire.ListRequest())).trials))

    async def stop(self, trials: Sequence[str], *, hard: bool = False) -> list[TrialResult]:
        reply = await self._call("Stop", wire.StopRequest(trials=trials, hard=hard))
        return list(map(result_of, reply.trials))

    async def show(self, trial: str, *, history: bool) -> list[Any]:
        """The document of a recorded trial, then those of its ticks."""
        with self._explained():
            replies = self._open("Show", wire.ShowRequest(trial=trial, history=history), None)
            return [json.loads(reply.json) async for reply in replies]

    async def watch(self, trials: Sequence[str] = ()) -> AsyncIterator[TrialResult]:
        """Every trial for ever, or the named ones until they have ended."""
        with self._explained():
            async for entry in self._open("Watch", wire.WatchRequest(trials=trials), None):
                yield result_of(entry)

    def stop_soon(self, trial: str, hard: bool) -> None:
        async def stop() -> None:
            with suppress(TrialyardError):  # whoever waits for the trial hears of that
                await self.stop([trial], hard=hard)

        task = asyncio.create_task(stop())
        self._stops.add(task)
        task.add_done_callback(self._stops.discard)

    async def _call(self, name: str, message: Any, timeout: float | None = _CALL_SECONDS) -> Any:
        with self._explained():
            return await self._open(name, message, timeout)

    def _open(self, name: str, message: Any, timeout: float | None) -> Any:
        call = method(self._channel, "trialyard.v1.Control", name)
        return call(message, metadata=tuple(token_metadata(self.settings)), timeout=timeout)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.FAILED_PRECONDITION:
                raise Draining(explain(error, self.url)) from None
            refused = error.code() in _REFUSALS
            raise (UsageError if refused else PeerError)(explain(error, self.url)) from None


class _Models:
    def __init__(self, engine: ControlClient) -> None:
        self._engine = engine

    async def publish(self, name: str, data: bytes) -> int:
        return int(
            await self._engine.document("Publish", wire.PublishRequest(name=name, data=data))
        )

    async def prune(self, name: str, keep: int) -> int:
        return int(await self._engine.document("Prune", wire.PruneRequest(name=name, keep=keep)))


class RemoteTrial:
    def __init__(self, engine: ControlClient, trial_id: str, seed: int) -> None:
        self.id = trial_id
        self.seed = seed
        self.state = TrialState.UNKNOWN
        self.ended: asyncio.Future[TrialResult] = asyncio.create_task(engine.wait(trial_id))
        # When the orchestrator is lost every trial fails alike, and only the first is reported.
        self.ended.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        self.engine = engine

    def stop(self, reason: str, *, hard: bool = False) -> None:
        if not self.ended.done():
            self.engine.stop_soon(self.id, hard)
