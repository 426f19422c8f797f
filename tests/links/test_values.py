import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from trialyard import UsageError
from trialyard._spaces.space import DECODE_ERRORS
from trialyard._spaces.values import decode_info, decode_value, encode_value
from trialyard._wire.value_pb2 import Value

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)
dtypes = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes()
    | arrays.unsigned_integer_dtypes()
    | arrays.floating_dtypes()
    | arrays.complex_number_dtypes()
)


@given(values)
def test_a_value_comes_back_with_its_types_and_order(value):
    assert repr(decode_value(encode_value(value))) == repr(value)


@given(arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)))
def test_a_tensor_comes_back_the_same_and_writable(array):
    for sent in (array, array.T):
        [inner] = decode_value(encode_value([sent]))
        first, of_known_layout = map(decode_value, [encode_value(sent)] * 2)
        for received in (inner, first, of_known_layout):
            assert (received.dtype, received.shape) == (sent.dtype, sent.shape)
            assert received.tobytes() == sent.tobytes()
            assert received.flags.writeable


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from("abc"),
            values | st.floats() | arrays.arrays(st.sampled_from(["f4", "i4"]), (1,)),
        )
    )
)
def test_dicts_of_one_size_or_with_the_same_keys_are_never_confused(dicts):
    """The second time, each is written and read from a cached layout."""
    for sent in dicts * 2:
        data = encode_value(sent)
        assert data == Value.FromString(encode_value([sent])).list.values[0].SerializeToString()
        assert repr(decode_value(data)) == repr(decode_info(data)) == repr(sent)


@given(st.sampled_from(b"\x08\x10\x18\x2a"), st.binary(max_size=11))
def test_short_forms_are_read_as_protobuf_reads_them(tag, rest):
    data = bytes([tag]) + rest
    try:
        [expected] = decode_value(
            Value(list={"values": [Value.FromString(data)]}).SerializeToString()
        )
    except DECODE_ERRORS:
        with pytest.raises(DECODE_ERRORS):
            decode_value(data)
    else:
        assert repr(decode_value(data)) == repr(expected)


def test_empty_items_are_not_shared_between_readers():
    sent = {"total": 100, "metadata": {}, "moves": []}
    for _ in range(3):
        received = decode_value(encode_value(sent))
        assert received == sent
        received["metadata"]["seen"] = True
        received["moves"].append(1)


def test_numpy_scalars_and_tuples_become_plain():
    sent = (numpy.float32(0.5), numpy.int8(3), numpy.bool_(True), numpy.array(["a"]))
    assert repr(decode_value(encode_value(sent))) == "[0.5, 3, True, ['a']]"


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    "value", [2**63, {1: 2}, {1}, object, circular(), 1j, "\ud800", {"\ud800": 1}], ids=ascii
)
def test_what_a_value_cannot_hold_is_refused(value):
    with pytest.raises(UsageError):
        encode_value(value)


def test_the_deepest_value_allowed_can_be_read():
    value = numpy.zeros(1)
    for _ in range(29):
        value = {"inner": value}
    assert repr(decode_value(encode_value(value))) == repr(value)


@pytest.mark.parametrize(
    "fields",
    [
        {"tensor": {"dtype": "|O8", "shape": [1], "data": bytes(8)}},
        {"tensor": {"dtype": "<f3", "shape": [1], "data": bytes(3)}},
        {"tensor": {"dtype": "<f4", "shape": [2**40], "data": bytes(4)}},
        {"tensor": {"dtype": ""}},
        {"map": {"keys": ["a"]}},
    ],
)
def test_a_malformed_value_is_refused(fields):
    with pytest.raises(DECODE_ERRORS):
        decode_value(Value(**fields).SerializeToString())
