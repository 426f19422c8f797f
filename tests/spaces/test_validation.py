"""Plain values against the JSON Schemas that hosted environments declare."""

import subprocess
import sys
import urllib.request

import numpy as np
import pytest

from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import schema_model
from trialyard._spaces.tools import message_tools
from trialyard._spaces.validation import conform

WHOLE, TEXT = {"type": "integer"}, {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("schema", "value", "result"),
    [
        (WHOLE, "5", 5),
        (WHOLE, 5.0, 5),
        ({"type": "number"}, "0.5", 0.5),
        (TEXT, b"raw", b"raw"),
        ({"type": "array", "items": WHOLE}, np.array([1, 2]), [1, 2]),
        ({"type": "array", "prefixItems": [TEXT, WHOLE]}, ("1", "2"), ["1", 2]),
        (record(n={"anyOf": [{"type": "null"}, WHOLE]}), {"n": "7", "m": "7"}, {"n": 7, "m": "7"}),
        ({"oneOf": [record(a=WHOLE), record(b=WHOLE)]}, {}, {}),
        ({"$schema": "http://json-schema.org/draft-07/schema#", **TEXT}, b"raw", b"raw"),
    ],
)
def test_values_are_coerced_as_pydantic_would(schema, value, result):
    assert repr(conform(schema_model(schema), value)) == repr(result)


@pytest.mark.parametrize(
    ("schema", "value", "message"),
    [
        (WHOLE, True, "expected a whole number, but got True."),
        ({"type": "number", "minimum": 0}, "NaN", "expected at least 0, but got nan."),
        ({"type": ["string", "null"]}, 1, "expected text or null, but got 1."),
        ({**TEXT, "pattern": "^a"}, "b", "expected text that matches ^a, but got 'b'."),
        ({**WHOLE, "multipleOf": 2}, 3, "expected a multiple of 2, but got 3."),
        (
            {"type": "array", "maxItems": 1},
            [1, 2],
            "expected a length of at most 1, but got [1, 2].",
        ),
        ({"not": WHOLE}, 1, '1 breaks the rule "not" of its schema.'),
        (record(a=WHOLE, b=WHOLE), {"b": [], "a": []}, "b: expected a whole number, but got []."),
        ({"allOf": [record(a=TEXT)]}, {"a": 1}, "a: expected text, but got 1."),
    ],
)
def test_a_mistake_is_put_in_plain_words(schema, value, message):
    with pytest.raises(ShapeError) as caught:
        conform(schema_model(schema), value)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    "schema",
    [
        {**TEXT, "pattern": r"^\p{L}+$"},
        {"type": "word"},
        {**TEXT, "minLength": "long", "required": True, "properties": []},
        {"$ref": "#/$defs/Absent"},
        {"$ref": "http://127.0.0.1/schema.json"},
    ],
)
def test_a_rule_that_cannot_be_applied_lets_a_value_pass(schema, monkeypatch):
    monkeypatch.setattr(urllib.request, "urlopen", lambda *_: pytest.fail("a URL was fetched"))
    assert conform(schema_model(schema), "word") == "word"


def test_a_value_may_not_nest_without_end():
    nested = []
    for _ in range(40):
        nested = [nested]
    lists = {"type": "array", "items": {"$ref": "#/$defs/Lists"}}
    with pytest.raises(ShapeError, match="nested past the limit of 32"):
        conform(schema_model({**lists, "$defs": {"Lists": lists}}), nested)


def test_a_hosted_trialyard_server_keeps_its_oneof():
    schema = record(go=record(), stay=record()) | {"not": {"anyOf": [{"required": ["go", "stay"]}]}}
    assert [tool.name for tool in message_tools(schema_model(schema))] == ["go", "stay"]


@pytest.mark.process
def test_the_views_import_no_heavy_library():
    views = [
        "arrow_types",
        "legal_actions",
        "sampling",
        "text_form",
        "tools",
        "validation",
        "web_forms",
    ]
    code = "".join(f"import trialyard._spaces.{name};" for name in views)
    code += "import sys; print({'gymnasium', 'jsonschema', 'numpy', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("schema", "value", "taken"),
    [
        ({"type": "number", "multipleOf": 0.1}, 0.3, 0.3),
        ({"type": "number", "multipleOf": 0.5}, float("inf"), float("inf")),
        ({"type": "number", "multipleOf": 0}, 1, 1),
        ({"type": "array", "uniqueItems": True}, [1, 1], [1, 1]),
        ({"type": ["integer", "null"]}, "5", 5),
        ({"type": ["integer", "null"]}, None, None),
        ({"type": ["array", "null"]}, (1, 2), [1, 2]),
        ({"$ref": "#"}, 1, 1),
    ],
)
def test_what_pydantic_accepts_or_no_rule_can_judge_is_taken(schema, value, taken):
    assert conform(schema_model(schema), value) == taken
