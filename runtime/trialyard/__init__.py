"""An asyncio runtime for multi-agent trials. Names load on first use, so importing is cheap."""

from importlib import import_module
from os import environ as _environ
from typing import TYPE_CHECKING

from trialyard._core.limits import Limit as _Limit
from trialyard._core.version import __version__

if TYPE_CHECKING:
    from trialyard._core.errors import (
        PeerError,
        ProjectError,
        StoreError,
        TrialyardError,
        UsageError,
    )
    from trialyard._core.outcomes import Failure, Outcome
    from trialyard._orchestrator.api import Orchestrator, load_project
    from trialyard._orchestrator.benchmarks import BenchmarkResult
    from trialyard._orchestrator.blocking import benchmark, run, tournament
    from trialyard._orchestrator.handle import Trial
    from trialyard._orchestrator.terms import Entrant
    from trialyard._orchestrator.tournaments import TournamentResult
    from trialyard._sessions.actor import ActorSession
    from trialyard._sessions.environment import EnvironmentSession
    from trialyard._sessions.events import ActorStatus, EventType, Signal
    from trialyard._sessions.policy import policy
    from trialyard._store.results import TrialResult

__all__ = [
    "ActorSession",
    "ActorStatus",
    "BenchmarkResult",
    "Entrant",
    "EnvironmentSession",
    "EventType",
    "Failure",
    "Orchestrator",
    "Outcome",
    "PeerError",
    "ProjectError",
    "Signal",
    "StoreError",
    "TournamentResult",
    "Trial",
    "TrialResult",
    "TrialyardError",
    "UsageError",
    "__version__",
    "benchmark",
    "load_project",
    "policy",
    "run",
    "tournament",
]

_Limit.settings = _environ

_HOMES = {
    "ActorSession": "_sessions.actor",
    "ActorStatus": "_sessions.events",
    "BenchmarkResult": "_orchestrator.benchmarks",
    "Entrant": "_orchestrator.terms",
    "EnvironmentSession": "_sessions.environment",
    "EventType": "_sessions.events",
    "Failure": "_core.outcomes",
    "Orchestrator": "_orchestrator.api",
    "Outcome": "_core.outcomes",
    "PeerError": "_core.errors",
    "ProjectError": "_core.errors",
    "Signal": "_sessions.events",
    "StoreError": "_core.errors",
    "TournamentResult": "_orchestrator.tournaments",
    "Trial": "_orchestrator.handle",
    "TrialResult": "_store.results",
    "TrialyardError": "_core.errors",
    "UsageError": "_core.errors",
    "benchmark": "_orchestrator.blocking",
    "load_project": "_orchestrator.api",
    "policy": "_sessions.policy",
    "run": "_orchestrator.blocking",
    "tournament": "_orchestrator.blocking",
}
_MODULES = ("adapters", "cogment", "records", "testing", "web")

if not TYPE_CHECKING:  # type checkers should still report a misspelt name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, *_MODULES]
