"""Actions as tools, in the form that tool-calling servers take."""

import pytest

from trialyard._spaces.shapes import schema_model
from trialyard._spaces.tools import arguments_schema, flat_tools, message_tools

WHOLE, TEXT = {"type": "integer"}, {"type": "string"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": [*required]}


def oneof(**fields):
    return record(**fields) | {"not": {"anyOf": [{"required": [*fields]}]}}


@pytest.mark.parametrize(
    "schema",
    [
        WHOLE,
        {"enum": ["up", "down"]},
        {"anyOf": [WHOLE, TEXT]},
        oneof(bid=WHOLE, say=TEXT),
        oneof(go=oneof(north=WHOLE, south=WHOLE), stay=record()),
        record(a=WHOLE, b=WHOLE) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    ],
)
def test_a_tool_takes_an_object_with_no_rule_above_its_properties(schema):
    model = schema_model(schema)
    for tool in (*flat_tools(model), *message_tools(model)):
        assert tool.schema["type"] == "object"
        assert tool.schema.keys() <= {"type", "properties", "required", "description"}


def test_the_members_of_a_union_give_their_properties():
    go, say = {"const": "go"}, {"const": "say"}
    members = {
        "Go": record("kind", "steps", kind=go, steps=WHOLE),
        "Say": record("kind", kind=say, text=TEXT),
    }
    union = {"oneOf": [{"$ref": f"#/$defs/{name}"} for name in members], "$defs": members}
    expected = record("kind", kind={"anyOf": [go, say]}, steps=WHOLE, text=TEXT)
    assert arguments_schema(union) == {**expected, "$defs": members}
