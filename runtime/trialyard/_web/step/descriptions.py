"""The replies that describe a server's environment: its metadata, info and schemas."""

from typing import Any

from trialyard._base.version import __version__
from trialyard._engine.plan import config_type
from trialyard._engine.trial_registry import LONGEST_ID
from trialyard._spaces.json_schemas import json_schema
from trialyard._spaces.model import Schema
from trialyard._spaces.space import named_space
from trialyard._web.step.catalog import ScenarioCatalog
from trialyard._web.step.forms import form_of
from trialyard._web.step.registry import EpisodeRegistry

_STATE_FIELDS = {"episode_id": {"type": ["string", "null"]}, "step_count": {"type": "integer"}}


def metadata(catalog: ScenarioCatalog) -> dict[str, Any]:
    unknown = dict.fromkeys(["version", "author", "readme_content", "documentation_url"])
    return {
        "name": catalog.description.name,
        "description": catalog.description.description,
        **unknown,
    }


def info(registry: EpisodeRegistry) -> dict[str, Any]:
    catalog, spec = registry.catalog, registry.catalog.plan.spec
    return {
        "name": catalog.description.name,
        "description": catalog.description.description,
        "trialyard": __version__,
        "scenario": catalog.scenario or None,
        "scenarios": [
            {"id": each.id, "name": each.name, "description": each.description, "tags": each.tags}
            for each in catalog.scenarios.values()
        ],
        "seat": catalog.seat.name,
        "seats": [actor.name for actor in spec.actors],
        "max_ticks": spec.max_ticks or None,
        "episodes": len(registry.handles),
        "max_episodes": registry.max_episodes,
        "idle_timeout": registry.idle_timeout,
    }


def schemas(
    registry: EpisodeRegistry, task: str | None = None, seat: str | None = None
) -> dict[str, Schema]:
    plan, actor = registry.catalog.seat_in(task, seat)
    form = form_of(actor)
    world = registry.catalog.description.state_shape if registry.show_state else {}
    state = {**world, "type": "object", "additionalProperties": True}
    state["properties"] = {**world.get("properties", {}), **_STATE_FIELDS}
    cast = {"type": "string", "enum": [actor.name for actor in plan.spec.actors]}
    config_model = named_space(config_type(plan)).model
    config = json_schema(config_model)
    task_names = {"enum": list(registry.catalog.scenarios)} if registry.catalog.scenarios else {}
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
    if config_model.description or any(each.description for each in config_model.oneofs):
        reset["description"] = config["description"]
    if "$defs" in config:
        reset["$defs"] = config["$defs"]
    return {
        "action": form.action_schema,
        "observation": form.observation_schema,
        "state": state,
        "reset_observation": form.observation_schema,
        "reset": reset,
    }
