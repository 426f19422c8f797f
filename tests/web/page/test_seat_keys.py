"""Keys in a seat's page: pressed in a hurry, held on the clock, and held by a coach."""

from itertools import groupby

from playwright.sync_api import expect

from .test_seat import button, expect_turn


def expect_last(page, action):
    seen = page.get_by_role("region", name="What you see")
    expect(seen.get_by_text(action, exact=True)).to_be_visible()


def begin(page, site, seat, **body):
    trial = site.start(scenario="corridor", wait_for_players=True, **body)
    page.goto(site.url + trial["seats"][seat])
    expect(page.get_by_text("Not started")).to_be_visible()
    assert site.ask("GET", f"trials/{trial['id']}")["ticks"] == 0
    button(page, "Start").click()
    return trial["id"]


def history_once_stopped(site, trial):
    site.ask("DELETE", f"trials/{trial}")
    return [each for each in site.ask("GET", f"trials/{trial}")["history"] if each["actions"]]


def test_keys_pressed_during_a_move_count_or_are_refused(page, lounge):
    trial = lounge.sit(page, "walker", scenario="corridor")
    held_up = []
    page.route("**/action?*", lambda route: held_up.append(route), times=1)
    with page.expect_request("**/action?*"):
        for key in ["ArrowLeft", *["ArrowRight"] * 5, "ArrowLeft"]:
            page.keyboard.press(key)
    expect(page.get_by_text("Not played: Left. Your earlier moves")).to_be_visible()
    held_up[0].continue_()
    late = page.get_by_text("It is not your turn")  # on a very slow machine
    expect(page.get_by_text("tick 6", exact=True).or_(late)).to_be_visible()
    refused = late.text_content().count("Right") if late.count() else 0
    expect_turn(page, 6 - refused)
    assert lounge.actions(trial, "walker") == ["left", *["right"] * (5 - refused)]


def test_a_held_key_repeats_in_turns(page, lounge):
    trial = lounge.sit(page, "walker", scenario="corridor")
    for tick in (1, 2, 3):
        expect(button(page, "Left")).to_be_enabled()
        page.keyboard.down("ArrowLeft")
        expect_turn(page, tick)
    assert lounge.actions(trial, "walker") == ["left"] * 3


def test_on_the_clock_keys_and_buttons_play_while_they_are_held(page, lounge):
    trial = begin(page, lounge, "walker", open_seats=["walker"], tick_interval=0.05)
    expect_last(page, "stay")
    for key, action in [("ArrowRight", "right"), ("Space", "leap")]:
        page.keyboard.down(key)
        expect_last(page, action)
    page.keyboard.up("Space")
    expect_last(page, "right")
    page.evaluate("dispatchEvent(new Event('blur'))")
    expect_last(page, "stay")
    button(page, "Left").hover()
    page.mouse.down()
    expect_last(page, "left")
    page.mouse.up()
    expect_last(page, "stay")
    history = history_once_stopped(lounge, trial)
    own = [each["actions"]["walker"] for each in history if each["chosen_by"]["walker"] == "actor"]
    played = [action for action, _ in groupby(action for action in own if action != "stay")]
    assert played == ["right", "leap", "right", "left"]


def test_a_slow_tick_has_a_countdown(page, lounge):
    trial = begin(page, lounge, "walker", open_seats=["walker"], tick_interval=600)
    expect(page.get_by_role("timer")).to_contain_text("s left")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("timer")).to_contain_text("next in")
    assert history_once_stopped(lounge, trial)[0]["actions"] == {"walker": "left"}


def test_a_coach_takes_over_from_a_paced_agent_while_a_key_is_held(page, lounge):
    trial = begin(page, lounge, "walker.coach", coaches={"walker": "human"}, tick_interval=0.05)
    expect_last(page, "tea")
    page.keyboard.down("ArrowLeft")
    expect_last(page, "left")
    page.keyboard.up("ArrowLeft")
    expect_last(page, "tea")
    history = history_once_stopped(lounge, trial)
    ticks = [(each["chosen_by"]["walker"], each["actions"]["walker"]) for each in history]
    assert {each for each in ticks if each[0] != "default"} == {("actor", "tea"), ("coach", "left")}
    assert {"walker": "tea"} in [each["proposed_actions"] for each in history]


def test_a_coach_accepts_replaces_and_rewards(page, samples):
    trial = samples.start(coaches={"ana": "human"})
    page.goto(samples.url + trial["seats"]["ana.coach"])
    expect(page.get_by_role("heading", name="Coach of ana")).to_be_visible()
    proposed = page.get_by_text("ana proposes:").locator("b").text_content()
    button(page, "Accept").click()
    expect_turn(page, 1)
    button(page, "Reward +1").click()
    expect(page.get_by_text("Sent +1 for tick 1.")).to_be_visible()
    button(page, "Paper").click()
    expect_turn(page, 2)
    first, second = history_once_stopped(samples, trial["id"])[:2]
    assert first["actions"]["ana"] == {"move": proposed.upper()}
    assert [each["chosen_by"]["ana"] for each in (first, second)] == ["actor", "coach"]
    assert second["actions"]["ana"] == {"move": "PAPER"}
    assert [each["value"] for each in second["reward_sources"] if each.get("part")] == [1]
