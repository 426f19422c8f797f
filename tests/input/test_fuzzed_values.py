"""Any bytes are a `Value` or a decoding error, and any JSON is a message or a named mistake."""

import json

import pytest
from google.protobuf import descriptor_pb2, struct_pb2, type_pb2, wrappers_pb2
from google.protobuf.any_pb2 import Any
from google.protobuf.duration_pb2 import Duration
from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.timestamp_pb2 import Timestamp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from trialyard._base.limits import DEFAULT_LIMITS
from trialyard._spaces.json_actions import BadAction, action_from_json
from trialyard._spaces.json_form import to_json
from trialyard._spaces.space import DECODE_ERRORS, VALUE, message_space
from trialyard._spaces.text_form import to_text
from trialyard._wire import cogment_pb2
from trialyard._wire.value_pb2 import Tensor, Value

FEW = settings(max_examples=settings.default.max_examples // 3, phases=[Phase.generate])

dtypes = st.sampled_from(["<f2", ">f8", "<f16", "<c32", "|b1", "<i0", "<i3", "|O8", "<U1", "<f²"])
sizes = st.sampled_from([0, 0, 1, 1, 1, 2, 2**31 - 1])
tensors = st.builds(
    Tensor,
    dtype=dtypes | st.text("<>|fiub0148,(", max_size=4),
    shape=st.lists(sizes, max_size=3) | st.just([1] * 70),
    data=st.sampled_from([0, 1, 2, 8, 16, 32]).flatmap(lambda n: st.binary(min_size=n, max_size=n)),
)
values = st.recursive(
    st.builds(Value, tensor=tensors) | st.builds(Value, number=st.floats()) | st.builds(Value),
    lambda inner: (
        st.builds(Value, list=st.fixed_dictionaries({"values": st.lists(inner, max_size=3)}))
        | st.builds(
            Value,
            map=st.fixed_dictionaries(
                {"keys": st.lists(st.text(max_size=1), max_size=2), "values": st.lists(inner)}
            ),
        )
    ),
    max_leaves=4,
)


@FEW
@given(st.lists(st.tuples(values, st.integers(0, 60), st.binary(max_size=2)), min_size=5))
def test_bytes_are_refused_or_give_a_value_that_can_be_shown(cases):
    for message, at, noise in cases:
        sound = message.SerializeToString()
        for data in (sound, sound[:at] + noise + sound[at + len(noise) :], sound[:at]):
            try:
                value = VALUE.decode(data)
            except DECODE_ERRORS:
                continue
            shown = json.dumps(to_json(value), allow_nan=False)
            assert json.dumps(to_json(VALUE.decode(VALUE.encode(value)))) == shown
            assert isinstance(to_text(value), str)


def test_an_empty_tensor_cannot_unfold_into_billions_of_lists():
    with pytest.raises(ValueError, match="empty tensor"):
        VALUE.decode(Value(tensor=Tensor(dtype="<f4", shape=[2**31 - 1, 0])).SerializeToString())


def test_a_malformed_value_in_a_sound_message_is_shown_as_its_bytes():
    holder = Value(list={"values": [{"tensor": {"dtype": "|O8"}}]}).list
    assert list(to_json(holder)["values"][0]) == ["content"]


TYPES = [
    *(cogment_pb2.TrialParams, cogment_pb2.DatalogSample, descriptor_pb2.UninterpretedOption),
    *(type_pb2.Type, Any, Duration, FieldMask, Timestamp, Tensor),
    *(struct_pb2.Struct, struct_pb2.Value, wrappers_pb2.FloatValue, wrappers_pb2.BytesValue),
]
TEXTS = ["", "NaN", "1e999", "9" * 5000, "\ud800", "²", "0x1", "1s", "1e400s", "nans", "AA=="]
TEXTS += ["9999-12-31T23:59:59-23:00", "x/google.protobuf.Any", "x/google.protobuf.Duration"]
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 2) | st.sampled_from([2**31, 2**64, 10**400]),
    st.floats(),
    st.sampled_from(TEXTS),
)
anything = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["@type", "value", "", "\ud800"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def near(draw, descriptor, depth=0):
    """JSON with the type's own keys, so that the reader gets past them."""
    if depth > 3 or not descriptor or not descriptor.fields or draw(st.integers(0, 3)) == 3:
        return draw(anything)
    entries = {}
    for field in draw(st.lists(st.sampled_from(list(descriptor.fields)), max_size=3)):
        value = near(draw, field.message_type, depth + 1)
        entries[field.name] = [value] if draw(st.booleans()) else value
    return entries


@FEW
@given(st.data())
def test_json_is_a_message_or_a_named_mistake(data):
    for kind in TYPES:
        try:
            message = action_from_json(
                message_space(kind),
                near(data.draw, kind.DESCRIPTOR),
                limits=DEFAULT_LIMITS,
            )
        except BadAction as error:
            assert error.problems and all(each.message for each in error.problems)
        else:
            json.dumps(to_json(kind.FromString(message.SerializeToString())), allow_nan=False)
