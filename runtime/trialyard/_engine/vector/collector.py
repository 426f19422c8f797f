"""`RolloutCollector`, which lays the ticks of a vector out as arrays for a learner."""

import asyncio
import logging
from time import monotonic
from typing import NamedTuple

import numpy as np

from trialyard._base.errors import TrialyardError, UsageError
from trialyard._core.outcomes import Failure
from trialyard._core.seeds import checked_seed
from trialyard._engine.vector.ended import EndedRows
from trialyard._engine.vector.lockstep import Played
from trialyard._engine.vector.rollout import SeatRollout
from trialyard._engine.vector.vector import SLICE_SECONDS, Vector
from trialyard._engine.vector.waits import WAITING, WaitRemover
from trialyard._spaces.rows.arrays import Array, Arrays, Path, leaves, tree_of

log = logging.getLogger("trialyard")

_MOST_FUTILE_RESETS = 100
_MOST_FAILURES_LOGGED = 20


class RolloutPart(NamedTuple):
    """What some rows have played of a rollout: all of them, or the share of one worker."""

    seats: dict[str, SeatRollout]
    ended: list[EndedRows]


class _Track:
    """Arrays shaped [tick, row, ...], each made when it first turns up, with zeros elsewhere."""

    def __init__(self, ticks: int, what: str) -> None:
        self._ticks = ticks
        self._what = what
        self._arrays: dict[Path, Array] = {}

    @property
    def arrays(self) -> Arrays:
        return tree_of(self._arrays.items())

    def write(self, tick: int, tree: Arrays) -> None:
        for path, given in [((), tree)] if type(tree) is np.ndarray else leaves(tree):
            array = self._arrays.get(path)
            if array is None:
                array = self._arrays[path] = np.zeros((self._ticks, *given.shape), given.dtype)
            elif array.shape[1:] != given.shape:
                name = ".".join(map(str, (self._what, *path)))
                raise UsageError(
                    f"A rollout needs one shape for {name}, but it was {list(array.shape[2:])} for "
                    f"each row, and then {list(given.shape[1:])}."
                )
            elif array.dtype != given.dtype:
                array = self._arrays[path] = array.astype(np.result_type(array, given), copy=False)
            array[tick] = given


class _RolloutDraft:
    """A rollout that is being filled in."""

    def __init__(self, names: list[str], ticks: int, size: int) -> None:
        shape = len(names), ticks, size
        self.rewards = np.zeros(shape)
        self.terminated, self.truncated, self.acted = np.zeros((3, *shape), bool)
        self.observations, self.following, self.actions, self.info, self.idle = (
            [_Track(ticks, f'the {part} of "{name}"') for name in names]
            for part in ("observations", "observations", "actions", "action info", "actions")
        )
        self.keys = np.zeros((ticks, size), np.int64)
        self._names = names

    def add(self, tick: int, played: Played, seen: list[Arrays]) -> None:
        """Add all of a tick but its observations, which were `seen`."""
        moves, step = played.moves, played.step
        for who, actions in moves.actions.items():
            self.actions[who].write(tick, actions)
            self.info[who].write(tick, moves.info.get(who))
        if not tick:
            for track, actions in zip(self.idle, played.actions, strict=True):
                track.write(tick, actions)
        following = [view.observations for view in step.views] if step else seen
        for track, observations in zip(self.following, following, strict=True):
            track.write(tick, observations)
        if step:
            self.acted[:, tick] = played.asked
            self.rewards[:, tick] = step.rewards
            np.logical_and(step.terminated, played.present, out=self.terminated[:, tick])
            np.logical_and(step.truncated, played.present, out=self.truncated[:, tick])
            if played.cut is not None:
                self.truncated[:, tick] |= played.cut & (played.present > self.terminated[:, tick])
        if not played.stepped.all():
            self._fail(tick, ~played.stepped, played.present)

    def _fail(self, tick: int, rows: Array, present: Array) -> None:
        """Cut trials off where they stood, with nothing to learn from this tick."""
        for array in (self.acted, self.rewards, self.terminated):
            array[:, tick, rows] = 0
        self.truncated[:, tick, rows] = present[:, rows]
        for who in range(len(self._names)):
            for _, array in leaves((self.actions[who].arrays, self.info[who].arrays)):
                array[tick, rows] = 0
            tracks = leaves(self.following[who].arrays), leaves(self.observations[who].arrays)
            for (_, following), (_, seen) in zip(*tracks, strict=True):
                following[tick, rows] = seen[tick, rows]

    def by_seat(self) -> dict[str, SeatRollout]:
        return {
            name: SeatRollout(
                observations=self.observations[who].arrays,
                actions=self.idle[who].arrays if (own := self.actions[who].arrays) is None else own,
                rewards=self.rewards[who],
                next_observations=self.following[who].arrays,
                terminated=self.terminated[who],
                truncated=self.truncated[who],
                acted=self.acted[who],
                action_info=self.info[who].arrays or {},
            )
            for who, name in enumerate(self._names)
        }


class RolloutCollector:
    """Keeps every row of a vector playing, on the seeds from `seed` up, `stride` apart."""

    def __init__(self, vector: Vector, seed: int, stride: int = 1) -> None:
        self._vector = vector
        self._lockstep = vector.lockstep
        self.next_seed = seed
        self._stride = stride
        self._waits = WaitRemover(self._lockstep.state.size)
        self._futile = 0
        """How many rollouts in a row have had failures and no action."""
        self._failure: Failure | None = None
        self._logged: set[tuple[str, str]] = set()

    async def collect(self, ticks: int) -> RolloutPart | None:
        """Play the next rollout. Return None if the vector was closed first."""
        has_played = await self._vector.run(self._play_rollout(ticks))
        await self._vector.hand_over(fully=True)
        if not has_played:
            return None
        seats, ended = self._waits.take(ticks, self._vector.take_ended())
        has_failed = any(each.failures for each in ended)
        is_futile = has_failed and not any(seat.acted.any() for seat in seats.values())
        self._futile = self._futile + 1 if is_futile else 0
        if self._futile > 1:
            raise self._nothing_plays()
        return RolloutPart(seats, ended)

    async def _play_rollout(self, length: int) -> bool:
        while ticks := self._waits.ticks_to_play(length):
            draft = await self._play(ticks)
            self._waits.add(draft.by_seat(), draft.keys)
        return True

    async def _play(self, ticks: int) -> _RolloutDraft:
        state, until = self._lockstep.state, monotonic() + SLICE_SECONDS
        draft = _RolloutDraft([seat.name for seat in state.seats], ticks, state.size)
        await self._fill()
        for tick in range(ticks):
            if state.has_waits:
                draft.keys[tick] = np.where(state.live, state.keys, WAITING)
            seen = state.observations
            for track, observations in zip(draft.observations, seen, strict=True):
                track.write(tick, observations)
            at_reset = state.returns * (state.ticks == 0) if state.rewards_resets else None
            draft.add(tick, await self._lockstep.step(), seen)
            if at_reset is not None:
                draft.rewards[:, tick] += at_reset
            present = state.present.copy()
            for rows in await self._fill():
                draft.truncated[:, tick, rows] |= present[:, rows]
            if monotonic() > until:
                self._log_failures()
                await self._vector.hand_over(fully=False)
                await asyncio.sleep(0)
                until = monotonic() + SLICE_SECONDS
        self._log_failures()
        return draft

    async def _fill(self) -> list[Array]:
        """Start a trial in each vacant row. Return the rows whose trials had to begin again."""
        state, restarted = self._lockstep.state, list[Array]()
        for _ in range(_MOST_FUTILE_RESETS):
            if not len(rows := state.vacant.nonzero()[0]):
                return restarted
            last = checked_seed(self.next_seed + (len(rows) - 1) * self._stride)
            seeds = self.next_seed + np.arange(len(rows)) * self._stride
            self.next_seed = last + self._stride
            if (again := await self._lockstep.reset(rows, seeds, seeds)) is not None:
                restarted.append(again)
        self._log_failures()
        raise self._nothing_plays()

    def _log_failures(self) -> None:
        """Log the first of each kind, since a learner may never look at its results."""
        for ended in self._lockstep.ended:
            if ended.failures:
                failure = self._failure = ended.failures[0]
                kind = failure.participant, failure.message.partition(":")[0]
                if kind not in self._logged and len(self._logged) < _MOST_FAILURES_LOGGED:
                    self._logged.add(kind)
                    log.warning("In the trial of seed %d, %s", ended.seeds[0], _told(failure))

    def _nothing_plays(self) -> TrialyardError:
        cause = _told(self._failure) if self._failure else "Each ends as soon as it is reset."
        return TrialyardError(f"No trial of these rollouts gets as far as an action. {cause}")


def _told(failure: Failure) -> str:
    return f"{failure}\n{failure.traceback}".rstrip()
