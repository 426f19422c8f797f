"""A stand-in for a language model's server."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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


@contextmanager
def scripted_server(monkeypatch):
    """Serves in a thread, as the server of every model that names no other."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Scripted() as scripted:
        monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
        threading.Thread(target=scripted.serve_forever, args=[0.01]).start()
        yield scripted
        scripted.shutdown()
