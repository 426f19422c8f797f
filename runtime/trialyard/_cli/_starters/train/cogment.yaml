# Try it:  python train.py    trialyard run --trials 1000 --vector 250    pytest

actor_classes:
  - name: basket
    observation:
      space:
        fruit: {discrete: 7}  # its column
        height: {discrete: 7}
        basket: {discrete: 7}  # its column
    action: {space: {discrete: 3}}  # left, stay, right

implementations:
  environments:
    catch: "catch:Catch"
  actors:
    learner: "catch:learner"

trial_params:  # the default scenario
  environment: {implementation: catch}
  actors:
    - {name: ana, actor_class: basket, implementation: learner}
