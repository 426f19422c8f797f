"""The official MCP client, in its versions 1 and 2, against real servers."""

import json
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client

from processes import ROOT, served, started

pytestmark = pytest.mark.process

PYTHON_WITH_VERSION_2 = ROOT / ".venv-mcp2/bin/python"


@asynccontextmanager
async def connected(address):
    async with (
        streamable_http_client(address) as (read, write, _),
        ClientSession(read, write) as client,
    ):
        await client.initialize()
        yield client


def open_seat(url, seat, **body):
    entry = httpx.post(f"{url}/api/trials", json={"open_seats": [seat], **body}).json()
    return url + entry["mcp"][seat]


async def test_version_1_plays_a_seat_against_a_script(parlour):
    with started("run", "turns", "--actor", "bo=human", "--web", "--no-record", cwd=parlour) as run:
        link, address = (re.search(r"http://\S+", run.stdout.readline())[0] for _ in range(2))
        assert address == f"{link}/mcp"
        async with connected(address) as client:
            await client.send_ping()
            assert [tool.name for tool in (await client.list_tools()).tools] == ["look", "act"]
            seen = (await client.call_tool("look", {"wait": True})).structuredContent
            assert (await client.call_tool("act", {"add": 7})).isError
            with pytest.raises(McpError, match="no tool"):
                await client.call_tool("reset")
            while not seen["done"]:
                move = {"add": seen["choices"]["add"][-1]}
                seen = (await client.call_tool("act", move)).structuredContent
        assert (seen["outcome"], seen["return"]) == ("finished", 4)
        assert run.wait() == 0


async def test_version_1_plays_episodes_of_the_step_api(url):
    async with connected(f"{url}/mcp") as client:
        await client.call_tool("reset", {"task": "turns"})
        results = [await client.call_tool("act", {"add": add}) for add in (7, 1, 2, 1)]
        assert [result.isError for result in results] == [True, False, False, True]
        assert results[2].structuredContent["done"]


async def test_a_hosted_environment_s_own_tools_are_offered(parlour):
    target = "openenv:parlour_classes:Calculator"
    with served("web", target, "--port", 0, "--no-record", cwd=parlour) as server:
        async with connected(f"{server.url}/mcp") as client:
            assert (await client.call_tool("add", {"a": 1, "b": 2})).structuredContent == {
                "result": 3
            }
            assert (await client.call_tool("add", {"a": "one"})).isError
        [seat] = httpx.get(f"{server.url}/info").json()["seats"]
        async with connected(open_seat(server.url, seat)) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["look", "add", "act_look"]
            used = await client.call_tool("add", {"a": 1, "b": 2})
            assert used.structuredContent["observation"]["result"]["data"] == 3
            assert (await client.call_tool("add", {"a": "one"})).isError
            used = await client.call_tool("act_look")
            assert used.structuredContent["observation"]["result"]["data"] == "A display."


def test_version_2_plays_seats_and_episodes(parlour):
    assert PYTHON_WITH_VERSION_2.exists(), "Run `make mcp2` first."
    with served("web", "turns", "--port", 0, "--no-record", cwd=parlour) as server:
        games = [[open_seat(server.url, "bo"), mode] for mode in ("auto", "legacy")]
        games.append([f"{server.url}/mcp", "auto"])
        player = Path(__file__).with_name("mcp2_player.py")
        told = subprocess.check_output([PYTHON_WITH_VERSION_2, "-I", player, json.dumps(games)])
    played = {"errors": [True, False, False], "outcome": "finished"}
    assert json.loads(told) == [
        {"version": "2026-07-28", "tools": ["look", "act"], **played},
        {"version": "2025-11-25", "tools": ["look", "act"], **played},
        {"version": "2025-11-25", "tools": ["act", "reset"], **played},
    ]
