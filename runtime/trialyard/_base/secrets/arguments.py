"""Secret arguments: which names hold one, and their masking in plain data."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.secrets.logins import NO_LOGIN, without_logins
from trialyard._base.secrets.values import MASK, keep_argument_secret

SECRET_NAMES = ("authorization", "credentials", "gh_token", "token")
SECRET_ENDINGS = (
    "access_key",
    "access_token",
    "api_key",
    "api_keys",
    "api_secret",
    "api_token",
    "apikey",
    "auth_token",
    "bearer_token",
    "bot_token",
    "client_secret",
    "github_token",
    "hf_token",
    "hub_token",
    "huggingface_token",
    "passphrase",
    "passwd",
    "password",
    "private_key",
    "refresh_token",
    "secret_key",
    "session_token",
)
"""These are secret after other words too. `token` is not, for the sake of `eos_token`."""

_BETWEEN_WORDS = re.compile(r"[-\s.]|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def spelling(name: object) -> str:
    """The name in snake case, so that `X-API-Key` and `hfToken` are recognised."""
    return _BETWEEN_WORDS.sub("_", str(name)).lower()


@lru_cache(1024)
def is_secret(name: object) -> bool:
    words = spelling(name)
    return words in SECRET_NAMES or words.endswith(SECRET_ENDINGS)


def is_blank(value: object) -> bool:
    """Whether it gives nothing away, as in `use_auth_token=True`."""
    return value is None or isinstance(value, bool) or (isinstance(value, str) and not value)


def is_masked(value: object, secret: bool) -> bool:
    """Whether something was taken out of this single value. `secret` says that its name is."""
    if isinstance(value, bytes):
        return secret and value == MASK.encode()
    return isinstance(value, str) and ((secret and value == MASK) or NO_LOGIN in value)


def masked(value: Any, secret: bool = False, *, typed: bool = False) -> Any:
    """A copy with `***` for all that is under a secret name, and for the logins of URLs.

    If it is `typed`, each value must keep its type, so only text and bytes can be masked.
    """
    if isinstance(value, Mapping):
        return {
            masked_key(key): masked(item, secret or is_secret(key), typed=typed)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [masked(item, secret, typed=typed) for item in value]
    if not secret or is_blank(value):
        return without_logins(value) if isinstance(value, str) else value
    if typed and not isinstance(value, str):
        return MASK.encode() if isinstance(value, bytes) else value
    return MASK


def masked_key(key: Any) -> Any:
    """A key names its value, so it loses only the login of a URL."""
    return without_logins(key) if isinstance(key, str) else key


def single_values(value: Any, path: str, secret: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """Yield each key and each single value, with its path and whether its name is secret."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield f"{path}.{key}", key, False
            yield from single_values(item, f"{path}.{key}", secret or is_secret(key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from single_values(item, f"{path}.{index}", secret)
    else:
        yield path, value, secret


def has_secrets(value: Any) -> bool:
    """Whether it holds a secret, or the mask of one."""
    return any(
        (secret and not is_blank(each)) or is_masked(masked(each), secret)
        for _, each, secret in single_values(value, "")
    )


def keep_secrets(value: Any, path: str) -> None:
    """Have errors and logs hide its secrets. Raises `UsageError` for one that is only a mask."""
    for name, each, secret in single_values(value, path):
        if is_masked(each, secret):
            raise UsageError(f"{name} is {MASK}, which stands for a secret. Give its real value.")
        if secret and not is_blank(each):
            keep_argument_secret(each)
