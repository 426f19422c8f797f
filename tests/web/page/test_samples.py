"""The samples and a hosted game, as a newcomer meets them."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from .conftest import site

PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory, other_processes):
    store = tmp_path_factory.mktemp("cartpole") / "trials.db"
    with site("gymnasium:CartPole-v1", "--store", store) as running:
        yield running


def picture(page):
    image = page.locator(".picture img").first
    expect(image).not_to_have_js_property("naturalWidth", 0)
    return image


def test_a_trial_from_the_start_screen_shows_the_cart_in_its_replay(page, cartpole):
    page.goto(f"{cartpole.url}/#/start")
    page.get_by_role("button", name="Start trial").click()
    page.wait_for_url(re.compile("#/trials/."))
    trial = re.search(r"#/trials/([^?]+)", page.url)[1]
    expect(picture(page)).to_have_js_property("naturalWidth", 600)
    expect(page.get_by_text(re.compile("^finished$", re.I)).first).to_be_visible()

    page.goto("about:blank")
    with page.expect_response(re.compile(r"/picture\?tick=1\b")) as shown:
        page.goto(f"{cartpole.url}/#/trials/{trial}?tick=1")
    assert shown.value.headers["content-type"] == "image/png"
    expect(picture(page)).to_be_visible()


def test_the_carts_seat_has_the_picture_the_goal_and_the_arrows(page, cartpole):
    trial = cartpole.sit(page, "agent", max_ticks=1)
    expect(picture(page)).to_be_visible()
    expect(page.get_by_text("Keep the pole upright")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", name="The end")).to_be_visible()
    assert cartpole.actions(trial, "agent") == [1]


def test_crisis_on_a_phone_has_a_readable_map_and_one_turn_number(page, samples):
    page.set_viewport_size(PHONE)
    samples.sit(page, "ambrel", scenario="crisis")
    box = picture(page).bounding_box()
    drawn = httpx.get(page.url.replace("/seat/", "/api/seats/") + "/picture", trust_env=False).text
    width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)', drawn).groups())
    scale = min(box["width"] / width, box["height"] / height)
    assert min(map(int, re.findall(r'font-size="(\d+)"', drawn))) * scale >= 10
    numbers = re.findall(r"\b(?:turn|tick)\s+(\d+)", drawn + page.inner_text("main"), re.I)
    assert set(numbers) == {"0"}
