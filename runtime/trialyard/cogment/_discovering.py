"""How a `Context` uses its directory: to find what its getters return, and to be found."""

import os
from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, NoReturn, TypeVar, cast

from trialyard._base.discovery_queries import ACTOR_CLASS, IMPLEMENTATION
from trialyard._base.endpoints import service_url
from trialyard._base.errors import UsageError
from trialyard._base.settings import DIRECTORY_TOKEN_VARIABLE, DIRECTORY_VARIABLE
from trialyard.cogment._arguments import asks_directory, checked_properties
from trialyard.cogment.directory import Directory, ServiceType
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.utils import logger

T = TypeVar("T")


class OwnDirectory:
    """The directory that a context's arguments name, or else Cogment's variables.

    The variable is checked on first use, since a program may inherit one that it never needs.
    """

    def __init__(
        self, endpoint: Endpoint | None, token: str | None, metadata: GrpcMetadata
    ) -> None:
        self._url = os.environ.get(DIRECTORY_VARIABLE, "").strip()
        self._token = (
            os.environ.get(DIRECTORY_TOKEN_VARIABLE, "").strip() if token is None else token
        )
        self._metadata = metadata
        self._directory = None if endpoint is None else Directory(endpoint, self._token, metadata)
        self._is_named = bool(self._directory or self._url)
        if token and not self._is_named:
            logger.warning("directory_auth_token has no effect, since no directory is named.")

    def get(self) -> Directory | None:
        if self._directory is None and self._url:
            try:
                url = service_url(self._url)
            except UsageError as error:
                raise UsageError(f"{DIRECTORY_VARIABLE} cannot be used: {error}") from None
            self._directory = Directory(Endpoint(url), self._token, self._metadata)
        return self._directory

    def needed(self) -> Directory:
        if (directory := self.get()) is None:
            raise UsageError(
                "cogment://discover needs a directory. Give Context a directory_endpoint, set "
                f'{DIRECTORY_VARIABLE}, or pass cogment.Endpoint("grpc://HOST:PORT").'
            )
        return directory

    def properties(self, given: Mapping[str, str] | None) -> dict[str, str]:
        """Check a registration's properties. With no directory, nothing reads them."""
        checked = checked_properties(given) if self._is_named else {}
        for name in checked.keys() & {IMPLEMENTATION, ACTOR_CLASS}:
            raise UsageError(f'The property "{name}" is set for you. Leave it out.')
        return checked


async def found(
    directory: OwnDirectory, endpoint: Endpoint | None, type: ServiceType
) -> Endpoint | None:
    """Return the service that a discovery endpoint leads to, and any other endpoint as it is."""
    if not asks_directory(endpoint):
        return endpoint
    return await directory.needed()._find(endpoint or Endpoint(), type)


def client_at(
    directory: OwnDirectory,
    endpoint: Endpoint | None,
    type: ServiceType,
    make: Callable[[Endpoint | None], T],
) -> T:
    """Make a client at once or, if the directory has to be asked, when the result is awaited."""
    if not asks_directory(endpoint):
        return make(endpoint)
    directory.needed()  # a missing one is reported even if the result is never awaited
    return cast(T, _Undiscovered(directory, endpoint, type, make))


class _Undiscovered(Generic[T]):
    """What a getter returns until it is awaited."""

    def __init__(
        self,
        directory: OwnDirectory,
        endpoint: Endpoint | None,
        type: ServiceType,
        make: Callable[[Endpoint | None], T],
    ) -> None:
        self._question = directory, endpoint, type
        self._make = make

    def __await__(self) -> Generator[Any, None, T]:
        return self._make((yield from found(*self._question).__await__()))

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"There is no {name} yet. With cogment://discover the getter must be awaited, as in "
            "`controller = await context.get_controller()`."
        )
