"""`WorkerHandle`: the pool's end of one worker."""

import asyncio
import pickle
from itertools import count
from typing import Protocol

from trialyard._base.settings import Settings
from trialyard._links.weights import WeightResponder
from trialyard._run.workers import messages as m
from trialyard._run.workers.transports import Channel
from trialyard._run.workers.trials import PreparedPlan, WorkerTrial
from trialyard._sessions.weights import WeightSource

_CHECKS_IN_LIVENESS = 6
_CHECKS_TO_GIVE_UP = 3  # so between a third and two thirds of that time, as with a service


class PlayedShare(Protocol):
    """Some rows of a vector, as the pool sees them."""

    def handle(self, message: object) -> None: ...
    def lose(self, loss: str) -> int:
        """Hear that its worker is gone. Return how many trials will be played again."""


class WorkerHandle:
    """One worker's channel, trials and cached plans, and the check that it is not frozen."""

    def __init__(
        self, channel: Channel, setup: m.Setup, weights: WeightSource, settings: Settings
    ) -> None:
        self._channel = channel
        self.responder = WeightResponder(weights, self.send, settings.limits)
        self.trials: dict[str, WorkerTrial] = {}
        self.shares: dict[int, PlayedShare] = {}
        self.is_up = False
        self.plays_alone = False
        """True while this worker runs one trial alone."""
        self.unanswered = 1
        """How many `Ready` messages it has yet to send."""
        self.ended = 0
        """How many trials it has completed."""
        self.problem = ""
        """Why it was killed."""
        self._prepared: dict[bytes, None] = {}
        self._share_numbers = count()
        self._has_project = False
        self._outbox: list[m.ToWorker] = []
        self._sender: asyncio.Task[None] | None = None
        self._was_heard = False
        self._probe = asyncio.create_task(self._kill_if_frozen(settings.liveness))
        self.send(setup)

    async def receive(self) -> list[m.ToPool]:
        """The worker's next batch of messages. Raises `WorkerLost`."""
        messages: list[m.ToPool] = pickle.loads(await self._channel.receive())
        self._was_heard = True
        return messages

    def send(self, message: m.ToWorker) -> None:
        """Queue a message. All that is queued while one batch is on its way goes in the next."""
        self._outbox.append(message)
        self._sender = self._sender or asyncio.create_task(self._send_all())

    def prepare(self, prepared: PreparedPlan, project: m.Load | None) -> None:
        if prepared.prepare.key in self._prepared:
            return
        if project and not self._has_project:
            self._has_project = True
            self.send(project)
        self._prepared[prepared.prepare.key] = None
        if len(self._prepared) > m.PLANS_KEPT:
            del self._prepared[next(iter(self._prepared))]
        self.unanswered += 1
        self.send(prepared.prepare)

    def play(self, trial: WorkerTrial, project: m.Load | None) -> None:
        self.prepare(trial.prepared, project)
        self.trials[trial.id] = trial
        self.send(m.Play(trial.id, trial.prepared.prepare.key, trial.seed))

    def open_share(self, share: PlayedShare, opening: m.OpenShare) -> int:
        """Return the number by which messages name it."""
        number = next(self._share_numbers)
        self.shares[number] = share
        self.send(m.OfShare(number, opening))
        return number

    def kill(self, problem: str = "") -> None:
        self.problem = self.problem or problem
        self._channel.kill()

    def discard(self) -> None:
        self._channel.kill()
        self.responder.close()
        self._probe.cancel()

    async def _kill_if_frozen(self, liveness: float) -> None:
        failed_checks = 0
        while failed_checks < _CHECKS_TO_GIVE_UP:
            self._was_heard = False
            await asyncio.sleep(liveness / _CHECKS_IN_LIVENESS)
            is_overdue = (self.trials or self.shares or self.unanswered) and not self._was_heard
            failed_checks = (
                failed_checks + 1 if is_overdue and await self._channel.is_frozen() else 0
            )
        self.kill("its process was frozen")

    async def _send_all(self) -> None:
        while self._outbox:
            batch, self._outbox = self._outbox, []
            await self._channel.send(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
        self._sender = None
