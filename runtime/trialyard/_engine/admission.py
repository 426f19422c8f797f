"""Admission control: which trials play at once, and which wait for a place."""

import asyncio
from collections import OrderedDict

from trialyard._base.endpoints import CLIENT
from trialyard._base.errors import NoRoom
from trialyard._base.limits import Limits
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan


class Admission:
    """The trials that are playing, and the queue of those that wait."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.waiting: OrderedDict[LiveTrial, None] = OrderedDict()
        self._playing: set[LiveTrial] = set()

    def check_room(self, plan: Plan) -> None:
        """Raise `NoRoom` if this trial could neither play nor wait."""
        if self._has_place():
            return
        full = f"The orchestrator is at its limit of {self._limits.trials} trials at once"
        # Whoever takes a seat expects it to be there now, and would be left hanging.
        if plan.external_seats or any(actor.endpoint == CLIENT for actor in plan.spec.actors):
            raise NoRoom(f"{full}. Try again once one has ended.")
        if len(self.waiting) >= self._limits.waiting.value:
            raise NoRoom(
                f"{full} and {self._limits.waiting} waiting. Try again once one has ended."
            )

    def enter(self, trial: LiveTrial) -> None:
        if self._has_place():
            self._begin(trial)
        else:
            self.waiting[trial] = None

    def leave(self, trial: LiveTrial) -> None:
        self._playing.discard(trial)
        self.waiting.pop(trial, None)
        if self.waiting:  # later, since a trial may end within its own beginning
            asyncio.get_running_loop().call_soon(self._admit)

    def _has_place(self) -> bool:
        return len(self._playing) + len(self.waiting) < self._limits.trials.value

    def _admit(self) -> None:
        while self.waiting and len(self._playing) < self._limits.trials.value:
            trial, _ = self.waiting.popitem(last=False)
            if not trial.is_over:  # stopped, and on its way to the store
                self._begin(trial)

    def _begin(self, trial: LiveTrial) -> None:
        self._playing.add(trial)
        trial.begin()
