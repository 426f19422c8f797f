import signal
import subprocess
from contextlib import ExitStack

import httpx
import pytest
from fastapi.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from websockets.sync.client import connect

from processes import COMMAND, environment, served, trialyard
from trialyard.web import Client


@pytest.mark.process
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_server_with_a_complete_store(parlour, tmp_path, recorded, number):
    flags = ["--store", tmp_path / "trials.db", "--set", "environment.config.ticks=1"]
    flags.append("--grace=0")
    with served("web", "--port", 0, *flags, cwd=parlour) as server, Client(server.url) as client:
        client.reset()
        assert client.step({}).done
        client.episode().reset()
        with connect(server.url.replace("http", "ws") + "/ws") as socket:
            socket.send('{"type": "reset"}')
            socket.recv()
            server.process.send_signal(number)
            assert server.process.wait() == 0
            said = [line.partition(" ")[2] for line in server.log().splitlines()]
            drain = ["INFO Stopping, with a grace of 0 s. Trials under way: 2."]
            assert said == (drain if number == signal.SIGTERM else [])
    assert [trial.outcome for trial in recorded()] == ["finished", "stopped", "stopped"]


def test_bad_usage_is_explained(parlour, url):
    for flags, words in [
        (["--seat", "anna"], 'Did you mean "ana"?'),
        (["--host", "0.0.0.0"], "TRIALYARD_TOKEN"),
        (["--port", httpx.URL(url).port], "Cannot listen"),
    ]:
        done = trialyard("web", "--no-record", *flags, cwd=parlour)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_token_guards_everything_but_health(make_app, monkeypatch):
    monkeypatch.setenv("TRIALYARD_TOKEN", "sesame")
    http = TestClient(make_app(), headers={"authorization": "Bearer wrong"})
    assert http.get("/health").is_success
    assert {http.get(path).status_code for path in ("/info", "/docs", "/openapi.json")} == {401}
    with pytest.raises(WebSocketDisconnect), http.websocket_connect("/ws"):
        pass
    with Client(http.app) as client:
        assert not client.reset().done


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://testserver"}, 200),
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "elsewhere.example", "origin": "http://elsewhere.example"}, 403),
    ],
)
def test_a_page_from_elsewhere_cannot_drive_the_server(http, headers, status):
    assert http.post("/reset", headers=headers).status_code == status


def test_the_same_holds_for_a_socket_and_a_real_port(http, url):
    foreign = {"origin": "https://elsewhere.example"}
    with pytest.raises(WebSocketDisconnect), http.websocket_connect("/ws", headers=foreign):
        pass
    assert httpx.post(f"{url}/reset", headers={"host": "testserver"}).status_code == 403


def test_a_request_is_bounded(http):
    huge = b" " * (4 * 2**20 + 1)
    assert http.post("/reset", content=huge).status_code == 413
    assert http.post("/reset", content=iter([huge])).status_code == 413


def test_a_caller_cannot_name_code_or_endpoints(http):
    assert http.post("/reset", json={"task": "gymnasium:CartPole-v1"}).status_code == 404
    keys = ["implementation", "environment", "environment.implementation", "args", "content"]
    reply = http.post("/reset", json=dict.fromkeys(keys, "mirror")).json()
    assert reply["info"]["ignored_reset_keys"] == keys
    assert "total" in reply["observation"]


@pytest.mark.process
def test_the_command_raises_a_low_limit_on_open_files(parlour):
    capped = ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", *COMMAND]
    command = [*capped, "web", "--port=0", "--no-record"]
    with ExitStack() as stack:
        server = stack.enter_context(
            subprocess.Popen(
                command, cwd=parlour, env=environment(), stdout=subprocess.PIPE, text=True
            )
        )
        stack.callback(server.kill)
        url = server.stdout.readline().split()[-1].replace("http", "ws")
        sockets = [stack.enter_context(connect(f"{url}/ws")) for _ in range(80)]
        sockets[-1].send('{"type": "state"}')
        assert '"step_count":0' in sockets[-1].recv()


@pytest.mark.process
def test_with_no_scenario_a_missing_store_and_a_scenarios_flags_are_refused(tmp_path):
    missing = trialyard("web", "--port=0", "--store=typo.db", cwd=tmp_path)
    assert missing.returncode == 2 and "no store at typo.db" in missing.stderr
    idle = trialyard("web", "--port=0", "--store=typo.db", "--max-ticks=3", cwd=tmp_path)
    assert idle.returncode == 2 and "cogment.yaml" in idle.stderr
    assert not list(tmp_path.iterdir())
