actor_classes:
  - name: pupil
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    quiz: {run: "quiz_code:quiz", config: {question: "?", ease: 0, style: null, fails_at: null}}
  actors:
    weak: {run: "quiz_code:guess", config: {skill: 0.3}}
    strong: {run: "quiz_code:guess", config: {skill: 0.8}}
    sure: {run: "quiz_code:guess", config: {skill: 1}}
    never: {run: "quiz_code:guess", config: {skill: 0}}
    down: "quiz_code:down"
    garbled: "quiz_code:garbled"
    unmetered: "quiz_code:unmetered"

trial_params:
  environment: {implementation: quiz}
  actors:
    - {name: ana, actor_class: pupil, implementation: weak}

scenarios:
  pair:
    extends: default
    tags: [both]
    actors:
      - {name: ana, actor_class: pupil, implementation: weak}
      - {name: bo, actor_class: pupil, implementation: sure}
    teams: {red: [ana, bo]}
