"""What a set of observations means for its trial."""

from trialyard._core.cast import Cast
from trialyard._core.outcomes import Ending, Outcome
from trialyard._core.ticks import Extras, ObservationSet


def covers_those_asked(observations: ObservationSet, cast: Cast) -> bool:
    payloads = observations.payloads
    asked = cast.remaining if observations.acting is None else observations.acting
    return all(0 <= who < len(payloads) and payloads[who] is not None for who in asked)


def ending_of(last: ObservationSet, imposed: Ending | None) -> Ending:
    """`imposed` is by a stop or a limit. The environment's own end overrules only a limit."""
    if imposed and (not last.final or imposed.outcome is Outcome.STOPPED):
        return imposed
    if any(extras.truncated for extras in (last.extras or {}).values()):
        return Ending(Outcome.TRUNCATED, "The environment cut the trial short.")
    return Ending(Outcome.FINISHED, "The environment ended the trial.")


def last_extras(last: ObservationSet, ending: Ending, cast: Cast) -> dict[int, Extras]:
    """For each remaining actor, with how the trial ended for it."""
    given = last.extras or {}
    completed = {who: given.get(who) or Extras(terminated=last.final) for who in cast.remaining}
    for extras in completed.values():
        extras.truncated |= not last.final
        extras.outcome = ending.outcome
    return completed
