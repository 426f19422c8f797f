"""The names of the types inside an `Any`, by which the store keeps their proto files."""

from google.protobuf.any_pb2 import Any

from trialyard._store.recorder import _type_names


def test_each_name_is_found_once_whatever_its_length_and_garbage_is_passed_over():
    names = ["game.Move", "game.Move", "game.Moves", f"game.{'Long' * 50}"]
    packed = [Any(type_url=f"type.googleapis.com/{name}", value=b"x") for name in names]
    payloads = [b"", b"\xff\xff\xff", Any(value=b"x").SerializeToString()]
    payloads += [each.SerializeToString() for each in packed]
    assert list(_type_names(payloads)) == names[1:]
