"""A running OpenEnv server as a `Game`."""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from trialyard._base.certificates import tls_problem, web_trust
from trialyard._base.faults import Fault, KnownFault
from trialyard._base.secrets.logins import without_logins
from trialyard._base.settings import Settings
from trialyard._hosted.games import (
    ONLY_SEAT,
    Description,
    Game,
    GameStep,
    Outline,
    ServerFull,
    refused_action,
)
from trialyard._hosted.openenv.blame import is_about_action
from trialyard._hosted.openenv.forms import (
    first_mistake,
    observation_shape,
    tool_entries,
    turn_of,
    with_tool_actions,
)
from trialyard._spaces.json_form import to_json
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import Shape

_SECONDS_TO_CONNECT = 10.0
_SECONDS_TO_CLOSE = 1.0
_STATE = json.dumps({"type": "state"})
_LOOPBACK = re.compile(r"https?://([^/]*@)?(localhost|127\.[0-9.]+|\[::1\])(:|/|$)")


class _ServerLost(KnownFault):
    """A failure to reach the server, or to understand it."""


class _InvalidAction(KnownFault):
    """The server's refusal of an action, after which the episode can go on."""

    def __init__(self, mistake: ShapeError) -> None:
        super().__init__(refused_action(ONLY_SEAT, mistake).fault)
        self.mistake = mistake


class ServedGame(Game):
    """One session on an OpenEnv server, over its own WebSocket."""

    on_loop = frozenset(["reset", "step", "objection", "close"])

    def __init__(self, url: str, settings: Settings) -> None:
        self._limits = settings.limits
        scheme, _, rest = url.rstrip("/").removesuffix("/ws").partition("://")
        self._url = f"{scheme.lower().replace('ws', 'http')}://{rest}"
        self._direct = bool(_LOOPBACK.match(self._url))  # a proxy could not reach it
        self._trust = web_trust(self._url, settings)
        self._socket: ClientConnection | None = None
        self._action_schema: Shape | None = None
        self._is_state_unread = False
        """Whether the reply to the `state` request that followed a failed one is still to come."""
        self._ahead: tuple[Any, asyncio.Task[GameStep]] | None = None
        """An action that was sent to hear any objection, and what comes of it."""

    def outline(self) -> Outline:
        try:
            with self._client() as client:
                schemas = self._get(client, "/schema")
                if not (schemas or self._get(client, "/health")):
                    raise self._lost("it has neither /schema nor /health. Is it an OpenEnv server?")
                told, action, tools = self._get(client, "/metadata"), schemas.get("action", {}), []
                seen = observation_shape(schemas.get("observation", {}))
                if (
                    "tool_name" in action.get("properties", ())
                    and "arguments" in action["properties"]
                ):
                    request = {"jsonrpc": "2.0", "method": "tools/list", "params": {}, "id": 1}
                    listed = _object(client.post(f"{self._url}/mcp", json=request)).get("result")
                    tools = tool_entries((listed or {}).get("tools", ()))
                if action.get("title") == "CallToolAction":
                    action, seen = with_tool_actions({}), {"type": "object"}
        except httpx.InvalidURL:  # its own words may quote a part of the password
            raise self._lost("it is no valid URL. Percent-encode a login's / ? and #.") from None
        except httpx.HTTPError as error:
            raise self._unreached(error) from None
        name = told.get("name") or without_logins(self._url)
        return Outline(
            Description(name, told.get("description") or name, schemas.get("state", {}), tools),
            {ONLY_SEAT: (seen, action or {"type": "object"})},
        )

    def _client(self) -> httpx.Client:
        return httpx.Client(
            timeout=_SECONDS_TO_CONNECT, trust_env=not self._direct, verify=self._trust or True
        )

    def _fetch_action_schema(self) -> Shape:
        with suppress(httpx.HTTPError), self._client() as client:
            return dict(self._get(client, "/schema").get("action", {}))
        return {}

    def _get(self, client: httpx.Client, path: str) -> dict[str, Any]:
        return _object(client.get(self._url + path))

    async def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> GameStep:
        data = {"seed": seed, "episode_id": trial_id, **config}
        had_session, self.was_restarted = self._socket is not None, False
        if self._ahead:  # its reply could pass for this one's
            await self.close()
        if self._socket:
            with suppress(_ServerLost):  # it was dropped while idle, so no episode was harmed
                return await self._play("reset", data)
        self.was_restarted, self._is_state_unread = had_session, False
        secure: dict[str, Any] = {"ssl": self._trust} if self._trust else {}
        try:
            self._socket = await connect(
                f"ws{self._url.removeprefix('http')}/ws",
                open_timeout=_SECONDS_TO_CONNECT,
                close_timeout=_SECONDS_TO_CLOSE,
                ping_timeout=None,  # a busy server is late with its pongs; steps have a deadline
                max_size=self._limits.message_bytes.value,
                compression=None,
                proxy=None if self._direct else True,
                **secure,
            )
        except (OSError, WebSocketException) as error:
            raise self._unreached(error) from None
        return await self._play("reset", data)

    async def objection(self, action: Any) -> ShapeError | None:
        """Validate an action by playing it, the only way. `step` then takes the result."""
        playing = asyncio.create_task(self._step(action))
        playing.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._ahead = action, playing
        await asyncio.wait([playing])
        if playing.cancelled() or not isinstance(error := playing.exception(), _InvalidAction):
            return None
        self._ahead = None
        return error.mistake

    async def step(self, actions: dict[str, Any], last: bool) -> GameStep:
        if self._ahead is None:
            return await self._step(actions[ONLY_SEAT])
        sent, playing = self._ahead
        if to_json(sent) != to_json(actions[ONLY_SEAT]):
            raise self._lost("it has played an action that the trial then replaced.")
        self._ahead = None
        return await playing

    async def close(self) -> None:
        socket, self._socket = self._socket, None
        if self._ahead:
            self._ahead[1].cancel()
            self._ahead = None
        if socket:
            with suppress(ConnectionClosed):
                await socket.send(json.dumps({"type": "close"}))
            await socket.close()

    async def _step(self, action: Any) -> GameStep:
        if not isinstance(action, dict):
            raise _InvalidAction(
                ShapeError("", f"expected a dict of its fields, but got {action!r}.")
            )
        return await self._play("step", action)

    async def _play(self, kind: str, data: dict[str, Any]) -> GameStep:
        """Send a request, and match replies by order: an interrupted game is never reused."""
        assert self._socket is not None
        if self._is_state_unread:
            self._is_state_unread = False
            await self._receive()
        with suppress(ConnectionClosed):  # its last frame may say why
            await self._socket.send(json.dumps({"type": kind, "data": to_json(data)}))
            await self._socket.send(_STATE)
        reply, result = await self._receive()
        self._is_state_unread = True
        if reply != "observation":
            raise await self._refusal(kind, data, result)
        if isinstance(seen := result.get("observation"), dict):
            metadata = result.pop("metadata", None)  # the wire repeats it beside the observation
            if metadata and metadata != seen.get("metadata"):
                result["metadata"] = metadata
        turn = turn_of(result)
        reply, state = await self._receive()
        self._is_state_unread = False
        turn.state = state if reply == "state" else None
        return turn

    async def _receive(self) -> tuple[str, dict[str, Any]]:
        assert self._socket is not None
        try:
            frame = json.loads(await self._socket.recv())
            return frame["type"], plain(dict(frame["data"]))
        except ConnectionClosed as error:
            raise self._lost(f"the connection was lost ({error}).") from None
        except (ValueError, TypeError, KeyError):
            raise self._lost("its reply is not one of OpenEnv's.") from None

    async def _refusal(self, kind: str, sent: dict[str, Any], error: dict[str, Any]) -> KnownFault:
        code, message = error.get("code"), error.get("message")
        if code == "CAPACITY_REACHED":
            return ServerFull(Fault("connection", f"{self._url} has no room: {message}"))
        if code == "VALIDATION_ERROR":
            mistake = first_mistake(error.get("errors"), message)
            if kind == "step" and await self._is_actors_mistake(sent, error):
                return _InvalidAction(mistake)
            if error.get("errors") and "reason" not in error:
                message = f"one of its own models, such as its observation, is invalid: {mistake}"
        text = f"{self._url} failed to {kind}: {message} ({code})"
        return KnownFault(Fault("code", without_logins(text)))

    async def _is_actors_mistake(self, action: dict[str, Any], error: dict[str, Any]) -> bool:
        # Only trialyard's server gives a reason, and it keeps this code for what it was sent.
        if "reason" in error or not error.get("errors"):
            return True
        if self._action_schema is None:
            self._action_schema = await asyncio.to_thread(self._fetch_action_schema)
        return is_about_action(error["errors"], to_json(action), self._action_schema)

    def _unreached(self, error: Exception) -> _ServerLost:
        if problem := tls_problem(without_logins(self._url), str(error)):
            return _ServerLost(Fault("connection", problem))
        return self._lost(f"{str(error) or 'timed out'}. Is the server running?")

    def _lost(self, reason: str) -> _ServerLost:
        return _ServerLost(Fault("connection", without_logins(f"{self._url}: {reason}")))


def _object(response: httpx.Response) -> dict[str, Any]:
    with suppress(ValueError):
        if response.is_success and isinstance(body := response.json(), dict):
            return body
    return {}
