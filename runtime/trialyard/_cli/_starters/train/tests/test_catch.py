"""Run these with `pytest`."""

from train import train

import trialyard


def test_training_teaches_the_learner_to_catch(tmp_path):
    store = tmp_path / "trials.db"
    train(store)
    results = trialyard.run(trials=100, vector=100, seed=1, store=store)
    assert sum(result.returns["ana"] for result in results) > 90
