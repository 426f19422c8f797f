"""Whole replies for the scripted server, and a check of the conversations that it gets."""

import json


def whole(content=None, *calls, finish_reason="stop", message=None, **fields):
    """An item of a script. Each call is a name and its arguments, and all have the same id."""
    said = {"role": "assistant", "content": content, **(message or {})}
    if calls:
        said["tool_calls"] = [
            {"id": "same", "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, arguments in calls
        ]
    choice = {"message": said, "finish_reason": finish_reason, **fields}
    return _sent(
        200, {"choices": [choice], "usage": {"prompt_tokens": 900, "completion_tokens": 2}}
    )


def refusal(code):
    return _sent(400, {"error": {"code": code, "message": "No."}})


def _sent(status, body):
    def send(handler):
        data = json.dumps(body).encode()
        handler.send_response(status)
        handler.send_header("Content-Length", len(data))
        handler.end_headers()
        handler.wfile.write(data)

    return send


def assert_well_formed(messages):
    ids, waiting, before = [], [], "system"
    for message in messages[messages[0]["role"] == "system" :]:
        role = message["role"]
        if role == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting and role != before and (role == "user" or before != "system")
        for call in message.get("tool_calls", ()):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert call["id"] not in ids
            ids.append(call["id"])
            waiting.append(call["id"])
        before = role
    assert not waiting and before != "assistant"


def assert_recorded_exactly(server, result, actor):
    rebuilt = [{**call.fields, "messages": call.messages} for call in result.calls(actor)]
    assert rebuilt == [request.body for request in server.requests]
