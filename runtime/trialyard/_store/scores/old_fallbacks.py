"""The fallbacks of trials that release 1 recorded, which kept no totals."""

from collections import Counter
from dataclasses import replace

from trialyard._core.frozen_texts import FELL_BACK, WARNINGS_LEFT_OUT
from trialyard._store.results import Total, totals_of
from trialyard._store.totals import fallbacks_in
from trialyard._store.trial_record import TrialRecord
from trialyard._store.trial_table import TrialTable

MAY_HAVE_UNCOUNTED_SQL = f"""(
    (instr(warnings, '{FELL_BACK}') OR instr(warnings, '{WARNINGS_LEFT_OUT}'))
    AND NOT EXISTS (SELECT 1 FROM totals WHERE trial = key AND kind = 'fallbacks')
)"""
"""True for the few rows of `trials` whose ticks are worth reading for this."""


def count_fallbacks(table: TrialTable, key: int, setup: str) -> Counter[tuple[int, str]]:
    """Count a trial's fallbacks from its ticks, by the actor's index and who is to blame."""
    stored = table.setup(setup)
    ticks = table.history(key, stored.spec, stored.types).ticks()
    return Counter(fallback for tick in ticks for fallback in fallbacks_in(tick))


def with_old_fallbacks(table: TrialTable, record: TrialRecord) -> TrialRecord:
    """Return the record with its fallbacks among its totals, as a newer one has them."""
    query = f"SELECT key, setup FROM trials WHERE key = ? AND {MAY_HAVE_UNCOUNTED_SQL}"
    if not (record.warnings and (rows := table.all(query, [table.key_of(record)]))):
        return record
    actors, counts = list(record.returns), count_fallbacks(table, *rows[0])
    found = (Total(actors[who], "fallbacks", blame, n) for (who, blame), n in counts.items())
    return replace(record, _totals=(*totals_of(record), *found))
