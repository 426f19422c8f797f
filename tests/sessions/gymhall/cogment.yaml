actor_classes:
  - name: pupil
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
implementations:
  environments:
    counter: {run: "gymhall_code:counter", config_type: trialyard.v1.Value}
    examiner: "gymhall_code:examiner"
  actors:
    follower: "gymhall_code:follower"
    pinned: "gymhall_code:pinned"
    measurer: "gymhall_code:measurer"
    crowd: "gymhall_code:crowd"
trial_params:
  environment: {implementation: counter, config: {ticks: 2}}
  actors:
    - {name: ana, actor_class: pupil, implementation: follower}
