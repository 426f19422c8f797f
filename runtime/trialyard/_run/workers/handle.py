"""One worker, as its pool sees it."""

import asyncio
import pickle

from trialyard._base.settings import Settings
from trialyard._links.weights import WeightResponder
from trialyard._run.workers import messages as m
from trialyard._run.workers.transports import Channel
from trialyard._run.workers.trials import PreparedPlan, WorkerTrial
from trialyard._sessions.weights import WeightSource

_LOOKS_IN_LIVENESS = 6
_LOOKS_TO_GIVE_UP = 3  # so between a third and two thirds of that time, as with a service


class WorkerHandle:
    def __init__(
        self, channel: Channel, setup: m.Setup, weights: WeightSource, settings: Settings
    ) -> None:
        self._channel = channel
        self.responder = WeightResponder(weights, self.tell, settings.limits)
        self.trials: dict[str, WorkerTrial] = {}
        self.is_up = False
        self.isolating = False
        """Its one trial is to have no company."""
        self.unanswered = 1
        """How many `Ready` it owes."""
        self.ended = 0
        """How many trials it has brought to their end."""
        self.problem = ""
        """Why it was killed."""
        self._prepared: dict[bytes, None] = {}
        self._has_project = False
        self._outbox: list[m.ToWorker] = []
        self._sender: asyncio.Task[None] | None = None
        self._was_heard = False
        self._probe = asyncio.create_task(self._kill_if_frozen(settings.liveness))
        self.tell(setup)

    async def hear(self) -> list[m.ToPool]:
        """Raises `Lost`."""
        messages: list[m.ToPool] = pickle.loads(await self._channel.receive())
        self._was_heard = True
        return messages

    def tell(self, message: m.ToWorker) -> None:
        """All that is told while one batch is on its way goes in the next."""
        self._outbox.append(message)
        self._sender = self._sender or asyncio.create_task(self._send_all())

    def prepare(self, prepared: PreparedPlan, project: m.Load | None) -> None:
        if prepared.prepare.key in self._prepared:
            return
        if project and not self._has_project:
            self._has_project = True
            self.tell(project)
        self._prepared[prepared.prepare.key] = None
        if len(self._prepared) > m.PLANS_KEPT:
            del self._prepared[next(iter(self._prepared))]
        self.unanswered += 1
        self.tell(prepared.prepare)

    def play(self, trial: WorkerTrial, project: m.Load | None) -> None:
        self.prepare(trial.prepared, project)
        self.trials[trial.id] = trial
        self.tell(m.Play(trial.id, trial.prepared.prepare.key, trial.seed))

    def kill(self, problem: str = "") -> None:
        self.problem = self.problem or problem
        self._channel.kill()

    def discard(self) -> None:
        self._channel.kill()
        self.responder.close()
        self._probe.cancel()

    async def _kill_if_frozen(self, liveness: float) -> None:
        looks = 0
        while looks < _LOOKS_TO_GIVE_UP:
            self._was_heard = False
            await asyncio.sleep(liveness / _LOOKS_IN_LIVENESS)
            is_overdue = (self.trials or self.unanswered) and not self._was_heard
            looks = looks + 1 if is_overdue and await self._channel.is_frozen() else 0
        self.kill("its process was frozen")

    async def _send_all(self) -> None:
        while self._outbox:
            batch, self._outbox = self._outbox, []
            await self._channel.send(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
        self._sender = None
