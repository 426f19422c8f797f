"""People play in a seat's page."""

import re
from base64 import b64decode

from playwright.sync_api import expect

from .locators import button

PHONE = {"width": 360, "height": 740}


def expect_turn(page, tick):
    expect(page.get_by_text(f"tick {tick}", exact=True)).to_be_visible()
    expect(page.get_by_text("Your turn")).to_be_visible()


def test_rock_paper_scissors_from_the_start_screen_to_the_end(page, samples):
    page.goto(samples.url)
    page.get_by_role("checkbox", name="ana").check()
    page.get_by_label("Seed").fill("7")
    page.get_by_label("Target score").fill("3")
    button(page, "Start trial").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Take seat ana").click()
    seat = opened.value
    expect(seat.get_by_role("button")).to_contain_text(["Rock", "Paper", "Scissors"])

    played = []
    for tick in range(100):
        expect(seat.get_by_text(f"tick {tick}", exact=True)).to_be_visible()
        expect(seat.get_by_text(re.compile("^(Your turn|Game over)$"))).to_be_visible()
        if seat.get_by_text("Game over").is_visible():
            break
        played.append(["Rock", "Paper", "Scissors"][tick % 3])
        button(seat, played[-1]).click()

    trial = samples.ask("GET", "trials/" + page.url.rpartition("/")[2])
    assert (trial["outcome"], trial["seed"]) == ("finished", 7)
    assert samples.actions(trial["id"], "ana") == [{"move": move.upper()} for move in played]
    assert trial["history"][-1]["observations"]["ana"]["my_score"] == 3
    expect(seat.get_by_text(f"Your return is {trial['returns']['ana']:g}")).to_be_visible()
    expect(page.get_by_text("finished", exact=True)).to_be_visible()


def test_tic_tac_toe_on_a_phone_keeps_to_the_mask(page, tictactoe):
    page.set_viewport_size(PHONE)
    rival = page.context.new_page()
    trial = tictactoe.start(open_seats=["player_1", "player_2"])
    page.goto(tictactoe.url + trial["seats"]["player_1"])
    rival.goto(tictactoe.url + trial["seats"]["player_2"])
    expect(page.get_by_role("img")).to_be_visible()
    expect(button(rival, "0")).to_be_disabled()

    first, second = (button(page, square).bounding_box() for square in "01")
    assert first["x"] == second["x"] and first["y"] < second["y"]  # as in the picture
    assert min(first["width"], first["height"]) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    taken = []
    for player, square in zip([page, rival] * 3, "04182", strict=False):
        expect(player.get_by_text("Your turn")).to_be_visible()
        expect(player.get_by_role("button", disabled=True)).to_have_text(sorted(taken))
        for each in taken:
            player.keyboard.press(each)
        button(player, square).click()
        expect(player.get_by_text("Your turn")).to_be_hidden()
        taken.append(square)

    expect(page.get_by_text("Your return is 1")).to_be_visible()
    expect(rival.get_by_text("Your return is -1")).to_be_visible()
    assert tictactoe.actions(trial["id"], "player_1") == [0, 1, 2]


def test_the_keyboard_is_enough_and_the_focus_stays(page, samples):
    trial = samples.sit(page, "ana")
    page.keyboard.press("3")
    expect_turn(page, 1)
    button(page, "Rock").focus()
    page.keyboard.press("Tab")
    for tick in (2, 3):
        page.keyboard.press("Enter")
        expect_turn(page, tick)
    expect(button(page, "Paper")).to_be_focused()
    moves = [action["move"] for action in samples.actions(trial, "ana")]
    assert moves == ["SCISSORS", "PAPER", "PAPER"]


def test_the_arrow_keys_steer_a_footballer_who_has_a_picture_of_their_own(page, samples):
    trial = samples.sit(page, "red", scenario="football")
    up, left, down, right = (
        button(page, way).bounding_box() for way in ("Up", "Left", "Down", "Right")
    )
    assert left["x"] < up["x"] == down["x"] < right["x"]
    assert up["y"] < left["y"] == down["y"] == right["y"] < button(page, "Pass").bounding_box()["y"]
    expect(page.get_by_role("img")).to_be_visible()
    assert b">You<" in b64decode(page.get_by_role("img").get_attribute("src").partition(",")[2])

    for tick, key in enumerate(["ArrowDown", "ArrowLeft", "p", "d"], 1):
        page.keyboard.press(key)
        expect_turn(page, tick)
    moves = [action["move"] for action in samples.actions(trial, "red")]
    assert moves == ["DOWN", "LEFT", "PASS", "RIGHT"]
    assert page.evaluate("scrollY") == 0


def test_a_conversation_and_its_draft_survive_a_reload(page, lounge):
    lounge.sit(page, "guest")
    page.get_by_label("Action").fill("tea")
    page.keyboard.press("Enter")
    expect_turn(page, 1)
    expect(page.get_by_label("Action")).to_have_value("")
    page.keyboard.type("and a sco")

    page.reload()
    said = ["Welcome. What would you like?", "tea", "You asked for tea. More?"]
    expect(page.get_by_role("log").locator("> *")).to_have_text(said)
    expect(page.get_by_label("Action")).to_have_value("and a sco")


def test_a_seat_catches_up_after_a_lost_connection(page, lounge, complaints):
    trial = lounge.sit(page, "guest")
    page.context.set_offline(True)
    for wish in ("tea", "jam"):
        lounge.ask("POST", f"trials/{trial}/tick", actions={"guest": wish})
    expect(page.get_by_role("alert")).to_contain_text("connection is lost")

    page.context.set_offline(False)
    expect_turn(page, 2)
    expect(page.get_by_role("alert")).to_be_empty()
    expect(page.get_by_role("log").locator("> *")).to_have_count(5)
    complaints[:] = [each for each in complaints if "ERR_INTERNET_DISCONNECTED" not in each]


def test_a_oneof_is_played_one_kind_at_a_time(page, samples):
    trial = samples.sit(page, "reviewer", scenario="review_logic")
    page.get_by_role("radio", name="Flag line").check()
    page.get_by_role("combobox").select_option(label="3")
    page.get_by_label("Comment").fill("Odd import")
    button(page, "Send").click()
    expect_turn(page, 1)
    expect(page.get_by_label("Comment")).to_have_value("")
    page.get_by_role("radio", name="Verdict").check()
    page.get_by_role("radio", name="Request changes").check()
    button(page, "Send").click()
    expect_turn(page, 2)
    assert samples.actions(trial, "reviewer") == [
        {"flag_line": 3, "comment": "Odd import"},
        {"verdict": "REQUEST_CHANGES", "comment": ""},
    ]


def test_a_form_covers_lists_maps_nesting_and_big_numbers(page, lounge, complaints):
    trial = lounge.sit(page, "clerk", scenario="counter")
    page.get_by_label("Ticket").fill(str(2**63 - 1))
    page.get_by_role("radio", name="Yes").check()
    page.get_by_role("checkbox", name="Honey").check()
    button(page, "Add to Lines").click()
    page.keyboard.type("figs")
    page.get_by_label("Weight").fill("0.5")
    for tips, problem in [("{bo", "Tips is not valid JSON"), ('{"bo": "x"}', "whole number")]:
        page.get_by_label("Tips").fill(tips)
        button(page, "Send").click()
        expect(page.get_by_text(problem)).to_be_visible()
    page.get_by_label("Tips").fill('{"bo": 2}')
    page.get_by_role("checkbox", name="Next").check()
    page.get_by_label("Ticket").last.fill("5")
    button(page, "Send").click()

    expect(page.get_by_role("region", name="What you see")).to_contain_text(str(2**63 - 1))
    [order] = lounge.actions(trial, "clerk")
    assert order.pop("next")["ticket"] == 5
    assert order == {
        "ticket": 2**63 - 1,
        "hurry": True,
        "toppings": ["HONEY"],
        "lines": [{"dish": "figs", "weight": 0.5}],
        "tips": {"bo": 2},
    }
    assert "422" in complaints.pop()


def test_an_unknown_link_says_so(page, lounge, complaints):
    page.goto(f"{lounge.url}/seat/nonsense")
    expect(page.get_by_text("This link is unknown")).to_be_visible()
    assert "404" in complaints.pop()


def test_a_form_shows_the_protos_comments_as_text(page, lounge):
    lounge.sit(page, "clerk", scenario="counter")
    button(page, "Add to Lines").click()
    form = page.get_by_role("region", name="Your move")
    for comment in (
        "<img src=x onerror=ran()> What the guest wants.",
        "From the machine by the door.",
        "Skips other tickets.",
        "Roasted.",
        "One dish.",
        "In grams.",
        "Served afterwards.",
    ):
        expect(form).to_contain_text(comment)
    expect(form.locator("img")).to_have_count(0)
    expect(page.get_by_label("Ticket", exact=True)).to_be_visible()
