"""The figures of a report against SciPy's, and its intervals against a known truth."""

import random
from itertools import combinations
from statistics import fmean

import pytest
from scipy import stats

from trialyard import Outcome, TrialResult
from trialyard._eval.reports.sheet import ScoreSheet
from trialyard._eval.statistics import RunningMean, pass_chances


def result_of(number, task, sample, value, **more):
    return TrialResult(
        id=f"{number}-{task}-{sample}",
        scenario=None,
        seed=task,
        state="ended",
        outcome=Outcome.FINISHED,
        reason="",
        ticks=1,
        returns={"ana": value},
        error=None,
        warnings=[],
        task=str(task),
        sample=sample,
        variant={"n": number},
        **more,
    )


def report_of(*variants, threshold=1.0):
    """Each variant is a list of tasks, and each task a list of its samples' returns."""
    results = [
        result_of(number, task, sample, value)
        for number, tasks in enumerate(variants)
        for task, samples in enumerate(tasks)
        for sample, value in enumerate(samples)
    ]
    random.Random(0).shuffle(results)
    sheet = ScoreSheet("run", [{"n": number} for number in range(len(variants))])
    sheet.add(results)
    return sheet.report(threshold)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 11, 30, 101, 2_001, 2_002, 50_000])
@pytest.mark.parametrize("centre", [0, 1e6])
def test_a_mean_has_the_interval_of_students_t(count, centre):
    rng = random.Random(count)
    values = [rng.gauss(centre, 3) for _ in range(count)]
    mean, (low, high) = RunningMean(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert mean.mean == pytest.approx(fmean(values))
    assert mean.stderr == pytest.approx(stats.sem(values), rel=1e-8)
    assert mean.interval[1] - mean.interval[0] == pytest.approx(high - low, rel=1e-6)
    assert fmean(mean.interval) == pytest.approx(mean.mean)


def test_groups_and_comparisons_are_those_of_the_tasks_means():
    rng = random.Random(1)
    levels = [rng.gauss(0, 2) for _ in range(25)]
    variants = [
        [[rng.gauss(level + gain, 1) for _ in range(rng.randint(1, 5))] for level in levels]
        for gain in (0, 0.1, 1)
    ]
    report = report_of(*variants)
    means = [list(map(fmean, tasks)) for tasks in variants]
    for group, own in zip(report.groups, means, strict=True):
        assert group.mean == pytest.approx(fmean(own))
        assert group.stderr == pytest.approx(stats.sem(own))
        assert group.interval == pytest.approx(stats.ttest_1samp(own, 0).confidence_interval())
    for comparison, own in zip(report.comparisons, means[1:], strict=True):
        test = stats.ttest_rel(own, means[0])
        assert comparison.difference == pytest.approx(fmean(own) - fmean(means[0]))
        assert comparison.interval == pytest.approx(test.confidence_interval())
        assert comparison.beyond_chance == (test.pvalue < 0.05)
    assert [each.beyond_chance for each in report.comparisons] == [False, True]


@pytest.mark.parametrize(("samples", "passes"), [(1, 0), (1, 1), (4, 1), (9, 9), (2_000, 3)])
def test_pass_at_k_is_hypergeometric(samples, passes):
    expected = stats.hypergeom.sf(0, samples, passes, range(1, samples + 1))
    assert pass_chances(samples, passes) == pytest.approx(list(expected))


@pytest.mark.parametrize("skill", [0.1, 0.5])
def test_pass_at_k_is_unbiased(skill):
    weights = stats.binom.pmf(range(7), 6, skill)
    expectation = weights @ [pass_chances(6, passes) for passes in range(7)]
    assert list(expectation) == pytest.approx([1 - (1 - skill) ** k for k in range(1, 7)])


def test_pass_at_k_is_over_the_tasks_that_have_k_scores():
    tasks = [[1, 0, 0], [0, 0], [1]]
    (group,) = report_of(tasks).groups
    assert group.pass_at == pytest.approx(
        {
            str(k): fmean(fmean(map(max, combinations(it, k))) for it in tasks if len(it) >= k)
            for k in (1, 2, 3)
        }
    )


def normal_task(rng):
    level = rng.gauss(2, 3)
    return [[rng.gauss(level + gain, 1) for _ in range(3)] for gain in (0, rng.gauss(0.5, 1))]


def binary_task(rng):
    chance = rng.betavariate(0.5, 0.5) * 0.8
    return [[float(rng.random() < chance + gain) for _ in range(3)] for gain in (0, 0.2)]


@pytest.mark.parametrize(
    ("draw", "tasks", "mean", "difference"), [(normal_task, 4, 2, 0.5), (binary_task, 25, 0.4, 0.2)]
)
def test_intervals_cover_the_truth_95_times_in_100(draw, tasks, mean, difference):
    """A task's samples are alike, so an interval that took them as independent would fall short."""
    rng, repeats, means, differences = random.Random(2), 1_000, 0, 0
    for _ in range(repeats):
        report = report_of(*zip(*(draw(rng) for _ in range(tasks)), strict=True))
        low, high = report.groups[0].interval
        means += low <= mean <= high
        low, high = report.comparisons[0].interval
        differences += low <= difference <= high
    assert 0.93 <= means / repeats <= 0.97
    assert 0.93 <= differences / repeats <= 0.97


@pytest.mark.parametrize(("tasks", "beyond_chance"), [(1, False), (5, False), (6, True)])
def test_tasks_that_all_differ_alike_are_judged_by_the_sign_test(tasks, beyond_chance):
    (comparison,) = report_of([[0]] * tasks, [[1]] * tasks).comparisons
    assert comparison.beyond_chance == beyond_chance == (stats.binomtest(0, tasks).pvalue < 0.05)


def test_rounding_makes_no_difference_and_fails_no_pass():
    report = report_of([[0.1 + 0.2]] * 9, [[0.3]] * 9, threshold=0.1 + 0.2)
    assert (report.comparisons[0].difference, report.comparisons[0].beyond_chance) == (0, False)
    assert [each.pass_at for each in report.groups] == [{"1": 1}] * 2


def test_a_return_that_is_not_finite_is_unscored():
    (group,) = report_of([[1, float("nan")], [float("inf")], [3, float("-inf")]]).groups
    assert (group.tasks, group.trials, group.unscored, group.mean) == (2, 5, 3, 2)


def test_a_team_whose_members_are_unknown_has_its_returns_and_a_warning():
    sheet = ScoreSheet("run")
    sheet.add([result_of(0, 0, 0, 1.0, team_returns={"red": 3.0})])
    report = sheet.report()
    assert {each.actor: each.mean for each in report.groups} == {"ana": 1, "red": 3}
    assert "who is in each team" in report.warnings[0]


def test_figures_beyond_a_float_are_none():
    report = report_of([[1e308, 1e308], [-1e308]], [[-1e308], [1e308]])
    assert (report.groups[0].mean, report.groups[1].interval) == (None, None)
    assert report.comparisons[0].difference is None
    assert "too large to compare" in str(report)
