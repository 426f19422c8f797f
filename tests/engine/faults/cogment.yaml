actor_classes:
  - {name: player, observation: {space: trialyard.v1.Value}, action: {space: trialyard.v1.Value}}

implementations:
  environments:
    tally: "fault_code:tally"
    runaway: "fault_code:runaway"
  actors:
    steady: "fault_code:steady"
    waits: "fault_code:waits"
    blocks: "fault_code:blocks"
    threaded: {run: "fault_code:blocks", blocking: true}
    steady_threaded: {run: "fault_code:steady", blocking: true}
    dawdles: "fault_code:dawdles"
    raises: "fault_code:raises"
    interrupts: "fault_code:interrupts"
    exits_in_a_task: "fault_code:exits_in_a_task"
    stubborn: "fault_code:stubborn"
    forks: "fault_code:forks"
    quits: "fault_code:quits"

trial_params:
  max_ticks: 3
  environment: {implementation: tally}
  actors:
    - {name: ana, actor_class: player, implementation: steady}
    - {name: bo, actor_class: player, implementation: steady}
