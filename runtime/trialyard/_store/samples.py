"""`SampleKey`: which task, sample and variant of its run a trial plays."""

import json
from dataclasses import dataclass
from typing import Any

NO_VARIANT = "{}"


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleKey:
    """Which task, sample and variant of its run a trial plays."""

    task: str | None = None
    task_digest: str | None = None
    """Of the task's row, if it has one."""
    first_seed: int | None = None
    """The first seed of a run with no tasks. Each trial's task is its own seed less this one."""
    sample: int = 0
    variant: str = NO_VARIANT
    """`{path: value}`, as JSON."""

    def task_of(self, seed: int) -> str | None:
        if self.task is None and self.first_seed is not None:
            return str(seed - self.first_seed)
        return self.task

    def fields_of(self, seed: int) -> dict[str, Any]:
        """The `task`, `sample` and `variant` of a result."""
        variant = {} if self.variant == NO_VARIANT else json.loads(self.variant)
        return {"task": self.task_of(seed), "sample": self.sample, "variant": variant}

    @property
    def needs_row(self) -> bool:
        """False if the store can tell all this from the trial's seed and its run."""
        return self.task is not None or self.sample > 0 or self.variant != NO_VARIANT
