"""Without a vector, a vector class meets a language model, and an actor of Cogment's protocol."""

import json
from pathlib import Path

import numpy as np
import pytest

import trialyard
from hosted.llm import conftest as chat
from processes import served
from vector_records import PROJECT

server = chat.server

KEPT = {"seed": 0, "record": False, "transitions": True}


def play_typed(ana, config, endpoint=None, vector=None):
    """Three trials of eight ticks, with protobuf spaces."""
    usual = {"seats": ["ana", "bob"], "kind": "typed", "odds": 1_000, "length": 8}
    settings = {
        "environment.config": usual | config,
        "actors.ana.actor_class": "typed",
        "actors.bob.actor_class": "typed",
        "actors.bob.config": {"kind": "typed"},
    } | ({"actors.ana.endpoint": endpoint} if endpoint else {})
    options = {"project": PROJECT, "actors": {"ana": ana}, "settings": settings, "vector": vector}
    return trialyard.run("pair", trials=3, **options, **KEPT)


def moves(result, seat="ana"):
    return [(row.tick, row.action) for row in result.transitions(seat)]


def assert_same_play(results, expected):
    assert all(moves(result) and not result.error for result in results)
    assert [(each.outcome, each.returns, moves(each), moves(each, "bob")) for each in results] == [
        (each.outcome, each.returns, moves(each), moves(each, "bob")) for each in expected
    ]


def test_a_model_takes_turns_with_a_vector_policy(server):
    server.script = ['{"action": 2}', '{"action": 7}', '{"action": 0}', '{"action": 1}']
    twos = trialyard.policy(lambda seen: np.full(len(seen), 2), vector=True)
    depot = Path(__file__).parent / "depot"
    [result] = trialyard.run(project=depot, actors={"ana": "llm:tiny", "bob": twos}, **KEPT)
    assert (result.outcome, result.warnings) == ("finished", [])
    assert moves(result) == [(0, 2), (2, 0), (4, 1)]
    assert result.returns == {"ana": 3, "bob": 6}
    news = "Meanwhile: 1\nReward since your last action: 2\n2"
    assert server.messages(1)[-1] == ("user", news)


def test_a_model_gets_masks_as_its_choices(server):
    def last_allowed(request):
        schema = request.body["response_format"]["json_schema"]["schema"]
        return json.dumps({"move": schema["properties"]["move"]["enum"][-1], "boost": True})

    @trialyard.policy(vector=True)
    def last_legal(observations, batch):
        move = 3 - batch.masks["move"][:, ::-1].argmax(axis=1)
        return {"move": move, "boost": np.ones(len(move), bool)}

    server.script = [last_allowed]
    config = {"turns": True, "masks": True, "strict": True}
    results = play_typed("llm:tiny", config)
    assert {action.move for each in results for _, action in moves(each)} == {1, 2, 3}
    assert_same_play(results, play_typed(last_legal, config, vector=2))


@pytest.mark.process
@pytest.mark.parametrize("turns", [False, True])
def test_an_actor_of_cogments_protocol_plays_in_a_vector_class(turns):
    @trialyard.policy(vector=True)
    def following(observations):
        return {"move": observations["facing"], "boost": observations["odd"]}

    with served("serve", "following", "--protocol=cogment", "--port", 0, cwd=PROJECT) as service:
        results = play_typed("following", {"turns": turns}, service.url)
    assert_same_play(results, play_typed(following, {"turns": turns}, vector=2))
    for result in results:
        [warning] = result.warnings
        assert '"ana" speaks Cogment\'s protocol' in warning
        played = [(tick, action.move, action.boost) for tick, action in moves(result)]
        assert played == [(tick, tick % 4, tick % 2 == 1) for tick, *_ in played]
        assert (len(played) < 8) == turns
