"""Bodies as servers send them, for the scripts of `Scripted`."""

import json

HOLD = '{"move": "HOLD"}'


def raw(status, body):
    def send(request):
        data = json.dumps(body).encode()
        request.send_response(status)
        request.send_header("Content-Length", len(data))
        request.send_header("Retry-After", "0")
        request.end_headers()
        request.wfile.write(data)

    return send


def error(status, message, code=None, /, **fields):
    return raw(status, {"error": {"message": message, "code": code, **fields}})


def reply(content=HOLD, finish_reason="stop", usage=(10, 3), message=None, top=None, **choice):
    choice = {"finish_reason": finish_reason, "message": {"content": content}, **choice}
    choice["message"] |= message or {}
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return raw(200, {"choices": [choice], "usage": usage, **(top or {})})
