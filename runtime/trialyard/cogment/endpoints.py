"""Where to connect and where to listen, with the certificates for TLS."""

import os
from collections.abc import Sequence
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._base.text import UNDECODABLE, decode_text

__all__ = ["Endpoint", "ServedEndpoint"]

_File = str | os.PathLike[str] | None


class Endpoint:
    """A service to connect to, as `grpc://HOST:PORT`. Keys and certificates are PEM text."""

    def __init__(self, url: str = "cogment://discover", use_ssl: bool = False) -> None:
        self.url = url
        self.use_ssl = use_ssl
        self.private_key: str | None = None
        self.root_certificates: str | None = None
        self.certificate_chain: str | None = None

    def using_ssl(self) -> bool:
        return self.use_ssl

    def set_from_files(
        self,
        private_key_file: _File = None,
        root_certificates_file: _File = None,
        certificate_chain_file: _File = None,
    ) -> None:
        """Read keys and certificates from PEM files. A private key also turns `use_ssl` on."""
        if private_key_file:
            self.private_key = _read(private_key_file)
            self.use_ssl = self.use_ssl or self.private_key is not None
        if root_certificates_file:
            self.root_certificates = _read(root_certificates_file)
        if certificate_chain_file:
            self.certificate_chain = _read(certificate_chain_file)

    def __repr__(self) -> str:
        return f"Endpoint({self.url!r}, use_ssl={self.use_ssl})"


class ServedEndpoint:
    """A port to listen on; 0 picks a free one.

    Pairs of a private key and a certificate chain turn TLS on. With `root_certificates` as well,
    callers need a certificate too.
    """

    def __init__(self, port: int | str = 0) -> None:
        if not (str(port).strip().isdecimal() and int(port) < 65536):
            raise UsageError(f"ServedEndpoint takes a port from 0 to 65535, not {port!r}.")
        self.port = int(port)
        self.private_key_certificate_chain_pairs: Sequence[tuple[str, str]] | None = None
        self.root_certificates: str | None = None

    def using_ssl(self) -> bool:
        return self.private_key_certificate_chain_pairs is not None

    def __repr__(self) -> str:
        return f"ServedEndpoint({self.port})"


def _read(file: str | os.PathLike[str]) -> str | None:
    try:
        return decode_text(Path(file).read_bytes()) or None
    except UnicodeDecodeError:
        raise UsageError(f"{file}: {UNDECODABLE}") from None
