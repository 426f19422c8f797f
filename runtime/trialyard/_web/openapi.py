"""The step API's part of the OpenAPI document, and the self-contained page at /docs."""

import json
import re
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from trialyard._spaces.model import Schema

_COMPONENTS = "#/components/schemas/"
_REFERENCE = re.compile(r'(?<!\\)"#/\$defs/')  # a quote after a backslash is inside a description
_STATUS_DESCRIPTIONS = {
    404: "The episode or the task is unknown.",
    409: "The call is out of order, or it is unclear which episode it is for.",
    422: "The body or the action is malformed. The episode is untouched.",
    500: "A participant failed. The episode is over, and has no score.",
    503: "The server is full.",
    504: "A participant missed its deadline. The episode is over, and has no score.",
}
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem }
h3 { margin: 1.6rem 0 0; font-family: ui-monospace, monospace }
p, ul { margin: .3rem 0 } pre { overflow-x: auto; padding: .7rem; background: #8882 }
"""


def step_route_docs(takes: str | None, gives: str | None, *statuses: int) -> dict[str, Any]:
    """Return the OpenAPI keywords for a route. `takes` and `gives` are names in `components`."""
    responses = {
        status: _body("Error", description=_STATUS_DESCRIPTIONS[status]) for status in statuses
    }
    if gives:
        responses[200] = _body(gives, description="Done.")
    return {"responses": responses, "openapi_extra": takes and {"requestBody": _body(takes)}}


def components(schemas: Mapping[str, Schema]) -> dict[str, Schema]:
    """Return the OpenAPI schemas of the step API, given the ones that `/schema` serves."""
    text, flag, anything = {"type": "string"}, {"type": "boolean"}, {"type": "object"}
    found = {
        "Step": _object(
            action=_reference("Action"),
            episode_id=text,
            request_id={**text, "description": "A step that is sent again is applied once."},
            timeout_s={"type": "number", "exclusiveMinimum": 0},
        ),
        "Close": _object(
            episode_id=text,
            next_episode_id={**text, "description": "The episode that gets this one's instance."},
        ),
        "Reply": _object(
            observation=_reference("Observation"),
            reward={"type": ["number", "null"]},
            done=flag,
            terminated=flag,
            truncated=flag,
            info=anything,
            metadata=anything,
            episode_id=text,
            trial_id=text,
        ),
        "Error": _object(detail={"type": ["string", "array"]}, reason=text, participant=text),
        "JsonRpc": _object(jsonrpc={"const": "2.0"}, id={}, method=text, params=anything),
    }
    for key in ("action", "observation", "state", "reset"):
        name = key.title()
        moved = _REFERENCE.sub(f'"{_COMPONENTS}{name}.', json.dumps(schemas.get(key, anything)))
        found[name] = json.loads(moved)
        found |= {f"{name}.{own}": each for own, each in found[name].pop("$defs", {}).items()}
    return found


def page(document: Mapping[str, Any]) -> str:
    """Render an OpenAPI document as HTML."""
    title = escape(document["info"]["title"])
    head = f'<meta name="viewport" content="width=device-width"><title>{title}</title>'
    body = "\n".join(_sections(document))
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">{head}<style>{_STYLE}</style>'
        f'<link rel="icon" href="data:,"><h1>{title}</h1>\n{body}</html>'
    )


def _sections(document: Mapping[str, Any]) -> Iterator[str]:
    yield f"<p>{escape(document['info'].get('description', ''))}</p>"
    yield '<p>This page is made from the <a href="openapi.json">OpenAPI document</a>. '
    yield "OpenEnv's WebSocket protocol is at <code>/ws</code>.</p><h2>Routes</h2>"
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            yield f"<h3>{method.upper()} {escape(path)}</h3>"
            description = re.sub(
                "`(.+?)`", r"<code>\1</code>", escape(route.get("description", ""))
            )
            yield f"<p>{description}</p><ul>"
            if names := [each["name"] for each in route.get("parameters", ())]:
                yield f"<li>Parameters: {escape(', '.join(names))}"
            if "requestBody" in route:
                yield f"<li>Body: {_link(route['requestBody'])}"
            for status, response in sorted(route["responses"].items()):
                yield f"<li>{escape(status)}: {escape(response['description'])} {_link(response)}"
            yield "</ul>"
    yield "<h2>Schemas</h2>"
    for name, schema in sorted(document["components"]["schemas"].items()):
        yield f'<h3 id="{escape(name)}">{escape(name)}</h3>'
        yield f"<pre>{escape(json.dumps(schema, indent=2, ensure_ascii=False))}</pre>"


def _link(body: Mapping[str, Any]) -> str:
    schema = body.get("content", {}).get("application/json", {}).get("schema", {})
    name = escape(schema.get("$ref", "").removeprefix(_COMPONENTS))
    return name and f'<a href="#{name}">{name}</a>'


def _body(name: str, **more: str) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": _reference(name)}}, **more}


def _reference(name: str) -> Schema:
    return {"$ref": _COMPONENTS + name}


def _object(**properties: Any) -> Schema:
    return {"type": "object", "properties": properties}
