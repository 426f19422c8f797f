"""The types, written out so that nothing has to be generated. An action is an arm's number."""

from types import SimpleNamespace

from google.protobuf.empty_pb2 import Empty
from google.protobuf.wrappers_pb2 import Int32Value

import cogment

actor_classes = cogment.ActorClassList(
    cogment.ActorClass(
        name="gambler", config_type=Int32Value, action_space=Int32Value, observation_space=Empty
    )
)
trial = environment = SimpleNamespace(config_type=None)
