"""The async client of the step API."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, Self

import httpx
from starlette.types import ASGIApp

from trialyard._base.certificates import tls_problem, web_trust
from trialyard._base.errors import PeerError, UsageError
from trialyard._base.secrets.logins import without_logins
from trialyard._base.settings import Settings
from trialyard._engine.trial_registry import LONGEST_ID
from trialyard._links.grpc import channels
from trialyard._spaces.json_form import to_json
from trialyard._web.clients.launcher import (
    Command,
    Folder,
    ServerProcess,
    launch_command,
    launch_container,
)
from trialyard._web.refusals import dumps

SECONDS_TO_ANSWER = 660.0  # past a participant's usual deadline, so that the server names it
SECONDS_TO_START = 60.0
_SECONDS_TO_CONNECT = 10.0
_SECONDS_TO_CLOSE = 10.0


class Refused(PeerError):
    """The server answered with an error. After a 422, a bad action, the episode goes on."""

    def __init__(self, status: int, body: Mapping[str, Any]) -> None:
        super().__init__(status, body)
        self.status = status
        self.body = body

    def __str__(self) -> str:
        detail = self.body.get("detail")
        if isinstance(detail, list):
            detail = " ".join(str(each.get("msg")) for each in detail)
        return f"{detail} (HTTP {self.status})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """The result of a reset or a step, as JSON data. With `seats`, fields are keyed by seat."""

    observation: Any
    reward: Any
    """None after a reset. What was earned before the first action comes with the first step."""
    done: bool
    terminated: Any
    truncated: Any
    info: dict[str, Any]
    episode_id: str
    trial_id: str
    choices: dict[str, Any] = field(default_factory=dict)
    views: Any = field(default_factory=list)
    messages: Any = field(default_factory=list)
    signals: Any = field(default_factory=list)
    acting: list[str] = field(default_factory=list)
    """With `seats`, the seats that the next step needs actions for."""
    late: Any = False
    """Whether the action missed its tick, in a paced trial."""
    outcome: Any = None


_STEP_FIELDS = [each.name for each in fields(Step)]


class AsyncEpisode:
    """An episode on a step server. Each reset closes the previous one and starts another."""

    def __init__(self, client: "AsyncClient") -> None:
        self._client = client
        self._id: str | None = None
        self._step_error = "Reset before the first step."

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def reset(self, seed: int | None = None, **options: Any) -> Step:
        """Start an episode, and return its first observation.

        `options` are `task`, `seat`, `seats`, `max_ticks`, `episode_id` and config fields.
        """
        body = _as_json({"seed": seed, **options})
        # The id is chosen here, so that a reset whose answer is lost can still be closed.
        body["episode_id"] = body.get("episode_id") or str(uuid.uuid4())
        await self._close(next_episode_id=str(body["episode_id"])[:LONGEST_ID])
        self._id = body["episode_id"]
        self._client._open.add(self)
        try:
            return await self._exchange("/reset", body)
        except Refused:
            self._forget()
            raise

    async def step(self, action: Any) -> Step:
        """Send an action, and return the next observation.

        `action` is JSON-like, a NumPy value or a message. With `seats` it is keyed by name.
        """
        if self._step_error:
            raise UsageError(self._step_error)
        body = {"episode_id": self._id, "request_id": uuid.uuid4().hex, "action": _as_json(action)}
        return await self._exchange("/step", body)

    async def state(self) -> dict[str, Any]:
        if self._id is None:
            raise UsageError("Reset before asking for the state.")
        return await self._client._request("/state", episode_id=self._id)

    async def close(self) -> None:
        """End the episode. This never raises: if the server is unreachable, it expires there."""
        await self._close()

    async def _close(self, **fields: str) -> None:
        if episode_id := self._forget():
            with suppress(PeerError, TimeoutError):
                async with asyncio.timeout(_SECONDS_TO_CLOSE):
                    await self._client._request("/close", {"episode_id": episode_id, **fields})

    def _forget(self) -> str | None:
        episode_id, self._id, self._step_error = self._id, None, "Reset before the first step."
        self._client._open.discard(self)
        return episode_id

    async def _exchange(self, path: str, body: dict[str, Any]) -> Step:
        # Unless an answer comes, nobody knows whether the server has taken the step.
        self._step_error = (
            "The last call has had no answer, so this episode cannot go on. Reset it."
        )
        try:
            reply = await self._client._request(path, body)
        except Refused:
            self._step_error = ""
            raise
        if "trial_id" not in reply:
            raise PeerError(
                f"{self._client.url} is not a trialyard server. "
                "To use one of OpenEnv's, put `trialyard web openenv:URL` in front of it."
            )
        self._step_error = ""
        return Step(**{name: reply[name] for name in _STEP_FIELDS if name in reply})


class AsyncClient:
    """An async client of the step API, for a URL or for an app from `create_app`.

    `reset`, `step` and `state` use its default episode, and `episode()` creates more. `token` is by
    default `TRIALYARD_TOKEN`. `timeout` is in seconds, for each call.
    """

    def __init__(
        self,
        server: str | ASGIApp,
        *,
        token: str | None = None,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> None:
        in_process = callable(server)
        url = "http://localhost" if in_process else _checked_url(str(server))
        self.url = without_logins(url)
        settings = Settings.read()
        secret = settings.token if token is None else token
        self._http = httpx.AsyncClient(
            base_url=url,
            verify=web_trust(url, settings) or True,
            transport=httpx.ASGITransport(server) if callable(server) else None,
            headers={"authorization": f"Bearer {secret}"} if secret else None,
            # With a cookie, a full server would make room at the cost of our other episodes.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=httpx.Timeout(None, connect=_SECONDS_TO_CONNECT),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
            trust_env=not channels.is_loopback(httpx.URL(url).host),
        )
        self._timeout = timeout
        self._server_process: ServerProcess | None = None
        self._open: set[AsyncEpisode] = set()
        self._default_episode = AsyncEpisode(self)

    @classmethod
    async def from_command(
        cls,
        command: Command,
        *,
        cwd: Folder = None,
        env: Mapping[str, str] | None = None,
        start_timeout: float = SECONDS_TO_START,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> Self:
        """Start a server, such as `trialyard web --port 0`, which `close` stops again.

        If it does not print its address, write `{port}` where it takes a free port.
        """
        return await cls._once_healthy(launch_command(command, cwd, env), start_timeout, timeout)

    @classmethod
    async def from_docker_image(
        cls,
        image: str,
        *,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        start_timeout: float = SECONDS_TO_START,
        timeout: float | None = SECONDS_TO_ANSWER,
    ) -> Self:
        """Run an image that serves on port 8000, with `args`. `close` removes the container."""
        return await cls._once_healthy(launch_container(image, args, env), start_timeout, timeout)

    @classmethod
    async def _once_healthy(
        cls, server: ServerProcess, seconds: float, timeout: float | None
    ) -> Self:
        await server.until_healthy(seconds)
        client = cls(server.url, token=server.token, timeout=timeout)
        client._server_process = server
        return client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def episode(self) -> AsyncEpisode:
        """Create another episode, which may run beside the others. Call its `reset` first."""
        return AsyncEpisode(self)

    async def reset(self, seed: int | None = None, **options: Any) -> Step:
        return await self._default_episode.reset(seed, **options)

    async def step(self, action: Any) -> Step:
        return await self._default_episode.step(action)

    async def state(self) -> dict[str, Any]:
        return await self._default_episode.state()

    async def info(self) -> dict[str, Any]:
        """Return the scenarios, the seats and the server's limits."""
        return await self._request("/info")

    async def schema(self, task: str | None = None, seat: str | None = None) -> dict[str, Any]:
        """Return JSON Schemas, under `action`, `observation`, `state` and `reset`."""
        return await self._request("/schema", task=task, seat=seat)

    async def close(self) -> None:
        """Close every episode, and stop a server that this client started."""
        try:
            await asyncio.gather(*[episode.close() for episode in self._open])
            await self._http.aclose()
        finally:
            if self._server_process:
                await asyncio.to_thread(self._server_process.stop)

    async def _request(self, path: str, body: Any = None, **query: str | None) -> dict[str, Any]:
        if self._http.is_closed:
            raise UsageError("This client is closed.")
        request = self._http.build_request(
            "GET" if body is None else "POST",
            path,
            params={key: value for key, value in query.items() if value is not None} or None,
            content=None if body is None else dumps(body),
            headers={"content-type": "application/json"},
        )
        try:
            async with asyncio.timeout(self._timeout):
                try:
                    response = await self._http.send(request)
                except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
                    response = await self._http.send(request)  # the ids make it safe to repeat
        except TimeoutError:
            raise PeerError(f"{self.url}{path} gave no answer in {self._timeout:g} s.") from None
        except httpx.HTTPError as error:
            raise PeerError(_connection_problem(self.url, error)) from None
        return _body_of(response)


def _connection_problem(url: str, error: httpx.HTTPError) -> str:
    hung_up = isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
    hint = " If it speaks TLS, write https://." if hung_up and url.startswith("http:") else ""
    cause = str(error).rstrip(".") or type(error).__name__
    return tls_problem(url, cause) or f"{url} cannot be reached: {cause}.{hint}"


def _body_of(response: httpx.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise PeerError(
            f"{without_logins(str(response.url))} answered {response.status_code}, but not in JSON."
        )
    if not response.is_success:
        raise Refused(response.status_code, body)
    return body


def _checked_url(url: str) -> str:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url.strip() if "://" in url else f"http://{url.strip()}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return str(parsed).rstrip("/")
    raise UsageError(
        f"{without_logins(url)!r} is not a server's address, as in http://127.0.0.1:8000."
    )


def _as_json(value: Any) -> Any:
    try:
        return to_json(value)
    except AttributeError:
        raise UsageError("Only plain values, NumPy values and messages can be sent.") from None
