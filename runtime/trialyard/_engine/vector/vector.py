"""`Vector`: one plan's rows on an engine, with their participants and their recording."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from trialyard._engine.engine import Engine
from trialyard._engine.plan import Plan
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.lockstep import Lockstep
from trialyard._engine.vector.recording import VectorRecording
from trialyard._engine.vector.seating import Seating
from trialyard._engine.vector.state import RowState
from trialyard._hosted.vector.environments import Holder
from trialyard._sessions.weights import WeightCache
from trialyard._spaces.rows.arrays import Array, some
from trialyard._store.recorder import Recorder
from trialyard._store.ticks.tape import Tape

T = TypeVar("T")
TakeJobs = Callable[[int], Awaitable[tuple[Array, Array]]]
"""Gives the keys and the seeds of up to so many trials that are to start."""

SLICE_SECONDS = 0.02
"""How long rows play before the loop gets a turn."""
_SECONDS_TO_CANCEL = 2.0


class Vector:
    """Plays only while it is asked to. It stays open until `close`, or until its engine closes."""

    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        size: int,
        wants_arrays: bool = False,
        holder: Holder | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        """The `recorder` stands in for the engine's. Raises `UsageError` if the plan is unfit."""
        recorder = recorder or engine.recorder
        engine.check_open()
        seating = Seating(plan, engine.settings, holder, services=engine.services)
        self.links = seating.links
        self.spec = plan.spec
        self._engine = engine
        self._ended: list[EndedRows] = []
        self.recording: VectorRecording | None = None
        tape = None
        if recorder or plan.keep_ticks:
            tape = Tape(seating.seats, size, engine.settings.limits)
        self.tape = tape
        fetch = partial(WeightCache().fetch, engine.weights.id, engine.weights)
        self.environment = seating.environment(
            size, is_taped=tape is not None, wants_arrays=wants_arrays
        )
        self._squads = seating.squads(size, fetch)
        state = RowState(seating.seats, size)
        self.lockstep = Lockstep(plan.spec, state, self.environment, self._squads, tape)
        self.lockstep.warnings = seating.warnings
        if tape:
            self.recording = VectorRecording(plan, tape, recorder, self._ended.append)
        self._task: asyncio.Task[Any] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._take: TakeJobs | None = None
        """Set if it plays a run. Only then does `stop` play a last step: a rollout has no room."""
        engine.vectors.add(self)

    @property
    def stop_reason(self) -> str:
        return self.lockstep.stop_reason

    async def advance(self, take: TakeJobs) -> bool:
        """Play for a moment. Return False once no trial is left, and all are on disk."""
        self._take = take
        has_more = bool(await self.run(self._play_slice(take)))
        await self.hand_over(fully=not has_more)
        return has_more

    async def run(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Await work on the lockstep, in a task that `close` can cancel. Then it gives None."""
        task: asyncio.Task[T] | None = None
        try:
            async with self._turn:
                if not self._closing:
                    self._engine.weight_store.catch_up()
                    task = self._task = asyncio.create_task(self.links.before(work))
                    await asyncio.wait([task])
                    if not task.cancelled():
                        return task.result()
        finally:
            if task is None or task.done():
                work.close()  # Python warns of one that never began
        await self.close(self.stop_reason or "The run was interrupted.")
        return None

    async def hand_over(self, fully: bool) -> None:
        """Pass on the trials that have ended, and wait for a store that is behind. May raise."""
        self._pass_on()
        if recording := self.recording:
            await recording.catch_up(fully)
            if recording.error:
                raise recording.error

    def take_ended(self) -> list[EndedRows]:
        """Take the trials that have ended and, if they are recorded, are on disk."""
        ended = self._ended.copy()
        self._ended.clear()
        return ended

    async def stop(self, reason: str, grace: float) -> None:
        """Play one last step, if that takes no more than `grace` seconds, and close."""
        self.lockstep.stop_reason = self.stop_reason or reason
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    while grace and self._take and await self.run(self._play_slice(self._take)):
                        pass
        finally:
            await self.close(reason)

    async def close(self, reason: str) -> None:
        """Stop the trials that are left, at once, record them, and release the participants."""
        if self._closing is None:
            self.lockstep.stop_reason = self.stop_reason or reason
            if self._task:
                self._task.cancel()
            self._closing = asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _play_slice(self, take: TakeJobs) -> bool:
        lockstep, state, until = self.lockstep, self.lockstep.state, monotonic() + SLICE_SECONDS
        while monotonic() < until:
            has_trials = some(state.live)
            if not has_trials and self.links.is_draining:
                await self.links.leave_draining()
                state.vacant[:] = True
            if not (has_trials or (state.has_waits and some(state.vacant))):
                state.vacant[:] = True
            if len(rows := state.vacant.nonzero()[0]):
                is_ending = lockstep.stop_reason or (has_trials and self.links.is_draining)
                keys, seeds = await take(0 if is_ending else len(rows))
                if not (has_trials or len(seeds)):
                    return False
                await lockstep.reset(rows, keys, seeds)
            if some(state.live) and not some(state.vacant):
                await lockstep.step()
        return True

    def _pass_on(self) -> None:
        parts, self.lockstep.ended = self.lockstep.ended, []
        ended = [EndedRows.joined(parts)] if parts else []  # results are cheaper in bulk
        if self.recording:
            self.recording.add(ended, self.lockstep)
        else:
            self._ended += ended

    async def _close(self) -> None:
        async with AsyncExitStack() as stack:
            stack.callback(self._engine.vectors.discard, self)
            if self.recording:
                stack.push_async_callback(self.recording.close)
            stack.push_async_callback(self.environment.close)
            for squad in self._squads:
                stack.push_async_callback(squad.player.close)
            stack.push_async_callback(self.links.close)
            if self._task:
                await asyncio.wait([self._task], timeout=_SECONDS_TO_CANCEL)
            self.lockstep.stop_at_once(self.stop_reason)
            self._pass_on()
