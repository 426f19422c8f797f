import pytest
from google.protobuf.wrappers_pb2 import BoolValue, FloatValue, StringValue

from trialyard.cogment import ActorParameters, CogmentError, TrialParameters
from trialyard.cogment.prehook import PrehookSession


@pytest.fixture
def session(settings):
    ann = ActorParameters(
        settings, "player", name="ann", optional=True, default_action=StringValue(value="pass")
    )
    params = TrialParameters(
        settings, actors=[ann], properties={"a": "b"}, environment_config=FloatValue()
    )
    return PrehookSession("t", "me", params)


def test_old_attributes_change_the_parameters_and_keep_the_rest(session):
    session.trial_max_steps = 7
    session.environment_config.value = 2
    session.datalog_exclude.append("info")
    session.actors[0]["config"] = BoolValue(value=True)
    session.actors.append({"name": "bo", "actor_class": "judge", "config": None})
    session.validate()

    params = session.trial_parameters
    ann, bo = params.actors
    assert (params.max_steps, params.environment_config.value) == (7, 2)
    assert (params.datalog_exclude_fields, dict(params.properties)) == (("info",), {"a": "b"})
    assert (ann.config.value, ann.optional, ann.default_action.value) == (True, True, "pass")
    assert (bo.name, bo.class_name, bo.optional) == ("bo", "judge", False)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("trial_max_step", 1, 'Did you mean "trial_max_steps"'),
        ("trial_max_steps", "1", "a whole number"),
        ("actors", [{"name": "ann"}], "actor_class"),
        ("actors", [{"name": "a", "actor_class": "judge", "impl": ""}], '"impl"'),
    ],
)
def test_validate_finds_mistakes(session, name, value, complaint):
    setattr(session, name, value)
    with pytest.raises(CogmentError, match=complaint):
        session.validate()


def test_old_attributes_cannot_follow_trial_parameters(session):
    session.trial_parameters.max_steps = 1
    session.trial_max_steps = 2
    with pytest.raises(CogmentError, match=r"Write session\.trial_parameters\.max_steps"):
        session.validate()
