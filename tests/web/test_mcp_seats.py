"""Agents that take a seat at its MCP address."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import httpx
import pytest

VAULT = Path(__file__).parent / "vault"


class Table:
    """One trial with open seats, as its owner, its agents and its browsers reach it."""

    def __init__(self, http, entry):
        self.http, self.entry, self.path = http, entry, f"/api/trials/{entry['id']}"

    async def send(self, seat, method, query=None, id=1, **params):
        body = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        return await self.http.post(self.entry["mcp"][seat], json=body, params=query)

    async def call(self, seat, tool, query=None, id=1, **arguments):
        reply = await self.send(seat, "tools/call", query, id, name=tool, arguments=arguments)
        result = reply.json()["result"]
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        assert result["isError"] == ("error" in result["structuredContent"])
        return result["structuredContent"]

    async def start_action(self, seat, **arguments):
        """Send an action twice. One is refused, which shows that the other is under way."""
        calls = [
            asyncio.create_task(self.send(seat, "tools/call", name="act", arguments=arguments))
            for _ in range(2)
        ]
        [refused], [waiting] = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        assert "previous one has not returned" in refused.result().text
        return waiting

    async def cancel(self, seat, call):
        await self.send(seat, "notifications/cancelled", requestId=1)
        assert (await call).json()["error"]["code"] == -32800

    async def refused(self, seat):
        diagnostics = (await self.http.get(f"{self.path}/diagnostics")).json()["diagnostics"]
        return diagnostics[seat]["refused_actions"]

    def page(self, seat):
        return self.entry["seats"][seat].replace("/seat/", "/api/seats/")


@pytest.fixture
async def sit(make_app):
    async def start(*seats, app=None, headers=None, **body):
        transport = httpx.ASGITransport(app or make_app())
        http = httpx.AsyncClient(transport=transport, base_url="http://localhost")
        await stack.enter_async_context(http)
        entry = await http.post("/api/trials", json={"open_seats": seats, **body}, headers=headers)
        return Table(http, entry.json())

    async with AsyncExitStack() as stack:
        yield start


async def result_of(call):
    return (await call).json()["result"]["structuredContent"]


async def test_an_action_returns_all_that_the_seat_saw_until_its_next_turn(sit):
    table = await sit("ana", scenario="turns")
    first = await table.call("ana", "look")
    assert (first["status"], first["reward"], first["choices"]) == (
        "must_act",
        None,
        {"add": [1, 2]},
    )
    second = await table.call("ana", "act", add=1)
    assert (second["tick"], second["reward"], second["done"]) == (2, 2, False)
    assert [view["observation"]["total"] for view in second["views"]] == [1]
    assert [each["payload"]["say"] for each in second["messages"]] == ["move 1", "move 2"]
    assert await table.call("ana", "look") == second
    last = await table.call("ana", "act", add=2)
    assert [each["payload"]["say"] for each in last["messages"]] == ["move 3", "move 4"]
    assert (last["reward"], last["return"], last["outcome"]) == (-8, -6, "finished")
    assert (last["done"], last["terminated"], last["truncated"]) == (True, True, False)
    assert "over" in (await table.call("ana", "act", add=1))["error"]


async def test_the_record_tells_an_agent_s_actions_from_a_person_s(sit):
    table = await sit("ana")
    await table.call("ana", "act", add=1)
    await table.http.post(f"{table.page('ana')}/action", json={"tick": 1, "action": {"add": 1}})
    await table.call("ana", "look", wait=True)
    await table.call("ana", "act", add=1)
    history = (await table.http.get(table.path)).json()["history"]
    marks = [tick["action_info"].get("ana") for tick in history[:3]]
    assert marks == [{"via": "mcp"}, None, {"via": "mcp"}]


async def test_look_does_not_wait_out_another_seat_s_turn(sit):
    table = await sit("ana", "bo", scenario="turns")
    seen = await table.call("bo", "look")
    assert (seen["status"], seen["tick"], "choices" in seen) == ("waiting", 0, False)
    assert "wait" in (await table.call("bo", "look", at="ana"))["error"]


async def test_reward_before_the_first_action_is_paid_with_it(sit):
    table = await sit("ana", config={"welcome": 5})
    await table.call("ana", "look", wait=True)
    assert [(await table.call("ana", "act", add=1))["reward"] for _ in range(3)] == [6, 1, 1]


async def test_an_action_waits_for_its_turn(sit):
    table = await sit("ana", "bo", scenario="turns")
    early = await table.start_action("bo", add=2)
    assert (await table.call("ana", "act", add=1))["tick"] == 2
    assert not early.done()
    ana = asyncio.create_task(table.call("ana", "act", add=1))
    assert (await result_of(early))["tick"] == 3
    assert (await table.call("bo", "act", add=1))["done"] and (await ana)["done"]
    history = (await table.http.get(table.path)).json()["history"]
    assert history[1]["actions"]["bo"]["add"] == 2


async def test_an_early_action_is_checked_at_once_and_against_its_turn_s_choices(sit):
    table = await sit("ana", "bo", scenario="turns")
    assert "add" in (await table.call("bo", "act", add="many"))["error"]
    early = await table.start_action("bo", add=7)
    ana = await table.start_action("ana", add=1)
    refused = await result_of(early)
    assert "must be one of 1, 2" in refused["error"] and refused["status"] == "must_act"
    assert await table.refused("bo") == 2
    await table.cancel("ana", ana)


async def test_a_call_that_has_waited_long_says_whether_it_played(sit):
    table, brief = await sit("ana", "bo", scenario="turns"), {"wait": 0.01}
    await table.call("ana", "look", wait=True)
    assert "not played" in (await table.call("bo", "act", brief, add=1))["error"]
    played = await table.call("ana", "act", brief, add=1)
    assert (played["status"], "error" in played, "look" in played["note"]) == (
        "waiting",
        False,
        True,
    )
    await table.call("bo", "look", wait=True)
    await table.call("bo", "act", brief, add=1)
    turn = await table.call("ana", "look", wait=True)
    assert (turn["tick"], turn["reward"], len(turn["messages"])) == (2, 2, 2)
    bad = await table.send("ana", "tools/call", {"wait": "long"}, name="look")
    assert "seconds" in bad.json()["error"]["message"]


async def test_a_cancelled_action_that_still_waited_is_never_played(sit):
    table = await sit("ana", "bo", scenario="turns")
    await table.cancel("bo", await table.start_action("bo", add=2))
    ana = await table.start_action("ana", add=1)
    assert (await table.call("bo", "look", wait=True))["tick"] == 1
    await table.cancel("ana", ana)


async def test_a_second_try_at_a_cancelled_action_does_not_play_it_twice(sit):
    table = await sit("ana", "bo")
    await table.call("ana", "look", wait=True)
    await table.cancel("ana", await table.start_action("ana", add=2))
    await table.call("bo", "act", add=1)
    again = await table.call("ana", "act", add=2)
    assert "not played again" in again["error"]
    assert (again["tick"], again["reward"], again["status"]) == (1, 2, "must_act")


async def test_a_lost_connection_withdraws_an_action(url):
    async with httpx.AsyncClient(base_url=url) as http:
        body = {"scenario": "turns", "open_seats": ["ana", "bo"]}
        table = Table(http, (await http.post("/api/trials", json=body)).json())
        early = await table.start_action("bo", add=2)
        early.cancel()
        with suppress(asyncio.CancelledError):
            await early
        while "previous" in (await table.call("bo", "act", add="many"))["error"]:
            pass
        await table.call("ana", "act", {"wait": 0.01}, add=1)
        assert (await table.call("bo", "look", wait=True))["tick"] == 1
        await http.delete(table.path)


async def test_an_answer_to_a_tick_that_has_closed_is_not_played_on_another(sit):
    table = await sit("ana", config={"ticks": 10**6})
    await table.call("ana", "look", wait=True)
    await table.http.patch(table.path, json={"tick_interval": 0.01})
    await table.http.get(f"{table.path}/ticks?from=2&wait=30")
    late = await table.call("ana", "act", add=5)
    assert (late["late"], late["return"], late["missed"][:2]) == (True, 0, [0, 1])
    assert late["views"][0]["tick"] == 1
    assert await table.refused("ana") == 0


async def test_a_browser_and_an_agent_share_a_link(sit):
    table = await sit("ana")
    await table.call("ana", "look", wait=True)
    page = table.page("ana")
    for action, status in (({"add": "many"}, 422), ({"add": 4}, 200)):
        reply = await table.http.post(f"{page}/action", json={"tick": 0, "action": action})
        assert reply.status_code == status
    overtaken = await table.call("ana", "act", add=1)
    assert (overtaken["late"], overtaken["tick"], overtaken["return"]) == (True, 1, 4)
    await table.call("ana", "act", add=2)
    log = (await table.http.get(page)).json()["log"]
    assert [each["action"]["add"] for each in log if each["kind"] == "action"] == [4, 2]
    assert await table.refused("ana") == 1


async def test_a_dismissed_seat_is_done_while_the_others_play_on(sit):
    table = await sit("ana", "bo", scenario="knockout")
    ana = await table.start_action("ana")
    assert not (await table.call("bo", "act"))["done"]
    out = await result_of(ana)
    assert (out["done"], out["return"], out["observation"]["total"]) == (True, -1, -1)


async def test_a_waiting_action_hears_that_the_trial_was_stopped(sit):
    table = await sit("ana", "bo", scenario="turns")
    early = await table.start_action("bo", add=1)
    await table.http.delete(table.path)
    ended = await result_of(early)
    assert (ended["outcome"], ended["truncated"], ended["late"]) == ("stopped", True, True)


async def test_each_kind_of_action_is_a_tool_and_none_resets(sit):
    table = await sit("cy", scenario="cards")
    tools = (await table.send("cy", "tools/list")).json()["result"]["tools"]
    assert [tool["name"] for tool in tools] == ["look", "play", "plant"]
    assert all(tool["description"] for tool in tools)
    assert (await table.call("cy", "plant", label="elm"))["observation"]["label"] == "elm"
    for method, params in (("tools/call", {"name": "reset"}), ("openenv/session/create", {})):
        assert "error" in (await table.send("cy", method, **params)).json()


async def test_an_agent_learns_nothing_that_is_hidden_from_its_seat(sit, make_app):
    app, config = make_app(project=VAULT), {"crash": True}
    table = await sit("ana", app=app, seed=987654321, tick_interval="manual", config=config)
    signals = [{"text": "for-ana", "to": ["ana"]}, {"text": "whisper", "to": ["rival"]}]
    await table.http.post(f"{table.path}/tick", json={"signals": signals})
    replies = [await table.send("ana", method) for method in ("initialize", "tools/list")]
    calls = [("look", {}), ("act", {"value": 9}), ("act", {"value": 1}), ("act", {}), ("state", {})]
    for name, arguments in calls:
        replies.append(await table.send("ana", "tools/call", name=name, arguments=arguments))
    told = "".join(f"{reply.headers}{reply.text}" for reply in replies)
    assert all(own in told for own in ("key-of-ana", "for-ana", "not a legal move", "failed"))
    for hidden in (table.entry["id"], "987654321", "rival", "whisper", "combination", ".py"):
        assert hidden not in told


async def test_the_address_is_guarded_as_the_link_is(sit, make_app, monkeypatch):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    table = await sit("ana", "bo")
    ana, bo = table.entry["mcp"].values()
    assert ana == f"{table.entry['seats']['ana']}/mcp"
    session = (await table.send("ana", "initialize")).headers["mcp-session-id"]
    for address, headers, status in (
        (ana, {"origin": "http://elsewhere.example"}, 403),
        (ana, {"host": "elsewhere.example"}, 403),
        ("/seat/guess/mcp", {}, 404),
        (bo, {"mcp-session-id": session}, 404),
        ("/mcp", {"mcp-session-id": session}, 404),
    ):
        assert (await table.http.post(address, json=ping, headers=headers)).status_code == status
    monkeypatch.setenv("TRIALYARD_TOKEN", "owners-secret")
    table = await sit("ana", headers={"authorization": "Bearer owners-secret"})
    assert (await table.call("ana", "act", add=2))["reward"] == 2
    assert (await table.http.post("/mcp", json=ping)).status_code == 401


async def test_a_hosted_game_gives_its_mask_as_choices(sit, make_app):
    table = await sit("player_1", app=make_app("pettingzoo:classic/tictactoe-v3"), seed=1)
    seen = await table.call("player_1", "look", wait=True)
    while not seen["done"]:
        seen = await table.call("player_1", "act", value=seen["choices"]["value"][0])
    assert seen["outcome"] == "finished"


async def test_a_move_that_a_remote_environment_refuses_does_not_fail_the_trial(sit, make_app, url):
    app = make_app(f"openenv:{url}")
    table = await sit("agent", app=app, config={"task": "turns"})
    assert "not played" in (await table.call("agent", "act", add=7))["error"]
    assert await table.refused("agent") == 1
    assert (await table.call("agent", "act", add=1))["reward"] == 2
    assert (await table.call("agent", "act", add=2))["outcome"] == "finished"
