"""One shard, as its pool sees it."""

import asyncio
import pickle

from trialyard._orchestrator.shards import messages as m
from trialyard._orchestrator.shards.models import ShardsDesk
from trialyard._orchestrator.shards.transports import Line
from trialyard._orchestrator.shards.trials import Job, ShardedTrial
from trialyard._store.models import Models


class Member:
    def __init__(self, line: Line, setup: m.Setup, models: Models) -> None:
        self.line = line
        self.desk = ShardsDesk(models, self.tell)
        self.trials: dict[str, ShardedTrial] = {}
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
        self._outbox: list[m.ToShard] = []
        self._sender: asyncio.Task[None] | None = None
        self.tell(setup)

    def tell(self, message: m.ToShard) -> None:
        """All that is told while one batch is on its way goes in the next."""
        self._outbox.append(message)
        self._sender = self._sender or asyncio.create_task(self._send_all())

    def prepare(self, job: Job, project: m.Load | None) -> None:
        if job.prepare.key in self._prepared:
            return
        if project and not self._has_project:
            self._has_project = True
            self.tell(project)
        self._prepared[job.prepare.key] = None
        if len(self._prepared) > m.PLANS_KEPT:
            del self._prepared[next(iter(self._prepared))]
        self.unanswered += 1
        self.tell(job.prepare)

    def play(self, trial: ShardedTrial, project: m.Load | None) -> None:
        self.prepare(trial.job, project)
        self.trials[trial.id] = trial
        self.tell(m.Play(trial.id, trial.job.prepare.key, trial.seed))

    def kill(self, problem: str = "") -> None:
        self.problem = self.problem or problem
        self.line.kill()

    def discard(self) -> None:
        self.line.kill()
        self.desk.close()

    async def _send_all(self) -> None:
        while self._outbox:
            batch, self._outbox = self._outbox, []
            await self.line.send(pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
        self._sender = None
