"""Environments as they are written for OpenEnv."""

# ruff: noqa: E402
import sys

sys.modules["gradio"] = None  # slow to import, and OpenEnv does without it

from fastmcp import FastMCP
from openenv.core.env_server import Action, Environment, Observation, State
from openenv.core.env_server.mcp_environment import MCPEnvironment
from pydantic import field_validator


class Word(Action):
    text: str

    @field_validator("text")
    @classmethod
    def is_polite(cls, text):
        if text == "rude":
            raise ValueError("mind your manners")
        return text


class Heard(Observation):
    text: str = ""


class Parrot(Environment):
    """It allows one instance at a time, as is OpenEnv's default."""

    def reset(self, seed=None, episode_id=None, task_id="plain") -> Heard:
        self._heard = ""
        if task_id == "impossible":
            raise ValueError("no such task")
        return Heard(text=f"{task_id} {seed} {episode_id}", metadata={"mood": "bright"})

    def step(self, action: Word) -> Heard:
        self._heard = action.text
        return Heard(text=action.text, reward=len(action.text), done=action.text == "bye")

    @property
    def state(self):
        return State(secret="cracker", heard=self._heard)


class Calculator(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        tools = FastMCP("calculator")

        @tools.tool
        def add(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        @tools.tool
        def look() -> str:
            """Look at the calculator."""
            return "A display."

        super().__init__(tools)

    def reset(self, seed=None, episode_id=None, **options):
        return Observation()

    def _step_impl(self, action, timeout_s=None, **options):
        return Observation()

    @property
    def state(self):
        return State()
