"""How a trial ends, once its last observations are known."""

from typing import Final

from trialyard._core.cast import Cast
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import Extras, ObservationSet

FINISHED: Final = Ending(Outcome.FINISHED, "The environment ended the trial.")
CUT_SHORT: Final = Ending(Outcome.TRUNCATED, "The environment cut the trial short.")


def at_limit(max_ticks: int) -> Ending:
    return Ending(Outcome.TRUNCATED, f"The trial reached its limit, max_ticks: {max_ticks}.")


def ending_of(last: ObservationSet, imposed: Ending | None) -> Ending:
    """Decide how the trial ended. The environment's own end overrules a limit, but not a stop."""
    if imposed and (not last.final or imposed.outcome is Outcome.STOPPED):
        return imposed
    is_cut = any(extras.truncated for extras in (last.extras or {}).values())
    return CUT_SHORT if is_cut else FINISHED


def last_extras(last: ObservationSet, outcome: Outcome | None, cast: Cast) -> dict[int, Extras]:
    """Return the extras of each remaining actor, with how the trial ended for it."""
    given = last.extras or {}
    completed = {who: given.get(who) or Extras(terminated=last.final) for who in cast.remaining}
    for extras in completed.values():
        extras.truncated |= not last.final
        extras.outcome = outcome
    return completed
