actor_classes:
  - name: bidder
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}
  - name: clerk
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    auction: {run: "league_code:auction", config: {bonus: 0, breaks_on: -1}}
    prizes: "league_code:prizes"
  actors:
    low: {run: "league_code:bid", config: {amount: -2}}
    middle: {run: "league_code:bid", config: {amount: -1}}
    high: {run: "league_code:bid", config: {amount: 3}}
    seeded: "league_code:seeded"
    broken: "league_code:broken"
    gated: "league_code:gated"

trial_params:
  environment: {implementation: auction}
  actors:
    - {name: clerk, actor_class: clerk, implementation: low}
    - {name: ana, actor_class: bidder, implementation: seeded}
    - {name: bo, actor_class: bidder, implementation: middle, optional: true}

scenarios:
  plain: {extends: default, tags: [suite]}
  shaky: {extends: default, tags: [suite], environment: {config: {breaks_on: 1}}}
  four:
    extends: default
    actors:
      - {name: cy, actor_class: bidder, implementation: low}
      - {name: di, actor_class: bidder, implementation: low, optional: true}
  doubles: {extends: four, teams: {red: [ana, bo], blue: [cy, di]}}
