"""The owner watches, steers and reads trials."""

import json

from playwright.sync_api import expect

from processes import trialyard


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def expect_tick(page, tick):
    expect(page.get_by_role("heading", name=f"Tick {tick}", exact=True)).to_be_visible()


def test_watch_signal_pace_and_stop_a_live_trial(page, samples):
    trial = samples.start(scenario="crisis", tick_interval="manual", config={"turns": 100})["id"]
    samples.watch(page, trial)
    expect(page.get_by_role("img", name="picture")).to_be_visible()
    page.get_by_role("button", name="One tick").click()
    expect(page.get_by_text("1 tick", exact=True)).to_be_visible()

    page.get_by_role("checkbox", name="corvane").check()
    page.get_by_role("textbox", name="Signal").fill("A comet is seen")
    page.keyboard.press("Enter")
    expect_tick(page, 1)
    expect(region(page, "Tick")).to_contain_text("A comet is seen")
    reaction = region(page, "Signals and reactions").get_by_role("listitem").first
    expect(reaction).to_contain_text("A comet is seen")
    expect(reaction.locator("tbody td:first-child")).to_have_text(["corvane"])
    expect(region(page, "Diagnostics")).to_contain_text("corvane hawk")
    expect(region(page, "Returns").locator("polyline")).to_have_count(5)
    expect(region(page, "Sources")).to_contain_text("2 items,")
    page.get_by_role("button", name="Refresh").click()
    expect(region(page, "Sources")).to_contain_text("3 items,")

    page.get_by_role("radio", name="On the clock").check()
    expect(page.get_by_text("a tick every 1 s")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("stopped", exact=True)).to_be_visible()
    expect(region(page, "Steer")).to_be_hidden()
    assert samples.ask("GET", f"trials/{trial}")["outcome"] == "stopped"


def test_scrub_through_a_finished_trial(page, samples):
    trial = samples.start(scenario="crisis", max_ticks=8, record_pictures=True)["id"]
    samples.watch(page, trial)
    expect(page.get_by_text("truncated", exact=True)).to_be_visible()
    history = samples.ask("GET", f"trials/{trial}")["history"]
    picture = page.get_by_role("img", name="picture")
    expect(picture).to_be_visible()
    expect_tick(page, 8)

    shown = picture.get_attribute("src")
    page.get_by_role("slider", name="Tick").fill("3")
    expect_tick(page, 3)
    expect(picture).not_to_have_attribute("src", shown)
    for key, tick in [("ArrowRight", 4), ("Home", 0)]:
        page.keyboard.press(key)
        expect_tick(page, tick)
        orders = [action.get("order", "") for action in history[tick]["actions"].values()]
        expect(region(page, "Tick").get_by_role("listitem")).to_contain_text(orders)

    page.get_by_role("button", name="Next tick").click()
    for _ in range(6):
        page.keyboard.press("ArrowRight")  # away from the slider too
    expect_tick(page, 7)
    page.get_by_role("button", name="Play").click()
    expect_tick(page, 8)


def test_the_list_is_filtered_by_id(page, samples):
    wanted, other = (samples.start(max_ticks=1)["id"] for _ in range(2))
    page.goto(f"{samples.url}/#/trials")
    expect(page.get_by_role("link", name=other[:8])).to_be_visible()
    page.get_by_label("Filter by id").fill("no such id")
    expect(page.get_by_text("No trial's id starts with")).to_be_visible()
    page.get_by_label("Filter by id").fill(wanted[:8])
    page.reload()
    expect(page.locator("tbody").get_by_role("link")).to_have_text([wanted[:8]])
    page.get_by_role("link", name=wanted[:8]).click()
    expect_tick(page, 1)


def test_a_failure_names_who_when_and_where(page, lounge):
    lounge.watch(page, lounge.start(scenario="cards")["id"])
    failure = region(page, "Why it failed")
    expect(failure.get_by_role("definition")).to_contain_text(["bo", "2", "code", "ValueError"])
    expect(failure.get_by_label("Traceback")).to_contain_text("in plotter")


def test_a_tournament_has_a_ranking_and_a_matrix(page, samples, store):
    entrants = ["--entrant", "learner", "--entrant", "copycat", "--entrant", "uniform"]
    played = trialyard("tournament", *entrants, "--games=2", "--seed=1", "--store", store, "--json")
    result = json.loads(played.stdout)
    page.goto(samples.url)
    page.get_by_role("link", name="Tournaments").click()
    page.get_by_role("link", name=result["run"][:8]).click()

    best, *rest = names = [each["entrant"] for each in result["ranking"]]
    expect(region(page, "Ranking").locator("tbody b")).to_have_text(names)
    scores = [
        f"{result['wins'][best][each]}\N{EN DASH}{result['wins'][each][best]}" for each in rest
    ]
    row = region(page, "Who beat whom").locator("tbody tr").first
    expect(row.get_by_role("cell")).to_have_text(["", *scores])


def test_the_token_is_asked_for_once(page, tictactoe, complaints):
    tictactoe.watch(page, tictactoe.start(tick_interval="manual")["id"])
    for token, title in [("wrong", "needs its token"), (tictactoe.token, "was not accepted")]:
        expect(page.get_by_role("dialog")).to_contain_text(title)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
    expect(page.get_by_role("img", name="picture")).to_be_visible()
    page.reload()
    expect(page.get_by_role("img", name="picture")).to_be_visible()
    assert ["401" in complaints.pop() for _ in range(2)] == [True, True]
