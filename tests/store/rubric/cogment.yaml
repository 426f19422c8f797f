actor_classes:
  - name: writer
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
implementations:
  environments:
    rubric: "rubric_code:rubric"
  actors:
    writer: "rubric_code:writer"
trial_params:
  environment: {implementation: rubric, config: {name: speed}}
  actors:
    - {name: ana, actor_class: writer, implementation: writer}
    - {name: bo, actor_class: writer, implementation: writer}
