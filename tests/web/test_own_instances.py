"""Each caller of the step API has an OpenEnv instance of its own."""

import importlib
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from fastapi.testclient import TestClient
from openenv.core.env_server import create_fastapi_app
from openenv.core.generic_client import GenericEnvClient

from processes import served
from trialyard.web import Client
from waiting import DEADLINE

DIARY, ONLY_DIARY = "openenv:diaries:Diary", "openenv:diaries:OnlyDiary"


@pytest.fixture(autouse=True)
def diaries(parlour, monkeypatch):
    monkeypatch.syspath_prepend(parlour)
    module = importlib.import_module("diaries")
    module.GO_ON.clear()
    # An earlier test's diary may still be open, or close late. It stays in that test's list.
    module.OPEN = []
    yield module
    module.GO_ON.set()


@pytest.fixture
def listen(eventually):
    """Serve an app on a free port, and return its URL."""

    @contextmanager
    def running(app):
        server = uvicorn.Server(
            uvicorn.Config(app, port=0, log_config=None, ws="websockets-sansio")
        )
        thread = threading.Thread(target=server.run)
        thread.start()
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        server.should_exit = True
        thread.join()

    with ExitStack() as stack:
        yield lambda app: stack.enter_context(running(app))


@pytest.fixture
def stock(diaries, listen):
    def start(room):
        models = diaries.Entry, diaries.Pages
        return listen(create_fastapi_app(diaries.Diary, *models, max_concurrent_envs=room))

    return start


def ask(socket, kind, **data):
    socket.send_json({"type": kind, "data": data})
    return socket.receive_json()["data"]


def pages(socket, **data):
    return ask(socket, "reset", **data)["observation"]["pages"]


def http_pages(http, **data):
    return http.post("/reset", json=data).json()["observation"]["pages"]


@pytest.mark.parametrize(
    "host", ["stock", "thread", "url", pytest.param("process", marks=pytest.mark.process)]
)
def test_a_socket_keeps_one_instance_as_on_the_stock_server(
    host, stock, listen, make_app, diaries, eventually
):
    if host == "stock":
        url = stock(4)
    elif host == "url":
        url = listen(make_app(f"openenv:{stock(4)}"))
    else:
        url = listen(make_app(DIARY, isolation=host))

    def connect():
        return GenericEnvClient(base_url=url).sync()

    with connect() as ana, connect() as bo:
        ana.reset(note="a"), bo.reset(note="b")
        assert ana.step({"text": "end"}).done and not bo.step({}).done
        assert bo.reset(note="b2").observation["pages"] == ["b", "b2"]
        assert ana.reset().observation["pages"] == ["a"]
        with pytest.raises(RuntimeError, match="ink"):
            ana.step({"text": "raise"})
        with pytest.raises(RuntimeError, match="No such note"):
            ana.reset(note="bad")
        again = ana.reset()
        assert again.observation["pages"] == ["a"] and not again.metadata
    with connect() as third:
        assert third.reset().observation["pages"] == []
    eventually(lambda: not diaries.OPEN)


def test_a_stuck_instance_is_replaced_and_the_caller_is_told(make_app, diaries):
    app = make_app(DIARY, settings={"environment.response_timeout": DEADLINE})
    with TestClient(app) as http, http.websocket_connect("/ws") as socket:
        pages(socket, note="a")
        assert "code" in ask(socket, "step", text="hang")
        reply = ask(socket, "reset", note="b")
        assert (reply["observation"]["pages"], reply["info"]) == (
            ["b"],
            {"instance_replaced": True},
        )
        assert ask(socket, "reset")["info"] == {}
        diaries.GO_ON.set()


@pytest.mark.process
def test_a_dead_process_is_replaced_and_the_caller_is_told(make_app):
    with (
        TestClient(make_app(DIARY, isolation="process")) as http,
        http.websocket_connect("/ws") as socket,
    ):
        pages(socket, note="a")
        assert "status 3" in ask(socket, "step", text="exit")["message"]
        assert ask(socket, "reset")["metadata"] == {"instance_replaced": True}


def test_a_socket_holds_the_only_instance_between_its_episodes(make_app, monkeypatch):
    monkeypatch.setattr("trialyard._web.step.registry._SECONDS_FOR_AN_INSTANCE", 0.05)
    with TestClient(make_app(ONLY_DIARY)) as http, http.websocket_connect("/ws") as second:
        with http.websocket_connect("/ws") as first:
            pages(first, note="a")
            assert ask(first, "step", text="end")["done"]
            assert ask(second, "reset")["code"] == "CAPACITY_REACHED"
            assert http.post("/reset").status_code == 503
            assert pages(first) == ["a"]
            monkeypatch.undo()
            second.send_json({"type": "reset"})
        assert second.receive_json()["data"]["observation"]["pages"] == []


def test_a_full_remote_server_evicts_http_callers_but_no_socket(stock, make_app):
    with TestClient(make_app(f"openenv:{stock(1)}")) as http:
        assert http_pages(http, note="h") == ["h"]
        assert http.post("/step", json={"text": "end"}).json()["done"]
        with http.websocket_connect("/ws") as first, http.websocket_connect("/ws") as second:
            assert pages(first, note="a") == ["a"]
            assert ask(first, "step", text="end")["done"]
            assert ask(second, "reset")["code"] == "CAPACITY_REACHED"
            assert pages(first) == ["a"]


def test_an_mcp_session_keeps_its_instance_and_a_bare_call_gets_a_new_one(
    make_app, diaries, eventually
):
    def rpc(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return http.post("/mcp", json=request).json()["result"]

    def reset(note, **session):
        result = rpc("tools/call", name="reset", arguments={"note": note}, **session)
        return result["data"]["observation"]["pages"]

    with TestClient(make_app(DIARY)) as http:
        session = rpc("openenv/session/create")
        assert [reset("a", **session), reset("x"), reset("y")] == [["a"], ["x"], ["y"]]
        with http.websocket_connect(f"/ws?session_id={session['session_id']}") as socket:
            assert pages(socket, note="b") == ["a", "b"]
        assert reset("c", **session) == ["a", "b", "c"]
        rpc("openenv/session/close", **session)
        eventually(lambda: not diaries.OPEN)


@pytest.mark.parametrize("target", [DIARY, ONLY_DIARY])
def test_http_callers_never_get_each_other_s_instances(make_app, target):
    with TestClient(make_app(target)) as ana:
        bo = TestClient(ana.app)
        assert http_pages(ana, episode_id="e", note="a") == ["a"]
        assert http_pages(ana, episode_id="e", note="a2") == ["a", "a2"]
        ana.post("/step", json={"episode_id": "e", "text": "end"})
        assert http_pages(bo, episode_id="e", note="b") == ["b"]
        bo.post("/step", json={"text": "end"})
        assert http_pages(bo) == ["b"]
        bo.post("/step", json={"text": "end"})
        assert http_pages(ana) == []


def test_finished_http_episodes_keep_few_instances_open(make_app, diaries, eventually):
    with TestClient(make_app(DIARY)) as http:
        for name in map(str, range(40)):
            assert http_pages(http, episode_id=name, note=name) == [name]
            http.post("/step", json={"episode_id": name, "text": "end"})
        eventually(lambda: len(diaries.OPEN) <= 33)
        assert http_pages(http, episode_id="39") == ["39"]
        assert http.post("/reset", json={"episode_id": "0"}).json()["info"]["instance_replaced"]
    assert not diaries.OPEN


def test_each_episode_object_of_a_client_keeps_its_instance(make_app, diaries, eventually):
    with Client(make_app(DIARY)) as client:
        other = client.episode()
        client.reset(note="a"), other.reset(note="b")
        assert client.reset().observation["pages"] == ["a"]
        assert other.reset().observation["pages"] == ["b"]
        other.close()
        assert other.reset().observation["pages"] == []
    eventually(lambda: not diaries.OPEN)


def test_a_refused_reset_leaves_no_instance_for_the_next_user_of_its_id(make_app):
    with TestClient(make_app(DIARY)) as http:
        http_pages(http, note="a")
        assert http.post("/close", json={"next_episode_id": 3}).status_code == 422
        http.post("/close", json={"next_episode_id": "e"})
        assert http.post("/reset", json={"episode_id": "e", "seed": "x"}).status_code == 422
        assert http_pages(TestClient(http.app), episode_id="e") == []


def test_without_reuse_each_episode_of_a_socket_has_a_new_instance(make_app):
    app = make_app(ONLY_DIARY, settings={"environment.reuse": False})
    with TestClient(app) as http, http.websocket_connect("/ws") as socket:
        assert [pages(socket, note="a"), pages(socket, note="b")] == [["a"], ["b"]]


@pytest.mark.process
def test_callers_of_a_service_share_no_instance_or_are_warned(make_app, parlour, caplog):
    with served("serve", DIARY, "--port", 0, cwd=parlour) as service:
        settings = {"environment.endpoint": service.url}
        with TestClient(make_app(DIARY, settings={**settings, "environment.reuse": False})) as http:
            for note in "abc":
                with http.websocket_connect("/ws") as socket:
                    assert pages(socket, note=note) == [note]
                    assert ask(socket, "step", text="end")["done"]
        assert "callers share its instances" not in caplog.text
        with TestClient(make_app(DIARY, settings=settings)):
            assert "callers share its instances" in caplog.text
