actor_classes:
  - name: player
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    pit: {run: "quarry_code:pit", config: {ticks: 2, excess: none}}
  actors:
    calm: "quarry_code:calm"
    heavy: "quarry_code:heavy"
    wordy: "quarry_code:wordy"
    full: "quarry_code:full"
    listener: "quarry_code:listener"
    absent: "quarry_code:absent"
    stuck: {run: "quarry_code:stuck", blocking: true}

trial_params:
  environment: {implementation: pit}
  actors:
    - {name: ana, actor_class: player, implementation: calm}
    - {name: bo, actor_class: player, implementation: calm}
    - {name: cy, actor_class: player, implementation: calm}

scenarios:
  endless: {extends: default, tags: [slow], actors: [{name: bo, implementation: absent}]}
  manual: {extends: default, tick_interval: manual, environment: {config: {ticks: 1000000}}}
