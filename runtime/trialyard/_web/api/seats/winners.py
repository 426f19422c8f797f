"""Who won a trial: as its environment says, or else as far as the returns tell."""

from collections.abc import Iterable
from math import isclose
from typing import Any, Literal, NamedTuple

from trialyard._base.errors import UsageError, suggest
from trialyard._core.outcomes import Outcome
from trialyard._core.spec import TrialSpec
from trialyard._core.warnings import TrialWarning, WarningCode
from trialyard._engine.live_trial import LiveTrial
from trialyard._spaces.json_form import to_json
from trialyard._spaces.values import decode_info

PLAYED_OUT = (Outcome.FINISHED, Outcome.TRUNCATED)
_MOST_MEMBERS_NAMED = 3


class GameVerdict(NamedTuple):
    """How a game came out. It holds no return, since a seat may not see another's."""

    kind: Literal["won", "highest", "draw", "level"]
    """The winners have "won", or merely have the "highest" return. The other kinds have none."""
    winners: tuple[str, ...] = ()
    """Actors or teams."""


def verdict_of(trial: LiveTrial) -> GameVerdict | None:
    """None unless the game was played out, and has several sides or names its winners."""
    if not trial.ended.done() or (result := trial.result()).outcome not in PLAYED_OUT:
        return None
    try:
        if (named := _named_winners(trial)) is not None:
            return GameVerdict("won", named)
    except UsageError:  # the returns may say the opposite of what it meant
        return None
    teamed = trial.spec.team_of
    sides = {name: total for name, total in result.returns.items() if name not in teamed}
    sides |= result.team_returns
    if len(sides) < 2:
        return None
    best = max(sides.values())
    leaders = tuple(side for side, total in sides.items() if _are_equal(total, best))
    if not leaders:  # a return is NaN
        return None
    if len(leaders) < len(sides):
        return GameVerdict("won" if len(sides) == 2 else "highest", leaders)
    # Any other return that all have may be a reward that they shared.
    return GameVerdict("draw" if len(sides) == 2 and _are_equal(best, 0) else "level")


def check_winners(trial: LiveTrial) -> None:
    """Warn the owner of a trial whose last observations name winners that cannot be shown."""
    try:
        _named_winners(trial)
    except UsageError as error:
        trial.warn(TrialWarning(WarningCode.OTHER, str(error)), "winners")


def side_label(spec: TrialSpec, name: str) -> str:
    """Name an actor or a team as its seats' pages do, and say who played it: "red (player_0)"."""
    if members := spec.teams.get(name):
        return f"{name} ({', '.join(members)})" if len(members) <= _MOST_MEMBERS_NAMED else name
    side = "" if name in spec.team_of else spec.briefing.of(name).side
    return f"{side} ({name})" if side else name


def _named_winners(trial: LiveTrial) -> tuple[str, ...] | None:
    """All that `winners` names in the last observations' info. Raises `UsageError`."""
    last = trial.open_tick.observations
    extras = last.extras.values() if last and last.extras else ()
    infos = [decode_info(each.info) for each in extras if each.info]
    given = [to_json(info["winners"]) for info in infos if "winners" in info]
    if not given:
        return None
    sides = [*(each.name for each in trial.spec.actors), *trial.spec.teams]
    names = [name for each in given for name in _listed(each) if name not in ("", None)]
    for name in names:
        if name not in sides:
            raise UsageError(
                f'No winner is shown, since "winners" in the last info has {name!r:.80}, which is '
                f"no actor or team. {suggest(str(name)[:80], sides)}"
            )
    return tuple(dict.fromkeys(names))


def _listed(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list) else [value]


def _are_equal(one: float, other: float) -> bool:
    return isclose(one, other, abs_tol=1e-9)
