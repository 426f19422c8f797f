"""Ends a group of trials: softly at first, then hard."""

import asyncio
from collections.abc import Iterable
from typing import Protocol

from trialyard._core.outcomes import TrialState
from trialyard._store.results import TrialResult

STOP_GRACE_SECONDS = 2.0


class Started(Protocol):
    """A trial under way, in this process or at another orchestrator."""

    id: str
    seed: int
    state: TrialState
    ended: asyncio.Future[TrialResult]

    def stop(self, reason: str, *, hard: bool = False) -> None: ...


async def drain_trials(trials: Iterable[Started], reason: str, grace: float) -> None:
    """Let them end by themselves, and keep the last of the `grace` for stopping the rest."""
    trials, softly = list(trials), min(STOP_GRACE_SECONDS, grace / 2)
    try:
        if trials:
            await asyncio.wait([trial.ended for trial in trials], timeout=grace - softly)
        await stop_trials(trials, reason, softly)
    finally:
        for trial in trials:
            trial.stop(reason, hard=True)


async def stop_trials(trials: Iterable[Started], reason: str, grace: float) -> None:
    """Softly, and hard for those that have not begun or are still going after `grace` seconds."""
    trials = list(trials)
    if not trials:
        return
    try:
        for trial in trials:
            trial.stop(reason, hard=not grace or trial.state is TrialState.PENDING)
        await asyncio.wait([trial.ended for trial in trials], timeout=grace)
    finally:
        for trial in trials:
            trial.stop(reason, hard=True)
    await asyncio.wait([trial.ended for trial in trials])
