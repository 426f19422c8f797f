"""Trial ids: giving them out, and finding a live or ended trial by its id or a prefix of it."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._engine.ended_trials import EndedTrials, Snapshot
from trialyard._engine.live_trial import LiveTrial

LONGEST_ID = 255


def checked_id(trial_id: str) -> str:
    printable = trial_id.isascii() and trial_id.isprintable() and trial_id == trial_id.strip()
    if not printable or len(trial_id) > LONGEST_ID:
        raise UsageError(f"A trial id is up to {LONGEST_ID} printable ASCII characters.")
    return trial_id


class TrialRegistry:
    """One view by id of an engine's live trials, its ended ones, and the ids that are reserved."""

    def __init__(self, live: Mapping[str, LiveTrial], ended: EndedTrials, limits: Limits) -> None:
        self._live = live
        self._ended = ended
        self._limits = limits
        self._reserved: set[str] = set()

    def is_taken(self, trial_id: str) -> bool:
        in_use = trial_id in self._live or trial_id in self._reserved
        return in_use or self._ended.is_unswept(trial_id)

    def usable_id(self, trial_id: str) -> str:
        """Return this id, or a fresh one if it is empty. Raises `UsageError` if it is not free."""
        if not trial_id:
            return str(uuid.uuid4())
        if self.is_taken(checked_id(trial_id)):
            raise UsageError(f'The trial id "{trial_id}" is in use. Choose another, or none.')
        return trial_id

    def id_like(self, wanted: str) -> str:
        """Return this id if a new trial can have it, or else a fresh one."""
        try:
            return self.usable_id(wanted)
        except UsageError:
            return self.usable_id("")

    @contextmanager
    def reserving(self, trial_id: str) -> Iterator[str]:
        """Reserve this id, or a fresh one, while a trial's parameters are being prepared."""
        trial_id = self.usable_id(trial_id)
        self._reserved.add(trial_id)
        try:
            yield trial_id
        finally:
            self._reserved.remove(trial_id)

    def listed(self) -> list[Snapshot]:
        """Return what Cogment would list: the trials ended since the sweep, then the live ones."""
        return [*self._ended.unswept_snapshots(), *map(Snapshot.of, self._live.values())]

    def known(self) -> list[Snapshot]:
        """Return every ended trial that is still remembered, then the live ones."""
        return [*self._ended.snapshots(), *map(Snapshot.of, self._live.values())]

    def snapshot(self, trial_id: str) -> Snapshot | None:
        if trial := self._live.get(trial_id):
            return Snapshot.of(trial)
        summary = self._ended.get(self._ended.summaries, trial_id)
        return summary.snapshot if summary else None

    def find(self, prefix: str) -> Snapshot:
        """Return the one trial whose id is, or starts with, `prefix`. Raises `UsageError`."""
        if found := self.snapshot(prefix):
            return found
        ids = (*self._ended.summaries.ended, *self._live)
        matches = [each for each in ids if prefix and each.startswith(prefix)]
        if len(matches) != 1:
            problem = f"{len(matches)} trials start with" if matches else "There is no trial"
            raise UsageError(f'{problem} "{prefix}". `trialyard trials list` shows their ids.')
        return self.find(matches[0])

    def trial(self, prefix: str) -> LiveTrial:
        """Return a trial that is live or has ended recently. Raises `UsageError`."""
        trial_id = self.find(prefix).result.id
        trial = self._live.get(trial_id) or self._ended.get(self._ended.recent, trial_id)
        if trial is None:
            raise UsageError(
                f"Trial {trial_id} is not among the last {self._limits.recent_trials} to have "
                "ended. Read its record instead."
            )
        return trial

    def diagnostics(self, prefix: str) -> dict[str, Any]:
        """Return the diagnostics of a trial that is live or remembered. Raises `UsageError`."""
        trial_id = self.find(prefix).result.id
        summary = self._ended.get(self._ended.summaries, trial_id)
        return summary.diagnostics if summary else self._live[trial_id].diagnostics.to_json()
