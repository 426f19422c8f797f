"""How much of some runs' play was their coaches'."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard._store.reader import Store, table_of

_MOST_TICKS_READ = 100_000
"""No total counts a coach's actions, and reading more ticks would hold a report up."""
_COACHED_TRIALS = (
    "SELECT key, setup, ticks FROM trials CROSS JOIN setups ON digest = setup"
    """ WHERE run = ? AND instr(parameters, '"coaches"') ORDER BY setup"""
)


@dataclass(slots=True)
class CoachShare:
    """The trials in which one actor had a coach, their actions, and those that the coach chose."""

    trials: int = 0
    actions: int = 0
    """0 also if they were too many to count."""
    chosen: int = 0


def coach_shares(store: Store, runs: Sequence[str]) -> dict[str, CoachShare]:
    """Return the share of each actor that had a coach in any trial of these runs."""
    table = table_of(store)
    rows = [row for run in runs for row in table.all(_COACHED_TRIALS, [run])]
    is_counted = sum(row["ticks"] for row in rows) <= _MOST_TICKS_READ
    shares = defaultdict[str, CoachShare](CoachShare)
    for key, digest, _ in rows:
        setup = table.setup(digest)
        own = {who: shares[setup.spec.actors[who].name] for who in setup.spec.coach_of}
        for share in own.values():
            share.trials += 1
        if not (own and is_counted):
            continue
        for tick in table.history(key, setup.spec, setup.types).ticks():
            for who, share in own.items() if tick.stepped else ():
                share.actions += tick.actions[who] is not None
                share.chosen += who in (tick.corrections or ())
    return dict(shares)
