"""A model seat's `config`: what it changes in its implementation's settings."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.secret_arguments import is_secret, spelling
from trialyard._config.nodes import Node, from_python, merge
from trialyard._config.problems import ProblemList, snake_case
from trialyard._hosted.llm.settings import KEYS, ModelSettings, read_values, with_values
from trialyard._spaces.space import ANYTHING, DECODE_ERRORS, VALUE, Space, named_space
from trialyard._spaces.written import read_plain, written_form

_WHICH_MODEL = ("run", "model", "base_url", "api_key_env", "api_key")
_SHARED = ("concurrency", "max_concurrency")
_OVERRIDABLE = tuple(key for key in KEYS if key not in _WHICH_MODEL + _SHARED)
_ROUTING = (*_WHICH_MODEL, "models", "fallbacks", "api_base", "headers", "extra_headers")
"""Gateways also take a model, an address or a key in a request's body."""


class _AnyName(str):
    """A type's name that differs from no other."""

    def __ne__(self, other: object) -> bool:
        return False


UNREAD_CONFIG = Space(_AnyName(ANYTHING.name), bytes, bytes)
"""A seat may bring settings or its class's message, so `settings_of_seat` does the decoding."""


def read_overrides(config: Node, report: ProblemList, own: Collection[str] = ()) -> dict[str, Any]:
    """The settings in a config. A field that is its class's `own` is one only if it fits as one."""
    entries = {}
    for written, node in report.entries(config, "config").items():
        key = snake_case(written)
        if written in own:
            mistakes = ProblemList()
            read_overrides(Node({key: node}, node.where), mistakes)
            if not mistakes:
                entries[key] = node
        elif key in _WHICH_MODEL:
            report.add(node.where, _not_here(key, "a seat cannot change its model, address or key"))
        elif key in _SHARED:
            report.add(node.where, _not_here(key, "all seats of an implementation share it"))
        elif key in _OVERRIDABLE:
            entries[key] = node
        else:
            report.unknown(node.where, "setting of a model", written, [*_OVERRIDABLE, *own])
    section = Node(entries, config.where)
    for key, node in report.entries(section["extra_body"], "extra_body").items():
        if spelling(key) in _ROUTING or is_secret(key):
            reason = "a seat cannot change its model, address or key"
            report.add(node.where, _not_here(f"extra_body.{key}", reason))
        elif key == "messages":
            report.add(node.where, 'the seat writes "messages" itself. Give it a "prompt".')
    return read_values(section, report)


def overridden(settings: ModelSettings, values: Mapping[str, Any]) -> ModelSettings:
    changed = with_values(settings, values)
    body = merge(from_python(settings.body, ""), from_python(changed.body, ""))
    return replace(changed, body=read_plain(body, "extra_body", ProblemList()))


def settings_of_seat(settings: ModelSettings, config: bytes | None, kind: str) -> ModelSettings:
    """The settings in force under a config of this type. Raises `UsageError` if it is unfit.

    Whoever sent it may be remote, so it is checked again.
    """
    if not config or not kind:  # bytes of no known type are a class's config
        return settings
    try:
        space, report = named_space(kind), ProblemList()
        node = from_python(written_form(space.decode(config)), "config")
    except DECODE_ERRORS as error:
        raise UsageError(f"Its config is not a {kind} ({error}).") from None
    values = read_overrides(node, report, () if space.name == VALUE.name else space.model.spellings)
    report.raise_any()
    return overridden(settings, values)


def _not_here(key: str, reason: str) -> str:
    return f'"{key}" cannot be in a config: {reason}. Set it under "implementations".'
