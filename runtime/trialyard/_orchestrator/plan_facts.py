"""What a plan says about its environment."""

from collections.abc import Collection

from trialyard._hosted.adapter import Adapter
from trialyard._orchestrator.plans import Plan
from trialyard._sessions.spaces import UNTYPED_CONFIG, imported_type


def adapter_of(plan: Plan) -> Adapter | None:
    """Of a hosted environment in this process."""
    implementation = plan.catalog.environments.get(plan.spec.environment.implementation)
    run = implementation and implementation.run
    return run if isinstance(run, Adapter) else None


def config_type(plan: Plan) -> str:
    """The name of the message that the environment's config is. Empty if it has no such type."""
    seat = plan.spec.environment
    implementation = plan.catalog.environments.get(seat.implementation)
    space = implementation and implementation.config_space
    name = seat.config_type or (space.name if space else "")
    return "" if name == UNTYPED_CONFIG.name else name


def declared_fields(plan: Plan) -> Collection[str]:
    if name := config_type(plan):
        fields = imported_type(name).DESCRIPTOR.fields
        return {spelling for field in fields for spelling in (field.name, field.json_name)}
    seat = plan.spec.environment
    written = UNTYPED_CONFIG.decode(seat.config) if seat.config and seat.config_type else None
    return written if isinstance(written, dict) else ()
