"""A coach's page records only the corrections and rewards that its person meant."""

import re

from playwright.sync_api import expect

from .locators import button, region
from .test_seat import expect_turn
from .test_seat_briefing import PHONE
from .test_seat_keys import begin, history_once_stopped


def coach(page, site, name, **body):
    trial = site.start(coaches={name: "human"}, **body)
    page.goto(site.url + trial["seats"][f"{name}.coach"])
    expect_turn(page, 0)
    return trial["id"]


def choosers(history, name):
    return [each["chosen_by"][name] for each in history if each["stepped"]]


def test_enter_accepts_after_any_click_and_rewards_go_to_the_move_just_played(page, samples):
    trial = coach(page, samples, "ana", max_ticks=4)
    expect(page.get_by_role("heading", name="Coach of ana")).to_be_visible()
    proposed = page.get_by_text("ana proposes:").locator("b").text_content()
    button(page, "Accept").click()
    expect_turn(page, 1)
    button(page, "Paper").click()
    expect_turn(page, 2)
    button(page, "Paper").dispatch_event("click", {"detail": 2})  # it came after the answer
    expect(page.get_by_text("For the move just played, at tick 1: Paper")).to_be_visible()
    page.keyboard.press("Enter")
    expect_turn(page, 3)
    button(page, "Reward +1").click()
    expect(page.get_by_text("Sent +1 for the move of tick 2.")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("That was the last move")).to_be_visible()
    button(page, "Reward -1").click()
    expect(region(page, "The end").locator(".score")).to_have_text(re.compile("won|draw"))

    history = samples.ask("GET", f"trials/{trial}")["history"]
    assert history[0]["actions"]["ana"] == {"move": proposed.upper()}
    assert choosers(history, "ana") == ["actor", "coach", "actor", "actor"]
    rewards = [
        [each["value"] for each in tick["reward_sources"] if each["part"]] for tick in history
    ]
    assert rewards == [[], [], [1], [-1], []]


def test_an_extra_press_on_the_clock_replaces_no_second_proposal(page, lounge, complaints):
    trial = begin(page, lounge, "walker.coach", coaches={"walker": "human"}, tick_interval=600)
    expect_turn(page, 0)
    button(page, "Left").click()
    expect(page.get_by_role("timer")).to_contain_text("next in")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("Not played: there is no proposal to replace now.")).to_be_visible()
    lounge.ask("POST", f"trials/{trial}/tick")
    expect_turn(page, 1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("timer")).to_contain_text("next in")
    assert choosers(history_once_stopped(lounge, trial), "walker")[:2] == ["coach", "actor"]
    complaints[:] = [each for each in complaints if "409" not in each]


def test_a_form_starts_from_the_proposal_which_is_laid_out(page, samples):
    trial = coach(page, samples, "edda", scenario="lighthouse", seed=3)
    say = page.get_by_role("textbox", name="Say")
    expect(page.locator(".proposed dt").first).to_have_text("talk")
    proposed = say.input_value()
    say.fill("Trust me.")
    say.press("Enter")
    expect_turn(page, 1)
    expect(say).not_to_have_value("Trust me.")
    say.press("Enter")
    expect_turn(page, 2)
    history = samples.ask("GET", f"trials/{trial}")["history"]
    assert choosers(history, "edda") == ["coach", "actor"]
    talk = history[0]["proposed_actions"]["edda"]["talk"]
    assert talk["say"] == proposed and any(talk.values())
    assert history[0]["actions"]["edda"]["talk"] == talk | {"say": "Trust me."}


def test_a_coach_follows_a_fast_agent_on_a_phone_and_takes_over(page, lounge):
    page.set_viewport_size(PHONE)
    trial = begin(page, lounge, "walker.coach", coaches={"walker": "human"}, tick_interval=0.25)
    past = region(page, "So far")
    expect(page.get_by_text("walker proposes: tea")).to_be_visible()
    expect(past.get_by_text("Accepted: tea").first).to_be_attached()
    page.keyboard.down("ArrowLeft")
    # One press plays one tick, so it takes a hold to play three.
    expect(past.get_by_text("Left", exact=True).nth(2)).to_be_attached()
    page.keyboard.up("ArrowLeft")
    expect(past.locator(".mine").last).to_have_text("Accepted: tea")
    history = history_once_stopped(lounge, trial)
    ticks = [(each["chosen_by"]["walker"], each["actions"]["walker"]) for each in history]
    assert {each for each in ticks if each[0] != "default"} == {("actor", "tea"), ("coach", "left")}
    assert {"walker": "tea"} in [each["proposed_actions"] for each in history]


def test_a_phone_has_the_rewards_in_view_below_the_picture(page, samples):
    page.set_viewport_size(PHONE)
    body = {"scenario": "football", "tick_interval": 600, "wait_for_players": True}
    trial = samples.start(coaches={"red": "human"}, **body)
    page.goto(samples.url + trial["seats"]["red.coach"])
    button(page, "Start").click()
    expect_turn(page, 0)
    for part in (page.locator(".picture img"), button(page, "Reward -1"), button(page, "Left")):
        expect(part).to_be_in_viewport(ratio=1)
