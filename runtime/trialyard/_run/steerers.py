"""The same steering of a trial in this process, and of one at another orchestrator, in JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._core.pace import checked_interval
from trialyard._engine import steering
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.stopping import Started
from trialyard._run.control_client import ControlClient, RemoteTrial
from trialyard._run.control_messages import signal_messages
from trialyard._sessions.signals import Signals
from trialyard._wire import control_pb2 as wire

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class LocalSteerer:
    trial: LiveTrial

    async def signal(
        self, signals: Signals, to: Iterable[str] | None, wait: bool
    ) -> tuple[int, Json | None]:
        """The tick on which they ride, and the reaction unless that is not waited for."""
        coming = steering.send_signals(self.trial, signals, to)
        return coming.number, await coming.reaction() if wait else None

    async def tick(self, signals: Signals, to: Iterable[str] | None) -> Json:
        return (await steering.open_tick(self.trial, signals, to).record()).to_json()

    async def set_pace(self, tick_interval: object) -> None:
        steering.set_pace(self.trial, tick_interval)

    async def state(self) -> Any:
        return steering.state(self.trial)

    async def reactions(self) -> list[Json]:
        return steering.reactions(self.trial)

    async def diagnostics(self) -> dict[str, Json]:
        return self.trial.diagnostics.to_json()

    async def seat_tokens(self) -> dict[str, str]:
        return dict(self.trial.seat_tokens)

    async def sources(self) -> list[Json]:
        return self.trial.sources.health()

    async def refresh_sources(self, name: str | None) -> list[Json]:
        return await steering.refresh_sources(self.trial, name)


@dataclass(frozen=True, slots=True)
class RemoteSteerer:
    engine: ControlClient
    trial: str

    async def signal(
        self, signals: Signals, to: Iterable[str] | None, wait: bool
    ) -> tuple[int, Json | None]:
        sent = signal_messages(signals, to, self.engine.settings.limits)
        request = wire.SignalRequest(trial=self.trial, signals=sent, wait=wait)
        tick, reaction = await self.engine.document("Signal", request, patient=wait)
        return tick, reaction

    async def tick(self, signals: Signals, to: Iterable[str] | None) -> Json:
        request = wire.TickRequest(
            trial=self.trial, signals=signal_messages(signals, to, self.engine.settings.limits)
        )
        return dict(await self.engine.document("Tick", request, patient=True))

    async def set_pace(self, tick_interval: object) -> None:
        interval = str(checked_interval(tick_interval))
        await self.engine.document(
            "Pace", wire.PaceRequest(trial=self.trial, tick_interval=interval)
        )

    async def state(self) -> Any:
        return await self._read("State")

    async def reactions(self) -> list[Json]:
        return list(await self._read("Reactions"))

    async def diagnostics(self) -> dict[str, Json]:
        return dict(await self._read("Diagnostics"))

    async def seat_tokens(self) -> dict[str, str]:
        return dict(await self._read("SeatTokens"))

    async def sources(self) -> list[Json]:
        return list(await self._read("Sources"))

    async def refresh_sources(self, name: str | None) -> list[Json]:
        request = wire.RefreshRequest(trial=self.trial, source=name)
        return list(await self.engine.document("Refresh", request, patient=True))

    async def _read(self, name: str) -> Any:
        return await self.engine.document(name, wire.TrialRequest(trial=self.trial))


def steerer_of(trial: Started) -> LocalSteerer | RemoteSteerer:
    if isinstance(trial, LiveTrial):
        return LocalSteerer(trial)
    if isinstance(trial, RemoteTrial):
        return RemoteSteerer(trial.engine, trial.id)
    raise UsageError("A trial on a worker cannot be steered. Start it without workers.")
