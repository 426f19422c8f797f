"""What changes in the plan of a trial that people watch or play."""

from collections.abc import Container
from dataclasses import replace

from trialyard._base.limits import Limits
from trialyard._core.spec import ActorSpec
from trialyard._engine.plan import Plan
from trialyard._sessions.actor import action_encoder
from trialyard._spaces.json_actions import action_from_json
from trialyard._spaces.space import named_space
from trialyard._web.api.seats.briefing import idle_controls


def with_pictures(plan: Plan, record: bool | None = None) -> Plan:
    """Return the plan of a trial that people watch. By default it records what is drawn."""
    spec = plan.spec
    if record is None:
        is_useful = spec.briefing.picture != "none" and not spec.briefing.refuses_recording
        record = spec.record_pictures or is_useful
    if record == spec.record_pictures:
        return plan
    return replace(plan, spec=replace(spec, record_pictures=record), caps_pictures=True)


def with_default_actions(plan: Plan, seats: Container[str], limits: Limits) -> Plan:
    """Give these seats of a hosted game their idle or first control as a default action.

    Such a game fails without an action, and a person on the clock is bound to miss a tick.
    """
    spec = plan.spec
    if not spec.environment.adapter:
        return plan

    def with_default(actor: ActorSpec) -> ActorSpec:
        controls = idle_controls(spec, actor.name) or spec.briefing.of(actor.name).controls
        if actor.name not in seats or actor.default_action is not None or not controls:
            return actor
        space = named_space(actor.action_type, actor.action_shape)
        action = action_from_json(space, controls[0].action, limits=limits)
        return replace(actor, default_action=action_encoder(space, True, limits)(action))

    return replace(plan, spec=replace(spec, actors=tuple(map(with_default, spec.actors))))
