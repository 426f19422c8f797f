"""Seats that are taken by a link."""

import json
import re
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from processes import started, trialyard
from trialyard._web.api.seats import keys as seat_keys

VAULT = Path(__file__).parent / "vault"


@pytest.fixture
def api(make_app):
    return TestClient(make_app(project=VAULT))


def seated(api, headers=None, **body):
    entry = api.post("/api/trials", json={"open_seats": ["ana"], **body}, headers=headers).json()
    return entry, entry["seats"]["ana"].replace("/seat/", "/api/seats/")


def view_when(api, seat, is_ready):
    view = api.get(seat).json()
    while not is_ready(view):
        view |= api.get(seat, params={"after": view["version"]}).json()
    return view


def next_turn(api, seat):
    return view_when(api, seat, lambda view: view["status"] != "waiting")


def play_out(api, seat):
    while (view := next_turn(api, seat))["status"] == "must_act":
        action = {"tick": view["tick"], "action": view["choices"][""][-1]}
        assert api.post(f"{seat}/action", json=action).status_code == 200
    return at_the_end(api, seat)


def at_the_end(api, seat):
    return view_when(api, seat, lambda view: view["has_ended"])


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
    view = at_the_end(api, seat)
    assert [each["tick"] for each in view["log"] if each["kind"] == "missed"] == [0, 1, 2]


def test_the_clock_waits_for_every_seat_or_for_the_owner(api):
    entry, seat = seated(
        api, open_seats=["ana", "rival"], tick_interval=0.01, wait_for_players=True
    )
    trial = f"/api/trials/{entry['id']}"
    api.post(f"{seat}/begin")
    waiting = api.post(f"{trial}/signals", json={"signals": ["Ready?"]}).json()
    assert waiting == {"tick": 0, "waiting_for": ["rival"]}
    api.post(f"{trial}/tick")
    assert at_the_end(api, seat)["outcome"] == "finished"


def test_a_tap_is_played_once_and_a_hold_until_its_page_is_silent(api, monkeypatch):
    def played(silent_seconds, **keys):
        monkeypatch.setattr(seat_keys, "SILENT_SECONDS", silent_seconds)
        _, seat = seated(api, tick_interval=0.1, wait_for_players=True, config={"ticks": 6})
        assert api.post(f"{seat}/keys", json=keys).status_code == 200
        api.post(f"{seat}/keys", json={**keys, "pressed": []})
        api.post(f"{seat}/begin")
        return [each["action"] for each in at_the_end(api, seat)["log"] if "action" in each]

    assert played(600, pressed=[2], held=[]) == [2]
    first, *rest = played(600, pressed=[2], held=[1])
    assert (first, set(rest)) == (2, {1})
    assert played(0, pressed=[2], held=[1]) == [2]


def test_a_hosted_game_outlives_the_ticks_that_its_person_misses(make_app):
    api = TestClient(make_app("gymnasium:CartPole-v1"))
    entry = api.post("/api/trials", json={"open_seats": ["agent"], "tick_interval": 0.01}).json()
    seat = entry["seats"]["agent"].replace("/seat/", "/api/seats/")
    view = at_the_end(api, seat)
    assert (view["outcome"], view["default_action"], view["result"]) == ("finished", 0, None)
    first = api.get(f"/api/trials/{entry['id']}").json()["history"][0]
    assert (first["actions"], first["chosen_by"]) == ({"agent": 0}, {"agent": "default"})


def test_a_poll_repeats_nothing_that_never_changes(api):
    _, seat = seated(api)
    again = api.get(seat, params={"after": -1}).json()
    assert {"action_form", "instructions", "controls"} <= api.get(seat).json().keys() - again.keys()


def test_the_winner_is_named_only_once_the_trial_has_ended(api):
    _, seat = seated(api)
    assert next_turn(api, seat)["result"] is None
    assert play_out(api, seat)["result"] == {"winners": ["ana"], "side": "ana", "is_team": False}


def test_teams_win_together_and_a_referee_does_not_compete(make_app):
    def result(scenario, name):
        api = TestClient(make_app(project=Path(__file__).parents[2]))
        body = {"scenario": scenario, "coaches": {name: "human"}, "tick_interval": 0.001}
        entry = api.post("/api/trials", json={**body, "seed": 1, "max_ticks": 3}).json()
        seat = entry["seats"][f"{name}.coach"].replace("/seat/", "/api/seats/")
        return at_the_end(api, seat)["result"]

    assert result("football", "red") == {"winners": [], "side": "away", "is_team": True}
    assert result("crisis", "overseer")["side"] is None


def test_a_coach_learns_nothing_that_is_hidden_from_its_seat(api):
    body = {"coaches": {"ana": "human"}, "seed": 987654321, "tick_interval": "manual"}
    entry = api.post("/api/trials", json={**body, "config": {"crash": True}}).json()
    link = entry["seats"]["ana.coach"]
    coach = link.replace("/seat/", "/api/seats/")

    def mcp(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return api.post(entry["mcp"]["ana.coach"], json=body)

    signals = [{"text": "for-ana", "to": ["ana"]}, {"text": "whisper", "to": ["rival"]}]
    api.post(f"/api/trials/{entry['id']}/tick", json={"signals": signals})
    assert next_turn(api, coach)["proposal"] == 1
    look = mcp("tools/call", name="look")
    assert look.json()["result"]["structuredContent"]["proposal"] == 1
    answers = [api.get(path) for path in (link, coach, f"{coach}/picture")]
    answers += [api.get(f"{coach}/picture/state"), look, mcp("tools/list")]
    answers += [mcp("initialize", protocolVersion="2025-06-18"), mcp("tools/call", name="accept")]
    assert answers[-1].json()["result"]["structuredContent"]["outcome"] == "failed"
    answers += [api.get(coach), api.post(f"{coach}/reward", json={"tick": 0, "value": 1})]
    told = " ".join(each.text for each in answers)
    assert all(own in told for own in ("key-of-ana", "for-ana", "ana 0", "You coach"))
    for hidden in (entry["id"], "987654321", "rival", "whisper", "combination", "world", ".py"):
        assert hidden not in told


def test_a_seat_is_told_of_its_coach_whose_rewards_stay_out_of_its_return(api):
    entry, seat = seated(api, coaches={"ana": "human"})
    coach = entry["seats"]["ana.coach"].replace("/seat/", "/api/seats/")
    next_turn(api, seat)
    assert api.post(f"{seat}/reward", json={"tick": 0, "value": 9}).status_code == 403
    api.post(f"{seat}/action", json={"tick": 0, "action": 1})
    next_turn(api, coach)
    assert api.post(f"{coach}/reward", json={"tick": 1, "value": 9}).status_code == 409
    api.post(f"{coach}/reward", json={"tick": 0, "value": 9})
    assert api.post(f"{coach}/action", json={"tick": 0, "action": 7}).status_code == 422
    api.post(f"{coach}/action", json={"tick": 0, "action": 3})
    view = next_turn(api, seat)
    told = {each["kind"]: each.get("value", each.get("action")) for each in view["log"]}
    assert (told["replaced"], told["coaching"], view["return"]) == (3, 9, 3)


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
    for path in ("/", "/page/shared/api.js", entry["seats"]["ana"]):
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
def test_run_prints_a_coach_s_link():
    words = ["run", "--coach", "ana=human", "--web", "--no-record"]
    with started(*words, cwd=VAULT) as process, httpx.Client() as api:
        [link] = re.findall(r'You coach "ana".* (http://\S+)', process.stdout.readline())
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
