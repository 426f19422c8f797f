"""Trials spread over other processes, on this machine or on a Ray cluster."""

import re
from typing import TYPE_CHECKING

from trialyard._base.errors import UsageError, whole_number
from trialyard._base.limits import Limits

if TYPE_CHECKING:
    from trialyard._run.workers.transports import Transport

RAY_ADDRESS = re.compile(r"auto|local|(?:ray://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})")


def transport_for(
    workers: int | None, ray: bool | str | None, url: str | None, limits: Limits
) -> "Transport | None":
    """What starts the workers that were asked for. None if there are to be none."""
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

        return Cluster(LOCAL if ray is True else ray.strip(), limits)
    from trialyard._run.workers.processes import Processes

    return Processes()
