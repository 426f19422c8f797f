"""Seats that are taken by a link."""

import json
import re
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from processes import started, trialyard

VAULT = Path(__file__).parent / "vault"


@pytest.fixture
def api(make_app):
    return TestClient(make_app(project=VAULT))


def seated(api, headers=None, **body):
    entry = api.post("/api/trials", json={"open_seats": ["ana"], **body}, headers=headers).json()
    return entry, entry["seats"]["ana"].replace("/seat/", "/api/seats/")


def once(api, seat, is_ready):
    view = api.get(seat).json()
    while not is_ready(view):
        view |= api.get(seat, params={"after": view["version"]}).json()
    return view


def next_turn(api, seat):
    return once(api, seat, lambda view: view["status"] != "waiting")


def play_out(api, seat):
    while (view := next_turn(api, seat))["status"] == "must_act":
        action = {"tick": view["tick"], "action": view["choices"][""][-1]}
        assert api.post(f"{seat}/action", json=action).status_code == 200
    return at_the_end(api, seat)


def at_the_end(api, seat):
    return once(api, seat, lambda view: view["has_ended"])


def test_a_whole_game_is_in_the_log(api):
    _, seat = seated(api, scenario="heist", config={"turns": True})
    view = play_out(api, seat)
    assert (view["name"], view["scenario"], view["outcome"]) == ("ana", "The heist", "finished")
    assert view["return"] == 3 + 5
    assert [(entry["kind"], entry["tick"]) for entry in view["log"]] == [
        *[("observation", 0), ("action", 0), ("reward", 0), ("view", 1)],
        *[("observation", 2), ("action", 2), ("reward", 2), ("observation", 3)],
    ]
    since = view["log"][-2]["version"]
    assert api.get(seat, params={"since": since}).json()["log"] == view["log"][-1:]


def test_an_illegal_stale_or_second_action_is_refused(api):
    _, seat = seated(api, open_seats=["ana", "rival"])
    next_turn(api, seat)

    def act(tick, action):
        return api.post(f"{seat}/action", json={"tick": tick, "action": action}).status_code

    assert [act(0, 9), act(1, 1), act(0, 1), act(0, 2)] == [422, 409, 200, 409]


def test_a_seat_that_misses_a_paced_tick_is_told(api):
    _, seat = seated(api, tick_interval=0.01)
    api.post(f"{seat}/begin")
    view = at_the_end(api, seat)
    assert [each["tick"] for each in view["log"] if each["kind"] == "missed"] == [0, 1, 2]


def test_a_seat_learns_nothing_that_is_hidden_from_it(api):
    entry, seat = seated(api, seed=987654321, tick_interval="manual", config={"crash": True})
    signals = [{"text": "for-ana", "to": ["ana"]}, {"text": "whisper", "to": ["rival"]}]
    api.post(f"/api/trials/{entry['id']}/tick", json={"signals": signals})
    picture = api.get(f"{seat}/picture").text
    view = play_out(api, seat)
    late = api.post(f"{seat}/action", json={"tick": 1, "action": 1})
    assert (view["outcome"], late.status_code) == ("failed", 409)
    told = json.dumps(view) + picture + late.text
    assert all(own in told for own in ("key-of-ana", "for-ana", "ana 0"))
    for hidden in (entry["id"], "987654321", "rival", "whisper", "combination", "world", ".py"):
        assert hidden not in told
    assert "4711" in api.get(f"/api/trials/{entry['id']}").json()["traceback"]


def test_a_seat_hears_that_its_trial_was_stopped(api):
    entry, seat = seated(api, scenario="visited", open_seats=[])
    api.delete(f"/api/trials/{entry['id']}")
    assert next_turn(api, seat)["outcome"] == "stopped"


def test_a_link_opens_its_seat_and_the_page_but_nothing_else(make_app, monkeypatch):
    monkeypatch.setenv("TRIALYARD_TOKEN", "owners-secret")
    api = TestClient(make_app(project=VAULT))
    entry, seat = seated(api, {"authorization": "Bearer owners-secret"})
    assert play_out(api, seat)["outcome"] == "finished"
    for path in ("/", "/page/api.js", entry["seats"]["ana"]):
        assert api.get(path).status_code == 200
    assert api.get("/api/seats/guess").status_code == 404
    as_bearer = {"authorization": f"Bearer {seat.rpartition('/')[2]}"}
    for path in ("/api/trials", f"/api/trials/{entry['id']}/state", "/api/scenarios"):
        assert api.get(path, headers=as_bearer).status_code == 401


@pytest.mark.process
def test_run_prints_a_link_and_stays_for_the_ending():
    words = ["run", "--actor", "ana=human", "--web", "--no-record"]
    with started(*words, cwd=VAULT) as process, httpx.Client() as api:
        [link] = re.findall(r"http://\S+", process.stdout.readline())
        assert play_out(api, link.replace("/seat/", "/api/seats/"))["return"] == 12
        assert process.wait() == 0


@pytest.mark.process
def test_run_with_web_needs_a_person():
    run = trialyard("run", "--web", "--no-record", cwd=VAULT)
    assert (run.returncode, "--actor NAME=human" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("game", "seat", "order"),
    [("tictactoe-v3", "player_1", "columns"), ("connect_four-v3", "player_0", "rows")],
)
def test_a_seat_says_how_its_board_is_numbered(make_app, game, seat, order):
    api = TestClient(make_app(f"pettingzoo:classic/{game}"))
    link = api.post("/api/trials", json={"open_seats": [seat]}).json()["seats"][seat]
    assert next_turn(api, link.replace("/seat/", "/api/seats/"))["board_order"] == order
