"""OpenEnv's own clients, validator and base classes."""

import asyncio

import pytest
from fastapi.testclient import TestClient
from openenv.core.env_server.mcp_types import CallToolAction, ListToolsAction
from openenv.core.generic_client import GenericEnvClient
from openenv.core.mcp_client import MCPToolClient
from typer.testing import CliRunner

from processes import served
from trialyard.web import create_app


def test_the_validator_passes(url):
    from openenv.cli.__main__ import app  # slow, so not while tests are collected

    done = CliRunner().invoke(app, ["validate", "--url", url])
    assert done.exit_code == 0, done.output


async def test_generic_clients_play_side_by_side(url):
    async def play(number):
        async with GenericEnvClient(base_url=url) as env:
            first = await env.reset(seed=number, episode_id="e", ticks=2)
            assert first.metadata == {"depth": [1, 2.5, None, {"é": True}]}
            with pytest.raises(RuntimeError, match=r"action\.add"):
                await env.step({"add": "x"})
            assert not (await env.step({"add": number})).done
            last = await env.step({"add": number})
            assert await env.state() == {"episode_id": "e", "step_count": 2}
            return last.observation, last.reward, last.done

    expected = [({"total": 2 * n + 2, "seed": n}, n, True) for n in range(16)]
    assert await asyncio.gather(*map(play, range(16))) == expected


async def test_the_tool_client_plays_a_scenario(url):
    async with MCPToolClient(base_url=url) as env:
        await env.reset(seed=3, ticks=2)
        tools = await env.list_tools()
        assert list(tools[0].input_schema["properties"]) == ["add", "say"]
        assert (await env.step(ListToolsAction())).observation.tools == tools
        with pytest.raises(RuntimeError, match="add"):
            await env.call_tool("act", add="many")
        assert (await env.call_tool("act", add=4))["observation"] == {"total": 5, "seed": 3}
        last = await env.step(CallToolAction(tool_name="act", arguments={"add": 2}))
        assert (last.reward, last.done) == (2, True)


@pytest.mark.process
async def test_the_tool_client_uses_a_hosted_environment_s_own_tools(parlour):
    target = "openenv:parlour_classes:Calculator"
    with served("web", target, "--port", 0, "--no-record", cwd=parlour) as server:
        async with MCPToolClient(base_url=server.url) as env:
            tool, _look = await env.list_tools()
            assert (tool.name, list(tool.input_schema["properties"])) == ("add", ["a", "b"])
            assert await env.call_tool("add", a=1, b=2) == 3
            await env.reset()
            used = await env.step(CallToolAction(tool_name="add", arguments={"a": 2, "b": 2}))
            assert used.observation.result["data"] == 4
            with pytest.raises(RuntimeError, match="no tool"):
                await env.call_tool("divide")


@pytest.fixture
def parrot(make_app):
    return TestClient(make_app("openenv:parlour_classes:Parrot"))


def test_a_hosted_class_gets_its_arguments_and_keeps_its_secrets(parrot):
    assert parrot.post("/reset", json={"task": "impossible"}).status_code == 404
    body = {"task": "hard", "seed": 0, "episode_id": "e", "colour": "red"}
    first = parrot.post("/reset", json=body).json()
    assert first["observation"] == {"text": "hard 0 e", "metadata": {"mood": "bright"}}
    assert first["metadata"]["mood"] == "bright"
    assert first["info"]["ignored_reset_keys"] == ["colour"]
    assert "cracker" not in parrot.get("/state").text


@pytest.mark.process
@pytest.mark.parametrize("isolation", ["thread", "process"])
def test_an_action_s_own_validator_does_not_end_the_episode(make_app, isolation):
    settings = {"environment.isolation": isolation}
    parrot = TestClient(make_app("openenv:parlour_classes:Parrot", settings=settings))
    parrot.post("/reset")
    rude, polite = ({"action": {"text": text}, "request_id": "1"} for text in ("rude", "bye"))
    [problem] = parrot.post("/step", json=rude).json()["detail"]
    assert (problem["loc"][-1], "manners" in problem["msg"]) == ("text", True)
    unsendable = {"action": {"text": "hi", "metadata": {"n": 2**70}}, "request_id": "again"}
    for _ in range(2):
        assert "64 bits" in parrot.post("/step", json=unsendable).json()["detail"][0]["msg"]
    assert parrot.get("/state").json()["step_count"] == 0
    assert parrot.post("/step", json=polite).json()["reward"] == 3


def test_callers_take_turns_at_a_class_with_one_instance(parrot, monkeypatch):
    monkeypatch.setattr("trialyard._web.step.registry._SECONDS_FOR_AN_INSTANCE", 0.05)
    other = TestClient(parrot.app)
    for _ in range(2):
        assert parrot.post("/reset").is_success
    assert other.post("/reset").status_code == 503
    assert parrot.post("/step", json={"text": "bye"}).json()["done"]
    assert other.post("/reset").is_success


def test_a_hosted_class_s_state_is_kept_fresh_for_a_server_that_shows_it(parlour):
    app = create_app("openenv:parlour_classes:Parrot", parlour, record=False, show_state=True)
    with TestClient(app) as http:
        http.post("/reset")
        http.post("/step", json={"text": "hello"})
        assert http.get("/state").json()["heard"] == "hello"
