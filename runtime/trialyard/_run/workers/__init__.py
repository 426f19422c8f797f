"""Trials spread over other processes, on this machine or on a Ray cluster."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trialyard._base.errors import UsageError
from trialyard._base.limits import Limits
from trialyard._engine.engine import Engine
from trialyard._run.planner import Planner
from trialyard._run.runs import whole_number

if TYPE_CHECKING:
    from trialyard._run.workers.pool import WorkerPool
    from trialyard._run.workers.transports import Transport

RAY_ADDRESS = re.compile(r"auto|local|(?:ray://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})")


@dataclass(frozen=True, slots=True)
class Spread:
    """Where the workers run, and how many there are."""

    transport: "Transport"
    workers: int | None

    @classmethod
    def of(
        cls, workers: int | None, ray: bool | str | None, url: str | None, limits: Limits
    ) -> "Spread | None":
        """None for this process alone. Raises `UsageError`."""
        if workers is not None:
            workers = whole_number(workers, "workers", 1)
        if not isinstance(ray, bool | str | None):
            raise UsageError(f"ray is True or the address of a cluster, not {ray!r}.")
        if workers is None and not ray:
            return None
        if url:
            raise UsageError(
                "Workers and Ray cannot go with --orchestrator, which runs the trials itself."
            )
        if ray in (None, False, True, "local") and (workers or 0) > limits.workers.value:
            raise UsageError(f"One machine takes up to {limits.workers} workers, not {workers}.")
        if ray:
            from trialyard._run.workers.cluster import LOCAL, Cluster

            return cls(Cluster(LOCAL if ray is True else ray.strip(), limits), workers)
        from trialyard._run.workers.processes import Processes

        return cls(Processes(), workers)

    async def open(self, planner: Planner, home: Engine) -> "WorkerPool":
        from trialyard._run.workers.pool import WorkerPool

        pool = WorkerPool(self.transport, self.workers, planner, home)
        try:
            await pool.open()
        except BaseException:
            await pool.close("The workers could not be started.")
            raise
        return pool
