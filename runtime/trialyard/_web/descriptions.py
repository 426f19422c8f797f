"""What a server says about its environment, without starting an episode."""

from typing import Any

from trialyard._core.version import __version__
from trialyard._hosted.json_actions import schema_of
from trialyard._hosted.json_schemas import Schema
from trialyard._orchestrator.plan_facts import config_type
from trialyard._orchestrator.yard import LONGEST_ID
from trialyard._web.desk import Desk
from trialyard._web.forms import form_of
from trialyard._web.offers import Offer

_STATE_FIELDS = {"episode_id": {"type": ["string", "null"]}, "step_count": {"type": "integer"}}


def metadata(offer: Offer) -> dict[str, Any]:
    unknown = dict.fromkeys(["version", "author", "readme_content", "documentation_url"])
    return {"name": offer.description.name, "description": offer.description.description, **unknown}


def info(desk: Desk) -> dict[str, Any]:
    offer, spec = desk.offer, desk.offer.plan.spec
    return {
        "name": offer.description.name,
        "description": offer.description.description,
        "trialyard": __version__,
        "scenario": offer.scenario or None,
        "scenarios": [
            {"id": each.id, "name": each.name, "description": each.description, "tags": each.tags}
            for each in offer.scenarios.values()
        ],
        "seat": offer.seat.name,
        "seats": [actor.name for actor in spec.actors],
        "max_ticks": spec.max_ticks or None,
        "episodes": len(desk.slots),
        "max_episodes": desk.max_episodes,
        "idle_timeout": desk.idle_timeout,
    }


def schemas(desk: Desk, task: str | None = None, seat: str | None = None) -> dict[str, Schema]:
    plan, actor = desk.offer.seat_in(task, seat)
    form = form_of(actor)
    world = desk.offer.description.state_shape if desk.show_state else {}
    state = {**world, "type": "object", "additionalProperties": True}
    state["properties"] = {**world.get("properties", {}), **_STATE_FIELDS}
    cast = {"type": "string", "enum": [actor.name for actor in plan.spec.actors]}
    config = schema_of(config_type(plan))
    task_names = {"enum": list(desk.offer.scenarios)} if desk.offer.scenarios else {}
    reset = {
        "type": "object",
        "properties": {
            **config.get("properties", {}),
            "seed": {"type": "integer", "minimum": 0},
            "episode_id": {"type": "string", "maxLength": LONGEST_ID},
            "task": {"description": 'Also read as "task_id".', **task_names},
            "seat": cast,
            "seats": {"type": "array", "items": cast, "minItems": 1},
            "max_ticks": {"type": "integer", "minimum": 0},
        },
    }
    if "$defs" in config:
        reset["$defs"] = config["$defs"]
    return {
        "action": form.action_schema,
        "observation": form.observation_schema,
        "state": state,
        "reset_observation": form.observation_schema,
        "reset": reset,
    }
