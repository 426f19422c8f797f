"""`ScoreResult`: what one call of a scorer on a run came to."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(slots=True, kw_only=True)
class ScoreResult:
    """How many of a run's trials were scored, and why the others were not."""

    run: str
    scorer: str
    """The name of its notes."""
    scored: int = 0
    skipped: int = 0
    """The trials that had scores already."""
    failed: int = 0
    """Those on which the scorer failed."""
    declined: int = 0
    """Those for which it returned `{}`."""
    incomplete: int = 0
    """Those that are neither finished nor truncated, and so are never scored."""
    server_faults: int = 0
    """Those in which a model fell back through its server's fault, which are never scored."""
    remaining: int = 0
    """Those that were not reached, since the scoring stopped early."""
    stopped: str | None = None
    """Why it stopped early."""
    failures: list[dict[str, Any]] = field(default_factory=list)
    """For up to 20 kinds of failure: a `trial`, its `message` and `traceback`, and a `count`."""
    tokens: dict[str, int] | None = None
    cost: float | None = None
    """What a model judge used."""

    def to_json(self) -> dict[str, Any]:
        """What `trialyard score --json` prints."""
        return asdict(self)


def problems_of(result: ScoreResult) -> list[str]:
    """Describe each kind of failure, and an early stop."""
    problems = []
    for kind in result.failures:
        which = "trial" if kind["count"] == 1 else f"{kind['count']:,} trials like this, such as"
        problems.append(
            f'The scorer "{result.scorer}" failed on {which} {kind["trial"]}:\n'
            f"{kind['traceback'] or kind['message']}"
        )
    if others := result.failed - sum(kind["count"] for kind in result.failures):
        problems.append(f"It failed in other ways on {others:,} more.")
    if result.stopped:
        problems.append(f"Scoring stopped early. {result.stopped}")
    return problems
