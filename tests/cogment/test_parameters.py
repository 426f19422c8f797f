import pytest
from google.protobuf.wrappers_pb2 import BoolValue, BytesValue, FloatValue, StringValue

from trialyard.cogment import ActorParameters, CogmentError, TrialParameters


def players(settings, *names):
    return [ActorParameters(settings, "player", name=name) for name in names]


def names(params):
    return [actor.name for actor in params.actors]


TRIAL_ATTRIBUTES = {
    "config": (BytesValue(value=b"x"), None),
    "properties": ({"a": "b"}, {}),
    "max_steps": (3, 0),
    "max_inactivity": (4, 0),
    "nb_buffered_ticks": (5, 0),
    "datalog_endpoint": ("grpc://log:1", ""),
    "datalog_exclude_fields": (("info", "actions"), ()),
    "environment_name": ("world", ""),
    "environment_endpoint": ("grpc://world:2", ""),
    "environment_implementation": ("flat", ""),
    "environment_config": (FloatValue(value=0.5), None),
}
ACTOR_ATTRIBUTES = {
    "name": ("ann", ""),
    "endpoint": ("cogment://client", ""),
    "implementation": ("bold", ""),
    "config": (BoolValue(value=True), None),
    "optional": (True, False),
    "default_action": (StringValue(value="pass"), None),
    "initial_connection_timeout": (1.5, 0),
    "response_timeout": (2, 0),
}


def test_every_attribute_survives_serialization_and_none_resets_it(settings):
    actor = ActorParameters(settings, "player", **{k: v[0] for k, v in ACTOR_ATTRIBUTES.items()})
    sent = TrialParameters(
        settings, actors=[actor], **{k: v[0] for k, v in TRIAL_ATTRIBUTES.items()}
    )
    params = TrialParameters(settings)
    params.deserialize(sent.serialize(), type=sent.get_serialization_type())

    for owner, attributes in ((params, TRIAL_ATTRIBUTES), (params.actors[0], ACTOR_ATTRIBUTES)):
        for name, (value, unset) in attributes.items():
            assert getattr(owner, name) == value
            setattr(owner, name, None)
            assert getattr(owner, name) == unset


def test_a_config_reads_as_a_copy_and_an_empty_one_is_not_absent(settings):
    params = TrialParameters(settings, environment_config=FloatValue())
    params.environment_config.value = 2
    assert params.environment_config == FloatValue()
    assert (params.environment_config_serialized, params.config_serialized) == (b"", None)


def test_properties_and_actors_are_live(settings):
    params = TrialParameters(settings, actors=players(settings, "ann", "bo"))
    params.properties["round"] = "1"
    params.properties = params.properties
    params.actors["bo"].name = "cy"
    params.actors["cy"].optional = True
    assert dict(params.properties) == {"round": "1"}
    assert [(a.name, a.optional) for a in params.actors] == [("ann", False), ("cy", True)]


def test_actors_behave_as_a_list(settings):
    params = TrialParameters(settings)
    params.actors.extend(players(settings, "a", "b", "c", "d"))
    params.actors.append(*players(settings, "e"))
    assert [actor.name for actor in params.actors[1:3]] == ["b", "c"]
    del params.actors[0], params.actors["c"]
    params.actors[0] = params.actors[-1]
    assert names(params) == ["e", "d", "e"]
    del params.actors[:1]
    params.actors = reversed(params.actors)
    assert names(params) == ["e", "d"]
    with pytest.raises(CogmentError, match='no actor named "z"'):
        params.actors["z"]
    params.actors.clear()
    assert len(params.actors) == 0


def test_the_class_has_two_names_and_cannot_change(settings):
    actor = ActorParameters(settings, actor_class="player")
    assert actor.class_name == actor.actor_class == "player"
    assert actor.actor_class_spec is settings.actor_classes.player
    with pytest.raises(CogmentError, match="read-only"):
        actor.class_name = "judge"
    with pytest.raises(CogmentError, match="needs its class_name"):
        ActorParameters(settings, name="ann")


@pytest.mark.parametrize(
    ("attributes", "complaint"),
    [
        ({"max_step": 1}, 'Did you mean "max_steps"'),
        ({"_raw": 1}, '"_raw"'),
        ({"serialize": 1}, "read-only"),
        ({"max_steps": "1"}, "max_steps takes a whole number"),
        ({"max_steps": -1}, "not -1"),
        ({"max_steps": True}, "not True"),
        ({"environment_name": b"env"}, "takes text"),
        ({"datalog_exclude_fields": "info"}, "a list of names"),
        ({"properties": {"round": 1}}, "from text to text"),
        ({"config": StringValue()}, "Expected a google.protobuf.BytesValue"),
        ({"config_serialized": "x"}, "takes bytes"),
        ({"actors": [{"name": "ann"}]}, "not as a dict"),
    ],
)
def test_a_wrong_name_or_type_is_refused(settings, attributes, complaint):
    with pytest.raises(CogmentError, match=complaint):
        TrialParameters(settings, **attributes)


def test_a_misspelt_assignment_is_refused(settings):
    with pytest.raises(CogmentError, match='Did you mean "endpoint"'):
        ActorParameters(settings, "player").endpiont = "cogment://client"


def test_a_config_needs_a_declared_type(settings):
    with pytest.raises(CogmentError, match="No type is known"):
        ActorParameters(settings, "judge", config=BoolValue())
    with pytest.raises(CogmentError, match='Did you mean "player"'):
        ActorParameters(settings, "playr", config=BoolValue())


def test_without_settings_configs_are_bytes():
    params = TrialParameters(None, config=StringValue(value="x"))
    assert not params.has_specs()
    assert StringValue.FromString(params.config_serialized).value == "x"
    with pytest.raises(CogmentError, match="config_serialized"):
        _ = params.config


def test_deserialize_refuses_other_data(settings):
    params = TrialParameters(settings, max_steps=2)
    with pytest.raises(CogmentError, match="does not hold a TrialParams"):
        params.deserialize(b"\xff")
    with pytest.raises(CogmentError, match="serialization type 3"):
        params.deserialize(b"", type=2)
    assert params.max_steps == 2
