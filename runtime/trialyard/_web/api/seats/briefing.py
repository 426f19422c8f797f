"""What a page is told of a seat beforehand, and the images in what it is shown afterwards."""

import base64
from dataclasses import replace
from typing import Any

from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import PNG
from trialyard._engine.live_trial import LiveTrial
from trialyard._engine.plan import Plan
from trialyard._sessions import png
from trialyard._spaces.json_form import to_json
from trialyard._spaces.space import named_space
from trialyard._spaces.web_forms import web_form

_LEAST_SIDE = 32
"""A smaller array is more likely a board, whose numbers say more than its colours."""


def briefing_of(plan: Plan, seat_name: str) -> dict[str, Any]:
    """Describe a seat, for its page.

    A control's key is a `KeyboardEvent.key`, with letters in lower case, or several that are held
    together, joined by "+": "ArrowUp+ " is the up arrow and the space bar. "+" alone is that key.

    Only a hosted environment tells beforehand whether it draws. For others `picture` is "shown",
    and `picture_state` tells more once a request for the seat's picture has brought none.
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
        "picture": _expected_picture(spec),
        "observation_form": web_form(observations.model),
    }


async def picture_state(trial: LiveTrial, seat_name: str) -> str:
    """Find out whether a seat's picture is "shown" or "withheld", or there is "none"."""
    if trial.spec.briefing.picture != "unknown":
        return _expected_picture(trial.spec)
    if await trial.picture(seat_name):
        return "shown"
    return "withheld" if await trial.picture() else "none"


def _expected_picture(spec: TrialSpec) -> str:
    if spec.briefing.picture == "private" and not spec.public_picture:
        return "withheld"
    return "none" if spec.briefing.picture == "none" else "shown"


def with_pictures(plan: Plan, record: bool | None = None) -> Plan:
    """Return the plan of a trial that people watch. By default it records what is drawn."""
    spec = plan.spec
    if record is None:
        is_useful = spec.briefing.picture != "none" and not spec.briefing.refuses_recording
        record = spec.record_pictures or is_useful
    if record == spec.record_pictures:
        return plan
    return replace(plan, spec=replace(spec, record_pictures=record), caps_pictures=True)


def with_images(value: Any) -> Any:
    """Return the JSON form of a value, with `{"$image": URL}` for each array that is an image."""
    if isinstance(value, dict):
        return {key: with_images(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_images(item) for item in value]
    if (pixels := _image(value)) is None:
        return to_json(value)
    data = base64.b64encode(png.encode_png(png.pixels_of(pixels))).decode()
    return {"$image": f"data:{PNG};base64,{data}"}


def _image(value: Any) -> Any:
    """Return an array of bytes by row, column and perhaps channel, or None if it is no image."""
    if getattr(value, "dtype", None) != "uint8" or value.ndim not in (2, 3):
        return None
    if value.ndim == 3 and value.shape[2] not in (1, 3, 4):
        if value.shape[0] in (1, 3):
            value = value.transpose(1, 2, 0)
        else:  # a stack of grey frames, which are shown side by side
            is_stack = value.shape[0] <= 8 and min(value.shape[1:]) >= _LEAST_SIDE
            value = value.transpose(1, 0, 2).reshape(value.shape[1], -1) if is_stack else None
    if value is None or min(value.shape[:2]) < _LEAST_SIDE:
        return None
    return value if value.shape[0] * value.shape[1] <= png.MOST_PIXELS else None
