"""`Settings`: what the environment variables, and the flags that stand for them, configure.

Each entrance (a command, a `Runner`, an app, a client) reads them once and passes them on, so two
orchestrators in one process can differ.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS, Limits
from trialyard._base.secrets.redaction import keep_secret

TOKEN_VARIABLE = "TRIALYARD_TOKEN"
HOST_VARIABLE = "TRIALYARD_HOST"
INSECURE_VARIABLE = "TRIALYARD_INSECURE"
CERT_VARIABLE = "TRIALYARD_TLS_CERT"
KEY_VARIABLE = "TRIALYARD_TLS_KEY"
CA_VARIABLE = "TRIALYARD_TLS_CA"
LIVENESS_VARIABLE = "TRIALYARD_LIVENESS"
DIRECTORY_VARIABLE = "COGMENT_DIRECTORY_ENDPOINT"
DIRECTORY_TOKEN_VARIABLE = "COGMENT_DIRECTORY_AUTHENTICATION_TOKEN"

LOOPBACK = "127.0.0.1"
LIVENESS_SECONDS = 60.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The limits, and how ports and connections are secured and watched."""

    limits: Limits = DEFAULT_LIMITS
    host: str = LOOPBACK
    """The address that servers listen on."""
    insecure: bool = False
    """Whether a server may listen beyond loopback with no token."""
    tls_cert: str = field(default="", repr=False)
    tls_key: str = field(default="", repr=False)
    tls_ca: str = field(default="", repr=False)
    """These three name PEM files, which `certificates` checks when they are needed."""
    liveness: float = LIVENESS_SECONDS
    """The seconds within which a silent peer is given up.

    It is pinged after a third of them, and has another third to answer. gRPC's own threads answer
    pings, so a participant that is only slow never misses one.
    """
    raw_token: str = field(default="", repr=False)
    directory: str = ""
    """Where servers register and `cogment://discover` asks. It is checked when it is needed."""
    directory_token: str = field(default="", repr=False)
    """Cogment's authentication token, which picks a partition of the directory's entries."""

    @classmethod
    def read(cls, variables: Mapping[str, str] = os.environ) -> Self:
        """Parse the variables. Raises `UsageError` for a bad value."""

        def text(variable: str) -> str:
            return variables.get(variable, "").strip()

        keep_secret(text(TOKEN_VARIABLE))
        return cls(
            limits=Limits.read(variables),
            host=text(HOST_VARIABLE) or LOOPBACK,
            insecure=text(INSECURE_VARIABLE).lower() not in ("", "0", "false", "no", "off"),
            tls_cert=text(CERT_VARIABLE),
            tls_key=text(KEY_VARIABLE),
            tls_ca=text(CA_VARIABLE),
            liveness=_liveness(text(LIVENESS_VARIABLE)),
            raw_token=text(TOKEN_VARIABLE),
            directory=unless_off(text(DIRECTORY_VARIABLE)),
            directory_token=text(DIRECTORY_TOKEN_VARIABLE),
        )

    @property
    def token(self) -> str:
        """The shared secret, or "". It is checked here, since a local run never needs it."""
        if not (self.raw_token.isascii() and self.raw_token.isprintable()):
            raise UsageError(f"{TOKEN_VARIABLE} may hold printable ASCII characters only.")
        return self.raw_token


def read_limits() -> Limits:
    """The limits alone, for an entrance that opens no port and no connection."""
    return Limits.read(os.environ)


def _liveness(text: str) -> float:
    with suppress(ValueError):
        if 1 <= (seconds := float(text or LIVENESS_SECONDS)) <= 86_400:
            return seconds
    raise UsageError(
        f'--liveness or {LIVENESS_VARIABLE} is seconds, from 1 to 86400, not "{text:.40}".'
    )


def unless_off(text: str) -> str:
    """Return "" for the words with which release 1 let Cogment's unbuilt parts be turned off."""
    return "" if text.strip().lower() in ("0", "false", "off") else text.strip()
