import:
  proto: [doubling.proto]

actor_classes:
  - name: player
    observation: {space: doubling.Number}
    action: {space: doubling.Number}

implementations:
  environments:
    doubling: "doubling_code:doubling"
