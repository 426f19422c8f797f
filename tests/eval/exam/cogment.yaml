import:
  proto: [exam.proto]
actor_classes:
  - name: pupil
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
implementations:
  environments:
    typed: {run: "exam_code:typed", config_type: exam.Question}
    untyped: exam_code:untyped
  actors:
    right: exam_code:right
    wrong: exam_code:wrong
    dice: exam_code:dice
    model: {run: "llm:tiny", base_url: "http://models.invalid/v1", temperature: 0.5}
scenarios:
  typed:
    environment: {implementation: typed, config: {points: 1}}
    actors: [{name: solver, actor_class: pupil, implementation: right}]
  untyped:
    extends: typed
    environment: {implementation: untyped}
  listed:
    extends: typed
    tasks: sums.jsonl
  inherits:
    extends: listed
