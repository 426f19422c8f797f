import json

import pytest

import trialyard


def test_scenarios_share_seeds_and_failed_trials_are_left_out(cli):
    done = cli("run", "--tag", "suite", "--trials", 4, "--seed", 0, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [(each["seed"], each["scenario"]) for each in report["trials"]] == [
        (seed, scenario) for seed in range(4) for scenario in ("plain", "shaky")
    ]
    plain, shaky = (score for score in report["scores"] if score["actor"] == "ana")
    assert plain["interval"] == pytest.approx([-0.5543, 3.5543], abs=1e-4)
    assert (shaky["mean"], shaky["trials"], shaky["failures"]) == (pytest.approx(5 / 3), 3, 1)

    shown = cli("run", "--resume").stdout
    assert "-0.554 to 3.554" in shown
    assert "leave out 1 failed trial" in shown


def test_one_trial_gives_no_interval_and_none_no_mean(place):
    scores = trialyard.benchmark("suite", seed=1, **place).scores
    assert [(s.mean, s.interval) for s in scores if s.actor == "ana"] == [(1, None), (None, None)]


def test_an_unknown_tag_gets_a_suggestion(place):
    with pytest.raises(trialyard.UsageError, match='Did you mean "suite"'):
        trialyard.benchmark("suit", **place)


async def test_a_benchmark_on_an_open_yard_can_be_extended_later(place):
    async with trialyard.Orchestrator(**place) as yard:
        first = await yard.benchmark("suite", trials=2, seed=5)
    async with trialyard.Orchestrator(**place) as again:
        more = await again.benchmark("suite", trials=3, resume=first.run)
    assert [each.id for each in more.trials[:4]] == [each.id for each in first.trials]
    assert {score.mean for score in more.scores if score.actor == "ana"} == {6}
