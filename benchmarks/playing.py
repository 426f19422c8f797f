"""How much of Pong at 30 ticks a second a person in a browser plays and sees.

Usage: python benchmarks/playing.py [--ticks N]. It needs ale-py, and the tests' browser.
"""

import argparse
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from harness import TRIALYARD, Table
from playwright.sync_api import sync_playwright

from trialyard import records
from trialyard._core.ticks import ACTIVE

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browsers import find_browser

RATE = 30
SECONDS_A_KEY = 0.4
# A frame counts once it has been decoded, and only if it differs from the one before.
COUNT_FRAMES = """() => {
  const image = document.querySelector(".picture img");
  let last = image.src;
  window.frames_shown = 0;
  image.addEventListener("load", () => {
    frames_shown += image.src !== last;
    last = image.src;
  });
}"""


def play(url: str, ticks: int) -> tuple[str, int]:
    """Hold up and down by turns to the end. Return the trial's id, and the frames shown."""
    with httpx.Client(base_url=f"{url}/api", trust_env=False, timeout=60) as api:
        [scenario] = api.get("scenarios").json()["scenarios"]
        [seat] = [each["name"] for each in api.get(f"scenarios/{scenario['id']}").json()["seats"]]
        body = {"open_seats": [seat], "tick_interval": 1 / RATE, "max_ticks": ticks, "seed": 1}
        body["wait_for_players"] = True
        trial = api.post("trials", json=body).raise_for_status().json()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu"])
        page = browser.new_page()
        page.goto(url + trial["seats"][seat])
        page.locator(".picture img").wait_for()
        page.evaluate(COUNT_FRAMES)
        page.get_by_role("button", name="Start").click()
        while not page.get_by_text("Game over").is_visible():
            for key in ("ArrowUp", "ArrowDown"):
                page.keyboard.press(key, delay=1000 * SECONDS_A_KEY)
        return trial["id"], page.evaluate("frames_shown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=20 * RATE)
    ticks = parser.parse_args().ticks
    with TemporaryDirectory() as folder:
        store = Path(folder, "trials.db")
        command = [
            *TRIALYARD,
            "web",
            "gymnasium:ale_py:ALE/Pong-v5",
            "--port=0",
            f"--store={store}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(
                    m[0] for line in server.stdout if (m := re.search(r"http://[\d.:]+", line))
                )
                trial, frames = play(url, ticks)
            finally:
                server.terminate()
        with records.open(store) as opened:
            history = list(opened.trial(trial)._history().ticks())
    played = [each for each in history if each.stepped]
    own = sum(each.statuses[0] == ACTIVE for each in played)
    screens = [each.observations.payloads[0] for each in history]
    changes = sum(one != other for one, other in pairwise(screens))
    rate = (len(played) - 1) / (played[-1].opened_at - played[0].opened_at)
    table, total = Table(), f"{len(played)} ticks"
    table.add("Pong in a browser, ticks a second", f"{rate:.1f}", f"{RATE}", rate / RATE, 0.98)
    table.add("Ticks that the page's keys played", str(own), total, own / len(played), 0.98)
    table.add("New frames shown", str(frames), f"{changes} in the record", frames / changes, 0.9)


if __name__ == "__main__":
    main()
