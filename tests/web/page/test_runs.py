"""The owner goes from a run to its trials, and from those to a tick."""

import json
import re

import pytest
from playwright.sync_api import expect

from processes import started, trialyard
from trialyard import records

from .locators import region
from .recorded import PROJECT, PUPILS, play, printed


@pytest.fixture(scope="module")
def evaluation(store, other_processes):
    """120 trials. The hasty pupil fails at tick 2 of the tasks 5 and 15, and is worst on 7."""
    return play(store, "run", "quiz", "--trials", 30, "--samples", 2, *PUPILS)["run"]


@pytest.fixture(scope="module")
def tournament(store, other_processes):
    entrants = [f"--entrant={each}" for each in ("careful", "steady", "absent")]
    return play(store, "tournament", "duel", *entrants, "--games", 2)


def trial_links(page):
    return page.locator("tbody td:first-child a")


def expect_trials(page, store, *flags):
    listed = printed(store, "trials", "list", "--limit", 50, *flags)["trials"]
    assert listed
    expect(trial_links(page)).to_have_text([each["id"][:8] for each in listed])


def test_the_way_from_a_report_to_a_tick(page, samples, store, evaluation):
    page.goto(samples.url)
    page.get_by_role("link", name="Runs").click()
    row = page.get_by_role("row", name=evaluation[:8])
    expect(row).to_contain_text("Evaluation quiz")
    row.get_by_role("link", name=evaluation[:8]).click()
    expect(region(page, "Progress")).to_contain_text("120 of 120 trials played")
    expect(region(page, "Comparisons")).to_contain_text("lower than careful on 28 tasks")
    expect(region(page, "Returns over time").locator("polyline")).to_have_count(2)

    hasty = printed(store, "report", evaluation)["groups"][1]
    row = region(page, "Report").get_by_role("row", name="hasty").first
    mean = row.get_by_role("link").nth(2)
    expect(mean).to_have_text(re.compile(r"\d"))
    assert float(mean.inner_text()) == pytest.approx(hasty["mean"], abs=0.005)
    row.get_by_role("link", name=str(hasty["failed"]), exact=True).click()
    expect_trials(page, store, "--run", evaluation, "--outcome", "failed")
    trial_links(page).first.click()
    expect(region(page, "Why it failed")).to_contain_text("is <b>too hard</b>")
    expect(page.get_by_role("heading", name="Tick 2", exact=True)).to_be_visible()


def test_tasks_and_failures_lead_to_their_trials(page, samples, store, evaluation):
    page.goto(f"{samples.url}/#/runs/{evaluation[:6]}")
    tasks = region(page, "By task")
    tasks.get_by_role("button", name="hasty").click()
    worst = tasks.locator("tbody tr").first
    expect(worst.get_by_role("cell")).to_have_text(["7", "3.000", "1.000"])
    worst.get_by_role("link", name="1.000").click()
    hasty = "actors.pupil.implementation=hasty"
    expect_trials(page, store, "--run", evaluation, "--task", 7, "--variant", hasty)

    page.go_back()
    expect(worst.get_by_role("cell")).to_have_text(["7", "3.000", "1.000"])
    failures = region(page, "Failures")
    expect(failures.locator("tbody tr")).to_contain_text(["is <b>too hard</b>"])
    failures.get_by_role("link", name="4", exact=True).click()
    expect_trials(page, store, "--run", evaluation, "--outcome", "failed")


def test_the_address_keeps_the_filter_the_sort_and_the_page(page, samples, store, evaluation):
    page.goto(f"{samples.url}/#/trials?run={evaluation}")
    page.get_by_role("button", name="More filters").click()
    page.get_by_label("Return at least").fill("2")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Returns").click()
    page.get_by_role("button", name="Returns").click()
    flags = ["--run", evaluation, "--min-return", 2, "--sort", "return"]
    expect_trials(page, store, *flags)
    page.get_by_role("button", name="Next").click()
    expect_trials(page, store, *flags, "--offset", 50)
    page.reload()
    expect_trials(page, store, *flags, "--offset", 50)

    trial_links(page).nth(40).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    trial_links(page).nth(40).click()
    expect(region(page, "Tick")).to_be_visible()
    page.go_back()
    expect_trials(page, store, *flags, "--offset", 50)
    assert page.evaluate("scrollY") == place > 0

    page.get_by_role("button", name="Return at least 2").click()
    expect(page.get_by_text("1 to 50 of 120 trials")).to_be_visible()


def test_a_mistake_in_the_address_is_explained(page, samples, evaluation, complaints):
    page.goto(f"{samples.url}/#/trials?run={evaluation}&seed=one")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("A seed is a whole number")
    page.get_by_role("button", name="Seed one").click()
    expect(trial_links(page)).to_have_count(50)
    assert "422" in complaints.pop()


def test_a_phone_shows_the_returns(page, samples, evaluation):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{samples.url}/#/trials?run={evaluation}&sort=-return")
    expect(page.get_by_role("cell", name="pupil 3").first).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="The run's report").click()
    expect(region(page, "By task")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_scores_unscored_trials_and_long_tasks_are_listed(page, samples, store, tmp_path):
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text("\n".join(json.dumps({"id": letter * 150}) for letter in "xy"))
    pupils = "actors.pupil.implementation=careful,offline"
    run = play(store, "run", "quiz", "--tasks", tasks, "--vary", pupils)["run"]
    with records.open(store) as opened:
        for trial in opened.trials(run=run):
            opened.add_note(trial, "rating", 5 if "x" in trial.task else 2)
    page.goto(f"{samples.url}/#/runs/{run}?score=rating")
    expect(region(page, "The score “rating” over time")).to_be_visible()
    region(page, "Report").get_by_role("link", name="3.500").first.click()
    expect(page.get_by_role("columnheader", name="Score")).to_have_attribute(
        "aria-sort", "ascending"
    )
    expect(page.locator("tbody b")).to_have_text(["2", "3", "5", "3"])

    page.goto(f"{samples.url}/#/trials?run={run}")
    unscored = page.get_by_role("row", name="unscored")
    expect(unscored).to_have_count(2)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.get_by_role("cell", name="pupil 0").first).to_be_in_viewport(ratio=1)
    unscored.get_by_role("link").first.click()
    expect(page.locator(".heading .badge")).to_have_text(["finished", "unscored"])


def test_a_tournament_s_failures_name_their_entrants(page, samples, store):
    entrants = [f"--entrant={each}" for each in ("careful", "absent", "confused")]
    run = play(store, "tournament", "duel", *entrants, "--games", 1)["run"]
    page.goto(f"{samples.url}/#/tournaments/{run}")
    rows = region(page, "Failures").locator("tbody tr")
    expect(rows).to_have_count(2)
    for entrant, error in {"absent": "not today", "confused": "which number?"}.items():
        expect(rows.filter(has_text=entrant)).to_contain_text(error)


def test_a_ranking_leads_to_its_games(page, samples, tournament):
    page.goto(f"{samples.url}/#/tournaments/{tournament['run']}")
    rows = region(page, "Ranking").locator("tbody tr")
    expect(rows.locator("b")).to_have_text(["careful", "steady", "absent"])
    expect(rows.last).to_contain_text("failed in 8 games and completed none")
    expect(rows.last).not_to_contain_text("25.0")

    def follow(link, outcomes):
        link.click()
        expect(page.locator("tbody .badge")).to_have_text(outcomes)
        page.go_back()

    follow(rows.last.get_by_role("link", name="8"), ["failed"] * 8)
    matrix = region(page, "Who beat whom")
    follow(matrix.get_by_title("The losses of steady against careful"), ["finished"] * 4)


def test_the_command_line_gives_no_rating_either(store, tournament):
    resumed = ["--resume", tournament["run"], "--project", PROJECT, "--store", store]
    table = trialyard("tournament", *resumed).stdout
    assert re.search(r"absent +- +- +0 +0 +0 +8\n", table)
    assert '"absent" failed in 8 games and completed none, so it has no rating.' in table


def test_a_run_that_another_process_plays_is_followed(page, samples, store):
    page.goto(f"{samples.url}/#/runs?kind=run")
    slowly = ["--trials", 7, "--parallel", 1, "--tick-interval", 600]
    with started("run", "quiz", *slowly, "--project", PROJECT, "--store", store):
        row = page.get_by_role("row", name="0 of 7")
        expect(row).to_contain_text("running")
        row.get_by_role("link").first.click()
        expect(region(page, "Progress")).to_contain_text("1 running")
    expect(region(page, "Progress")).to_contain_text("1 interrupted")
    expect(region(page, "Progress")).to_contain_text("trialyard run --resume")
