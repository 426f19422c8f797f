import asyncio
import json
from contextlib import suppress

import httpx
import pytest
from fastapi.testclient import TestClient
from websockets import ConnectionClosed
from websockets.asyncio.client import connect as connect_async
from websockets.sync.client import connect

from trialyard._base.settings import Settings
from trialyard._run.options import TrialOptions
from trialyard._run.runner import Runner
from trialyard._web.server import WebServer
from trialyard._web.step.catalog import web_catalog


def ask(socket, kind, data=None, **more):
    socket.send_json({"type": kind, **({} if data is None else {"data": data}), **more})
    return socket.receive_json()["data"]


@pytest.fixture
def socket(http):
    with http.websocket_connect("/ws") as socket:
        yield socket


def test_a_step_needs_an_episode_under_way(socket):
    assert ask(socket, "state") == {"episode_id": None, "step_count": 0}
    assert ask(socket, "step", {})["reason"] == "out_of_order"
    ask(socket, "reset", {"ticks": 1})
    assert ask(socket, "step", {})["done"]
    assert ask(socket, "step", {})["code"] == "EXECUTION_ERROR"


def test_a_bad_frame_gets_an_error_and_the_episode_goes_on(socket):
    ask(socket, "reset")
    for frame, code in [
        ("{", "INVALID_JSON"),
        (b"{}", "INVALID_JSON"),
        ("[]", "VALIDATION_ERROR"),
        ('{"type": "stpe"}', "UNKNOWN_TYPE"),
        ('{"type": "step"}', "VALIDATION_ERROR"),
        ('{"type": "reset", "data": 1}', "VALIDATION_ERROR"),
        ('{"type": "step", "data": {"say": "\\ud800"}}', "VALIDATION_ERROR"),
    ]:
        (socket.send_bytes if isinstance(frame, bytes) else socket.send_text)(frame)
        assert socket.receive_json()["data"]["code"] == code
    refused = ask(socket, "step", {"add": "x"})
    assert refused["errors"][0]["loc"] == ["add"]
    assert "action.add" in refused["message"]
    assert ask(socket, "step", {"add": 4})["observation"]["total"] == 5


def test_a_retried_step_is_applied_once(socket):
    ask(socket, "reset")
    first = ask(socket, "step", {"add": 1}, request_id="a")
    assert ask(socket, "step", {"add": 1, "request_id": "a"}) == first
    assert ask(socket, "state")["step_count"] == 1


def test_a_failure_is_an_error_and_the_next_reset_works(socket):
    ask(socket, "reset")
    failed = ask(socket, "step", {"say": "crash"})
    assert (failed["code"], failed["participant"]) == ("EXECUTION_ERROR", "env")
    assert not ask(socket, "reset")["done"]


def test_a_full_server_says_so_and_a_close_frees_the_place(make_app, recorded):
    http = TestClient(make_app(max_episodes=1))
    with http.websocket_connect("/ws") as first:
        ask(first, "reset")
        with http.websocket_connect("/ws") as second:
            full = ask(second, "reset")
            assert second.receive()["code"] == 1000
        assert (full["code"], full["max_sessions"]) == ("CAPACITY_REACHED", 1)
        first.send_json({"type": "close"})
        assert first.receive()["code"] == 1000
    assert [trial.outcome for trial in recorded()] == ["stopped"]
    assert http.post("/reset").is_success


def test_replies_keep_their_order_and_a_caller_who_leaves_mid_step_is_reclaimed(url, eventually):
    def episodes():
        return httpx.get(f"{url}/info", verify=False).json()["episodes"]

    with connect(url.replace("http", "ws") + "/ws") as socket:
        moves = [{"add": 1, "say": "dawdle"}, {"add": 2}, {"say": "hang"}]
        for frame in [{"type": "reset"}, *({"type": "step", "data": move} for move in moves)]:
            socket.send(json.dumps(frame))
        assert [json.loads(socket.recv())["data"]["reward"] for _ in range(3)] == [None, 1, 2]
        held = episodes()
    eventually(lambda: episodes() < held)


def test_frames_that_come_during_a_slow_step_wait_their_turn(socket):
    ask(socket, "reset", {"ticks": 50})
    moves = [{"add": add, "say": "dawdle" * (add < 3)} for add in range(40)]
    for move in moves:
        socket.send_json({"type": "step", "data": move})
    assert [socket.receive_json()["data"]["reward"] for _ in moves] == [*range(40)]


def test_a_real_socket_is_read_again_after_frames_have_piled_up(url):
    with connect(url.replace("http", "ws") + "/ws") as socket:
        socket.send(json.dumps({"type": "reset", "data": {"ticks": 100}}))
        socket.recv()
        for count in (40, 1, 2, 1):
            for add in range(count):
                move = {"add": add, "say": "dawdle" * (add == 30)}
                socket.send(json.dumps({"type": "step", "data": move}))
            rewards = [json.loads(socket.recv())["data"]["reward"] for _ in range(count)]
            assert rewards == [*range(count)]


async def test_a_caller_who_stops_reading_loses_its_episode(parlour, monkeypatch):
    """Its replies fill every buffer, so a close that waited to send them would never end."""
    monkeypatch.setattr("trialyard._web.server._SECONDS_BETWEEN_PINGS", 1)
    echoed = {"jsonrpc": "2.0", "id": "x" * 2**20, "method": "ping"}
    async with Runner(Settings(), parlour, record=False) as runner:
        catalog = web_catalog(runner, TrialOptions(), None)
        server = WebServer(runner, catalog, runner.settings, idle_timeout=1)
        registry = server.api.registry
        await server.start(0)
        runner.on_close.push_async_callback(server.stop)
        socket = await connect_async(server.url.replace("http", "ws") + "/ws", ping_interval=None)
        await socket.send(json.dumps({"type": "state"}))
        await socket.recv()
        [handle] = registry.handles.values()
        socket.transport.pause_reading()
        with suppress(ConnectionClosed):
            while True:
                await socket.send(json.dumps({"type": "mcp", "data": echoed}))
                await asyncio.sleep(0)
        await handle.released


def rpc(http, method, headers=None, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return http.post("/mcp", json=body, headers=headers)


def test_an_mcp_client_gets_a_tool_for_each_kind_of_action(make_app):
    http = TestClient(make_app("cards"))
    session = {"mcp-session-id": rpc(http, "initialize").headers["mcp-session-id"]}
    assert rpc(http, "notifications/initialized", session).status_code == 202
    tools = rpc(http, "tools/list", session).json()["result"]["tools"]
    assert [tool["name"] for tool in tools] == ["play", "plant", "reset"]
    planted = rpc(http, "tools/call", session, name="plant", arguments={"label": "elm"}).json()
    assert planted["result"]["structuredContent"]["observation"]["label"] == "elm"
    refused = rpc(http, "tools/call", session, name="play", arguments={"suit": "SPADES"}).json()
    assert refused["result"]["isError"] and "HEARTS" in refused["result"]["content"][0]["text"]
    assert http.delete("/mcp", headers=session).is_success
    assert rpc(http, "tools/list", session).status_code == 404


def test_mcp_errors_have_their_codes(make_app):
    http = TestClient(make_app(max_episodes=1))
    assert (
        rpc(http, "tools/call", name="act", arguments={"add": 2}).json()["result"]["data"]["reward"]
        == 2
    )
    assert "result" in rpc(http, "openenv/session/create").json()
    replies = [
        http.post("/mcp", content="{"),
        http.post("/mcp", json={}),
        rpc(http, "dance"),
        rpc(http, "openenv/session/create"),
    ]
    assert {reply.status_code for reply in replies} == {200}
    assert [reply.json()["error"]["code"] for reply in replies] == [-32700, -32600, -32601, -32000]


def test_a_session_outlives_its_socket(http):
    session = rpc(http, "openenv/session/create").json()["result"]["session_id"]
    with http.websocket_connect(f"/ws?session_id={session}") as first:
        ask(first, "reset", {"seed": 7})
        with http.websocket_connect(f"/ws?session_id={session}") as second:
            assert ask(second, "state")["code"] == "SESSION_ERROR"
    with http.websocket_connect(f"/ws?session_id={session}") as again:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "act"}}
        assert ask(again, "mcp", call)["result"]["data"]["observation"]["seed"] == 7
