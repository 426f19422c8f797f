"""Takes the user and password out of the URLs in a text."""

import re

NO_LOGIN = "://***@"

# People paste passwords with a / ? or # unescaped. Such a URL is refused, in words that quote it.
_LOGIN = re.compile(r"""://(?:[\w.%-]{1,200}:(?!\d+\b)[^\s"\\,]{1,200}|[^\s/?#"\\]{1,2000})@""")


def without_logins(text: str) -> str:
    """It is safe on JSON."""
    return _LOGIN.sub(NO_LOGIN, text) if "@" in text else text
