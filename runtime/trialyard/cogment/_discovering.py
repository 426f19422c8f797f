"""How a `Context` uses its directory: to find what its getters return, and to be found."""

from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, NoReturn, TypeVar, cast

from trialyard._base.discovery_queries import ACTOR_CLASS, IMPLEMENTATION
from trialyard._base.errors import UsageError
from trialyard._base.settings import DIRECTORY_VARIABLE, Settings
from trialyard.cogment._arguments import asks_directory, checked_properties
from trialyard.cogment.directory import Directory, ServiceType
from trialyard.cogment.endpoints import Endpoint
from trialyard.cogment.grpc_metadata import GrpcMetadata
from trialyard.cogment.utils import logger

T = TypeVar("T")


def own_directory(
    endpoint: Endpoint | None, token: str | None, metadata: GrpcMetadata
) -> Directory | None:
    """Return the directory that the arguments name, or else Cogment's variables."""
    settings = Settings.read()
    if endpoint is None and settings.directory:
        endpoint = Endpoint(settings.directory)
    if endpoint is not None:
        return Directory(endpoint, settings.directory_token if token is None else token, metadata)
    if token:
        logger.warning("directory_auth_token has no effect, since no directory is named.")
    return None


def own_properties(properties: Mapping[str, str] | None) -> dict[str, str]:
    checked = checked_properties(properties)
    for name in checked.keys() & {IMPLEMENTATION, ACTOR_CLASS}:
        raise UsageError(f'The property "{name}" is set for you. Leave it out.')
    return checked


async def found(
    directory: Directory | None, endpoint: Endpoint | None, type: ServiceType
) -> Endpoint | None:
    """Return the service that a discovery endpoint leads to, and any other endpoint as it is."""
    if not asks_directory(endpoint):
        return endpoint
    return await _needed(directory)._find(endpoint or Endpoint(), type)


def client_at(
    directory: Directory | None,
    endpoint: Endpoint | None,
    type: ServiceType,
    make: Callable[[Endpoint | None], T],
) -> T:
    """Make a client at once or, if the directory has to be asked, when the result is awaited."""
    if not asks_directory(endpoint):
        return make(endpoint)
    return cast(T, _Undiscovered(_needed(directory), endpoint, type, make))


class _Undiscovered(Generic[T]):
    """What a getter returns until it is awaited."""

    def __init__(
        self,
        directory: Directory,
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


def _needed(directory: Directory | None) -> Directory:
    if directory is None:
        raise UsageError(
            "cogment://discover needs a directory. Give Context a directory_endpoint, set "
            f'{DIRECTORY_VARIABLE}, or pass cogment.Endpoint("grpc://HOST:PORT").'
        )
    return directory
