"""A web seat as its page is told of it: once what never changes, and then only what does."""

from typing import Any

from trialyard._spaces.json_actions import choices_to_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.web_forms import web_form
from trialyard._web.api.seats.coach_rewards import CoachRewards
from trialyard._web.api.seats.web_seat import WebSeat
from trialyard._web.api.seats.winners import side_label, verdict_of

_SIGHTS = ("observation", "view")
_ROUTINE = (*_SIGHTS, "action", "accepted", "replaced", "missed")


def introduction(seat: WebSeat) -> dict[str, Any]:
    default, is_hosted = seat.spec.default_action, bool(seat.trial.spec.environment.adapter)
    return {
        "name": seat.name,
        "coached": seat.actor if seat.is_coach else None,
        "scenario": seat.scenario,
        "action_form": web_form(seat.actions.model),
        **seat.briefing,
        "default_action": None if default is None else to_json(seat.actions.decode(default)),
        "must_not_miss": is_hosted and default is None and not seat.is_coach,
    }


def progress(seat: WebSeat, since: int, *, only_news: bool = False) -> dict[str, Any]:
    """Describe the seat as it is now, with the log entries that came after the version `since`.

    `only_news` leaves out the entries that every tick has, but for the moves that a coach judges.
    """
    outcome, choices = seat.outcome, seat.latest_choices
    left_out = () if not only_news else _SIGHTS if seat.is_coach else _ROUTINE
    log = seat.log.since(since, but=left_out)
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
        **(_coaching(seat.rewards) if seat.rewards else {}),
        "board_order": seat.board_order,
        "choices": None if choices is None else choices_to_json(seat.actions, choices),
        "tick_interval": seat.trial.tick_interval,
        "is_fast": seat.is_fast,
        "seconds_left": seat.seconds_left,
        "return": to_json(seat.total_reward),
        "log": [each for each in log if not only_news or each.get("value") != 0],
    }


def _coaching(rewards: CoachRewards) -> dict[str, Any]:
    move = rewards.latest_move
    return {"latest_move": move and to_json(move._asdict()), "last_call": rewards.seconds_left}


def _result(seat: WebSeat) -> dict[str, Any] | None:
    if not (verdict := verdict_of(seat.trial)):
        return None
    spec = seat.trial.spec
    own = [each for each in (spec.team_of.get(seat.actor), seat.actor) if each in verdict.winners]
    return {
        "kind": verdict.kind,
        "winners": [side_label(spec, each) for each in verdict.winners],
        "own": next((side_label(spec, each) for each in own if each), None),
        "is_team": bool(own and own[0] != seat.actor),
    }
