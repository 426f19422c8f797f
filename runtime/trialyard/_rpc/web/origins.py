"""Which pages may call: those from loopback, and those of a list."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from trialyard._base.errors import UsageError
from trialyard._links.grpc.channels import is_loopback

ORIGINS_FLAG = "--actor_web_origins"
_DEFAULT_PORTS = {"http": 80, "https": 443}


class AllowedOrigins:
    """A set of origins, which has every loopback one."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._listed = set()
        for text in listed:
            if not (origin := _parsed(text)):
                raise UsageError(
                    f'{ORIGINS_FLAG}: "{text}" is not an origin. Name each site, with no path '
                    "or wildcard, as in https://play.example.org or http://10.0.0.5:3000."
                )
            self._listed.add(origin)

    def __contains__(self, text: str) -> bool:
        origin = _parsed(text)
        return origin is not None and (origin in self._listed or is_loopback(origin[1]))


def _parsed(text: str) -> tuple[str, str, int] | None:
    with suppress(ValueError):
        url = urlsplit(text)
        is_bare = url.path in ("", "/") and not (url.query or url.fragment or set("*@") & set(text))
        if url.scheme in _DEFAULT_PORTS and url.hostname and is_bare:
            host = url.hostname.encode("idna").decode()
            return url.scheme, host, url.port or _DEFAULT_PORTS[url.scheme]
    return None
