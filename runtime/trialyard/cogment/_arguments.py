"""Checks the endpoints and ids that a program passes, and turns them into what gRPC takes."""

from collections.abc import Mapping

import grpc

from trialyard._base.discovery_queries import is_discovery
from trialyard._base.endpoints import normalise_endpoint, service_address
from trialyard._base.errors import UsageError
from trialyard.cogment.endpoints import Endpoint, ServedEndpoint


def destination(endpoint: Endpoint | None) -> tuple[str, grpc.ChannelCredentials | None]:
    """Return the endpoint's checked URL, and the credentials to reach it with."""
    endpoint = Endpoint() if endpoint is None else endpoint
    if not (isinstance(endpoint, Endpoint) and isinstance(endpoint.url, str)):
        raise UsageError(f'Expected cogment.Endpoint("grpc://HOST:PORT"), but got {endpoint!r}.')
    service_address(endpoint.url)
    url = normalise_endpoint(endpoint.url)
    if not endpoint.use_ssl:
        return url, None
    if bool(endpoint.private_key) != bool(endpoint.certificate_chain):  # gRPC would abort
        raise UsageError("An Endpoint needs both private_key and certificate_chain, or neither.")
    pems = endpoint.root_certificates, endpoint.private_key, endpoint.certificate_chain
    return url, grpc.ssl_channel_credentials(*map(_encoded, pems))


def asks_directory(endpoint: Endpoint | None) -> bool:
    if endpoint is None:
        return True
    return isinstance(endpoint, Endpoint) and is_discovery(str(endpoint.url))


def checked_properties(properties: object) -> dict[str, str]:
    given = properties or {}
    if not (
        isinstance(given, Mapping) and all(isinstance(it, str) for it in (*given, *given.values()))
    ):
        raise UsageError(f"Properties are a dict of text to text, not {properties!r:.200}.")
    return dict(given)


def server_credentials(endpoint: ServedEndpoint) -> grpc.ServerCredentials | None:
    pairs = endpoint.private_key_certificate_chain_pairs
    if pairs is None:
        return None
    if not pairs:
        raise UsageError("private_key_certificate_chain_pairs is empty. Add a pair, or use None.")
    roots = _encoded(endpoint.root_certificates)
    encoded = [(_encoded(key) or b"", _encoded(chain) or b"") for key, chain in pairs]
    return grpc.ssl_server_credentials(encoded, roots, require_client_auth=roots is not None)


def _encoded(pem: str | bytes | None) -> bytes | None:
    return (pem.encode() if isinstance(pem, str) else pem) or None


def checked_trial_id(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"A trial id is text, not {value!r}.")
    return value
