"""Endpoints: the URLs that say where a participant runs."""

import re

from trialyard._base.discovery_queries import DISCOVER, DiscoveryQuery, is_discovery
from trialyard._base.errors import UsageError

LOCAL = ""
CLIENT = "cogment://client"

_FORMS = f"grpc://HOST:PORT, {DISCOVER} or {CLIENT}"
_SERVICE = re.compile(r"grpcs?://(\[[0-9a-f:.]+\]|[\w.-]+):([0-9]{1,5})/?", re.IGNORECASE)


def normalise_endpoint(endpoint: str, forms: str = _FORMS) -> str:
    """Return `LOCAL`, `CLIENT`, `grpc[s]://HOST:PORT` or a discovery. Else raise `UsageError`."""
    text = endpoint.strip()
    if not text:
        return LOCAL
    if text.lower() in (CLIENT, "client"):
        return CLIENT
    if is_discovery(text):
        DiscoveryQuery.parse(text).check_for_trials()
        return DISCOVER + text[len(DISCOVER) :]
    if "@" in text:  # and must not be echoed
        raise UsageError("An endpoint holds no login. Write grpc://HOST:PORT; set TRIALYARD_TOKEN.")
    match = _SERVICE.fullmatch(text)
    if not match or not 0 < int(match[2]) < 65536:
        raise UsageError(f'"{text}" is not an endpoint. Write {forms}.')
    return f"{'grpcs' if is_secure(text) else 'grpc'}://{match[1]}:{int(match[2])}"


def is_secure(endpoint: str) -> bool:
    return endpoint.strip().lower().startswith("grpcs://")


def normalise_endpoints(endpoints: str) -> str:
    """Normalise a seat's endpoint, or its replicas with commas between them."""
    if "," not in endpoints:
        return normalise_endpoint(endpoints)
    return ",".join(dict.fromkeys(map(service_url, endpoints.split(","))))


def service_url(endpoint: str) -> str:
    """Normalise an endpoint that must be a service."""
    if is_discovery(endpoint):
        raise UsageError(f"{DISCOVER} cannot stand here. Write grpc://HOST:PORT.")
    normal = normalise_endpoint(endpoint, "grpc://HOST:PORT")
    if normal in (LOCAL, CLIENT):
        raise UsageError(f'"{endpoint}" is not the address of a service. Write grpc://HOST:PORT.')
    return normal


def service_address(endpoint: str) -> str:
    """Return a service's `HOST:PORT`."""
    return service_url(endpoint).partition("://")[2]
