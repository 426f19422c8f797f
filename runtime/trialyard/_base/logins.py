"""Redaction of the user and password in URLs."""

import re

NO_LOGIN = "://***@"

# People paste passwords with a / ? or # unescaped. The error for such a URL quotes it.
_LOGIN = re.compile(r"""://(?:[\w.%-]{1,200}:(?!\d+\b)[^\s"\\,]{1,200}|[^\s/?#"\\]{1,2000})@""")


def without_logins(text: str) -> str:
    """Replace the login of every URL in a text. JSON stays valid."""
    return _LOGIN.sub(NO_LOGIN, text) if "@" in text else text
