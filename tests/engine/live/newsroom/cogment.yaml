actor_classes:
  - {name: reader, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}

implementations:
  environments:
    newsroom: "newsroom_code:newsroom"
  actors:
    reader: "newsroom_code:reader"
    mute: "newsroom_code:mute"
    model: "newsroom_code:model"

trial_params:
  tick_interval: manual
  environment: {implementation: newsroom}
  actors:
    - {name: ana, actor_class: reader, implementation: reader}
    - {name: bo, actor_class: reader, implementation: reader}
