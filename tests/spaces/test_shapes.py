import json
from random import Random

import jsonschema
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from trialyard._spaces.gym.spaces import shape_of, space_of
from trialyard._spaces.json_form import to_json
from trialyard._spaces.sampling import sample
from trialyard._spaces.shape_errors import ShapeError
from trialyard._spaces.shapes import schema_model
from trialyard._spaces.space import VALUE
from trialyard._spaces.validation import conform

BOX = spaces.Box(np.float32([-np.inf, 0.1, -np.inf]), np.float32([np.inf, 0.3, 2]))
PAIR = spaces.Dict([("z", spaces.Discrete(3, start=-1)), ("a", BOX)])
SPACES = [
    BOX,
    spaces.Box(0, 255, (2, 3), np.uint8),
    spaces.Box(-1, 1, (), np.float64),
    spaces.Box(0, 1, (2,), bool),
    spaces.Discrete(4, start=2, dtype=np.int8),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[0, 1], [-2, 3]]),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
    spaces.Text(5, min_length=0, charset="ab c"),
    spaces.Tuple([PAIR, spaces.Discrete(2)]),
    spaces.Sequence(PAIR),
    spaces.Sequence(PAIR, stack=True),
    spaces.OneOf([BOX, spaces.Discrete(2)]),
    spaces.Graph(BOX, spaces.Discrete(3)),
]
ORDER = {
    "type": "object",
    "properties": {
        "size": {"$ref": "#/$defs/Size"},
        "count": {"anyOf": [{"type": "integer", "exclusiveMinimum": 0}, {"type": "null"}]},
    },
    "required": ["size", "count"],
    "additionalProperties": False,
    "$defs": {"Size": {"type": "string", "enum": ["small", "large"]}},
}


def through_json(value):
    return json.loads(json.dumps(to_json(value), allow_nan=False))


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_a_space_and_its_values_survive_the_journey(space):
    shape = through_json(shape_of(space))
    model = schema_model(shape)
    assert space_of(model) == space and shape_of(space_of(model)) == shape
    space.seed(0)
    for seed in range(10):
        value = space.sample()
        jsonschema.validate(through_json(value), shape)
        for carried in (through_json(value), VALUE.decode(VALUE.encode(value))):
            assert data_equivalence(conform(model, carried), value, exact=True)
        assert conform(model, sample(model, Random(seed))) in space


@pytest.mark.parametrize(
    ("shape", "value", "path", "words"),
    [
        (shape_of(PAIR), {"z": 1.0, "a": [0, 0.2, 0]}, "z", "whole number from -1 to 1"),
        (shape_of(PAIR), {"z": 0, "a": [0, 0.4, 0]}, "a.1", "from 0.1 to 0.3"),
        (shape_of(PAIR), {"z": 0, "a": ["NaN", 0.2, 0]}, "a.0", "nan"),
        (shape_of(PAIR), {"z": 0, "a": [[0], 0.2]}, "a", "shape [3]"),
        (shape_of(PAIR), {"z": 0}, "a", "required"),
        (shape_of(SPACES[1]), [[0, 0, 256], [0, 0, 0]], "0.2", "from 0 to 255"),
        (ORDER, {"size": "huge", "count": 1}, "size", "one of 'small'"),
        (ORDER, {"size": "small", "count": 0}, "count", "above 0"),
        (ORDER, {"size": "small", "cuont": 1}, "cuont", 'Did you mean "count"'),
    ],
)
def test_a_misfit_names_its_place(shape, value, path, words):
    with pytest.raises(ShapeError) as caught:
        conform(schema_model(shape), value)
    assert caught.value.path == path and words in caught.value.message


def test_samples_fit_a_schema():
    for seed in range(20):
        jsonschema.validate(sample(schema_model(ORDER), Random(seed)), ORDER)
