# Try it:  python train.py    trialyard run --trials 1000 --vector 250    pytest

actor_classes:
  - name: basket
    observation:
      space:
        fruit: {discrete: 7}  # its column
        height: {discrete: 7}
        basket: {discrete: 7}  # its column
    action: {space: {discrete: 3}}

implementations:
  environments:
    catch: "catch:Catch"
  actors:
    learner: {run: "catch:learner", config: {version: 0}}  # 0 is the latest

trial_params:  # the default scenario
  instructions: Move the basket to the fruit's column before the height is 0.
  controls: {left: 0, stay: 1, right: 2}
  environment: {implementation: catch}
  actors:
    - {name: ana, actor_class: basket, implementation: learner}
