"""Steers a live trial. Python, `trialyard.v1.Control` and the web routes all come through here.

Every refusal is a `UsageError`, and changes nothing.
"""

import asyncio
from collections.abc import Iterable
from time import monotonic
from typing import Any

from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import UsageError
from trialyard._core.outcomes import TrialState
from trialyard._core.pace import checked_interval
from trialyard._core.ticks import Picture, SentSignal
from trialyard._engine.handle import STOPPED_BY_OWNER, JsonObject, TrialHandle
from trialyard._engine.live_trial import LiveTrial
from trialyard._sessions.signals import SignalsLike, read_signals
from trialyard._spaces.space import ANYTHING
from trialyard._store.decoding import as_json
from trialyard._store.history import TickRecord

_SECONDS_FOR_A_SEAT = 0.25  # enough for a program that has joined, too little for a person


class TrialOver(UsageError):
    """The trial has ended, or is past the point at which it could be steered."""


class Backlogged(UsageError):
    """Too much waits for the trial already. The same call may work later."""


class ComingTick:
    """A tick that is not complete yet. Any number of callers may wait for it, or give up."""

    def __init__(self, trial: LiveTrial, number: int) -> None:
        self.number = number
        self._trial = trial
        self._complete = trial.reaction_log.expect(number)

    async def record(self) -> TickRecord:
        """Wait for the tick, and return its record. Raises `TrialOver` if it never opens."""
        record = await asyncio.shield(self._complete)
        if record is None:
            ending = self._trial.ending
            raise TrialOver(
                f"Trial {self._trial.id} ended before tick {self.number} opened. "
                f"{ending.reason if ending else ''}"
            )
        return record

    async def record_unless_waiting(self) -> TickRecord | None:
        """As `record`, but None as soon as this tick or an earlier one waits for a seat."""
        while not self._complete.done():
            await asyncio.wait([self._complete], timeout=_SECONDS_FOR_A_SEAT)
            if not self._complete.done() and awaited_seats(self._trial):
                return None
        return await self.record()

    async def reaction(self) -> dict[str, Any] | None:
        """Wait for the tick's reaction. Returns None if that has to wait for a seat."""
        record = await self.record_unless_waiting()
        return record.reaction() if record else None


class LocalTrial(TrialHandle):
    """The handle of a trial in this process."""

    def __init__(self, trial: LiveTrial) -> None:
        self._id, self._seed, self.ended = trial.id, trial.seed, trial.ended
        self._live = trial

    @property
    def is_pending(self) -> bool:
        return self._live.state is TrialState.PENDING

    def stop(self, reason: str = STOPPED_BY_OWNER, *, hard: bool = False) -> None:
        self._live.stop(reason, hard=hard)

    async def send_signals(
        self, signals: SignalsLike, to: Iterable[str] | None, wait: bool
    ) -> tuple[int, JsonObject | None]:
        coming = send_signals(self._live, signals, to)
        return coming.number, await coming.reaction() if wait else None

    async def tick(
        self, signals: SignalsLike = (), *, to: Iterable[str] | None = None
    ) -> JsonObject:
        return (await open_tick(self._live, signals, to).record()).to_json()

    async def set_pace(self, tick_interval: object) -> None:
        interval = checked_interval(tick_interval)
        _require_going(self._live)
        self._live.set_pace(interval)

    async def state(self) -> Any:
        types = self._live.reaction_log.history.types
        return as_json(types.decode(ANYTHING.name, self._live.world))

    async def reactions(self) -> list[JsonObject]:
        return self._live.reaction_log.reactions()

    async def diagnostics(self) -> dict[str, JsonObject]:
        return self._live.diagnostics.to_json()

    async def seat_tokens(self) -> dict[str, str]:
        return dict(self._live.seat_tokens)

    async def sources(self) -> list[JsonObject]:
        return self._live.sources.health()

    async def refresh_sources(self, name: str | None = None) -> list[JsonObject]:
        _require_going(self._live)
        return await self._live.sources.refresh(name)

    async def picture(self, seat: str | None = None) -> Picture | None:
        return await self._live.picture(seat)


def send_signals(
    trial: LiveTrial, signals: SignalsLike, to: Iterable[str] | None = None
) -> ComingTick:
    """Send signals, and return the tick that will carry them."""
    sent = _admitted(trial, signals, to)
    if not sent:
        raise UsageError("There is no signal to send. Give at least one.")
    coming = ComingTick(trial, trial.next_to_open)
    trial.signal(sent)
    return coming


def open_tick(
    trial: LiveTrial, signals: SignalsLike = (), to: Iterable[str] | None = None
) -> ComingTick:
    """Ask for one more tick, which opens in its turn without waiting for the pace."""
    sent, ahead = _admitted(trial, signals, to), trial.ticks_ahead
    if ahead >= trial.limits.ticks_ahead.value:
        raise Backlogged(
            f"{trial.limits.ticks_ahead} ticks have been asked for already. Wait for those first."
        )
    coming = ComingTick(trial, trial.next_to_open + ahead)
    trial.ask_for_tick(sent)
    return coming


def current_tick(trial: LiveTrial) -> ComingTick:
    """The tick under way, or the one that is held. This opens nothing."""
    _require_going(trial)
    return ComingTick(trial, trial.open_tick.number)


def awaited_seats(trial: LiveTrial) -> list[str]:
    """The open or external seats that the trial waits for now, to be taken or to act."""
    awaited = trial.awaited
    return [
        actor.name
        for who, actor in enumerate(trial.spec.players)
        if (who in awaited and (actor.endpoint == CLIENT or actor.name in trial.external_seats))
        or arrival_of(actor.name) in awaited
    ]


def arrival_of(seat: str) -> str:
    """The name of the hold that keeps the clock from starting until a seat's player is ready."""
    return f"arrival of {seat}"


def _require_going(trial: LiveTrial) -> None:
    if trial.is_ending:
        ending = trial.ending
        how = f"has ended. {ending.reason}" if ending else "is ending."
        raise TrialOver(f"Trial {trial.id} {how}")


def _admitted(trial: LiveTrial, signals: SignalsLike, to: Iterable[str] | None) -> list[SentSignal]:
    drafts = read_signals(signals, trial.limits, to)
    _require_going(trial)
    sent = [draft.addressed(trial.cast) for draft in drafts]
    waiting = trial.waiting_signals
    if waiting + len(sent) > trial.limits.signals_per_tick.value:
        raise Backlogged(
            f"{waiting:,} signals wait for the next tick already, and it carries up to "
            f"{trial.limits.signals_per_tick}. Send these once it has opened."
        )
    if not trial.signal_rate.take(len(sent), monotonic()):
        raise Backlogged(
            f"A trial takes up to {trial.limits.signals_per_second} signals a second. Slow down."
        )
    return sent
