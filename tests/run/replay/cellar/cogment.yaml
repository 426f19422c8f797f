actor_classes:
  - name: guest
    observation: {space: trialyard.v1.Value}
    action: {space: trialyard.v1.Value}

implementations:
  environments:
    cellar: {run: "cellar_code:cellar", config: {ticks: 5}}
    plain: "cellar_code:plain"
  actors:
    counter: {run: "cellar_code:counter", config: {step: 1}}
    constant: "cellar_code:constant"
    fragile: "cellar_code:fragile"
    careless: "cellar_code:careless"
    silent: "cellar_code:silent"

trial_params:
  environment: {implementation: cellar}
  actors:
    - {name: ana, actor_class: guest, implementation: counter, config: {step: 2}}
    - {name: bo, actor_class: guest, implementation: counter}
