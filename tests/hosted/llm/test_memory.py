"""What a model's trials leave behind."""

import gc

import trialyard


def test_ended_trials_are_freed_without_the_collector(project):
    def sessions():
        return sum(type(each) is trialyard.ActorSession for each in gc.get_objects())

    gc.disable()
    try:
        before = sessions()
        trialyard.run(project=project(), record=False, trials=20, parallel=1)
        assert sessions() - before < 5
    finally:
        gc.enable()
