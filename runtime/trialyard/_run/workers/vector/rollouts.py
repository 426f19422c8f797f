"""`SharedRollouts`: rollouts whose rows are played by workers, and joined here."""

from itertools import accumulate

import numpy as np

from trialyard._base.errors import PeerError, UsageError
from trialyard._engine.vector.collector import RolloutPart
from trialyard._engine.vector.columns import Columns, columns_of, seats_of
from trialyard._run.workers.pool import WorkerPool
from trialyard._run.workers.trials import ATTEMPTS, CRASH_ADVICE, PreparedPlan
from trialyard._run.workers.vector.messages import Collect, Collected
from trialyard._run.workers.vector.shares import Share, SharedVector
from trialyard._spaces.rows.arrays import Array, Path
from trialyard._store.recorder import Recorder


class SharedRollouts(SharedVector):
    """Of W shares, share w plays the seeds `seed + w`, `seed + w + W` and so on."""

    def __init__(
        self,
        pool: WorkerPool,
        prepared: PreparedPlan,
        recorder: Recorder | None,
        size: int,
        seed: int,
    ) -> None:
        super().__init__(pool, prepared, recorder, size)
        self._next_seeds = {share: seed + at for at, share in enumerate(self._shares)}
        self._ticks = 0
        self._losses: dict[Share, int] = {}
        """How many workers each share has lost since the last rollout."""
        self._asked: set[Share] = set()
        self._forms: Columns = {}
        """Empty arrays with the shapes and dtypes of the last rollout's."""

    async def collect(self, ticks: int) -> RolloutPart | None:
        """Play the next rollout. Return None if the vector was closed first."""
        self._ticks = ticks
        self.pool.announce_weights()
        while True:
            if self._error:
                raise self._error
            if self.stop_reason:
                return None
            self.pool.changed.clear()
            for share in self._shares:
                self._ask(share)
            parts = {share: share.collected for share in self._shares if share.collected}
            if len(parts) == len(self._shares) and not self.records.writes:
                break
            await self.pool.changed.wait()
        seats = seats_of(self._joined([columns_of(part.seats) for part in parts.values()]))
        for share, part in parts.items():
            share.collected, self._next_seeds[share] = None, part.next_seed
        self._asked.clear()
        self._losses.clear()
        return RolloutPart(seats, self.take_ended())

    def lose(self, share: Share, loss: str) -> int:
        # Skip every seed that the lost rollout could have reached: one may have killed the worker.
        stored = [result.seed for each in share.ended for _, result in each.results]
        latest = max([self._next_seeds[share], *share.seeds, *stored])
        self._next_seeds[share] = latest + (share.rows * self._ticks + 1) * len(self._shares)
        self._asked.discard(share)
        self._losses[share] = self._losses.get(share, 0) + 1
        if self._losses[share] == ATTEMPTS:
            lost = f"One rollout lost its worker {ATTEMPTS} times: {loss}. {CRASH_ADVICE}"
            self.fail(PeerError(lost))
        seeds, share.seeds, share.collected = share.seeds, {}, None
        message = f"the trial lost its worker: {loss}. {CRASH_ADVICE}"
        self.records.conclude(seeds, self.stop_reason or None, message, share.add_stored)
        return 0

    def _conclude(self) -> None:
        pass

    def _ask(self, share: Share) -> None:
        first, stride = self._next_seeds[share], len(self._shares)
        if not share.worker and self._open(share, share.rows, (first, stride)):
            share.seeds = {seed: seed for seed in range(first, first + share.rows * stride, stride)}
        if share.worker and share not in self._asked:
            self._asked.add(share)
            if ticks := self._ticks - self._is_cut(share):
                share.send(Collect(ticks))
            else:
                share.collected = Collected({}, [], [], first)

    def _is_cut(self, share: Share) -> bool:
        """Whether its first tick must only truncate lost trials that an earlier rollout began."""
        return share in self._losses and bool(self._forms)

    def _joined(self, parts: list[Columns]) -> Columns:
        """Lay the parts side by side. What one of them lacks is zero, as in a single vector."""
        edges = [0, *accumulate(share.rows for share in self._shares)]
        forms = dict(self._forms) if self._losses else {}
        for arrays in parts:
            for path, array in arrays.items():
                forms[path] = _common_form(path, forms.get(path, array), array)
        whole = {
            path: np.zeros((self._ticks, edges[-1], *form.shape[2:]), form.dtype)
            for path, form in forms.items()
        }
        for share, arrays, start, end in zip(self._shares, parts, edges, edges[1:], strict=False):
            is_cut = self._is_cut(share)
            for path, array in arrays.items():
                whole[path][int(is_cut) :, start:end] = array
            for actor in self._prepared.plan.spec.actors if is_cut else ():
                whole[actor.name, "truncated"][0, start:end] = True
        self._forms = forms
        return whole


def _common_form(path: Path, one: Array, other: Array) -> Array:
    if one.shape[2:] != other.shape[2:]:
        seat, *parts = map(str, path)
        raise UsageError(
            f'A rollout needs one shape for the {".".join(parts)} of "{seat}", but it was '
            f"{list(one.shape[2:])} for each row on one worker, and {list(other.shape[2:])} on "
            "another."
        )
    return np.empty((0, 0, *one.shape[2:]), np.result_type(one, other))
