"""What tests of vectors share: their project, and the whole of a trial in a form to compare."""

from dataclasses import asdict
from pathlib import Path

from trialyard._store.results import history_of

PROJECT = Path(__file__).parent / "vector" / "project"


def everything(result):
    """All of a trial but its id and its times, down to the bytes of each payload."""
    ticks = [
        {
            "number": tick.number,
            "observations": asdict(tick.observations),
            "actions": tick.actions,
            "statuses": tick.statuses,
            "stepped": tick.stepped,
            "rewards": tick.rewards,
            "action_info": tick.action_info,
            "dismissals": tick.dismissals,
        }
        for tick in history_of(result).ticks()
        if tick.observations
    ]
    return result.to_json() | {"id": None, "reason": result.reason, "history": ticks}


def dice(kind="declared", players=("drawing", "recurrent"), wild=False, **config):
    """The keywords of a run of the project's game, with a seat for each player."""
    seats = ["ana", "bob", "cy"][: len(players)]
    own = {"config": {"kind": kind, "wild": wild}}
    actors = [
        {"name": seat, "actor_class": kind, "implementation": player}
        | (own if player in ("drawing", "recurrent") else {})
        for seat, player in zip(seats, players, strict=True)
    ]
    settings = {"actors": actors, "environment.config": {"seats": seats, "kind": kind, **config}}
    return {"project": PROJECT, "settings": settings}


FIXTURE_GAMES = [
    dice("typed", turns=True, dismissals=True, masks=True, info=True) | {"trials": 2, "seed": 0},
    dice("declared", ["batched"], info="text", reset_rewards=True) | {"trials": 2, "seed": 2},
]
"""What `blocks-N.db` holds: blocks of columns, and blocks with cells."""
