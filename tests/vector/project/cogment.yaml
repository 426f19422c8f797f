import:
  proto: [dice.proto]
actor_classes:
  - name: plain
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
  - name: declared
    observation: {space: {position: {shape: [2], dtype: float32}, clock: {discrete: 1000}}}
    action: {space: {discrete: 4}}
  - name: steered
    observation: {space: {shape: [2], dtype: float32}}
    action: {space: {move: {discrete: 4}, push: {shape: [2], dtype: float32, low: -1, high: 1}}}
  - name: typed
    observation: {space: dice.Sight}
    action: {space: dice.Move}
  - name: wordy
    observation: {space: dice.Remark}
    action: {space: dice.Move}
implementations:
  environments:
    dice: "dice_game:Dice"
  actors:
    drawing: "dice_game:drawing"
    recurrent: "dice_game:recurrent"
    batched: "dice_game:batched"
    fetching: "dice_game:fetching"
    following: "dice_game:following"
trial_params:
  environment: {implementation: dice, config: {seats: [ana], kind: declared}}
  actors:
    - {name: ana, actor_class: declared, implementation: drawing}
scenarios:
  pair:
    tags: [all]
    environment: {config: {seats: [ana, bob], kind: declared}}
    actors: &both
      - {name: ana, actor_class: declared, implementation: drawing}
      - {name: bob, actor_class: declared, implementation: recurrent}
  turns:
    tags: [all]
    environment: {config: {seats: [ana, bob], kind: declared, turns: 1, masks: 1, dismissals: 1}}
    actors: *both
