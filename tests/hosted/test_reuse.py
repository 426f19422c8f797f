"""`reuse: false`, which builds an instance for each trial."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import trialyard
from processes import served
from sql import column
from trialyard.adapters import as_gymnasium

HERE = Path(__file__).parent
VETERAN, NORMALIZED = "gymnasium:carriers:Veteran", "gymnasium:carriers:normalized"
FRESH = {"environment.reuse": False}


@pytest.fixture
def carriers():
    return importlib.import_module("carriers")


def returns(scenario=VETERAN, **options):
    results = trialyard.run(scenario, **{"trials": 3, "parallel": 1, "record": False, **options})
    return [each.error or each.returns["agent"] for each in results]


def test_each_trial_has_an_instance_that_is_then_closed(carriers):
    assert returns() == [1, 2, 3]
    assert returns(settings=FRESH) == [1, 1, 1]
    assert not carriers.OPEN


@pytest.mark.process
@pytest.mark.parametrize(
    "options", [{"workers": 2}, {"settings": {**FRESH, "environment.isolation": "process"}}]
)
def test_it_holds_in_other_processes(options):
    assert returns(**{"settings": FRESH, **options}) == [1, 1, 1]


def test_a_scenario_s_setting_wins_over_the_listed_one():
    Path("cogment.yaml").write_text(f"""
implementations: {{environments: {{game: {{run: "{VETERAN}", reuse: false}}}}}}
scenarios:
  listed: {{environment: {{implementation: game}}}}
  pooled: {{environment: {{implementation: game, reuse: true}}}}
  named: {{environment: {{implementation: "{VETERAN}", reuse: false}}}}
""")
    assert [returns(name) for name in ("listed", "pooled", "named")] == [
        [1] * 3,
        [1, 2, 3],
        [1] * 3,
    ]


@pytest.mark.process
def test_a_service_honours_it_or_the_trial_fails():
    with served("serve", VETERAN, "--port", 0, cwd=HERE) as service:
        there = f"{VETERAN}@{service.url}"
        assert returns(environment=there)[-1] > 1
        assert returns(environment=there, settings=FRESH) == [1, 1, 1]
    with served("serve", VETERAN, "--port", 0, "--protocol", "cogment", cwd=HERE) as service:
        [error] = returns(environment=f"{VETERAN}@{service.url}", settings=FRESH, trials=1)
        assert 'cannot carry "reuse: false"' in error.message


def test_a_wrapper_s_episodes_equal_those_of_a_new_environment(carriers):
    expected, _ = carriers.normalized().reset(seed=1)
    with as_gymnasium(NORMALIZED, settings=FRESH, record=False) as env:
        for _ in range(3):
            np.testing.assert_array_equal(env.reset(seed=1)[0], expected)
            env.step(0)


def test_forks_keep_it():
    [parent] = trialyard.run(VETERAN, settings=FRESH, store="trials.db")
    assert returns(None, parent=parent.id, store="trials.db") == [1, 1, 1]


def test_the_default_leaves_no_trace_in_a_record():
    trialyard.run(VETERAN, store="trials.db")
    [parameters] = column("trials.db", "SELECT parameters FROM setups")
    assert "reuse" not in parameters


@pytest.mark.parametrize(
    ("entry", "environment", "complaint"),
    [
        ('{run: "a:b", reuse: false}', "{}", '"reuse" is for adapters'),
        ('"a:b"', "{reuse: false}", '"reuse" is for adapters'),
        (f'"{VETERAN}"', "{reuse: seldom}", "true or false"),
    ],
)
def test_mistakes_are_refused(entry, environment, complaint):
    Path("cogment.yaml").write_text(
        f"implementations: {{environments: {{game: {entry}}}}}\n"
        f"trial_params: {{environment: {environment}}}\n"
    )
    with pytest.raises(trialyard.UsageError, match=complaint):
        trialyard.run()
