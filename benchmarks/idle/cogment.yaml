actor_classes:
  - name: learner
    observation: {shape: [16]}
    action: {discrete: 2}
  - name: plain
    observation: {discrete: 50}
    action: {discrete: 2}
implementations:
  environments:
    arrays: "idle:arrays"
    numbers: "idle:numbers"
  actors:
    with_info: "idle:with_info"
    without_info: "idle:without_info"
scenarios:
  learner:
    environment: {implementation: arrays}
    actors:
      - {name: ana, actor_class: learner, implementation: with_info}
      - {name: bo, actor_class: learner, implementation: with_info}
  neither:
    environment: {implementation: numbers}
    actors:
      - {name: ana, actor_class: plain, implementation: without_info}
      - {name: bo, actor_class: plain, implementation: without_info}
