import re

import gymnasium
import pytest
from fastapi.testclient import TestClient
from jsonschema import Draft202012Validator

TREE = {
    "label": "oak",
    "branches": [{"branches": [{"weight": 0.5}]}],
    "suits": {"-1": "SPADES"},
    "blob": "/wA=",
    "ripe": True,
}


def step(http, action):
    return http.post("/step", json={"action": action})


@pytest.fixture
def cards(make_app):
    http = TestClient(make_app("cards"))
    assert http.post("/reset").json()["choices"]["play.suit"] == ["HEARTS"]
    return http


def validator(http, name):
    schema = http.get("/schema").json()[name]
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_schemas_fit_what_is_sent_and_received(cards):
    validator(cards, "action").validate({"plant": TREE})
    reply = step(cards, {"plant": {**TREE, "weight": "Infinity"}}).json()
    seen = reply["observation"]
    validator(cards, "observation").validate({**seen, "reward": reply["reward"], "done": False})
    validator(cards, "state").validate(cards.get("/state").json())
    assert (seen["suits"], seen["blob"], seen["weight"]) == ({"-1": "SPADES"}, "/wA=", "Infinity")


@pytest.mark.parametrize(
    ("action", "place"),
    [
        ({"plant": {"branches": [{}, {"label": 3}]}}, ["plant", "branches", 1, "label"]),
        ({"plant": {"suits": {"one": "SPADES"}}}, ["plant", "suits", "one"]),
        ({"plant": {"suits": {"1": "CLUBS"}}}, ["plant", "suits", "1"]),
        ({"plant": {"ripe": "no"}}, ["plant", "ripe"]),
        ({"plant": {"lable": ""}}, ["plant", "lable"]),
        ({"play": {"ranks": [2**31]}}, ["play", "ranks", 0]),
        ({"plant": {}, "play": {}}, ["play"]),
    ],
)
def test_what_the_schema_rejects_is_refused_by_field(cards, action, place):
    assert not validator(cards, "action").is_valid(action)
    [problem] = step(cards, action).json()["detail"]
    assert problem["loc"] == ["body", "action", *place]
    assert cards.get("/state").json()["step_count"] == 0


@pytest.mark.parametrize(
    ("play", "status"),
    [
        ({"suit": "HEARTS", "ranks": [1, 3]}, 200),
        ({"suit": "SPADES"}, 422),
        ({"suit": "HEARTS", "ranks": [1, 4]}, 422),
        ({}, 422),
    ],
)
def test_actions_keep_to_the_choices(cards, play, status):
    assert step(cards, {"play": play}).status_code == status


def test_a_plain_value_that_is_no_object_is_wrapped(make_app):
    http = TestClient(make_app("mirror"))
    assert http.post("/reset").json()["observation"] == {"value": [1.5, "Infinity"]}
    assert step(http, 3).json()["observation"] == {"value": 3}
    assert step(http, {"value": 3, "n": 1}).json()["observation"] == {"value": 3, "n": 1}
    assert step(http, 2**64).status_code == 422


@pytest.mark.parametrize(
    "body", [{"action": {"value": 1}}, {"action": 1}, {"value": 1}, {"action": {"action": 1}}]
)
def test_a_gymnasium_action_may_be_wrapped_or_bare(make_app, body):
    direct = gymnasium.make("CartPole-v1")
    http = TestClient(make_app("gymnasium:CartPole-v1"))
    first = http.post("/reset", json={"seed": 0}).json()["observation"]
    assert first == {"value": direct.reset(seed=0)[0].tolist()}
    assert step(http, 2).status_code == 422
    second = http.post("/step", json=body).json()["observation"]
    assert second == {"value": direct.step(1)[0].tolist()}
    validator(http, "observation").validate(second)


def test_another_seat_has_its_schema_too(http):
    assert list(http.get("/schema?task=cards").json()["action"]["properties"]) == ["play", "plant"]
    assert http.get("/schema?seat=cy").status_code == 422


def test_the_docs_are_complete_and_load_nothing(cards):
    document = cards.get("/openapi.json")
    referred = set(re.findall(r'"\$ref":"#/components/schemas/([^"]+)"', document.text))
    assert {"Action", "Action.parlour.Tree"} <= referred
    assert referred <= set(document.json()["components"]["schemas"])
    assert "#/$defs" not in document.text
    page = cards.get("/docs").text
    assert "POST /step" in page
    assert not re.search(r"<script|src=|href=\"(https?:)?//", page)
