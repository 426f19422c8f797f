"""Keys in a seat's page: pressed in a hurry, and held on the clock."""

from playwright.sync_api import expect

from .locators import button
from .test_seat import expect_turn

# A waiting press is given up after a second, which a busy machine may take for a turn.
ENDLESS_PATIENCE = """{
  const usual = setTimeout;
  window.setTimeout = (work, delay) => usual(work, delay === 1000 ? 1e9 : delay);
}"""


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
    page.add_init_script(ENDLESS_PATIENCE)
    trial = lounge.sit(page, "walker", scenario="corridor")
    held_up = []
    page.route("**/action?*", lambda route: held_up.append(route), times=1)
    with page.expect_request("**/action?*"):
        for key in ["ArrowLeft", *["ArrowRight"] * 5, "ArrowLeft"]:
            page.keyboard.press(key)
    expect(page.get_by_text("Not played: Left. Your earlier moves")).to_be_visible()
    held_up[0].continue_()
    expect_turn(page, 6)
    assert lounge.actions(trial, "walker") == ["left", *["right"] * 5]


def test_a_held_key_repeats_in_turns(page, lounge):
    trial = lounge.sit(page, "walker", scenario="corridor")
    for tick in (1, 2, 3):
        expect(button(page, "Left")).to_be_enabled()
        page.keyboard.down("ArrowLeft")
        expect_turn(page, tick)
    assert lounge.actions(trial, "walker") == ["left"] * 3


def test_on_the_clock_keys_and_buttons_are_reported_while_they_are_held(page, lounge):
    """What the server makes of such reports is tested without a browser."""

    def report(held, pressed=None):
        def matches(request):
            keys = request.url.endswith("/keys") and request.post_data_json
            return keys and keys["held"] == held and pressed in (None, keys["pressed"])

        return page.expect_request(matches)

    page.route("**/keys", lambda route: route.fulfill(json={}))
    begin(page, lounge, "walker", open_seats=["walker"], tick_interval=600)
    expect_turn(page, 0)
    for key, action in [("ArrowRight", "right"), ("Space", "leap")]:
        with report([action], [action]):
            page.keyboard.down(key)
    with report(["right"]):
        page.keyboard.up("Space")
    with report([]):
        page.evaluate("dispatchEvent(new Event('blur'))")
    button(page, "Left").hover()
    with report(["left"], ["left"]):
        page.mouse.down()
    with report([]):
        page.mouse.up()


def test_a_key_counts_from_the_click_on_start(page, lounge):
    held_up = []
    page.route("**/begin", lambda route: held_up.append(route))
    with page.expect_request("**/begin"):
        begin(page, lounge, "walker", open_seats=["walker"], tick_interval=600)
    with page.expect_request(lambda request: '"pressed":["left"]' in (request.post_data or "")):
        page.keyboard.press("ArrowLeft")


def test_a_slow_tick_has_a_countdown(page, lounge):
    trial = begin(page, lounge, "walker", open_seats=["walker"], tick_interval=600)
    expect(page.get_by_role("timer")).to_contain_text("s left")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("timer")).to_contain_text("next in")
    assert history_once_stopped(lounge, trial)[0]["actions"] == {"walker": "left"}
