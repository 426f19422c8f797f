"""`LoggedTrial`: a trial that plays elsewhere, as the recorder sees it."""

import asyncio
from collections.abc import Iterable
from math import isfinite

from trialyard._base.errors import StoreError, UsageError
from trialyard._core.cast import cast_of
from trialyard._core.endings import at_limit, last_extras
from trialyard._core.outcomes import Ending, Outcome, TrialState
from trialyard._core.ticks import ObservationSet, Reward, Tick
from trialyard._rpc.refusals import LogClosed
from trialyard._store.recorder import Recorder
from trialyard._store.results import TrialResult
from trialyard._store.writer import TrialHeader

_UNTOLD = Ending(Outcome.FINISHED, "Its log ended, without saying how the trial did.")
_BAD_REWARD = "A reward was dropped: it was not finite, or it was for a tick that had yet to come."


class LoggedTrial:
    """The record of one trial, to which its log adds complete ticks."""

    epoch = 0.0

    def __init__(
        self, recorder: Recorder, trial_id: str, header: TrialHeader, warnings: list[str]
    ) -> None:
        self.id, self.spec = trial_id, header.spec
        actors = tuple((each.name, each.actor_class) for each in self.spec.actors)
        self.cast = cast_of(self.spec.environment.name, actors)
        self._remaining = self.cast
        self.count = 0
        """How many ticks it has, which is the number of the next."""
        self.ending: Ending | None = None
        self.closed = asyncio.get_running_loop().create_future()
        """Done once the whole record is in the store, or lost."""
        self.open_tick = Tick(0, len(actors))
        """Always empty, so that the recorder stores complete ticks only."""
        self._warnings = dict.fromkeys(warnings)
        self._returns = [0.0] * len(actors)
        self._steps = 0
        self._late: list[Reward] = []
        self._lost: StoreError | None = None
        self._room = asyncio.Event()
        self._room.set()
        self._recording = recorder.begin(self, header)
        recorder.hurry(self._recording)

    @property
    def key(self) -> int:
        """The key of its row, or 0 until that has been written."""
        return self._recording.header.key

    def new_tick(self) -> Tick:
        tick = Tick(self.count, len(self._returns))
        tick.observations = ObservationSet([None] * len(self._returns))
        return tick

    async def wait_for_room(self) -> None:
        """Wait while the store is far behind."""
        await self._room.wait()

    def add(self, tick: Tick, *, is_last: bool = False, told: Ending | None = None) -> None:
        """Add the next tick. `told` is how the trial ended, if its log says."""
        self.check_open()
        if tick.number != self.count:
            raise UsageError(
                f'Trial "{self.id}" got a sample of tick {tick.number} where tick {self.count} was '
                "due. Send one for each tick, in order, from 0."
            )
        tick.stepped |= not is_last
        self._steps += tick.stepped
        ending = (told or self._likely_ending()) if is_last else None
        for each in tick.dismissals:
            self._remaining = self._remaining.without(each.actor)
        last = None if tick.stepped else tick.observations
        if ending and last and ending.outcome is not Outcome.FAILED:
            told_flags = (last.extras or {}).values()
            last.final = ending.outcome is Outcome.FINISHED or any(e.terminated for e in told_flags)
            last.extras = last.extras or last_extras(last, ending.outcome, self._remaining)
        self._record(tick)
        self.count += 1
        if ending:
            self._finish(ending)

    def add_late(self, rewards: Iterable[Reward]) -> None:
        """Keep rewards for earlier ticks. As in any record, they go with the tick under way."""
        self.check_open()
        self._late += rewards

    def break_off(self, reason: str) -> None:
        """End the record as interrupted, unless it has ended."""
        if self.ending is None:
            if self._late:
                self._record(Tick(self.count, len(self._returns)))
            self._finish(Ending(Outcome.INTERRUPTED, reason))

    def check_open(self) -> None:
        self.check_stored()
        if self.ending:
            raise LogClosed(f'Trial "{self.id}" takes no more samples. {self.ending.reason}')

    def check_stored(self) -> None:
        if self._lost:
            raise StoreError(str(self._lost))

    def result(self) -> TrialResult:
        ending = self.ending
        return TrialResult(
            id=self.id,
            scenario=None,
            seed=0,
            state="ended" if ending else "running" if self.count else "pending",
            outcome=ending.outcome if ending else None,
            reason=ending.reason if ending else "",
            ticks=self._steps,
            returns=dict(zip(self.cast.names, self._returns, strict=False)),
            error=None,
            warnings=list(self._warnings),
        )

    def congested(self, who: str, congested: bool) -> None:
        (self._room.clear if congested else self._room.set)()

    def lose_record(self, error: StoreError) -> None:
        self._lost, self.ending = error, Ending(Outcome.INTERRUPTED, str(error))
        self._close()

    def _likely_ending(self) -> Ending:
        limit = self.spec.max_ticks
        return at_limit(limit) if 0 < limit <= self._steps else _UNTOLD

    def _record(self, tick: Tick) -> None:
        rewards, self._late, tick.rewards = [*self._late, *tick.rewards], [], []
        for reward in rewards:
            worth = reward.value * reward.confidence
            if isfinite(worth) and 0 <= reward.tick <= tick.number:
                tick.rewards.append(reward)
                for who in reward.receivers:
                    self._returns[who] += worth
            else:
                self._warnings[_BAD_REWARD] = None
        self._recording.add(tick, TrialState.RUNNING)

    def _finish(self, ending: Ending) -> None:
        self.ending = ending
        self._recording.finish(self.result(), self._close)

    def _close(self) -> None:
        self._room.set()
        self.closed.set_result(None)
