"""What a project does for the seats that language models play."""

import json
from collections.abc import Mapping, Sequence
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
    SeatConfig,
    entries_of,
    read_config,
    settings_of_seat,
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
    own = config_fields(kind)
    fields = {key: node for key, node in config.value.items() if key in own}
    entries = entries_of(without_keys(config, own))
    read = read_config(entries)
    values, ignored = read.values, {key: entries[key] for key in (*read.misfits, *read.unknown)}
    if own:  # the class says what its players' data is, so the rest is meant for the model
        refuse_untaken(read, ignored, own, report)
    declared = encode_config(kind, replace(config, value=fields if own else None), "config", report)
    # A fork reads the recorded config again, and must not take these for the class's fields.
    if apart := {key: values.pop(key) for key in own if key in values}:
        values[SET_APART] = apart
    if values or ignored:  # the seat warns of those that it ignores
        entries = ignored | from_python(values, config.where).value
        return encode_config(None, Node(entries, config.where), "config", report)
    return declared


def refuse_untaken(
    config: SeatConfig, entries: Mapping[str, Node], fields: Sequence[str], report: ProblemList
) -> None:
    """Report each of these entries that is not taken as a setting."""
    for key, node in entries.items():
        if key in config.unknown:
            report.unknown(node.where, "setting of a model", key, [*OVERRIDABLE, *fields])
        for reason in config.misfits.get(key, ()):
            report.add(node.where, reason)


def config_fields(kind: DataType | None) -> list[str]:
    """The keys that a config of this type may have."""
    return [*kind.space.model.spellings, "content"] if kind and kind.message else []


def without_keys(config: Node, keys: Sequence[str]) -> Node:
    return replace(config, value={key: e for key, e in config.value.items() if key not in keys})


def check_model_seats(spec: TrialSpec, listing: Listing) -> None:
    """Raise `UsageError` if a model's seat has types that rule its way to answer out."""
    for seat in spec.players:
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

    return spec.with_players(offered) if tools else spec


def _settings(seat: ActorSpec, listing: Listing) -> ModelSettings | None:
    listed = listing["actor"].get(seat.implementation)
    named = ModelSettings(model="") if is_model(seat.implementation) else None
    settings = listed.model if listed else named
    return settings and settings_of_seat(settings, seat.config, seat.config_type)[0]
