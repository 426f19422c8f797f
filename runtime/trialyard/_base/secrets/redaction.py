"""Redaction of secrets from logs, errors and records."""

import os
import re

from trialyard._base.secrets.values import MASK, without_secrets

_VARIABLES = ("TRIALYARD_TOKEN", "OPENAI_API_KEY")
# Shared by the whole process, since its log is: no orchestrator may print the token of another.
_tokens: set[str] = set()
_SEAT_TOKEN = re.compile(r"seat_[0-9a-f]{48}|(?:(?<=/seat/)|(?<=/api/seats/))[\w-]{32}")


def new_seat_token() -> str:
    return f"seat_{os.urandom(24).hex()}"


def keep_secret(token: str) -> None:
    """Have `redact` hide this token, which may have come from a flag."""
    _tokens.add(token)


def redact(text: str) -> str:
    """The text without tokens, API keys, secret arguments or the logins of URLs."""
    variables = (os.environ.get(variable, "").strip() for variable in _VARIABLES)
    return _SEAT_TOKEN.sub(MASK, without_secrets(text, *_tokens, *variables))
