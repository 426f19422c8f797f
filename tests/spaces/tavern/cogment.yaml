import:
  proto: [proto/tavern.proto]

actor_classes:
  - name: guest
    observation: {space: tavern.Room}
    action: {space: tavern.Deed}

implementations:
  environments:
    evening: {run: "tavern_code:evening", config_type: tavern.Evening}
  actors:
    model: {run: "llm:tiny", classes: [guest]}

trial_params:
  environment: {implementation: evening}
  actors:
    - {name: ana, actor_class: guest, implementation: random}
