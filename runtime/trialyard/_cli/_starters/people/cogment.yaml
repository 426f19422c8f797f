# Show it the way:  trialyard run --actor ana=human --web
# Correct it:       trialyard run --coach ana=human --web
# Learn from both:  python learn.py

import:
  proto: [proto/maze.proto]  # compiled when it changes; your code says `import maze_pb2`

actor_classes:
  - name: walker
    observation: {space: maze.Observation}
    action: {space: maze.Action}

implementations:
  environments:
    maze: "maze:maze"
  actors:
    student: "maze:student"

trial_params:  # the default scenario
  max_ticks: 30
  instructions: You are the blue square, or `@`. Walk to the green **flag**, or `F`.
  environment: {implementation: maze}
  actors:
    - {name: ana, actor_class: walker, implementation: student}
