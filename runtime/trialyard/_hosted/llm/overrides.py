"""A model seat's `config`: what it changes in its implementation's settings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from trialyard._base.errors import UsageError, suggest
from trialyard._base.secrets.arguments import is_secret, spelling
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList, snake_case
from trialyard._config.scalars import quoted
from trialyard._hosted.llm.settings import (
    KEYS,
    ModelSettings,
    read_values,
    unset_values,
    usual_name,
    with_values,
)
from trialyard._spaces.space import DECODE_ERRORS, VALUE, Space
from trialyard._spaces.written import read_plain

SET_APART = "model_settings"
"""The key of a config for those settings whose names are also fields of the seat's class."""

_FIXED_MODEL = "a seat cannot change its model, address or key"
_FIXED = {
    **dict.fromkeys(("run", "model", "base_url", "api_key_env", "api_key"), _FIXED_MODEL),
    **dict.fromkeys(("concurrency", "max_concurrency"), "all seats of an implementation share it"),
    "price": "a seat cannot change what its model costs",
}
"""The settings that no config may have, each with the reason."""
OVERRIDABLE = tuple(key for key in KEYS if key not in _FIXED)

_SAMPLING = {
    *("temperature", "top_p", "top_k", "top_a", "min_p", "typical_p", "top_n_sigma", "seed"),
    *("max_tokens", "max_completion_tokens", "min_tokens", "stop", "stop_token_ids"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "length_penalty"),
    *("repeat_penalty", "repeat_last_n", "mirostat", "mirostat_tau", "mirostat_eta"),
    *("logit_bias", "logprobs", "top_logprobs", "tool_choice", "parallel_tool_calls"),
    *("reasoning_effort", "reasoning", "thinking", "enable_thinking", "think", "verbosity"),
    "chat_template_kwargs",
}
"""The keys of `extra_body` that any config may have."""
_ROUTING_WORDS = {
    *("model", "models", "lora", "loras", "adapter", "adapters", "deployment", "engine"),
    *("provider", "providers", "route", "router", "routing", "fallback", "fallbacks", "preset"),
    *("url", "uri", "base", "endpoint", "host", "address", "proxy", "region", "location"),
    *("header", "headers", "key", "keys", "auth", "secret", "credential", "credentials"),
}
"""Gateways take a model, an address or a key in a request's body, under names with these words."""

UNREAD_CONFIG = Space("", bytes, bytes)
"""A seat may bring settings or its class's message, so `settings_of_seat` does the decoding."""


class SeatConfig(NamedTuple):
    """A config, sorted into settings and the rest, which may be data for another player."""

    values: dict[str, Any]
    """The settings, with None for those that it unsets."""
    misfits: dict[str, list[str]]
    """What is wrong with each key that is named as a setting, and cannot be taken as one."""
    unknown: list[str]


def read_config(entries: Mapping[str, Node], body: Mapping[str, Any] | None = None) -> SeatConfig:
    """Sort a config's entries. `body` is that of the implementation, if it is known."""
    config, spellings = SeatConfig({}, {}, []), dict[str, list[str]]()
    for written in entries:
        spellings.setdefault(usual_name(written), []).append(written)
    for name, keys in spellings.items():
        if name in _FIXED:
            config.misfits.update({key: [_not_here(key, _FIXED[name])] for key in keys})
        elif name in OVERRIDABLE:
            report = ProblemList()
            values = _read_setting({snake_case(key): entries[key] for key in keys}, body, report)
            if report:
                config.misfits.update({key: [each.message for each in report] for key in keys})
            else:
                config.values.update(values)
        else:
            config.unknown.extend(keys)
    return config


def entries_of(config: Node) -> dict[str, Node]:
    """A config's entries, with those that are set apart among them."""
    entries = ProblemList().entries(config, "config")
    if not isinstance(apart := config[SET_APART].value, dict):
        return entries
    return {**apart, **{key: node for key, node in entries.items() if key != SET_APART}}


def settings_of_seat(
    settings: ModelSettings, config: bytes | None, kind: str
) -> tuple[ModelSettings, list[str]]:
    """The settings in force under a config of this type, and a warning for each key left out.

    Whoever sent it may be remote, so it is checked again. Raises `UsageError` if it is no config.
    """
    if not (node := _decoded(config, kind)).given:
        return settings, []
    values, misfits, unknown = read_config(entries_of(node), settings.body)
    warnings = [
        f"its config has {quoted(key)}, which is not taken as a setting of the model: {reasons[0]}"
        for key, reasons in misfits.items()
    ]
    warnings += (
        f"its config has {quoted(key)}, which is no setting of a model and has no effect. "
        + suggest(key, OVERRIDABLE)
        for key in unknown
    )
    changed = with_values(settings, values)
    merged = merge(from_python(settings.body, ""), from_python(changed.body, ""))
    body = read_plain(merged, "extra_body", ProblemList())
    unset = {key for key, value in changed.body.items() if value is None}
    return replace(changed, body={key: body[key] for key in body if key not in unset}), warnings


def _read_setting(
    spellings: dict[str, Node], own_body: Mapping[str, Any] | None, report: ProblemList
) -> dict[str, Any]:
    section = Node(spellings, "")
    body = section["extra_body"]
    if "extra_body" in spellings and not body.given:
        report.add("", '"extra_body" cannot be unset whole. Set each of its keys to null.')
    for key in report.entries(body, "extra_body"):
        if _is_routing(key):
            report.add("", _not_here(f"extra_body.{key}", _FIXED_MODEL))
        elif key == "messages":
            report.add("", 'the seat writes "messages" itself. Give it a "prompt".')
    values: dict[str, Any] = unset_values(section) | read_values(section, report)
    if own_body is not None and not report:
        for complaint in _unfit_keys(values.get("extra_body", {}), own_body, "extra_body"):
            report.add("", complaint)
    return values


def _decoded(config: bytes | None, kind: str) -> Node:
    """A message, or bytes of no known type, is the config of the seat's class: no setting."""
    try:
        return from_python(
            VALUE.decode(config) if config and kind == VALUE.name else None, "config"
        )
    except DECODE_ERRORS as error:
        raise UsageError(f"Its config is not a {kind} ({error}).") from None


def _unfit_keys(given: Mapping[str, Any], own: object, path: str) -> Iterator[str]:
    """Complain of each key that is neither for sampling nor in the implementation's `own` body."""
    for key, value in given.items():
        if key in _SAMPLING:
            continue
        if _is_routing(key):
            yield _not_here(f"{path}.{key}", _FIXED_MODEL)
        elif not (isinstance(own, Mapping) and key in own):
            reason = "it is no known key for sampling, and the implementation does not have it"
            yield _not_here(f"{path}.{key}", reason)
        else:
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, Mapping):
                    yield from _unfit_keys(each, own[key], f"{path}.{key}")


def _is_routing(key: str) -> bool:
    return is_secret(key) or not _ROUTING_WORDS.isdisjoint(spelling(key).split("_"))


def _not_here(key: str, reason: str) -> str:
    return f'{quoted(key)} cannot be in a config: {reason}. Set it under "implementations".'
