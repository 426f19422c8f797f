"""`Space`, the model of an observation, action or config, and its views.

- `space` has `Space`, with the encodings that a trial uses on every tick. `values` is one of them.
- `model` has `ValueType`, the parsed form of a space.
- Readers build the model: `descriptors` from protobuf, and `shapes` from JSON Schema. `gym.spaces`
  turns a Gymnasium space into a shape.
- Every other module is a view, which reads the model and never its source.
"""
