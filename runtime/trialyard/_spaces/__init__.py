"""`Space`, the model of an observation, action or config, and its views.

- `space` has `Space`, with the encodings that a trial uses on every tick. `values` is one of them.
- `model` has `ValueType`, the parsed form of a space.
- Readers build the model: `descriptors` and `field_rules` from protobuf, and `shapes` from JSON
  Schema. `gym.spaces` turns a Gymnasium space into a shape.

The other modules read the model, and never its source:

- A type, as a JSON Schema (`json_schemas`), a model's `tools`, the page's form (`web_forms`) or
  Arrow's columns (`arrow_types`).
- A value going out, as JSON (`json_form`), text (`text_form`), `leaves` or the arrays of `rows`.
- A value coming in: `written` fills a message, and `validation` checks a plain value.
  `json_actions` does either for an action, and `legal_actions` narrows that to one turn's choices.
  `sampling` draws one.
- A hosted library's values: `plain_forms` simplifies them, and `own_values` and `type_notes` keep
  what that loses.
"""
