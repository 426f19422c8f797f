"""Run these with `pytest`."""

import trialyard


def test_only_the_right_answer_is_paid():
    tasks = [{"question": "6 x 7", "answer": 42}, {"question": "6 x 8", "answer": 48}]
    stubborn = trialyard.policy(lambda question: "42\n")
    results = trialyard.run(tasks=tasks, actors={"solver": stubborn}, record=False)
    assert [result.returns["solver"] for result in results] == [1, 0]
