actor_classes:
  - name: player
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    count: "lobby_code:count"
  actors:
    steady: "lobby_code:steady"
    curious: "lobby_code:curious"
    blabber: "lobby_code:blabber"
    forger: "lobby_code:forger"

trial_params:
  environment: {implementation: count}
  actors:
    - {name: ana, actor_class: player, implementation: steady}
    - {name: bo, actor_class: player, implementation: steady}
