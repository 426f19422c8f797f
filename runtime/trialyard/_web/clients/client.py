"""The blocking client of the step API: the async one, on the background loop."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Self, TypeVar

from starlette.types import ASGIApp

from trialyard._base import background
from trialyard._web.clients.async_client import (
    SECONDS_TO_ANSWER,
    SECONDS_TO_START,
    AsyncClient,
    AsyncEpisode,
    Step,
)
from trialyard._web.clients.launcher import Command, Folder

T = TypeVar("T")


class Episode:
    """An `AsyncEpisode` whose calls block. Each thread may step one of its own."""

    def __init__(self, episode: AsyncEpisode) -> None:
        self._episode = episode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, seed: int | None = None, **options: Any) -> Step:
        return _run_blocking(self._episode.reset(seed, **options))

    def step(self, action: Any) -> Step:
        return _run_blocking(self._episode.step(action))

    def state(self) -> dict[str, Any]:
        return _run_blocking(self._episode.state())

    def close(self) -> None:
        _run_blocking(self._episode.close())


class Client:
    """An `AsyncClient` whose calls block. It works inside a running loop too."""

    def __init__(
        self,
        server: str | ASGIApp,
        *,
        token: str | None = None,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> None:
        self._client = AsyncClient(server, token=token, timeout=timeout)

    @classmethod
    def from_command(
        cls,
        command: Command,
        *,
        cwd: Folder = None,
        env: Mapping[str, str] | None = None,
        start_timeout: float = SECONDS_TO_START,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> Self:
        """Start a server, such as `trialyard web --port 0`, which `close` stops again."""
        return cls._from_coroutine(
            AsyncClient.from_command(
                command, cwd=cwd, env=env, start_timeout=start_timeout, timeout=timeout
            )
        )

    @classmethod
    def from_docker_image(
        cls,
        image: str,
        *,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        start_timeout: float = SECONDS_TO_START,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> Self:
        """Run an image that serves on port 8000, with `args`. `close` removes the container."""
        return cls._from_coroutine(
            AsyncClient.from_docker_image(
                image, args=args, env=env, start_timeout=start_timeout, timeout=timeout
            )
        )

    @classmethod
    def _from_coroutine(cls, starting: Coroutine[Any, Any, AsyncClient]) -> Self:
        client = cls.__new__(cls)
        client._client = _run_blocking(starting)
        return client

    @property
    def url(self) -> str:
        return self._client.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def episode(self) -> Episode:
        """Create another episode, which may run beside the others. Call its `reset` first."""
        return Episode(self._client.episode())

    def reset(self, seed: int | None = None, **options: Any) -> Step:
        return _run_blocking(self._client.reset(seed, **options))

    def step(self, action: Any) -> Step:
        return _run_blocking(self._client.step(action))

    def state(self) -> dict[str, Any]:
        return _run_blocking(self._client.state())

    def info(self) -> dict[str, Any]:
        return _run_blocking(self._client.info())

    def schema(self, task: str | None = None, seat: str | None = None) -> dict[str, Any]:
        return _run_blocking(self._client.schema(task, seat))

    def close(self) -> None:
        _run_blocking(self._client.close())


def _run_blocking(work: Coroutine[Any, Any, T]) -> T:
    running = background.submit(work)
    try:
        background.sleep_until_done(running)
        return running.result()
    finally:
        running.cancel()  # after Ctrl-C
