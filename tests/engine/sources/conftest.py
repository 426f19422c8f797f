import asyncio
import json
import threading
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import trialyard

PROJECT = """\
actor_classes:
  - {name: reader, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}
implementations:
  environments: {room: "newsroom:room"}
  actors: {reader: "newsroom:reader"}
trial_params:
  environment: {implementation: room}
  actors:
    - {name: ana, actor_class: reader, implementation: reader}
    - {name: bo, actor_class: reader, implementation: reader}
  sources:
"""


class Desk:
    """A project in which each actor answers with the texts of the signals that it got."""

    def __init__(self, root):
        self.root = root
        self.store = root / "trials.db"
        (root / "newsroom.py").write_bytes(Path(__file__).with_name("newsroom.py").read_bytes())

    def write(self, *sources):
        """The first source is on line 12."""
        lines = "".join(f"    - {json.dumps(each)}\n" for each in sources)
        (self.root / "cogment.yaml").write_text(PROJECT + lines)

    def events(self, *events):
        (self.root / "events.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in events))

    def yard(self):
        return trialyard.Orchestrator(self.root, store=self.store)

    @asynccontextmanager
    async def live(self, *sources):
        """A trial whose ticks open only for signals."""
        self.write(*sources)
        async with self.yard() as yard:
            yield await yard.start(settings={"tick_interval": "manual"})

    def run(self, **changes):
        return trialyard.run(project=self.root, store=self.store, **changes)[0]

    @staticmethod
    def heard(result, name="ana"):
        return [(t.tick, text) for t in result.history() for text in t.actions.get(name, ())]

    @staticmethod
    async def health_when(trial, condition):
        async with asyncio.timeout(30):
            while not condition(health := (await trial.sources())[0]):
                await asyncio.sleep(0.005)
        return health

    async def texts(self, trial, name="ana"):
        """Stops the trial."""
        await trial.tick()
        trial.stop()
        return [text for _, text in self.heard(await trial, name)]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def site():
    """A web server that gives `body` with `status` and `headers`, and notes each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers))
            tag = f'"{hash(server.body)}"'
            status, headers = server.status, {"ETag": tag, **server.headers}
            if self.path == "/moved":
                status, headers = 301, {"Location": server.moved_to}
            elif status == 200 and self.headers["If-None-Match"] == tag:
                status = 304
            server.answers.append(status)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            body = server.body if status == 200 else b""
            self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.headers = 200, "", {}
        server.moved_to = "/feed"
        server.requests, server.answers = [], []
        server.handle_error = lambda *_: None  # clients hang up on purpose
        server.url = f"http://127.0.0.1:{server.server_port}/feed"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
