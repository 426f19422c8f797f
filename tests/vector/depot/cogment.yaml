actor_classes:
  - name: counter
    observation: {space: {shape: [], dtype: int64}}
    action: {space: {discrete: 3}}
implementations:
  environments:
    count: "depot:Count"
    lone_game: "depot:lone"
  actors:
    recall: "depot:recall"
    rows: "depot:rows"
    fetching: "depot:fetching"
    bulky: "depot:bulky"
    shy: "depot:shy"
    lone: "depot:lone"
    single: "depot:single"
trial_params:
  environment: {implementation: count}
  actors:
    - {name: ana, actor_class: counter, implementation: recall}
    - {name: bob, actor_class: counter, implementation: recall}
