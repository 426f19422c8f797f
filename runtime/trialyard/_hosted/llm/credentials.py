"""The address and credentials of a model's server."""

import base64
import json
import logging
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from trialyard._base.errors import UsageError
from trialyard._base.secrets.arguments import is_blank, single_values
from trialyard._base.secrets.values import MASK, SHORTEST_REAL_SECRET
from trialyard._hosted.llm.settings import URL_ADVICE, ModelSettings, is_url

_OPENAI = "https://api.openai.com/v1"


def secrets_in(body: Mapping[str, Any]) -> list[str]:
    """The values under secret names. A server may echo "Bearer KEY" without its first word."""
    fields = {name: each for name, each in body.items() if name not in ("tools", "response_format")}
    values = [
        str(each) for _, each, secret in single_values(fields, "") if secret and not is_blank(each)
    ]
    return [*values, *(each.removeprefix("Bearer ") for each in values)]


class Credentials(logging.Filter):
    """A server's URL and secrets. It is also a log filter that redacts those secrets."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        variable = settings.api_key_env
        key = os.environ.get(variable, "").strip()
        if not re.fullmatch(r"[ -~]*", key):
            raise UsageError(f"The key in {variable} has a character that no key has. Set it anew.")
        address = settings.base_url or os.environ.get("OPENAI_BASE_URL", "").strip()
        if not (address or key):
            raise UsageError(
                f'llm:{settings.model} has no server. Give it a "base_url" or set OPENAI_BASE_URL; '
                f"for OpenAI's own, set {variable}."
            )
        if address and not is_url(address):
            raise UsageError(f"OPENAI_BASE_URL {URL_ADVICE}")
        parts = urlsplit(address or _OPENAI)
        login, _, host = parts.netloc.rpartition("@")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{parts.scheme}://{host}{path}"
        """The URL without any secret."""
        self.query = dict(parse_qsl(parts.query))
        self.authorization = f"Bearer {key}" if key else ""
        self.advice = f"Check the key in {variable}." if key else f"Set {variable} to its key."
        secrets = [key, *self.query.values(), *secrets_in(settings.body)]
        if login:
            user, _, password = map(unquote, login.partition(":"))
            basic = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.authorization, self.advice = f"Basic {basic}", "Check the login in its URL."
            secrets += [basic, login, password, user]
        forms = {
            form
            for secret in filter(None, secrets)
            for form in (
                secret,
                quote(secret, safe=""),
                json.dumps(secret)[1:-1],
                repr(secret)[1:-1],
            )
        }
        self._secrets = sorted(forms, key=len, reverse=True)

    def redact(self, text: str, shortest: int = 0) -> str:
        """Mask the secrets, which a server may echo. Those under `shortest` are left, like "x"."""
        for secret in self._secrets:
            if len(secret) >= SHORTEST_REAL_SECRET:
                text = text.replace(secret, MASK)
            elif len(secret) >= shortest:
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text.encode(errors="replace").decode()  # JSON allows half a surrogate pair

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage(), SHORTEST_REAL_SECRET), None
        if record.exc_info:  # an HTTP error quotes its URL
            record.exc_text = logging.Formatter().formatException(record.exc_info)
            record.exc_info = None
        if record.exc_text:
            record.exc_text = self.redact(record.exc_text, SHORTEST_REAL_SECRET)
        return True
