"""An orchestrator in another process, through `trialyard.v1.Control`."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import grpc

from trialyard._base.errors import Draining, PeerError, StoreError, TrialyardError, UsageError
from trialyard._base.settings import Settings
from trialyard._core.outcomes import Outcome
from trialyard._core.pace import checked_interval
from trialyard._engine.handle import STOPPED_BY_OWNER, JsonObject, TrialHandle
from trialyard._links.grpc.channels import open_channel, token_metadata
from trialyard._links.grpc.rpc import explain, method
from trialyard._run.control_messages import result_of, signal_messages, start_message
from trialyard._run.executors import Executor
from trialyard._run.options import TrialOptions
from trialyard._sessions.signals import SignalsLike
from trialyard._store.results import TrialResult
from trialyard._wire import control_pb2 as wire

_CALL_SECONDS = 120.0  # a start may import an implementation, or wait for hooks
_SECONDS_TO_CLOSE = 2.0
_REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED)


class ControlClient(Executor):
    """A client of another orchestrator, and the executor that plays trials there.

    A refusal raises `UsageError`, and an orchestrator that cannot be reached `PeerError`.
    """

    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self.settings = settings
        self._channel = open_channel(url, settings, trialyard=True)
        self.weight_store = RemoteWeightStore(self)
        self._stops: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._stops:
            await asyncio.wait(self._stops, timeout=_SECONDS_TO_CLOSE)
        await self._channel.close()

    async def start(
        self, options: TrialOptions, seed: int | None, trial_id: str = ""
    ) -> "RemoteTrial":
        entry = await self.launch(options, seed, trial_id)
        return RemoteTrial(self, entry.id, entry.seed).follow()

    async def launch(
        self, options: TrialOptions, seed: int | None, trial_id: str = ""
    ) -> TrialResult:
        """Start a trial, and do not follow it."""
        entry = await self._call("Start", start_message(options, seed, trial_id))
        if options.key.needs_row and not entry.task:  # it has ignored fields that it does not know
            await self.stop([entry.id], hard=True)
            raise PeerError(
                "That orchestrator cannot play tasks, samples or variants. It needs a project, and "
                "as new a trialyard as this one."
            )
        if options.coaches and not entry.is_coached:
            await self.stop([entry.id], hard=True)
            raise PeerError(
                "That orchestrator has no coaches. It needs as new a trialyard as this one."
            )
        return result_of(entry)

    async def document(self, name: str, message: Any, *, patient: bool = False) -> Any:
        """Make a call that answers in JSON. A `patient` one waits as long as the trial does."""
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
        """Yield each change of every trial, or of the named ones until they have ended."""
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


class RemoteWeightStore:
    """Publishes and prunes the weights of another orchestrator."""

    def __init__(self, client: ControlClient) -> None:
        self._client = client

    async def publish(self, name: str, data: bytes) -> int:
        return int(
            await self._client.document("Publish", wire.PublishRequest(name=name, data=data))
        )

    async def prune(self, name: str, keep: int) -> int:
        return int(await self._client.document("Prune", wire.PruneRequest(name=name, keep=keep)))


class RemoteTrial(TrialHandle):
    """The handle of a trial at another orchestrator."""

    def __init__(self, client: ControlClient, trial_id: str, seed: int = 0) -> None:
        """`ended` exists only once `follow` has been called."""
        self._id, self._seed = trial_id, seed
        self._client = client

    def follow(self) -> Self:
        self.ended = asyncio.create_task(self._client.wait(self.id))
        # When the orchestrator is lost every trial fails alike, and only the first is reported.
        self.ended.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        return self

    def stop(self, reason: str = STOPPED_BY_OWNER, *, hard: bool = False) -> None:
        if not self.ended.done():
            self._client.stop_soon(self.id, hard)

    async def send_signals(
        self, signals: SignalsLike, to: Iterable[str] | None, wait: bool
    ) -> tuple[int, JsonObject | None]:
        sent = signal_messages(signals, to, self._client.settings.limits)
        request = wire.SignalRequest(trial=self.id, signals=sent, wait=wait)
        tick, reaction = await self._client.document("Signal", request, patient=wait)
        return tick, reaction

    async def tick(
        self, signals: SignalsLike = (), *, to: Iterable[str] | None = None
    ) -> JsonObject:
        sent = signal_messages(signals, to, self._client.settings.limits)
        request = wire.TickRequest(trial=self.id, signals=sent)
        return dict(await self._client.document("Tick", request, patient=True))

    async def set_pace(self, tick_interval: object) -> None:
        interval = str(checked_interval(tick_interval))
        await self._client.document("Pace", wire.PaceRequest(trial=self.id, tick_interval=interval))

    async def state(self) -> Any:
        return await self._read("State")

    async def reactions(self) -> list[JsonObject]:
        return list(await self._read("Reactions"))

    async def diagnostics(self) -> dict[str, JsonObject]:
        return dict(await self._read("Diagnostics"))

    async def seat_tokens(self) -> dict[str, str]:
        return dict(await self._read("SeatTokens"))

    async def sources(self) -> list[JsonObject]:
        return list(await self._read("Sources"))

    async def refresh_sources(self, name: str | None = None) -> list[JsonObject]:
        request = wire.RefreshRequest(trial=self.id, source=name)
        return list(await self._client.document("Refresh", request, patient=True))

    async def _read(self, name: str) -> Any:
        return await self._client.document(name, wire.TrialRequest(trial=self.id))
