"""Environments built on the real OpenEnv package."""

import asyncio

from fastmcp import FastMCP
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.types import Action, Observation, State
from pydantic import Field


class Add(Action):
    amount: int = Field(ge=0, le=5)


class Total(Observation):
    total: int


class Counter(Environment):
    """Adds three numbers."""

    def reset(self, seed=None, episode_id=None, start=0):
        self.total, self._state = start, State(episode_id=episode_id)
        return Total(total=start, metadata={"seed": seed})

    def step(self, action: Add, timeout_s=None, **kwargs) -> Total:
        self.total += action.amount
        self._state.step_count += 1
        done = self._state.step_count == 3
        return Total(total=self.total, reward=action.amount, done=done, metadata={"a": [1, None]})

    @property
    def state(self) -> State:
        return self._state


class AsyncCounter(Counter):
    SUPPORTS_CONCURRENT_SESSIONS = True

    async def step_async(self, action, timeout_s=None, **kwargs):
        observation = self.step(action)
        observation.metadata = {"loop": id(asyncio.get_running_loop())}
        return observation


class Tools(MCPEnvironment):
    def __init__(self):
        server = FastMCP("tools")

        @server.tool
        def add(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        super().__init__(server)

    def reset(self, seed=None, episode_id=None, **kwargs):
        return Observation()

    def _step_impl(self, action, timeout_s=None, **kwargs):
        return Observation()

    @property
    def state(self):
        return State()
