"""The values of the secret arguments that this process has seen, and their removal from text.

Every error uses this, so it is apart from `redaction`, which `_core` may not import.
"""

import json
from collections import OrderedDict
from contextlib import suppress

from trialyard._base.secrets.logins import without_logins

MASK = "***"
SHORTEST_REAL_SECRET = 6
"""Anything shorter is a placeholder, such as "x", and hiding it would garble the text."""

_arguments: OrderedDict[str, None] = OrderedDict()
_MOST_ARGUMENTS = 1_000  # a server's callers can each bring their own


def keep_argument_secret(value: object) -> None:
    """Have `without_secrets` hide the value of a secret argument, while it is among the latest."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if len(text) < SHORTEST_REAL_SECRET:
        return
    for form in {text, repr(text)[1:-1], json.dumps(text)[1:-1]}:
        _arguments[form] = None
        with suppress(KeyError):  # another thread may be doing the same
            _arguments.move_to_end(form)
            if len(_arguments) > _MOST_ARGUMENTS:
                _arguments.popitem(last=False)


def without_secrets(text: str, *others: str) -> str:
    """The text without secret arguments, these other secrets, or the logins of URLs."""
    for secret in sorted((*_arguments, *others), key=len, reverse=True):  # one may hold another
        if len(secret) >= SHORTEST_REAL_SECRET:
            text = text.replace(secret, MASK)
    return without_logins(text)
