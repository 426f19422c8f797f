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
from trialyard._hosted.llm.overrides import (
    OVERRIDABLE,
    SET_APART,
    read_overrides,
    settings_of_seat,
    unknown_entries,
)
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
    fields = {key: e for key, e in config.value.items() if key in own and not _sets(key, e)}
    rest = replace(config, value={key: e for key, e in config.value.items() if key not in fields})
    values, ignored = read_overrides(rest, report), {}
    for key, node in unknown_entries(rest).items():
        if own or _is_for_this_run(node):
            report.unknown(node.where, "setting of a model", key, [*OVERRIDABLE, *own])
        else:  # it may be meant for the seat's usual player, so the model only warns of it
            ignored[key] = node
    declared = encode_config(kind, replace(config, value=fields if own else None), "config", report)
    # A fork reads the recorded config again, and must not take these for the class's fields.
    if apart := {key: values.pop(key) for key in own if key in values}:
        values[SET_APART] = apart
    if values or ignored:
        entries = ignored | from_python(values, config.where).value
        return encode_config(None, Node(entries, config.where), "config", report)
    return declared


def _sets(key: str, node: Node) -> bool:
    """Whether this value for a field of the seat's class is meant as a setting, and fits as one."""
    mistakes = ProblemList()
    values = read_overrides(Node({key: node}, node.where), mistakes)
    return _is_for_this_run(node) and bool(values) and not mistakes


def _is_for_this_run(node: Node) -> bool:
    """Whether a flag or an argument gave it, and neither the project nor a record."""
    return node.where.startswith(("--set ", "--actor "))


def check_model_seats(spec: TrialSpec, listing: Listing) -> None:
    """Raise `UsageError` if a model's seat has an unfit config, or types that rule text out."""
    for seat in spec.actors:
        try:
            if seat.endpoint == LOCAL and (settings := _settings(seat, listing)):
                action = named_space(seat.action_type, seat.action_shape).model
                if way_to_answer(settings, action) == "text":
                    observation = named_space(seat.observation_type, seat.observation_shape).model
                    check_text_seat(observation, action, settings.pictures)
        except UsageError as error:
            raise UsageError(f'The seat "{seat.name}": {error}') from None


def with_hosted_tools(spec: TrialSpec, listing: Listing, tools: Sequence[Any]) -> TrialSpec:
    """List a hosted environment's tools in the shape of each seat that may call them."""

    def offered(seat: ActorSpec) -> ActorSpec:
        if seat.endpoint in (LOCAL, CLIENT):  # a service has settings of its own
            settings = _settings(seat, listing)
            if not (settings and settings.answer == "tools"):
                return seat
        shape = {**json.loads(seat.action_shape or "{}"), HOSTED_TOOLS: tools}
        return replace(seat, action_shape=json.dumps(shape, separators=(",", ":")))

    return replace(spec, actors=tuple(map(offered, spec.actors))) if tools else spec


def _settings(seat: ActorSpec, listing: Listing) -> ModelSettings | None:
    listed = listing["actor"].get(seat.implementation)
    named = ModelSettings(model="") if is_model(seat.implementation) else None
    settings = listed.model if listed else named
    return settings and settings_of_seat(settings, seat.config, seat.config_type)
