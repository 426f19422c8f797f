"""A board keeps its shape, and a picture stays in view with the controls."""

import pytest
from playwright.sync_api import expect

from processes import trialyard

from .conftest import site
from .locators import region

SCREENS = pytest.mark.parametrize("size", [(1150, 800), (1440, 900), (390, 844)], ids=str)
IS_FIXED_WIDTH = "(node) => getComputedStyle(node).fontFamily.includes('monospace')"


@pytest.fixture(scope="module")
def project(tmp_path_factory, other_processes):
    folder = tmp_path_factory.mktemp("people")
    assert trialyard("init", "maze", "--starter", "people", cwd=folder).returncode == 0
    return folder / "maze"


@pytest.fixture(scope="module")
def maze(project):
    with site("--project", project, "--store", project / "trials.db") as running:
        yield running


def resize(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})


def expect_tick(page, tick):
    expect(page.locator(".standing").get_by_text(f"tick {tick}", exact=True)).to_be_visible()
    expect(page.get_by_text("Your turn", exact=True)).to_be_visible()


def expect_in_view(page, *parts):
    picture = page.locator(".picture img")
    for part in (picture, *page.locator(".move").all(), *parts):
        expect(part).to_be_in_viewport(ratio=0.95)  # scrolling goes by whole pixels
    heading = page.locator(".standing").bounding_box()
    assert picture.bounding_box()["y"] >= heading["y"] + heading["height"]


@SCREENS
@pytest.mark.parametrize("is_coach", [False, True])
def test_the_maze_and_its_buttons_stay_in_view(page, maze, size, is_coach):
    resize(page, size)
    seats = {"coaches": {"ana": "human"}} if is_coach else {"open_seats": ["ana"]}
    [link] = maze.start(**seats)["seats"].values()
    page.goto(maze.url + link)
    for tick in range(6):
        expect_tick(page, tick)
        expect_in_view(page)
        page.keyboard.press("ArrowUp")
    expect(region(page, "What you see").locator("pre")).to_contain_text("@")


@SCREENS
def test_a_growing_conversation_leaves_the_picture_in_view(page, lounge, size):
    resize(page, size)
    lounge.sit(page, "guest", scenario="tour")
    for tick in range(1, 9):
        page.keyboard.press("ArrowLeft")
        expect_tick(page, tick)
        expect_in_view(page, page.locator(".said").last)


@SCREENS
def test_long_instructions_give_way_at_the_first_move(page, samples, size):
    resize(page, size)
    trial = samples.start(scenario="football", coaches={"blue": "human"})
    page.goto(samples.url + trial["seats"]["blue.coach"])
    expect_tick(page, 0)
    expect(page.locator(".picture img")).to_be_visible()
    expect(page.get_by_role("button", name="Shoot")).not_to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    expect_tick(page, 1)
    expect_in_view(page)


@pytest.mark.parametrize(
    ("seen", "is_talk", "has_rows"),
    [
        ("SFFF\nFHFH\nFFFH\nHFFG", False, True),
        ({"text": "Score: 3\nX | O | .\n. | X | .\n. | . | O"}, False, True),
        ("It is your turn to move.\nX | O | .\n. | X | .\n. | . | O", True, True),
        ({"message": "Your move.", "board": "x.o\n.x.\n..o"}, True, True),
        ("Good day.\nCome in!!", True, False),
    ],
)
def test_a_board_keeps_its_rows_and_is_no_conversation(page, lounge, seen, is_talk, has_rows):
    lounge.sit(page, "guest", scenario="echo")
    lounge.ask("POST", f"seats/{page.url.rpartition('/')[2]}/action", tick=0, action=seen)
    expect_tick(page, 1)
    expect(region(page, "What you see")).to_be_visible(visible=not is_talk)
    shown = page.locator(".said").last if is_talk else region(page, "What you see")
    expect(shown.locator("pre")).to_have_count(int(has_rows))


def test_samples_side_by_side_have_boards_of_fixed_width_and_pages_of_ticks(page, maze, project):
    play = ["run", "--samples", 2, "--seed", 1, "--store", project / "trials.db"]
    assert trialyard(*play, cwd=project).returncode == 0
    page.goto(f"{maze.url}/#/runs")
    page.locator("tbody a").first.click()
    page.get_by_role("link", name="Judge side by side").click()
    assert region(page, "Left").get_by_text("#########").first.evaluate(IS_FIXED_WIDTH)
    page.get_by_role("button", name="Later ticks").first.click()
    expect(page.get_by_role("button", name="Earlier ticks")).to_be_visible()


@pytest.mark.parametrize("size", [(1150, 800), (390, 844)], ids=str)
def test_the_list_of_trials_says_who_played_and_who_coached(page, maze, size):
    resize(page, size)
    trials = {
        "student": maze.start(),
        "a person": maze.start(open_seats=["ana"]),
        "student coached by a person": maze.start(coaches={"ana": "human"}),
    }
    page.goto(f"{maze.url}/#/trials")
    for who, trial in trials.items():
        row = page.get_by_role("row").filter(has=page.get_by_title(trial["id"]))
        expect(row.get_by_text(who, exact=True).locator("visible=true")).to_have_count(1)
