"""A seat's page explains itself, on a phone too, and sends only what its person meant."""

import pytest
from playwright.sync_api import expect

from .conftest import site
from .locators import button, region
from .test_seat import expect_turn

PHONE = {"width": 390, "height": 740}


def test_instructions_keys_images_and_boards(page, lounge):
    lounge.sit(page, "walker", scenario="corridor")
    guide, seen = region(page, "How to play"), region(page, "What you see")
    expect(guide.locator("strong")).to_have_text("up and down")
    expect(guide.locator("code")).to_have_text("<b>far</b>")
    expect(guide.get_by_role("listitem")).to_have_count(2)
    expect(guide.get_by_role("link")).to_have_text(["the rules"])
    expect(button(page, "Leap")).to_contain_text("→ + Space")
    expect(seen.get_by_role("img")).to_have_js_property("naturalWidth", 48)
    expect(seen.locator("pre")).to_have_text(". X .\nO . .")
    expect(page.get_by_text("withheld from your seat")).to_be_visible()


def test_both_sides_are_told_who_won(page, tictactoe):
    trial = tictactoe.start(open_seats=["player_1", "player_2"], tick_interval="manual")
    for name, square in zip(["player_1", "player_2"] * 3, [0, 4, 1, 8, 2], strict=False):
        tictactoe.ask("POST", f"trials/{trial['id']}/tick", actions={name: square})
    for name, side, verdict in [
        ("player_1", "X", "You won"),
        ("player_2", "O", "X (player_1) won"),
    ]:
        page.goto(tictactoe.url + trial["seats"][name])
        expect(region(page, "The end")).to_contain_text(verdict)
        expect(page.get_by_text(f"your side: {side}")).to_be_visible()


def test_crisis_takes_one_turn_at_a_time_within_its_limits(page, samples):
    page.set_viewport_size(PHONE)
    trial = samples.sit(page, "ambrel", scenario="crisis")
    form, letter = region(page, "Your move"), page.get_by_role("textbox", name="Letter")

    def expect_refusal(text):
        button(page, "Send").click()
        expect(form.get_by_text(text)).to_be_visible()

    expect(page.get_by_role("radio", name="Build")).to_be_checked()
    expect(page.get_by_role("radio", name="Not set")).to_have_count(0)
    page.get_by_role("radio", name="Advance").check()
    expect_refusal("“Island” is needed when “Order” is Advance.")
    page.get_by_role("radio", name="Build").check()
    letter.fill("x" * 378)
    expect_refusal("Letter has 378 characters, and may have at most 280.")
    expect(letter).to_have_value("x" * 378)
    letter.fill("Peace?")
    expect_refusal("“Letter to” is needed when “Letter” is given.")
    page.get_by_role("radio", name="corvane").check()

    button(page, "Send").click()
    expect_turn(page, 1)
    button(page, "Send").dispatch_event("click", {"detail": 2})  # it came after the answer
    letter.press("Enter")
    letter.fill("Well?")
    page.get_by_role("radio", name="oskarn").check()
    button(page, "Send").dblclick()
    expect_turn(page, 2)
    assert [each["letter"] for each in samples.actions(trial, "ambrel")] == ["Peace?", "Well?"]

    samples.ask("POST", f"trials/{trial}/signals", signals=["A sail!"])
    button(page, "Send").click()
    expect(region(page, "Just now").get_by_text("A sail!")).to_be_in_viewport()


def test_a_reload_while_waiting_keeps_the_controls(page, samples):
    trial = samples.start(scenario="crisis", open_seats=["ambrel", "corvane"])
    page.goto(samples.url + trial["seats"]["ambrel"])
    expect_turn(page, 0)
    choices = page.get_by_role("radio").count()
    button(page, "Send").click()
    expect(page.get_by_text("Waiting", exact=True)).to_be_visible()
    page.reload()
    expect(page.get_by_role("radio")).to_have_count(choices)
    expect(page.get_by_role("textbox")).to_have_count(1)


def test_a_phone_shows_the_feedback_and_the_return_where_it_is_scrolled_to(page, samples):
    page.set_viewport_size(PHONE)
    samples.sit(page, "reviewer", scenario="review_style")
    page.get_by_role("radio", name="Flag line").check()
    page.get_by_role("combobox").select_option(label="2")
    button(page, "Send").click()
    expect(region(page, "Just now").get_by_text("line 2")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("return -0.5")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > PHONE["height"]
    seen = region(page, "What you see")
    expect(seen).not_to_contain_text("`")
    assert seen.locator("pre").evaluate("(box) => box.scrollWidth <= box.clientWidth")


@pytest.fixture
def connect_four(other_processes):
    with site("pettingzoo:classic/connect_four-v3", "--no-record") as running:
        yield running


def test_connect_four_has_a_button_under_each_column(connect_four, page):
    page.set_viewport_size(PHONE)
    connect_four.sit(page, "player_0")
    picture = page.get_by_role("img")
    expect(picture).to_be_visible()
    board = picture.bounding_box()
    for column in range(7):
        box = button(page, str(column)).bounding_box()
        assert (box["x"] + box["width"] / 2 - board["x"]) // (board["width"] / 7) == column
        assert 0 < box["y"] - board["y"] - board["height"] < 50
