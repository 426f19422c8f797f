"""A model seat's `config`: what it changes in its implementation's settings."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from trialyard._base.errors import UsageError, suggest
from trialyard._base.secret_arguments import is_secret, spelling
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList, snake_case
from trialyard._config.scalars import quoted
from trialyard._hosted.llm.settings import (
    KEYS,
    ModelSettings,
    read_values,
    unset_values,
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


def read_overrides(config: Node, report: ProblemList) -> dict[str, Any]:
    """The settings in a config, with None for those that it unsets. Other keys are passed over."""
    entries = {}
    for written, node in _entries(config, report).items():
        if (key := snake_case(written)) in _FIXED:
            report.add(node.where, _not_here(key, _FIXED[key]))
        elif key in OVERRIDABLE:
            entries[key] = node
    section = Node(entries, config.where)
    body = section["extra_body"]
    if "extra_body" in entries and not body.given:
        report.add(body.where, '"extra_body" cannot be unset whole. Set each of its keys to null.')
    for key, node in report.entries(body, "extra_body").items():
        if _is_routing(key):
            report.add(node.where, _not_here(f"extra_body.{key}", _FIXED_MODEL))
        elif key == "messages":
            report.add(node.where, 'the seat writes "messages" itself. Give it a "prompt".')
    return unset_values(section) | read_values(section, report)


def unknown_entries(config: Node) -> dict[str, Node]:
    """Those of a config that name no setting."""
    entries = _entries(config, ProblemList())
    return {key: node for key, node in entries.items() if snake_case(key) not in KEYS}


def settings_of_seat(settings: ModelSettings, config: bytes | None, kind: str) -> ModelSettings:
    """The settings in force under a config of this type. Raises `UsageError` if it is unfit.

    Whoever sent it may be remote, so it is checked again.
    """
    if not (node := _decoded(config, kind)).given:
        return settings
    report = ProblemList()
    values = read_overrides(node, report)
    report.raise_any()
    for complaint in _unfit_keys(values.get("extra_body", {}), settings.body, "extra_body"):
        raise UsageError(complaint)
    changed = with_values(settings, values)
    merged = merge(from_python(settings.body, ""), from_python(changed.body, ""))
    body = read_plain(merged, "extra_body", report)
    unset = {key for key, value in changed.body.items() if value is None}
    return replace(changed, body={key: body[key] for key in body if key not in unset})


def config_warnings(config: bytes | None, kind: str) -> list[str]:
    """One for each key that the model ignores. The config may be meant for another player."""
    return [
        f"its config has {quoted(key)}, which is no setting of a model and has no effect. "
        + suggest(key, OVERRIDABLE)
        for key in unknown_entries(_decoded(config, kind))
    ]


def _decoded(config: bytes | None, kind: str) -> Node:
    """A message, or bytes of no known type, is the config of the seat's class: no setting."""
    try:
        return from_python(
            VALUE.decode(config) if config and kind == VALUE.name else None, "config"
        )
    except DECODE_ERRORS as error:
        raise UsageError(f"Its config is not a {kind} ({error}).") from None


def _entries(config: Node, report: ProblemList) -> dict[str, Node]:
    entries = report.entries(config, "config")
    if not isinstance(apart := config[SET_APART].value, dict):
        return entries
    return {**apart, **{key: node for key, node in entries.items() if key != SET_APART}}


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
