"""What is reported of a trial."""

from dataclasses import dataclass
from typing import Any

from trialyard._core.outcomes import Failure, Outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialResult:
    id: str
    scenario: str | None
    seed: int
    state: str
    """pending, running, terminating or ended."""
    outcome: Outcome | None
    """None until the trial has ended."""
    reason: str
    ticks: int
    """The sets of actions that the environment received."""
    returns: dict[str, float]
    """Each actor's rewards, as the sum of value x confidence."""
    error: Failure | None
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        """The trial's entry in `trialyard run --json`."""
        error = self.error and {
            "participant": self.error.participant,
            "tick": self.error.tick,
            "kind": self.error.kind,
            "message": self.error.message,
        }
        return {
            "id": self.id,
            "scenario": self.scenario,
            "seed": self.seed,
            "outcome": self.outcome and self.outcome.value,
            "ticks": self.ticks,
            "returns": self.returns,
            "error": error,
            "warnings": self.warnings,
        }
