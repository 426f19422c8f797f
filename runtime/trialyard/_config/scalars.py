"""Readers of single values, one for each type. They accept every usual spelling."""

import base64
import math
import numbers
import os
import re
from typing import Any

from trialyard._base.endpoints import normalise_endpoint, normalise_endpoints
from trialyard._base.errors import UsageError
from trialyard._base.secrets.values import without_secrets
from trialyard._config.nodes import Node

_TRUE = ("true", "yes", "on")
_FALSE = ("false", "no", "off")
_INTEGER = re.compile(r"[-+]?[0-9]{1,400}(_[0-9]{3}){0,40}")
_BASED_INTEGER = re.compile(r"[-+]?0(x[0-9a-fA-F]{1,64}|o[0-7]{1,64})")
_FLOAT = re.compile(r"[-+]?([0-9]+(_[0-9]{3})*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)


class Misfit(UsageError):
    """A value of the wrong kind. The message continues a sentence that names the value."""


def expected(kind: str, node: Node, advice: str = "") -> Misfit:
    advice = f"As YAML, {node.flaw}" if node.flaw else advice
    return Misfit(f"must be {kind}, not {_described(node)}. {advice}".rstrip())


def _described(node: Node) -> str:
    if isinstance(node.value, dict | list):
        return "a mapping" if isinstance(node.value, dict) else "a list"
    if not node.given:
        return "empty"
    if node.unquoted is None and not isinstance(node.value, str | int | float):
        return f"a {type(node.value).__name__}"
    return quoted(node.unquoted or str(node.value))


def quoted(written: str) -> str:
    """Quote text for an error message: shortened, and with invisible characters escaped."""
    written = without_secrets(written)  # before it is cut short
    short = written if len(written) <= 80 else written[:77] + "..."
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in short) + '"'


def guess(unquoted: str) -> Any:
    """Resolve a value without quotes as YAML 1.2 does."""
    lower = unquoted.lower()
    if lower in ("", "~", "null"):
        return None
    if lower in ("true", "false"):
        return lower == "true"
    if _INTEGER.fullmatch(unquoted):
        return int(unquoted)
    if _BASED_INTEGER.fullmatch(unquoted):
        return int(unquoted, 0)
    if _FLOAT.fullmatch(unquoted):
        return float(unquoted)
    if _NOT_FINITE.fullmatch(unquoted):
        return float(lower.replace(".", ""))
    return unquoted


def untyped(node: Node) -> Any:
    """Read a single value where no type is declared."""
    if node.flaw:
        raise expected("valid YAML or text in quotes", node)
    word = (node.unquoted or "").lower()
    if isinstance(node.value, str) and word in _TRUE + _FALSE:
        meaning = "true" if word in _TRUE else "false"
        raise Misfit(f'could be a boolean or text. Write {meaning}, or "{node.value}" in quotes.')
    return node.value


def text(node: Node) -> str:
    value = node.value if node.unquoted is None else node.unquoted
    if node.exact and not isinstance(value, str):
        raise expected("text", node)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float | os.PathLike):
        raise expected("text", node)
    try:
        return str(value).encode().decode()
    except UnicodeError:
        raise expected("valid Unicode", node, "Write it in UTF-8.") from None


def name(node: Node) -> str:
    return text(node).strip()


def boolean(node: Node) -> bool:
    word = "" if isinstance(node.value, dict | list) else str(node.value).strip().lower()
    if word not in (("true", "false") if node.exact else (*_TRUE, *_FALSE, "1", "0")):
        raise expected("true or false", node)
    return word in (*_TRUE, "1")


def _numeric(node: Node, kind: str) -> Any:
    value = node.value
    if isinstance(value, str):
        word = value.strip()
        if word.lower().lstrip("+-") in ("inf", "infinity", "nan"):
            word = re.sub("[a-z]+", lambda letters: "." + letters[0][:3], word.lower())
        value = guess(word)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        has_comma = isinstance(value, str) and re.fullmatch(r"[-+0-9.]+(,[0-9.]+)+", value)
        advice = "Write it without commas, with a point for decimals." if has_comma else ""
        raise expected(kind, node, advice)
    return value


def number(node: Node) -> float:
    try:
        return float(_numeric(node, "a number"))
    except OverflowError:
        raise expected("a number that fits 64 bits", node) from None


def integer(node: Node) -> int:
    value = _numeric(node, "a whole number")
    if not isinstance(value, numbers.Integral) and not float(value).is_integer():
        raise expected("a whole number", node)
    return int(value)


def count(node: Node) -> int:
    if not 0 <= (value := integer(node)) < 2**32:
        raise expected(f"from 0 to {2**32 - 1}", node)
    return value


def seconds(node: Node) -> float:
    _numeric(node, "a number of seconds")
    if not 0 <= (value := number(node)) < math.inf:
        raise expected("a number of seconds, or 0 for no limit", node)
    return value


def binary(node: Node) -> bytes:
    if isinstance(node.value, bytes | bytearray | memoryview):
        return bytes(node.value)
    try:
        letters = "".join(text(node).split()).rstrip("=")
        return base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except (ValueError, Misfit):
        raise expected("base64", node) from None


def endpoints(node: Node) -> str:
    """Read one endpoint, or a list of services."""
    if node.value == []:
        raise expected("an endpoint, or a list of one or more", node)
    written = ",".join(map(text, node.value)) if isinstance(node.value, list) else text(node)
    try:
        return normalise_endpoints(written)
    except UsageError as error:
        raise Misfit(f"cannot be used: {error}") from None


def endpoint(node: Node) -> str:
    written = text(node)
    try:
        return normalise_endpoint(written)
    except UsageError as error:
        raise Misfit(f"cannot be used: {error}") from None
