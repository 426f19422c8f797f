"""Redaction of the user and password in URLs."""

import re

NO_LOGIN = "://***@"

_ESCAPE = r"\\{1,2}u"  # how a letter outside ASCII starts in JSON, or in JSON within JSON
_PROPER_LOGIN = rf"""(?:[^\s/?#"\\]|{_ESCAPE}){{1,2000}}"""
# People paste passwords with a / ? or # unescaped. The error for such a URL quotes it.
_PASTED_LOGIN = rf"""(?:[\w.%-]|{_ESCAPE}){{1,200}}:(?!\d+\b)(?:[^\s"\\,]|{_ESCAPE}){{1,200}}"""
_LOGIN = re.compile(f"://(?:{_PASTED_LOGIN}|{_PROPER_LOGIN})@")


def without_logins(text: str) -> str:
    """Replace the login of every URL in a text. JSON stays valid."""
    return _LOGIN.sub(NO_LOGIN, text) if "@" in text else text
