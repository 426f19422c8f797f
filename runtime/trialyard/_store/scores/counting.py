"""The rule for which trials count: in scores, means, ratings and scored exports.

A trial counts if it is complete, was not played again, and had no fallback through a server's
fault.
"""

from enum import Enum

from trialyard._core.outcomes import Outcome
from trialyard._store.queries import SAMPLE_SQL, TASK_SQL, VARIANT_SQL
from trialyard._store.results import TrialResult, totals_of
from trialyard._store.scores.old_fallbacks import with_old_fallbacks
from trialyard._store.totals import SERVER
from trialyard._store.trial_record import TrialRecord
from trialyard._store.trial_table import TrialTable

_COMPLETE = frozenset({Outcome.FINISHED.value, Outcome.TRUNCATED.value})
# Forks and lists of trials have no tasks, and may play one seed many times on purpose.
_SUPERSEDED = f"""
SELECT key FROM (
    SELECT key, max(key) OVER (PARTITION BY seed, label, {SAMPLE_SQL}, {VARIANT_SQL}) AS latest
    FROM trials WHERE run = ? AND {TASK_SQL} IS NOT NULL
) WHERE key < latest
"""


class Exclusion(Enum):
    """Why a trial does not count. Each value goes after "3 trials"."""

    SUPERSEDED = "that a later attempt replaced"
    INCOMPLETE = "that failed, stopped or did not end"
    SERVER_FAULT = "in which a model fell back through its server's fault"


def exclusion(outcome: str | None, server_fault: bool, superseded: bool) -> Exclusion | None:
    """Return why a trial does not count, or None if it does."""
    if superseded:
        return Exclusion.SUPERSEDED
    if outcome not in _COMPLETE:
        return Exclusion.INCOMPLETE
    return Exclusion.SERVER_FAULT if server_fault else None


def exclusion_of(result: TrialResult) -> Exclusion | None:
    """The same for one of a run's results, which is always a latest attempt."""
    return exclusion(result.outcome, bool(server_faults(result)), superseded=False)


def is_unscored(result: TrialResult) -> bool:
    """Whether it is complete, but a model fell back through its server's fault."""
    return exclusion_of(result) is Exclusion.SERVER_FAULT


def server_faults(result: TrialResult) -> list[str]:
    """Return the actors that fell back through their servers' fault."""
    return [it.actor for it in totals_of(result) if (it.kind, it.name) == ("fallbacks", SERVER)]


class CountingRule:
    """The rule for the trials of a store. It looks at each run once, so keep it for one pass."""

    def __init__(self, table: TrialTable) -> None:
        self._table = table
        self._superseded: dict[str | None, set[int]] = {None: set()}

    def superseded(self, run: str | None) -> set[int]:
        """Return the keys of a run's trials that were played again."""
        if run not in self._superseded:
            self._superseded[run] = {row[0] for row in self._table.rows(_SUPERSEDED, [run])}
        return self._superseded[run]

    def is_superseded(self, record: TrialRecord) -> bool:
        keys = self.superseded(record.run)
        return bool(keys) and self._table.key_of(record) in keys

    def exclusion(self, record: TrialRecord) -> Exclusion | None:
        faults = server_faults(with_old_fallbacks(self._table, record))
        return exclusion(record.outcome, bool(faults), self.is_superseded(record))
