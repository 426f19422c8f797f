"""What `random` draws for a seed is promised. These draws are those of release 1."""

import json
from random import Random

import pytest
from gymnasium import spaces

from trialyard._spaces.gym.spaces import shape_of
from trialyard._spaces.json_form import to_json
from trialyard._spaces.sampling import random_action
from trialyard._spaces.space import VALUE, message_space
from trialyard._wire.value_pb2 import Value

ORDER = {
    "type": "object",
    "properties": {
        "size": {"enum": ["small", "large"]},
        "count": {"anyOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}]},
        "name": {"type": "string", "maxLength": 3},
        "note": {"type": "string"},
    },
    "required": ["count", "name"],
}
PAIR = shape_of(spaces.Tuple([spaces.Discrete(9, start=-4), spaces.Text(4, charset="ab")]))


@pytest.mark.parametrize(
    ("space", "choices", "draws"),
    [
        (
            message_space(Value),
            {},
            ["", 1, None, {}, True, None, 0.03749565844198488, {"content": "OgA="}],
        ),
        (VALUE, {"a": [1, 2, 3], "b": []}, [{"a": 2}, {"a": 1}, {"a": 2}]),
        (
            VALUE.with_shape(json.dumps(ORDER)),
            {},
            [
                {"size": "large", "count": 7, "name": "qbn"},
                {"size": "large", "count": 9, "name": "fck"},
            ],
        ),
        (VALUE.with_shape(json.dumps(PAIR)), {}, [[1, "aa"], [4, "a"], [-4, "aa"]]),
    ],
)
def test_the_draws_of_a_seed(space, choices, draws):
    rng = Random(7)
    assert [to_json(random_action(space, choices, rng)) for _ in draws] == draws
