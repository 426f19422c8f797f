"""A web seat as its page is told of it: once what never changes, and then only what does."""

from collections import Counter
from math import isclose
from typing import Any

from trialyard._core.outcomes import Outcome
from trialyard._spaces.json_actions import choices_to_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.web_forms import web_form
from trialyard._web.api.seats.web_seat import WebSeat

_ROUTINE = ("observation", "view", "action", "accepted", "replaced", "missed")


def introduction(seat: WebSeat) -> dict[str, Any]:
    return {
        "name": seat.name,
        "coaches": seat.actor if seat.is_coach else None,
        "scenario": seat.scenario,
        "action_form": web_form(seat.actions.model),
        **seat.briefing,
        **_on_a_miss(seat),
    }


def _on_a_miss(seat: WebSeat) -> dict[str, Any]:
    """What comes of a paced tick that the seat lets pass."""
    spec = seat.trial.spec
    default = next(each for each in spec.players if each.name == seat.name).default_action
    return {
        "default_action": None if default is None else to_json(seat.actions.decode(default)),
        "must_not_miss": bool(spec.environment.adapter) and default is None and not seat.is_coach,
    }


def progress(seat: WebSeat, since: int, *, only_news: bool = False) -> dict[str, Any]:
    """Describe the seat as it is now, with the log entries that came after the version `since`.

    `only_news` leaves out the entries that every tick has.
    """
    outcome, choices, log = seat.outcome, seat.latest_choices, seat.log.since(since)
    seat.note_visit()
    return {
        "version": seat.log.version,
        "status": seat.status,
        "has_begun": seat.has_begun,
        "has_ended": seat.trial.ended.done(),
        "outcome": outcome and outcome.value,
        "reason": seat.reason,
        "result": _result(seat),
        **seat.seen,
        "proposal": to_json(seat.proposal),
        "board_order": seat.board_order,
        "choices": None if choices is None else choices_to_json(seat.actions, choices),
        "tick_interval": seat.trial.tick_interval,
        "seconds_left": seat.seconds_left,
        "return": to_json(seat.total_reward),
        "log": [each for each in log if not only_news or _is_news(each)],
        "dropped": seat.log.dropped,
    }


def _is_news(entry: dict[str, Any]) -> bool:
    return entry["kind"] not in _ROUTINE and entry.get("value") != 0


def _result(seat: WebSeat) -> dict[str, Any] | None:
    """Name the sides with the best return, if the game was played out between several.

    It gives no other side's return, which the seat may not see.
    """
    trial = seat.trial
    if not trial.ended.done():
        return None
    result, teams = trial.result(), trial.spec.teams
    if result.outcome not in (Outcome.FINISHED, Outcome.TRUNCATED):
        return None
    teamed = trial.spec.team_of
    classes = Counter(each.actor_class for each in trial.spec.actors)
    # One of a kind among several alike, such as a referee, plays another game than theirs.
    has_peers = max(classes.values()) > 1
    sides = {
        each.name: result.returns[each.name]
        for each in trial.spec.actors
        if each.name not in teamed and (classes[each.actor_class] > 1 or not has_peers or teams)
    } | result.team_returns
    if len(sides) < 2:
        return None
    best = max(sides.values())
    winners = [side for side, total in sides.items() if isclose(total, best, abs_tol=1e-9)]
    own = teamed.get(seat.actor, seat.actor)
    return {
        "winners": [] if len(winners) == len(sides) else winners,
        "side": own if own in sides else None,
        "is_team": seat.actor in teamed,
    }
