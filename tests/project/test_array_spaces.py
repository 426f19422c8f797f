"""Array spaces that a project file declares."""

import json

import numpy as np
import pytest
from gymnasium import spaces

import trialyard
from trialyard import adapters, records
from trialyard._spaces.gym.spaces import shape_of

SPEC = """\
actor_classes:
  - name: pilot
    observation: {observation}
    action: {action}
implementations:
  environments: {{echo: "GAME:echo"}}
trial_params:
  max_ticks: 20
  actors:
    - {{name: ana, actor_class: pilot, implementation: random{more}}}
"""
ECHO = """\
async def echo(session):
    session.start([("*", None)])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", event.actions[0].action)])
"""
DECLARED = [
    ("{discrete: 5}", spaces.Discrete(5)),
    ("{shape: [3]}", spaces.Box(-np.inf, np.inf, (3,))),
    ("{shape: 2, low: -0.1, high: .inf}", spaces.Box(-0.1, np.inf, (2,))),
    ("{shape: [], dtype: float64, low: 0, high: 1}", spaces.Box(0, 1, (), np.float64)),
    ("{shape: [4, 4, 3], dtype: uint8}", spaces.Box(0, 255, (4, 4, 3), np.uint8)),
    ("{shape: [2], dtype: bool}", spaces.Box(0, 1, (2,), bool)),
    ("{shape: [1], dtype: int8, low: -.inf, high: 3}", spaces.Box(-128, 3, (1,), np.int8)),
    (
        "{shape: [2, 2], dtype: int32, low: [0, -5], high: [[1, 2], [3, 4]]}",
        spaces.Box(np.array([[0, -5]] * 2), np.array([[1, 2], [3, 4]]), dtype=np.int32),
    ),
    (
        "{shape: {discrete: 3}, arm: {low: {shape: [2], low: 0, high: 1}}}",
        spaces.Dict(
            [("shape", spaces.Discrete(3)), ("arm", spaces.Dict(low=spaces.Box(0, 1, (2,))))]
        ),
    ),
]


@pytest.fixture
def declare(folder):
    def write(action, observation=None, more=""):
        folder.write("GAME.py", ECHO)
        spec = SPEC.format(action=action, observation=observation or action, more=more)
        folder.write("cogment.yaml", spec)
        return folder

    return write


@pytest.mark.parametrize("form", ["{{space: {}}}", "{}"])
@pytest.mark.parametrize(("written", "space"), DECLARED)
def test_a_declared_space_is_that_of_a_hosted_seat(declare, form, written, space):
    project = declare(form.format(written)).load()
    (seat,) = project.resolve().actors
    assert json.loads(seat.observation_shape) == json.loads(seat.action_shape) == shape_of(space)
    assert project.catalog().classes["pilot"].action.shape == seat.action_shape


@pytest.mark.parametrize(("written", "space"), DECLARED)
def test_random_and_the_wrappers_know_it(declare, written, space):
    root = declare(written).root
    (result,) = trialyard.run(project=root, store=root / "trials.db", seed=1)
    with records.open(root / "trials.db") as store:
        actions = [row.action for row in store.trial(result.id).transitions("ana")]
    assert len(actions) == 20
    assert all(action in space for action in actions)
    with adapters.as_gymnasium(project=root, seat="ana") as env:
        assert env.observation_space == env.action_space == space
        env.reset(seed=1)
        assert env.step(actions[0])[0] in space


def test_a_wrapper_gives_an_action_the_spaces_dtype(declare):
    root = declare("{arm: {shape: [2]}}").root
    with adapters.as_gymnasium(project=root, seat="ana", store=root / "trials.db") as env:
        env.reset()
        env.step({"arm": [1, 2]})
    with records.open(root / "trials.db") as store:
        (row,) = next(store.trials()).transitions()
    np.testing.assert_array_equal(row.action["arm"], np.float32([1, 2]), strict=True)


def test_a_default_action_gets_the_spaces_dtype(declare):
    folder = declare("{shape: [2], high: 1}", more=", default_action: [0, 1]")
    project = folder.load()
    default = project.resolve().actors[0].default_action
    np.testing.assert_array_equal(
        project.catalog().classes["pilot"].action.decode(default), np.float32([0, 1]), strict=True
    )
    folder.edit("[0, 1]", "[0, 2]")
    assert folder.mistakes() == [
        'cogment.yaml:10: "default_action" does not fit its space: '
        "1: expected a number from -inf to 1.0, but got 2."
    ]


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("{discrete: 0}", '"action.discrete" must be a whole number from 1 up'),
        ("{discrete: 2.5}", "must be a whole number"),
        ("{discrete: null}", '"action" has no "discrete"'),
        ("{discrete: 2, low: 1}", 'takes "discrete" or "low", not both'),
        ("{space: {shap: [2]}}", 'unknown key "shap". Did you mean "shape"?'),
        ("{space: {}}", '"action.space" must be {shape'),
        ("{space: {discrete: 9}, fuel: {discrete: 2}}", 'unknown key "fuel"'),
        ("{dtype: uint8}", '"action" has no "shape"'),
        ("{shape: [2, -1]}", "must be a list of lengths"),
        ("{shape: [99999, 99999]}", "2 GiB"),
        ("{shape: [2], dtype: flaot32}", 'Did you mean "float32"?'),
        ("{shape: [2], dtype: uint8, high: 256}", "from 0 to 255, to fit uint8"),
        ("{shape: [2], dtype: int8, high: 0.5}", "must be a whole number"),
        ("{shape: [2], high: 1e39}", "fits float32"),
        ("{shape: [2], high: .nan}", "fits float32"),
        ("{shape: [2], low: [1, 2, 3]}", "one number, or lists of the shape [2]"),
        ("{shape: [2], low: [1, [2]]}", "one number, or lists of the shape [2]"),
        ("{shape: [2], low: [0, 2], high: 1}", "has no number between"),
        ("{turn: {discrete: 2}, fuel: 3}", '"action.fuel" must be {shape'),
        ("{spce: GAME.Action}", 'has no "action.space"'),
    ],
)
def test_a_mistake_names_its_line(declare, written, complaint):
    (mistake,) = declare(written, "{discrete: 2}", ", default_action: 7").mistakes()
    assert mistake.startswith("cogment.yaml:4: ")
    assert complaint in mistake
