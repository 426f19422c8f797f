"""MCP's Streamable HTTP transport, which the step API and seats share."""

import pytest
from fastapi.testclient import TestClient

VERSION = "mcp-protocol-version"
STATELESS = "2026-07-28"
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


@pytest.fixture
def seat(http):
    return http.post("/api/trials", json={"open_seats": ["ana"]}).json()["mcp"]["ana"]


@pytest.fixture(params=["step API", "seat"])
def address(request):
    return request.getfixturevalue("seat") if request.param == "seat" else "/mcp"


@pytest.fixture
def session(http, address):
    opened = http.post(address, json=request("initialize", protocolVersion="2025-06-18"))
    return {"mcp-session-id": opened.headers["mcp-session-id"], VERSION: "2025-06-18"}


def test_a_known_version_is_agreed_and_any_other_gets_the_newest(http, address):
    def agreed(asked):
        reply = http.post(address, json=request("initialize", protocolVersion=asked))
        return reply.json()["result"]["protocolVersion"]

    known = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
    assert [*map(agreed, known)] == known
    assert {agreed(asked) for asked in ("1999-01-01", STATELESS, None, [])} == {"2025-11-25"}


def test_an_unknown_version_in_the_header_is_a_bad_request(http, address, session):
    headers = {**session, VERSION: "1999-01-01"}
    reply = http.post(address, json=request("ping"), headers=headers)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, -32022)
    assert "2025-11-25" in reply.json()["error"]["data"]["supported"]
    assert http.delete(address, headers=headers).status_code == 400
    assert http.post(address, json=request("ping"), headers=session).json()["result"] == {}


def test_a_closed_session_is_not_found(http, address, session):
    assert http.delete(address).status_code == 400
    assert http.delete(address, headers=session).status_code == 200
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    replies = [
        *(
            http.post(address, json=each, headers=session)
            for each in (request("ping"), notification)
        ),
        http.get(address, headers=session),
        http.delete(address, headers=session),
    ]
    assert [reply.status_code for reply in replies] == [404] * 4
    assert http.post(address, json=request("initialize"), headers=session).status_code == 200


def test_an_idle_session_of_the_step_api_expires(make_app, eventually):
    http = TestClient(make_app(idle_timeout=0.01))
    session = http.post("/mcp", json=request("initialize")).headers["mcp-session-id"]
    eventually(lambda: http.get("/info").json()["episodes"] == 0)
    listing = http.post("/mcp", json=request("tools/list"), headers={"mcp-session-id": session})
    assert listing.status_code == 404
    # OpenEnv's client reads its errors from a 200.
    listing = http.post("/mcp", json=request("tools/list", session_id=session))
    assert (listing.status_code, listing.json()["error"]["code"]) == (200, -32602)


def test_there_is_no_stream_to_get(http, address, session):
    reply = http.get(address, headers=session)
    assert (reply.status_code, reply.headers["allow"]) == (405, "POST, DELETE")


def test_notifications_and_responses_get_no_answer_and_play_nothing(http, address, session):
    act = request("tools/call", name="act", arguments={"add": 2})
    for message in (
        {"method": "notifications/initialized"},
        {"method": "notifications/cancelled", "params": {"requestId": 7}},
        {"method": "tools/call", "params": act["params"]},
        {"id": 3, "result": {}},
    ):
        reply = http.post(address, json={"jsonrpc": "2.0", **message}, headers=session)
        assert (reply.status_code, reply.content) == (202, b"")
    played = http.post(address, json=act, headers=session).json()["result"]
    assert played["structuredContent"]["observation"]["total"] == 3


@pytest.mark.parametrize(
    ("message", "status", "code"),
    [
        ({}, 400, -32600),
        ([request("ping")], 400, -32600),
        (request("ping", id=None), 400, -32600),
        (request("resources/list"), 200, -32601),
        (request("tools/call"), 200, -32602),
        (request("tools/call", name="dance"), 200, -32602),
        (request("tools/call", name="act", arguments=[]), 200, -32602),
    ],
)
def test_a_mistake_in_the_protocol_is_an_error(http, address, session, message, status, code):
    reply = http.post(address, json=message, headers=session)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)


def test_the_version_that_has_batches_gets_them(http, address):
    batch = [request("ping", "a"), {"jsonrpc": "2.0", "method": "notifications/initialized"}, 5]
    replies = http.post(address, json=batch, headers={VERSION: "2025-03-26"}).json()
    assert [(each["id"], "result" in each) for each in replies] == [("a", True), (None, False)]


def test_a_refused_action_is_a_result_and_is_counted(http, address, session):
    def act(**arguments):
        call = request("tools/call", name="act", arguments=arguments)
        return http.post(address, json=call, headers=session).json()["result"]

    refused = act(add="many")
    assert refused["isError"] and "add" in refused["content"][0]["text"]
    assert act(subtract=1)["isError"]
    played = act(add=2)
    assert (played["isError"], played["structuredContent"]["reward"]) == (False, 2)
    [trial] = http.get("/api/trials").json()["trials"]
    diagnostics = http.get(f"/api/trials/{trial['id']}/diagnostics").json()["diagnostics"]
    assert [each["refused_actions"] for each in diagnostics.values()] == [2, 0, 0]
    assert "subtract" in diagnostics["ana"]["last_error"]


def test_refused_steps_are_counted_for_their_seat(http):
    trial = http.post("/reset", json={"seats": ["ana", "bo"]}).json()["trial_id"]
    for action in ({"ana": {}, "bo": {"add": "many"}}, {"ana": {}}):
        assert http.post("/step", json={"action": action}).status_code == 422
    diagnostics = http.get(f"/api/trials/{trial}/diagnostics").json()["diagnostics"]
    assert [each["refused_actions"] for each in diagnostics.values()] == [0, 2, 0]


def test_a_seat_needs_no_session_in_the_stateless_revision(http, seat):
    def ask(method, headers=(), meta=ENVELOPE, **params):
        headers = {VERSION: STATELESS, "mcp-method": method, **dict(headers)}
        reply = http.post(seat, json=request(method, _meta=meta, **params), headers=headers)
        return reply.status_code, reply.json().get("result") or reply.json()["error"]["code"]

    assert ask("server/discover")[1]["supportedVersions"][0] == STATELESS
    assert ask("tools/call", {"mcp-name": "look"}, name="look")[1]["resultType"] == "complete"
    assert ask("tools/call", {"mcp-name": "look"}, name="act") == (400, -32020)
    assert ask("tools/list", {"mcp-method": "ping"}) == (400, -32020)
    assert ask("tools/list", meta={}) == (400, -32602)
    assert ask("resources/list") == (404, -32601)


def test_the_step_api_sends_a_stateless_client_to_the_handshake(http):
    discover = request("server/discover", _meta=ENVELOPE)
    error = http.post("/mcp", json=discover, headers={VERSION: STATELESS}).json()["error"]
    assert (error["code"], error["data"]["supported"][0]) == (-32022, "2025-11-25")
