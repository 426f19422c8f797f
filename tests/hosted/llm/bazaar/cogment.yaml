import:
  proto: [bazaar.proto]
actor_classes:
  - name: trader
    observation: {space: bazaar.Board}
    action: {space: bazaar.Order}
implementations:
  environments:
    market: "bazaar_world:market"
  actors:
    model: "llm:listed"
trial_params:
  max_ticks: 1
  environment: {implementation: market}
  actors:
    - {name: ana, actor_class: trader, implementation: model}
    - {name: bo, actor_class: trader, implementation: random}
