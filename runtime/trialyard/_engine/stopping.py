"""Ends a group of trials: softly at first, then hard."""

import asyncio
from collections.abc import Iterable

from trialyard._engine.handle import TrialHandle

STOP_GRACE_SECONDS = 2.0


async def drain_trials(trials: Iterable[TrialHandle], reason: str, grace: float) -> None:
    """Give the trials time to end by themselves, and stop the rest before `grace` is over."""
    trials, softly = list(trials), min(STOP_GRACE_SECONDS, grace / 2)
    try:
        if trials:
            await asyncio.wait([trial.ended for trial in trials], timeout=grace - softly)
        await stop_trials(trials, reason, softly)
    finally:
        for trial in trials:
            trial.stop(reason, hard=True)


async def stop_trials(trials: Iterable[TrialHandle], reason: str, grace: float) -> None:
    """Stop the trials softly, and hard if they have not begun or outlast `grace` seconds."""
    trials = list(trials)
    if not trials:
        return
    try:
        for trial in trials:
            trial.stop(reason, hard=not grace or trial.is_pending)
        await asyncio.wait([trial.ended for trial in trials], timeout=grace)
    finally:
        for trial in trials:
            trial.stop(reason, hard=True)
    await asyncio.wait([trial.ended for trial in trials])
