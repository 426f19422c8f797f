"""The owner watches, steers and reads trials."""

import json
import re

import pytest
from playwright.sync_api import expect

from chat_bodies import reply
from chat_servers import scripted_server
from processes import trialyard

from .locators import button, region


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
    widths = """(node) => ["iiii", "MMMM"].map((text) => {
        const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.font = getComputedStyle(node).font;
        return pen.measureText(text).width;
    })"""
    narrow, wide = failure.get_by_label("Traceback").evaluate(widths)
    assert narrow == wide

    page.get_by_role("slider", name="Tick").fill("0")
    expect_tick(page, 0)
    failure.get_by_role("link", name="Tick 2").click()
    expect_tick(page, 2)


def live(page, site, **body):
    trial = site.start(**{"scenario": "crisis", "config": {"turns": 1000}} | body)["id"]
    site.watch(page, trial)
    expect(region(page, "Steer")).to_be_visible()
    return trial


def sent_by(page, method):
    """The bodies of the page's requests, from now on."""
    bodies = []
    page.on("request", lambda each: each.method == method and bodies.append(each.post_data_json))
    return bodies


def test_a_pause_resumes_at_the_same_pace_after_a_reload(page, samples):
    trial, paces = live(page, samples, tick_interval=500), sent_by(page, "PATCH")
    page.get_by_label("Seconds a tick").fill("700")
    page.keyboard.press("Enter")
    expect(page.get_by_text("a tick every 12 min")).to_be_visible()
    button(page, "Pause").dblclick()
    expect(page.get_by_text("paused", exact=True)).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("a tick every 12 min")).to_be_visible()

    page.get_by_label("Seconds a tick").fill("0.001")
    page.get_by_role("radio", name="Manual").click()
    expect(page.get_by_text("paused", exact=True)).to_be_visible()
    assert [each["tick_interval"] for each in paces] == [700, "manual", 700, "manual"]
    samples.ask("DELETE", f"trials/{trial}")


def test_the_right_arrow_on_manual_opens_one_tick(page, samples):
    trial, asked = live(page, samples, tick_interval="manual"), sent_by(page, "POST")
    page.get_by_role("button", name="One tick").dblclick()
    expect(page.get_by_text("1 tick", exact=True)).to_be_visible()
    page.get_by_role("radio", name="Manual").focus()
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_text("2 ticks", exact=True)).to_be_visible()
    expect(page.get_by_role("radio", name="Manual")).to_be_checked()
    assert (len(asked), samples.ask("GET", f"trials/{trial}")["tick_interval"]) == (2, "manual")

    expect_tick(page, 1)
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("The picture of this tick was not recorded")).to_be_visible()
    page.get_by_role("button", name="Live").click()
    expect(page.get_by_role("img", name="picture")).to_be_visible()
    expect(page.get_by_text("The picture of this tick was not recorded")).to_be_hidden()
    samples.ask("DELETE", f"trials/{trial}")


def test_a_signal_is_pending_while_a_seat_is_awaited(page, lounge):
    trial = lounge.start(open_seats=["guest"])
    lounge.watch(page, trial["id"])
    expect(region(page, "Who plays").get_by_text("awaited").first).to_be_visible()
    expect(page.get_by_text("waiting for guest", exact=True)).to_be_visible()
    page.get_by_role("textbox", name="Signal").fill("Last orders")
    page.get_by_role("button", name="Send").dblclick()
    signals = region(page, "Signals and reactions").locator(".pending")
    expect(signals).to_have_text([re.compile("pending.*Last orders")])
    page.reload()
    expect(signals).to_have_text([re.compile("pending.*Last orders")])
    page.get_by_role("button", name="Stop").click()
    expect(signals).to_have_text([re.compile("never delivered.*Last orders")])
    page.reload()
    expect(signals).to_have_text([re.compile("never delivered.*Last orders")])


def test_the_address_holds_the_tick_and_its_returns_are_exact(page, lounge):
    trial = lounge.start(scenario="race")["id"]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{lounge.url}/#/trials/{trial}")
    expect(page.get_by_text("truncated", exact=True)).to_be_visible()
    page.get_by_role("slider", name="Tick").fill("10")
    returns = region(page, "Returns")
    expect(returns.locator("b")).to_have_text(["11", "22", "11", "22"])
    expect(returns.locator("b").first).to_be_in_viewport()
    expect(returns.locator("polyline")).to_have_class(["series-red", "series-blue"])
    expect(region(page, "Who plays")).to_contain_text("team red")

    page.get_by_role("link", name="Start", exact=True).click()
    expect(page.get_by_role("button", name="Start trial")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect_tick(page, 10)
    expect(region(page, "Tick").locator("img")).to_have_count(2)
    page.goto(f"{lounge.url}/#/trials/{trial}?tick=9999")
    expect(page.get_by_text("There is no tick 9999")).to_be_visible()


def test_a_tick_says_who_chose_and_what_was_proposed(page, lounge):
    trial = lounge.start(coaches={"guest": "plotter"}, max_ticks=1)["id"]
    page.goto(f"{lounge.url}/#/trials/{trial}?tick=0")
    expect(region(page, "Who plays")).to_contain_text("Coach: plotter")
    played = re.compile("SECRET action.*chosen by its coach.*guest proposed tea")
    expect(region(page, "Tick").get_by_role("listitem")).to_have_text([played])


def test_a_model_s_conversation_follows_the_ticks(page, samples, store, monkeypatch):
    call = {"id": "1", "type": "function"}
    call["function"] = {"name": "act", "arguments": '{"move": "ROCK"}'}
    with scripted_server(monkeypatch) as server:
        server.script = [
            reply(None, message={"reasoning_content": f"Thought {n}.", "tool_calls": [call]})
            for n in range(25)
        ]
        settings = [
            "--set=environment.config.target_score=99",
            "--set=actors.ana.config.answer=tools",
        ]
        flags = ["--actor=ana=llm:tiny", "--max-ticks=25", "--store", store, "--json", *settings]
        played = trialyard("run", *flags, env={"OPENAI_BASE_URL": server.url})
    (trial,) = json.loads(played.stdout)["trials"]
    page.goto(f"{samples.url}/#/trials/{trial['id']}?tick=3")
    expect(region(page, "Who plays")).to_contain_text("Model: tiny")
    expect(page.get_by_role("link", name=re.compile("^run "))).to_be_visible()
    talk = region(page, "Conversation of ana")
    expect(talk.locator("[aria-current]")).to_contain_text(
        re.compile(r'Thought 3\..*calls a tool.*act\(\{"move": "ROCK"', re.DOTALL)
    )
    expect(talk).not_to_contain_text("Thought 22.")
    talk.get_by_role("button", name="Later ticks").click()
    talk.get_by_role("link", name="Tick 22").click()
    expect_tick(page, 22)
    expect(talk.locator("[aria-current]")).to_contain_text("Thought 22.")


@pytest.mark.parametrize(
    ("flag", "title"),
    [("--actor", "Calls that were not played"), ("--coach", "Coach's calls that were not played")],
)
def test_a_tick_shows_calls_that_were_not_played(page, samples, store, monkeypatch, flag, title):
    with scripted_server(monkeypatch) as server:
        server.script = [(402, "The purse is empty")]
        flags = [f"{flag}=ana=llm:tiny", "--store", store, "--json"]
        played = trialyard("run", *flags, env={"OPENAI_BASE_URL": server.url})
    (trial,) = json.loads(played.stdout)["trials"]
    page.goto(f"{samples.url}/#/trials/{trial['id']}?tick=0")
    region(page, "Tick").get_by_text(title, exact=True).click()
    expect(region(page, "Tick")).to_contain_text("The purse is empty")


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
