import itertools
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import trialyard

_numbers = itertools.count()


class Scripted(ThreadingHTTPServer):
    """An OpenAI-compatible server that plays `script`, and then repeats its last item.

    An item is an answer, `(status, message[, headers])`, or a function of the handler for either.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = ['{"move": "HOLD"}']
        self.requests = []
        self.lock = threading.Lock()

    def messages(self, index):
        return [(each["role"], each["content"]) for each in self.requests[index].body["messages"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(self)
            script = self.server.script
            item = script.pop(0) if script[1:] else script[0]
        item = item(self) if callable(item) else item
        if item is None:
            return
        if isinstance(item, str):
            usage = {"prompt_tokens": 10, "completion_tokens": 3}
            status, headers = 200, {}
            reply = {"choices": [{"message": {"content": item}}], "usage": usage}
        else:
            status, message, headers = (*item, {})[:3]
            reply = {"error": {"message": message}}
        data = json.dumps(reply).encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Scripted() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        threading.Thread(target=scripted.serve_forever, args=[0.01]).start()
        yield scripted
        scripted.shutdown()


@pytest.fixture(scope="session")
def bazaar(tmp_path_factory):
    return shutil.copytree(Path(__file__).parent / "bazaar", tmp_path_factory.mktemp("llm") / "p")


@pytest.fixture
def project(bazaar, server):
    """Writes a project file in which the model has these settings."""

    def write(**settings):
        path = bazaar / f"variant{next(_numbers)}.yaml"
        model = json.dumps({"run": "llm:org/tiny:1b", "base_url": server.url} | settings)
        path.write_text((bazaar / "cogment.yaml").read_text().replace('"llm:listed"', model))
        return path

    return write


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture
def play(project, store):
    """One trial: its result, and the model's seat in each tick that was played."""

    async def one(scenario=None, *, model=None, **changes):
        async with trialyard.Orchestrator(project(**model or {}), store=store) as yard:
            trial = await yard.start(scenario, **{"seed": 1} | changes)
            result = await trial
            one.diagnostics = (await trial.diagnostics())["ana"]
        return result, [
            (tick.statuses["ana"], tick.actions["ana"], tick.action_info["ana"]["llm"])
            for tick in result.history()
            if "ana" in tick.action_info
        ]

    return one
