import:
  proto: [relay.proto]
actor_classes:
  - name: runner
    observation: {space: relay.Track}
    action: {space: relay.Stride}
  - name: camera
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
implementations:
  environments:
    relay: {run: "relay:relay", config_type: relay.Rules}
  actors:
    steady: {run: "relay:steady", classes: [runner]}
    bold: {run: "relay:bold", classes: [runner]}
    panning: {run: "relay:panning", classes: [camera]}
trial_params:
  record_pictures: true
  sources: [{name: crowd, file: crowd.jsonl, every: 9 ticks, to: [bo]}]
  environment: {implementation: relay, config: {ticks: 4}}
  actors:
    - {name: ana, actor_class: runner, implementation: steady}
    - {name: bo, actor_class: runner, implementation: bold}
    - {name: cam, actor_class: camera, implementation: panning}
scenarios:
  fall: {extends: default, tags: [clumsy], environment: {config: {fall_at: 2}}}
