"""The owner judges two samples of a task side by side."""

import json
import shlex
from urllib.parse import parse_qs

from playwright.sync_api import expect

from processes import trialyard
from trialyard import records

from .locators import region
from .recorded import PUPILS, play


def shown_pair(page):
    query = parse_qs(page.url.partition("?")[2])
    return query["a"][0], query["b"][0]


def choices_on(store, *trials):
    with records.open(store) as opened:
        return [[note["value"] for note in opened.notes(each)] for each in trials]


def test_a_run_is_judged_blind_pair_by_pair(page, samples, store, tmp_path):
    run = play(store, "run", "quiz", "--trials", 2, *PUPILS)["run"]
    page.goto(f"{samples.url}/#/runs/{run}")
    page.get_by_role("link", name="Judge side by side").click()
    main = page.locator("main")
    for side in ("Left", "Right"):
        expect(region(page, side)).to_contain_text("pupil plays")
    for hint in ("careful", "hasty", "earns", "return 3"):
        expect(main).not_to_contain_text(hint, use_inner_text=True)

    left, right = shown_pair(page)
    page.keyboard.press("3")
    expect(main).to_contain_text("1 of 2 pairs judged")
    for hint in ("careful", "hasty", "earns", "return 3"):
        expect(main).to_contain_text(hint, use_inner_text=True)
    assert choices_on(store, left, right) == [[], [{"over": left}]]

    page.reload()
    expect(page.get_by_role("button", name="Right is better", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Left is better").click()
    page.keyboard.press("n")  # it waits until the choice is kept
    expect(page.get_by_role("link", name="task 1")).to_be_visible()
    assert choices_on(store, left, right) == [[{"over": right}], []]
    chosen = left

    left, right = shown_pair(page)
    page.keyboard.press("2")
    page.get_by_role("button", name="Finish").click()
    expect(main).to_contain_text("Every pair of this run is judged: 2 in all.")
    assert choices_on(store, left, right) == [[{"tie": right}], []]
    _, *export = shlex.split(page.locator("pre").inner_text())
    assert trialyard(*export, cwd=tmp_path).returncode == 0
    (pair,) = map(json.loads, (tmp_path / "pairs.jsonl").read_text().splitlines())
    assert pair["chosen_trial"] == chosen


def test_the_trials_of_a_task_lead_to_its_pairs_and_to_no_others(page, samples, store, complaints):
    run = play(store, "run", "quiz", "--trials", 2, "--samples", 3)["run"]
    page.goto(f"{samples.url}/#/trials?run={run}&task=1")
    page.get_by_role("link", name="Judge side by side").click()
    expect(page.get_by_text("0 of 3 pairs judged")).to_be_visible()
    expect(page.get_by_text("exports no pair")).to_contain_text("no different answers")
    first = shown_pair(page)
    page.get_by_role("button", name="Skip").click()
    page.wait_for_url(lambda url: not all(each in url for each in first))
    expect(page.get_by_role("link", name="task 1")).to_be_visible()

    with records.open(store) as opened:
        other = next(opened.trials(run=run, task="0")).id
    page.goto(f"{samples.url}/#/compare?a={first[0]}&b={other}")
    expect(page.get_by_text("A choice is between two samples of one task")).to_be_visible()
    assert "422" in complaints.pop()
