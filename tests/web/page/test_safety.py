"""Markup stays text, and a seat learns only what is its own."""

from urllib.parse import urlsplit

import httpx
from playwright.sync_api import expect

from .locators import region

NAME = "<img src=x onerror=ran()>"
MARKUP = f"{NAME}<script>ran()</script>"


def expect_only_text(page, *regions):
    """Had a script been tried, the page's policy would also have complained in the console."""
    for name in regions:
        expect(region(page, name)).to_contain_text(MARKUP)
    expect(page.locator("main script, img[src=x], main svg circle")).to_have_count(0)


def play_until_the_rival_crashes(page, action):
    for tick in range(3):
        expect(page.get_by_text(f"tick {tick}", exact=True)).to_be_visible()
        expect(page.get_by_text("Your turn")).to_be_visible()
        expect(page.get_by_label("Action")).to_have_value("")
        page.get_by_label("Action").fill(action)
        page.keyboard.press("Enter")
    expect(page.get_by_text("Game over")).to_be_visible()


def test_markup_is_shown_and_never_run(page, lounge):
    runs = []
    page.context.expose_function("ran", lambda: runs.append(True))
    page.goto(f"{lounge.url}/#/start/markup")
    expect(page.get_by_role("heading", name=f"{NAME}name")).to_be_visible()
    expect_only_text(page)
    page.get_by_role("checkbox", name=NAME).check()
    page.get_by_role("button", name="Start trial").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Take seat").click()
    seat = opened.value
    expect(seat.get_by_role("heading", name=NAME, exact=True)).to_be_visible()
    for each in (page, seat):
        expect(each.get_by_role("img", name="picture")).to_be_visible()

    page.get_by_role("textbox", name="Signal").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Sent.")).to_be_visible()
    play_until_the_rival_crashes(seat, MARKUP)
    expect_only_text(seat, "What you see", "So far")
    expect_only_text(page, "Why it failed", "Tick", "Signals and reactions", "Diagnostics")

    page.get_by_role("link", name="Trials").click()
    expect(page.get_by_role("row", name="markup")).to_contain_text(NAME)
    expect_only_text(page)
    assert runs == []


def test_nothing_hidden_from_a_seat_reaches_its_browser(page, lounge):
    answers = []

    def keep(route):
        answer = route.fetch()
        answers.append((route.request.url, f"{answer.headers} {answer.text()}"))
        route.fulfill(response=answer)

    page.route("**", keep)
    trial = lounge.sit(page, "ana", scenario="cards", seed=24681357)
    expect(page.get_by_role("img")).to_be_visible()
    signals = [{"text": "SECRET signal", "to": ["bo"]}, {"text": "Last orders"}]
    lounge.ask("POST", f"trials/{trial}/signals", signals=signals)
    play_until_the_rival_crashes(page, "pass")
    page.reload()
    expect(page.get_by_text("The trial failed")).to_be_visible()
    page.unroute_all(behavior="wait")

    received = " ".join(text for _, text in answers)
    for own in ("the queen</text>", '"the queen"', "Well played", "Last orders"):
        assert own in received
    known_to_the_owner = str(lounge.ask("GET", f"trials/{trial}"))
    secrets = [f"SECRET {each}" for each in ("hand", "state", "action", "message", "reason")]
    for hidden in (*secrets, "SECRET signal", "SECRET error", "7654321", "24681357", trial):
        assert hidden in known_to_the_owner
        assert hidden not in received
    assert "SECRET" not in received
    seat = urlsplit(page.url).path
    allowed = tuple(lounge.url + each for each in (seat, "/page/", f"/api/seats{seat[5:]}"))
    assert [url for url, _ in answers if not url.startswith(allowed)] == []


def test_the_page_may_load_only_its_own_files(lounge):
    with httpx.Client(base_url=lounge.url, trust_env=False) as client:
        for path in ("/", "/seat/any"):
            policy = client.get(path).headers["content-security-policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy
        assert client.get("/page/shared/icon.svg").headers["content-type"] == "image/svg+xml"
        assert client.get("/page/..%2Fapp.py").status_code == 404
