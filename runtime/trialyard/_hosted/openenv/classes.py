"""An OpenEnv class, or any class with the same methods, as a `Game`."""

import asyncio
import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from trialyard._base.errors import UsageError
from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._base.module_owners import import_for
from trialyard._hosted.games import (
    IGNORED_KEYS,
    ONLY_SEAT,
    Description,
    Game,
    GameStep,
    Outline,
    refused_action,
    refused_reset,
    summary,
)
from trialyard._hosted.openenv import annotations as models
from trialyard._hosted.openenv.forms import (
    TOOL_ACTIONS,
    first_mistake,
    observation_shape,
    tool_entries,
    turn_of,
    with_tool_actions,
)
from trialyard._spaces.own_values import Own
from trialyard._spaces.plain_forms import plain
from trialyard._spaces.shape_errors import ShapeError

_OTHER_NAME = {"task": "task_id", "task_id": "task"}
_TUPLES = {
    2: ("observation", "info"),
    3: ("observation", "reward", "done"),
    4: ("observation", "reward", "done", "info"),
    5: ("observation", "reward", "terminated", "truncated", "info"),
}


def make_openenv(name: str, keywords: dict[str, Any], root: Path | None) -> Game:
    module, _, attributes = name.partition(":")
    return openenv_game(attrgetter(attributes)(import_for(root, module))(**keywords))


def openenv_game(env: Any) -> Game:
    for method in ("reset", "step"):
        if not callable(getattr(env, method, None)):
            raise UsageError(f"A {type(env).__name__} has no {method}(), so it is no environment.")
    return _ClassGame(env)


def _chosen(env: Any, name: str) -> Callable[..., Any]:
    """Return a method, or its `_async` form if the class has its own: OpenEnv's only blocks."""
    twin = f"{name}_async"
    owner = next((each for each in type(env).__mro__ if twin in vars(each)), None)
    overridden = owner and not models.is_stock(owner, "Environment")
    return getattr(env, twin if overridden else name)  # type: ignore[no-any-return]


class _ClassGame(Game):
    """An instance of an OpenEnv-style class in this process."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._reset, self._step = _chosen(env, "reset"), _chosen(env, "step")
        self.on_loop = {
            name
            for name, method in (("reset", self._reset), ("step", self._step))
            if inspect.iscoroutinefunction(method)
        }
        self._takes = inspect.signature(self._reset).parameters
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in self._takes.values())
        self._action = models.action_model(env)
        self._has_tools = models.descends_from(type(env), "MCPEnvironment") or models.is_stock(
            self._action, "CallToolAction"
        )
        self._reader = models.reader(self._action)
        self.check_action = partial(_read_action, self._reader, self._has_tools)
        self._episode_id, self._steps = "", 0

    def outline(self) -> Outline:
        env = self._env
        told = plain(env.get_metadata()) if hasattr(env, "get_metadata") else {}
        name = told.get("name") or type(env).__name__
        text, stock_text = told.get("description"), f"{name} environment"
        text = text if text and text != stock_text else summary(env) or stock_text
        action, seen = models.schema(self._action), models.observation_model(env)
        if self._has_tools:
            vague = models.is_stock(self._action, "Action", "CallToolAction")
            action, seen = with_tool_actions({} if vague else action), None
        if seen is None or models.is_stock(seen, "Observation"):
            observation = {"type": "object"}
        else:
            observation = observation_shape(models.schema(_inner_model(seen)))
        return Outline(
            Description(name, text, models.schema(models.state_model(env)), self._tools()),
            {ONLY_SEAT: (observation, action or {"type": "object"})},
            concurrent=bool(getattr(env, "SUPPORTS_CONCURRENT_SESSIONS", False)),
            one_thread=bool(getattr(env, "REQUIRES_SINGLE_THREAD_EXECUTOR", False)),
        )

    def _tools(self) -> list[dict[str, Any]]:
        if not models.descends_from(type(self._env), "MCPEnvironment"):
            return []
        tools = plain(self._env.step(_tool_action({"type": "list_tools"}))).get("tools", ())
        server = getattr(self._env, "mcp_server", None)
        if hasattr(self._env, "_get_server_tools"):  # its own listing may leave the schemas out
            served = self._env._get_server_tools(server)
            for tool in tools:
                parameters = getattr(served.get(tool["name"]), "parameters", {})
                tool["input_schema"] = tool.get("input_schema") or parameters
        return tool_entries(tools)

    def reset(self, seed: int, config: dict[str, Any], trial_id: str) -> Any:
        keywords, ignored = self._reset_keywords({"seed": seed, **config}, trial_id)
        self._episode_id, self._steps = config.get("episode_id") or trial_id, 0
        self.tells_state = True  # until this trial says otherwise

        def first_turn(result: Any) -> GameStep:
            turn = self._turn(result)
            if not turn.rewards.get(ONLY_SEAT):
                turn.rewards.clear()
            if ignored:
                turn.infos.setdefault(ONLY_SEAT, {})[IGNORED_KEYS] = ignored
                for own in (turn.own or {}).values():
                    own.value.info[IGNORED_KEYS] = ignored
            return turn

        async def on_loop() -> GameStep:
            try:
                result = await self._reset(**keywords)
            except ValueError as error:
                raise _blamed(error) from None
            return first_turn(result)

        if "reset" in self.on_loop:
            return on_loop()
        try:
            result = self._reset(**keywords)
        except ValueError as error:
            raise _blamed(error) from None
        return first_turn(result)

    def _reset_keywords(self, given: dict[str, Any], trial_id: str) -> tuple[Any, list[str]]:
        takes, keywords, ignored = self._takes, {}, []
        if self._takes_any or "episode_id" in takes:
            keywords["episode_id"] = trial_id
        for key, value in given.items():
            other = _OTHER_NAME.get(key, "")
            if key not in takes and other in takes and other not in given:
                keywords[other] = value
            elif key in takes or self._takes_any:
                keywords[key] = value
            elif key != "episode_id":  # the state has it all the same
                ignored.append(key)
        return keywords, ignored

    def step(self, actions: dict[str, Any], last: bool) -> Any:
        action = self._typed(actions[ONLY_SEAT])
        self._steps += 1
        if "step" in self.on_loop:
            return self._step_on_loop(action)
        return self._turn(self._step(action))

    async def _step_on_loop(self, action: Any) -> GameStep:
        return self._turn(await self._step(action))

    def _typed(self, fields: Any) -> Any:
        if type(fields) is Own:
            fields = fields.value
        try:
            return _read_action(self._reader, self._has_tools, fields)
        except ShapeError as error:
            raise refused_action(ONLY_SEAT, error) from None

    def _turn(self, result: Any) -> GameStep:
        if isinstance(result, tuple) and len(result) in _TUPLES:
            named = getattr(result, "_fields", _TUPLES[len(result)])
            result = dict(zip(named, result, strict=True))
        own_seats = self.wanted.own_seats
        fields = _fields(result, _unpacked if own_seats else plain)
        if not isinstance(fields, dict) or not _is_wrapper(type(result), fields):
            fields = {"observation": fields}
        if isinstance(observation := fields["observation"], dict):
            for key in ("reward", "done"):
                fields.setdefault(key, observation.pop(key, None))
        if own_seats:
            fields["reward"] = plain(fields.get("reward"))
        turn = turn_of(fields)
        if own_seats:
            turn.make_plain(own_seats)
        if self.tells_state:
            turn.state = self._state()
        return turn

    def _state(self) -> dict[str, Any]:
        state = self._env.state if _has_state(self._env) else None
        fields = _fields(state() if callable(state) else state)
        if not isinstance(fields, dict):
            fields = {} if fields is None else {"state": fields}
        fields["episode_id"] = fields.get("episode_id") or self._episode_id
        fields.setdefault("step_count", self._steps)
        return fields

    def close(self) -> None:
        if inspect.iscoroutine(closing := getattr(self._env, "close", lambda: None)()):
            asyncio.run(closing)


def _has_state(env: Any) -> bool:
    """Whether it has a `state`. Unlike `hasattr`, this runs no property and hides no mistake."""
    return hasattr(type(env), "state") or "state" in getattr(env, "__dict__", ())


def _fields(result: Any, convert: Callable[[Any], Any] = plain) -> Any:
    if hasattr(result, "model_dump"):
        return convert(result.model_dump())
    if isinstance(fields := convert(result), str) and hasattr(result, "__dict__"):
        return convert({key: each for key, each in vars(result).items() if not key.startswith("_")})
    return fields


def _unpacked(value: Any, levels: int = DEFAULT_LIMITS.value_nesting.value) -> Any:
    """Like `plain`, so that models become dicts, but keep tuples, keys and NumPy's types."""
    if levels <= 2:
        return plain(value, levels)
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _unpacked(item, levels - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_unpacked(item, levels - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value if type(value).__module__ == "numpy" else plain(value, levels)


def _is_wrapper(model: Any, fields: Any) -> bool:
    return (
        "observation" in fields
        and ("reward" in fields or "done" in fields or "info" in fields)
        and not models.descends_from(model, "Observation")
    )


def _inner_model(model: Any) -> Any:
    fields = getattr(model, "model_fields", {})
    return fields["observation"].annotation if _is_wrapper(model, fields) else model


def _blamed(error: ValueError) -> Exception:
    """Turn a `ValueError` into a refused reset. One from pydantic is the class's own bug."""
    return error if type(error).__module__.startswith("pydantic") else refused_reset(error)


def _read_action(read: Callable[[Any], Any], has_tools: bool, fields: Any) -> Any:
    try:
        if has_tools and isinstance(fields, dict):
            kind = fields.get("type", "call_tool" if "tool_name" in fields else None)
            if kind in TOOL_ACTIONS:
                return _tool_action({**fields, "type": kind})
        return read(fields)
    except (ValueError, TypeError) as error:
        raise first_mistake(error.errors() if hasattr(error, "errors") else None, error) from None


def _tool_action(fields: dict[str, Any]) -> Any:
    name = "ListToolsAction" if fields["type"] == "list_tools" else "CallToolAction"
    return pkgutil.resolve_name(f"openenv.core.env_server.mcp_types:{name}").model_validate(fields)
