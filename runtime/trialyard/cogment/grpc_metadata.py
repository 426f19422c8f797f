"""Headers to send with calls to the orchestrator."""

import base64
import re

from trialyard._base.errors import UsageError

__all__ = ["GrpcMetadata"]

_KEY = re.compile(r"(?!grpc-)[0-9a-z_.-]+")


class GrpcMetadata:
    """The gRPC headers that go with each call to the orchestrator."""

    def __init__(self) -> None:
        self._pairs: list[tuple[str, str | bytes]] = []

    def add(self, key: str, value: str | bytes) -> None:
        """Add a header. A key that ends in `-bin` takes bytes; any other takes printable ASCII."""
        if not (isinstance(key, str) and _KEY.fullmatch(key := key.lower())):
            raise UsageError(
                f'{key!r} is not a metadata key. Use letters, digits, "_", "." and "-", '
                'and do not begin with "grpc-".'
            )
        if key.endswith("-bin"):
            if not isinstance(value, bytes):
                raise UsageError(f'The metadata "{key}" takes bytes, as its key ends in "-bin".')
        elif not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise UsageError(
                f'The metadata "{key}" takes printable ASCII. Send bytes under "{key}-bin".'
            )
        self._pairs.append((key, value))

    def add_http_basic_auth(self, username: str, password: str) -> None:
        secret = base64.b64encode(f"{username}:{password}".encode()).decode()
        self.add("authorization", f"basic {secret}")

    def copy(self) -> "GrpcMetadata":
        copied = GrpcMetadata()
        copied._pairs = self.to_grpc_metadata()
        return copied

    def to_grpc_metadata(self) -> list[tuple[str, str | bytes]]:
        return list(self._pairs)
