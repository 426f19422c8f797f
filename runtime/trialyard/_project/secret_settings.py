"""Secrets in `--set` and `--arg` values, which a run keeps and a failure prints."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.secrets.arguments import is_blank, is_secret
from trialyard._base.secrets.values import MASK
from trialyard._config.nodes import Node, from_python, setting_keys
from trialyard._project.overrides import Text, read_text
from trialyard._project.secret_filling import HOLDERS


def masked_setting(path: str, value: Any) -> Any:
    """The value of a setting, which is `Text` or plain data, with `***` for its secrets."""
    node = _node_of(value)
    hidden = _masked(node, setting_keys(path))
    if hidden == node:
        return value
    if not isinstance(value, Text):
        return _plain(hidden)
    return Text(as_yaml(hidden) if isinstance(hidden.value, dict | list) else MASK)


def plain_setting(value: Any) -> Any:
    """The value of a setting as plain data."""
    return _plain(_node_of(value))


def is_only_secrets(path: str, value: Any) -> bool:
    """Whether a setting gives secrets and nothing else."""

    def only(node: Node, keys: Sequence[str]) -> bool:
        if isinstance(node.value, dict | list):
            return bool(node.value) and all(only(e, [*keys, key]) for key, e in _children(node))
        return _is_secret_path(keys) and not is_blank(node.value)

    return only(_node_of(value), setting_keys(path))


def _node_of(value: Any) -> Node:
    return (
        read_text(value, "", DEFAULT_LIMITS) if isinstance(value, Text) else from_python(value, "")
    )


def _is_secret_path(keys: Sequence[str]) -> bool:
    first = {"environment": 1, "actors": 2}.get(keys[0], len(keys))
    holder = next((i for i in range(first, len(keys)) if keys[i] in HOLDERS), len(keys))
    return any(map(is_secret, keys[holder + 1 :]))


def _children(node: Node) -> list[tuple[str, Node]]:
    items = node.value.items() if isinstance(node.value, dict) else enumerate(node.value)
    return [(str(key), each) for key, each in items]


def _masked(node: Node, keys: Sequence[str]) -> Node:
    if isinstance(node.value, dict | list):
        items = {key: _masked(each, [*keys, key]) for key, each in _children(node)}
        return replace(node, value=items if isinstance(node.value, dict) else [*items.values()])
    return Node(MASK, node.where) if _is_secret_path(keys) and not is_blank(node.value) else node


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(each) for key, each in node.value.items()}
    return list(map(_plain, node.value)) if isinstance(node.value, list) else node.value


def as_yaml(node: Node) -> str:
    """One line that reads back the same: what had no quotes gets none."""
    if isinstance(node.value, dict):
        entries = (f"{_quoted(key)}: {as_yaml(each)}" for key, each in node.value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(node.value, list):
        return f"[{', '.join(map(as_yaml, node.value))}]"
    return node.unquoted or _quoted(node.value)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
