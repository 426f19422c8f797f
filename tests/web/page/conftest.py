"""One browser and three servers for all the tests. Any error in a console fails its test."""

from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from browsers import find_browser
from processes import served

QUIET = ["--disable-gpu", "--disable-quic"]  # Playwright turns off the rest of the networking
PATIENCE_MS = 30_000


class Site:
    def __init__(self, url, token):
        self.url = url
        self.token = token

    def ask(self, method, path, **body):
        headers = {"authorization": f"Bearer {self.token}"} if self.token else {}
        options = {"json": body or None, "headers": headers, "timeout": 60, "trust_env": False}
        return httpx.request(method, f"{self.url}/api/{path}", **options).raise_for_status().json()

    def start(self, **body):
        return self.ask("POST", "trials", **{"seed": 1} | body)

    def sit(self, page, name, **body):
        trial = self.start(open_seats=[name], **body)
        page.goto(self.url + trial["seats"][name])
        expect(page.get_by_text("Your turn")).to_be_visible()
        return trial["id"]

    def watch(self, page, trial_id):
        page.goto(f"{self.url}/#/trials/{trial_id}")

    def actions(self, trial_id, name):
        history = self.ask("GET", f"trials/{trial_id}")["history"]
        return [tick["actions"][name] for tick in history if name in tick["actions"]]


@contextmanager
def site(*arguments, token=None):
    env = {"TRIALYARD_TOKEN": token} if token else {}
    with served("web", "--port", 0, *arguments, env=env) as server:
        yield Site(server.url, token)


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "trials.db"


@pytest.fixture(scope="package")
def samples(store, other_processes):
    with site("--store", store) as running:
        yield running


@pytest.fixture(scope="package")
def lounge(other_processes):
    with site("--no-record", "--project", Path(__file__).parent / "project") as running:
        yield running


@pytest.fixture(scope="package")
def tictactoe(other_processes):
    with site("pettingzoo:classic/tictactoe-v3", "--no-record", token="open-sesame") as running:
        yield running


# Playwright keeps an event loop running in this thread, which async tests could not live with.
@pytest.fixture(scope="package")
def browser(other_processes):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=QUIET)


@pytest.fixture
def complaints():
    """A test that provokes one takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture(scope="package")
def context(browser):
    """Shared, since a new one costs a second. The page stores nothing that outlasts its tab."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.new_page()  # keeps the window open
        yield context


@pytest.fixture
def page(context, complaints):
    def note_message(message):
        if message.type in ("error", "warning"):
            complaints.append(f"{message.text} ({message.location['url']})")

    def note_error(error):
        complaints.append(str(error.error))

    context.on("console", note_message)
    context.on("weberror", note_error)
    yield context.new_page()
    for tab in context.pages[1:]:
        tab.close()
    context.set_offline(False)
    context.remove_listener("console", note_message)
    context.remove_listener("weberror", note_error)
