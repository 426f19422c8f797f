"""The fallbacks of trials that release 1 recorded, which kept no totals."""

from collections import Counter

from trialyard._core.frozen_texts import FELL_BACK, WARNINGS_LEFT_OUT
from trialyard._store.reader import Store
from trialyard._store.totals import fallbacks_in

MAY_HAVE_UNCOUNTED_SQL = f"""(
    (instr(warnings, '{FELL_BACK}') OR instr(warnings, '{WARNINGS_LEFT_OUT}'))
    AND NOT EXISTS (SELECT 1 FROM totals WHERE trial = key AND kind = 'fallbacks')
)"""
"""True for the few rows of `trials` whose ticks are worth reading for this."""


def count_fallbacks(store: Store, key: int, setup: str) -> Counter[tuple[int, str]]:
    """Count a trial's fallbacks from its ticks, by the actor's index and who is to blame."""
    stored = store._setup(setup)
    ticks = store._history(key, stored.spec, stored.types).ticks()
    return Counter(fallback for tick in ticks for fallback in fallbacks_in(tick))
