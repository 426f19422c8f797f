"""The check of a played trial's observations against their array spaces, which no run makes."""

from collections.abc import Iterable

from trialyard._core.spec import TrialSpec
from trialyard._core.ticks import Tick
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import shape_model
from trialyard._spaces.space import VALUE
from trialyard._spaces.validation import conform


def first_misfit(spec: TrialSpec, ticks: Iterable[Tick]) -> str | None:
    """Describe the first observation that is outside its seat's array space, if any is."""
    models = [shape_model(actor.observation_shape) for actor in spec.actors]
    for tick in ticks:
        payloads = tick.observations.payloads if tick.observations else ()
        seen = [(tick.number, who, data) for who, data in enumerate(payloads)]
        seen += [(each.tick, each.actor, each.payload) for each in tick.dismissals]
        for number, who, data in seen:
            if data is None or not models[who].gym:
                continue
            try:
                conform(models[who], VALUE.decode(data))
            except ShapeError as error:
                what = f'the observation of "{spec.actors[who].name}"'
                return f"At tick {number}, {what} is outside its space: {error}"
    return None
