"""An asyncio runtime for multi-agent trials. Names load on first use, so importing is cheap."""

from importlib import import_module
from typing import TYPE_CHECKING

from trialyard._base.version import __version__

if TYPE_CHECKING:
    from trialyard._api.blocking import benchmark, run, tournament
    from trialyard._api.orchestrator import Orchestrator, load_project
    from trialyard._api.reports import report
    from trialyard._api.rollouts import rollouts
    from trialyard._api.scores import score
    from trialyard._base.errors import (
        PeerError,
        ProjectError,
        StoreError,
        TrialyardError,
        UsageError,
    )
    from trialyard._core.outcomes import Failure, Outcome
    from trialyard._engine.handle import Trial
    from trialyard._engine.vector.rollout import Rollout
    from trialyard._eval.benchmarks import BenchmarkResult
    from trialyard._eval.entrants import Entrant
    from trialyard._eval.reports.report import Report
    from trialyard._eval.scoring.results import ScoreResult
    from trialyard._eval.tournaments import TournamentResult
    from trialyard._sessions.actor import ActorSession
    from trialyard._sessions.environment import EnvironmentSession
    from trialyard._sessions.events import ActorStatus, EventType, Signal
    from trialyard._sessions.policy import policy
    from trialyard._sessions.vector.batch import Batch
    from trialyard._sessions.vector.vector_step import VectorStep
    from trialyard._store.results import TrialResult

__all__ = [
    "ActorSession",
    "ActorStatus",
    "Batch",
    "BenchmarkResult",
    "Entrant",
    "EnvironmentSession",
    "EventType",
    "Failure",
    "Orchestrator",
    "Outcome",
    "PeerError",
    "ProjectError",
    "Report",
    "Rollout",
    "ScoreResult",
    "Signal",
    "StoreError",
    "TournamentResult",
    "Trial",
    "TrialResult",
    "TrialyardError",
    "UsageError",
    "VectorStep",
    "__version__",
    "benchmark",
    "load_project",
    "policy",
    "report",
    "rollouts",
    "run",
    "score",
    "tournament",
]

_DEFINED_IN = {
    "ActorSession": "_sessions.actor",
    "ActorStatus": "_sessions.events",
    "Batch": "_sessions.vector.batch",
    "BenchmarkResult": "_eval.benchmarks",
    "Entrant": "_eval.entrants",
    "EnvironmentSession": "_sessions.environment",
    "EventType": "_sessions.events",
    "Failure": "_core.outcomes",
    "Orchestrator": "_api.orchestrator",
    "Outcome": "_core.outcomes",
    "PeerError": "_base.errors",
    "ProjectError": "_base.errors",
    "Report": "_eval.reports.report",
    "Rollout": "_engine.vector.rollout",
    "ScoreResult": "_eval.scoring.results",
    "Signal": "_sessions.events",
    "StoreError": "_base.errors",
    "TournamentResult": "_eval.tournaments",
    "Trial": "_engine.handle",
    "TrialResult": "_store.results",
    "TrialyardError": "_base.errors",
    "UsageError": "_base.errors",
    "VectorStep": "_sessions.vector.vector_step",
    "benchmark": "_api.blocking",
    "load_project": "_api.orchestrator",
    "policy": "_sessions.policy",
    "report": "_api.reports",
    "rollouts": "_api.rollouts",
    "run": "_api.blocking",
    "score": "_api.scores",
    "tournament": "_api.blocking",
}
_MODULES = ("adapters", "cogment", "records", "testing", "web")

if not TYPE_CHECKING:  # type checkers should still report a misspelt name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _DEFINED_IN:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_DEFINED_IN[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, *_MODULES]
