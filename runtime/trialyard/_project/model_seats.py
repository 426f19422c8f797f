"""What a project does for the seats that language models play."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trialyard._base.endpoints import CLIENT, LOCAL
from trialyard._base.errors import UsageError
from trialyard._config.nodes import Node, from_python
from trialyard._config.problems import ProblemList
from trialyard._core.spec import ActorSpec, TrialSpec
from trialyard._hosted.llm.answers import HOSTED_TOOLS
from trialyard._hosted.llm.overrides import read_overrides, settings_of_seat
from trialyard._hosted.llm.settings import ModelSettings, is_model
from trialyard._hosted.llm.texts import check_text_seat, way_to_answer
from trialyard._project.datatypes import BROKEN, DataType, encode_config
from trialyard._project.implementations import Listing
from trialyard._spaces.space import named_space


def encode_model_config(
    kind: DataType | None, config: Node, report: ProblemList
) -> tuple[bytes | None, str]:
    """Serialize a model seat's settings or, if it has none, the config that its class declares."""
    if kind is BROKEN or not isinstance(config.value, dict):
        return encode_config(kind, config, "config", report)
    own = [*kind.space.model.spellings, "content"] if kind and kind.message else []
    values = read_overrides(config, report, own)
    fields = {key: node for key, node in config.value.items() if key in own and key not in values}
    declared = encode_config(kind, replace(config, value=fields if own else None), "config", report)
    if values:
        return encode_config(None, from_python(values, config.where), "config", report)
    return declared


def check_model_seats(spec: TrialSpec, listing: Listing) -> None:
    """Raise `UsageError` if a model is to answer in text where the seat's types rule it out."""
    for seat in spec.actors:
        if seat.endpoint == LOCAL and (settings := _settings(seat, listing)):
            action = named_space(seat.action_type, seat.action_shape).model
            if way_to_answer(settings, action) == "text":
                observation = named_space(seat.observation_type, seat.observation_shape).model
                try:
                    check_text_seat(observation, action, settings.pictures)
                except UsageError as error:
                    raise UsageError(f'The seat "{seat.name}": {error}') from None


def with_hosted_tools(spec: TrialSpec, listing: Listing, tools: Sequence[Any]) -> TrialSpec:
    """List a hosted environment's tools in the shape of each seat that may call them."""

    def offered(seat: ActorSpec) -> ActorSpec:
        settings = _settings(seat, listing)
        if seat.endpoint in (LOCAL, CLIENT) and not (settings and settings.answer == "tools"):
            return seat  # but a service has settings of its own
        shape = {**json.loads(seat.action_shape or "{}"), HOSTED_TOOLS: tools}
        return replace(seat, action_shape=json.dumps(shape, separators=(",", ":")))

    return replace(spec, actors=tuple(map(offered, spec.actors))) if tools else spec


def _settings(seat: ActorSpec, listing: Listing) -> ModelSettings | None:
    listed = listing["actor"].get(seat.implementation)
    named = ModelSettings(model="") if is_model(seat.implementation) else None
    settings = listed.model if listed else named
    return settings and settings_of_seat(settings, seat.config, seat.config_type)
