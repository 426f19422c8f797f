"""TLS certificates: the PEM files that the settings name, checked before they are used."""

import re
import ssl
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from trialyard._base.errors import UsageError
from trialyard._base.settings import CA_VARIABLE, CERT_VARIABLE, KEY_VARIABLE, Settings
from trialyard._base.text import decode_text


@dataclass(frozen=True, slots=True)
class Identity:
    """A certificate chain, and the key of its first certificate."""

    chain: Path
    key: Path

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self.chain, self.key, password="")
        except OSError:
            _check_saved_as_ascii(self.chain, self.key)
            raise UsageError(
                f"{self.key} is not the PEM key, with no password, "
                f"of the first certificate in {self.chain}."
            ) from None
        return context

    def pems(self) -> tuple[bytes, bytes]:
        """Return the key and the chain, as PEM."""
        self.server_context()  # gRPC would report a bad file as a port that it cannot listen on
        return _pem(self.key), _pem(self.chain)


def own_identity(settings: Settings) -> Identity | None:
    """Return the certificate and key to present, or None to listen without TLS."""
    chain, key = (
        _file(settings.tls_cert, CERT_VARIABLE, "--tls-cert"),
        _file(settings.tls_key, KEY_VARIABLE, "--tls-key"),
    )
    if chain and key:
        return Identity(chain, key)
    if chain or key:
        raise UsageError(
            f"TLS needs both --tls-cert and --tls-key (or {CERT_VARIABLE} and {KEY_VARIABLE})."
        )
    return None


def own_authorities(settings: Settings) -> bytes | None:
    """Return the PEM of the authorities to trust, or None for the library's defaults."""
    path = _file(settings.tls_ca, CA_VARIABLE)
    return authorities(path, CA_VARIABLE) if path else None


def authorities(path: Path, named_by: str) -> bytes:
    pem = _pem(path)
    try:
        _client_context(pem)
    except (OSError, ValueError):
        raise UsageError(f"{named_by}: {path} holds no PEM certificate.") from None
    return pem


def web_trust(url: str, settings: Settings) -> ssl.SSLContext | None:
    """Return the TLS context for an HTTP or WebSocket client, or None for its default."""
    pem = own_authorities(settings) if url.startswith("https:") else None
    return _client_context(pem) if pem else None


def tls_problem(url: str, details: str) -> str:
    """Explain a failed handshake from gRPC's or `ssl`'s error text. Return "" for other errors."""
    words = details.lower().replace("_", " ")
    if url.startswith("grpc://"):  # with Cogment's own settings for TLS, which ours do not change
        return f"The TLS handshake with {url} failed: {details}" if "handshake f" in words else ""
    if "wrong version number" in words or "record layer failure" in words:
        plain = f"{url.partition('://')[0].removesuffix('s')}://"
        return f"{url} does not speak TLS. Write {plain}, or start it with --tls-cert."
    if any(each in words for each in ("peer name", "hostname verification", "mismatch, cert")):
        return (
            f"The TLS certificate of {url} is for another host. Use a name or an address that "
            "it lists."
        )
    if "certificate has expired" in words:
        return f"The TLS certificate of {url} has expired. Renew it, or check this machine's clock."
    if "certificate verify failed" in words:
        return (
            f"The TLS certificate of {url} is not trusted. Set {CA_VARIABLE} to the PEM file of "
            "the authority that signed it."
        )
    if "certificate required" in words or "unknown ca" in words:
        return f"{url} wants a TLS certificate that it trusts. Set {CERT_VARIABLE} and its key."
    return ""


@lru_cache(maxsize=4)
def _client_context(pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=pem.decode("ascii", "ignore"))
    return context


def _file(name: str, variable: str, flag: str = "") -> Path | None:
    if not name:
        return None
    named_by = f"{flag} ({variable})" if flag else variable
    if "-----BEGIN" in name:  # and must not be echoed
        raise UsageError(f"{named_by} takes the name of a PEM file, not its text.")
    path = Path(name).expanduser()
    try:
        path.open("rb").close()
    except OSError as error:
        raise UsageError(f"{named_by}: {name} cannot be read: {error.strerror}.") from None
    return path


def _check_saved_as_ascii(*paths: Path) -> None:
    """Explain a failure of `ssl`, which takes a key only as a file, and so decodes it itself."""
    for path in paths:
        first = re.search(rb"-----BEGIN [A-Z ]+-----(?=\n)", _pem(path))
        if first and not re.search(first[0] + rb"\r*\n", path.read_bytes()):
            raise UsageError(
                f"{path} is saved as UTF-16, or with bare CR line ends. "
                "Save it as UTF-8 or ASCII, with LF or CRLF."
            )


def _pem(path: Path) -> bytes:
    return decode_text(path.read_bytes(), "ignore").encode()  # text around the blocks is no PEM
