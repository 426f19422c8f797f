actor_classes:
  - name: pupil
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    quiz: doubling:quiz
  actors:
    careful: doubling:careful
    hasty: doubling:hasty
    steady: doubling:steady
    absent: doubling:absent
    confused: doubling:confused
    offline: doubling:offline

scenarios:
  quiz:
    tags: [school]
    environment: {implementation: quiz}
    actors:
      - {name: pupil, actor_class: pupil, implementation: careful}
  duel:
    tags: [school]
    environment: {implementation: quiz}
    actors:
      - {name: ana, actor_class: pupil, implementation: careful}
      - {name: bo, actor_class: pupil, implementation: steady}
  trio:
    environment: {implementation: quiz}
    actors:
      - {name: ana, actor_class: pupil, implementation: careful}
      - {name: bo, actor_class: pupil, implementation: steady}
      - {name: cy, actor_class: pupil, implementation: steady}
