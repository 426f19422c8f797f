# Try it:  trialyard run --trials 100    trialyard run wide    trialyard check    pytest

import:
  proto: [proto/guess.proto]  # compiled when it changes; your code says `import guess_pb2`

actor_classes:
  - name: player
    observation: {space: guess.Observation}
    action: {space: guess.Action}

environment:
  config_type: guess.Rules

implementations:
  environments:
    guessing_game: "guess_environment:guessing_game"
  actors:
    halver: "guess_actors:halver"
    gambler: "guess_actors:gambler"

trial_params:  # the default scenario
  max_ticks: 100
  environment: {implementation: guessing_game, config: {highest: 100}}
  actors:
    - {name: ana, actor_class: player, implementation: halver}
    - {name: bo, actor_class: player, implementation: gambler}

scenarios:
  wide:
    extends: default
    description: A number up to a million
    environment: {config: {highest: 1000000}}
