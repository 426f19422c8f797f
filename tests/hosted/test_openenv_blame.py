"""Whose fault a validation error from the stock OpenEnv server is."""

import socket
import threading

import pytest
import uvicorn
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.types import Action, Observation, State
from pydantic import BaseModel, Field, field_validator
from pydantic_core import PydanticCustomError

import trialyard
from trialyard.adapters import as_gymnasium


class Cell(BaseModel):
    """A model inside an observation."""

    amount: int


class Bid(Action):
    """An action with a rule that its schema cannot state."""

    amount: int = Field(default=0, le=9)
    bug: str = ""

    @field_validator("amount")
    @classmethod
    def is_lucky(cls, amount):
        if amount == 4:
            raise PydanticCustomError("unlucky", "4 is unlucky")
        return amount


class Pot(Observation):
    """An observation that repeats a field of the action."""

    amount: int = Field(le=5)


class Auction(Environment):
    """An environment with the bug that each action asks for."""

    state = State()

    def reset(self, seed=None, episode_id=None, start=0):
        return Pot(amount=start)

    def step(self, action, timeout_s=None, **kwargs):
        if action.bug == "type":
            return Pot(amount="many")
        if action.bug == "extra":
            return Pot(amount=1, bug=action.bug)
        if action.bug == "nested":
            Cell(amount=None)
        return Pot(amount=action.amount, done=True) if action.amount else Pot()


@pytest.fixture
def auction():
    app = create_fastapi_app(Auction, Bid, Pot)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"openenv:http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def run(adapter, action=None, **options):
    actors = {"agent": trialyard.policy(lambda observation: action)}
    return trialyard.run(adapter, actors=actors, record=False, **options)


@pytest.mark.parametrize(
    "action", [{"bug": "type"}, {"bug": "extra"}, {"bug": "nested"}, {"amount": 7}, {}]
)
def test_a_bad_observation_is_the_servers_fault(auction, action):
    [result] = run(auction, action)
    assert "failed to step: one of its own models" in result.error.message
    assert "agent" not in result.error.message


def test_a_bad_first_observation_is_named(auction):
    [result] = run(auction, settings={"environment.config.start": 6})
    assert "is invalid: amount: Input should be less than" in result.error.message


@pytest.mark.parametrize("action", [{"amount": 4}, {"amount": 10}, {"amount": "x"}, {"other": 1}])
def test_a_bad_action_is_the_actors_fault(auction, action):
    [result] = run(auction, action)
    assert result.error.message.startswith('Action refused: "agent" sent a bad action')


def test_a_caller_goes_on_after_its_own_mistake_only(auction):
    with as_gymnasium(auction, record=False) as env:
        env.reset(seed=0)
        with pytest.raises(trialyard.UsageError, match="unlucky"):
            env.step({"amount": 4})
        with pytest.raises(trialyard.TrialyardError, match="its own models"):
            env.step({"amount": 7})
