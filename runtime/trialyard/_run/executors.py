"""`Executor`, the interface of whatever plays a run's trials, and the one for this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from trialyard._base.errors import UsageError
from trialyard._engine.engine import Engine
from trialyard._engine.handle import TrialHandle
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._engine.steering import LocalTrial
from trialyard._run.options import TrialOptions
from trialyard._run.planner import Planner

DEFAULT_PARALLEL = 16

Launcher = Callable[[Plan, int], LiveTrial]
"""Starts a planned trial with a seed, in place of `Engine.start`, so as to seat people in it."""


class Executor(ABC):
    """Plays trials somewhere: in this process, on workers, or at another orchestrator."""

    parallel = DEFAULT_PARALLEL
    """How many trials at once keep it busy."""

    @abstractmethod
    async def start(self, options: TrialOptions, seed: int, trial_id: str = "") -> TrialHandle:
        """Start one trial. Raises `UsageError` if it cannot be played there."""


class LocalExecutor(Executor):
    """Plays trials on an engine in this process."""

    def __init__(
        self, planner: Planner, engine: Engine, steerable: bool, launch: Launcher | None = None
    ) -> None:
        self._planner = planner
        self._engine = engine
        self._steerable = steerable
        self._launch = launch

    async def start(self, options: TrialOptions, seed: int, trial_id: str = "") -> TrialHandle:
        plan = self._planner.plan(options)
        if not self._steerable and plan.needs_steering:
            raise UsageError(
                "This trial is manual, and nothing could open its ticks during a call that blocks. "
                "Pass tick_interval=0, or steer it from Orchestrator.start."
            )
        if self._launch:
            return LocalTrial(self._launch(plan, seed))
        trial = self._engine.start(plan, seed, trial_id)
        handle = LocalTrial(trial)
        if trial_id:
            await self._engine.logged(trial)
        return handle
