"""What a page is told of a seat beforehand."""

from typing import Any

from trialyard._core.briefings import NamedAction
from trialyard._core.spec import TrialSpec
from trialyard._engine.plan import Plan
from trialyard._spaces.space import named_space
from trialyard._spaces.web_forms import web_form


def briefing_of(plan: Plan, seat_name: str) -> dict[str, Any]:
    """Describe a seat, for its page.

    A control's key is a `KeyboardEvent.key`, with letters in lower case, or several that are held
    together, joined by "+": "ArrowUp+ " is the up arrow and the space bar. "+" alone is that key.

    Only a hosted environment tells beforehand whether it draws. For others `picture` is "shown",
    and `SeatPictures.state` tells more once a request for the picture has brought none.
    """
    spec = plan.spec
    actor = next(each for each in spec.actors if each.name == seat_name)
    seat = spec.briefing.of(seat_name)
    observations = named_space(actor.observation_type, actor.observation_shape)
    return {
        "instructions": seat.instructions,
        "description": spec.briefing.description,
        "side": seat.side or None,
        "controls": [each._asdict() | {"keys": list(each.keys)} for each in seat.controls],
        "picture": expected_picture(spec),
        "observation_form": web_form(observations.model),
    }


def idle_controls(spec: TrialSpec, actor: str) -> list[NamedAction]:
    """Return the control that is played while no key is held, in a list of one or none."""
    return [each for each in spec.briefing.of(actor).controls if each.idle]


def expected_picture(spec: TrialSpec) -> str:
    if spec.briefing.picture == "private" and not spec.public_picture:
        return "withheld"
    return "none" if spec.briefing.picture == "none" else "shown"
