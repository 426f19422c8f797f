"""Seats that are taken by a link."""

import json
import re
from pathlib import Path

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient

from processes import started, trialyard
from trialyard._sessions import png
from trialyard._web.api.seats import coach_rewards
from trialyard._web.api.seats import keys as seat_keys
from trialyard._web.api.seats.log import SeatLog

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


def next_tick(api, entry):
    api.post(f"/api/trials/{entry['id']}/tick")


def test_a_tap_is_played_once_and_a_hold_until_its_page_is_silent(api, monkeypatch):
    """The test opens each tick, and all of a tick is its last moment, so no clock takes part."""
    monkeypatch.setattr(seat_keys, "_LAST_MOMENT", 9999)
    monkeypatch.setattr(seat_keys, "PRESS_SECONDS", 9999)

    def played(silent_seconds, **keys):
        monkeypatch.setattr(seat_keys, "SILENT_SECONDS", silent_seconds)
        entry, seat = seated(api, tick_interval=600, wait_for_players=True)
        assert api.post(f"{seat}/keys", json=keys).status_code == 200
        api.post(f"{seat}/keys", json={**keys, "pressed": []})
        api.post(f"{seat}/begin")
        view_when(api, seat, lambda view: view["tick"] == 0)
        next_tick(api, entry)
        view_when(api, seat, lambda view: view["tick"] == 1)
        return [each["action"] for each in api.get(seat).json()["log"] if "action" in each]

    assert played(9999, pressed=[2], held=[]) == [2]
    assert played(9999, pressed=[2], held=[1]) == [2, 1]
    assert played(-1, pressed=[2], held=[1]) == [2]


def test_an_old_press_is_not_played(api, monkeypatch):
    monkeypatch.setattr(seat_keys, "PRESS_SECONDS", -1)
    _, seat = seated(api, tick_interval=600, wait_for_players=True)
    api.post(f"{seat}/keys", json={"pressed": [2], "held": []})
    api.post(f"{seat}/begin")
    next_turn(api, seat)
    assert [each["kind"] for each in api.get(seat).json()["log"]] == ["observation", "expired"]


def test_the_picture_waits_for_its_tick(api):
    entry, seat = seated(api, tick_interval=600)
    next_turn(api, seat)
    assert "ana 0" in api.get(f"{seat}/picture").text
    api.post(f"{seat}/action", json={"tick": 0, "action": 1})
    while "world 1" not in api.get(f"/api/trials/{entry['id']}/picture").text:
        pass
    assert all("ana 0" in api.get(f"{seat}/picture").text for _ in range(3))
    next_tick(api, entry)
    assert next_turn(api, seat)["tick"] == 1
    assert "ana 1" in api.get(f"{seat}/picture").text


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
    won = {"kind": "won", "winners": ["ana"], "own": "ana", "is_team": False}
    assert play_out(api, seat)["result"] == won


def coached(api, name="ana", **body):
    entry = api.post("/api/trials", json={"coaches": {name: "human"}, **body}).json()
    return entry, entry["seats"][f"{name}.coach"].replace("/seat/", "/api/seats/")


def accept_all(api, coach):
    while (view := next_turn(api, coach))["status"] == "must_act":
        api.post(f"{coach}/action", json={"tick": view["tick"], "action": None})
    return at_the_end(api, coach)


@pytest.mark.parametrize(
    ("winners", "shown"), [(["rival", "ana"], ["rival", "ana"]), ("ana", ["ana"]), ([], [])]
)
def test_an_environment_names_its_winners_whatever_the_returns(api, winners, shown):
    _, coach = coached(api, config={"last_info": {"winners": winners}})
    result = accept_all(api, coach)["result"]
    assert (result["kind"], result["winners"]) == ("won", shown)


def test_an_unknown_winner_is_a_warning_and_no_verdict(api):
    entry, coach = coached(api, config={"last_info": {"winners": ["anna"]}})
    assert accept_all(api, coach)["result"] is None
    [warning] = api.get(f"/api/trials/{entry['id']}").json()["warnings"]
    assert "'anna', which is no actor or team" in warning


def test_a_return_that_all_share_is_no_draw(api):
    _, seat = seated(api, config={"ticks": 1})
    api.post(f"{seat}/action", json={"tick": next_turn(api, seat)["tick"], "action": 2})
    assert at_the_end(api, seat)["result"]["kind"] == "level"


def test_the_samples_end_as_their_games_say(make_app):
    api = TestClient(make_app(project=Path(__file__).parents[2]))

    def ending(scenario, name, **body):
        view = accept_all(api, coached(api, name, scenario=scenario, **{"seed": 1} | body)[1])
        return view["result"], view["observation"]

    result, seen = ending("lighthouse", "edda", seed=3)
    crew = [each["name"] for each in seen["islanders"] if each["role"] != "WRECKER"]
    assert seen["now"].startswith("The crew wins") and result["winners"] == crew
    result, seen = ending("crisis", "overseer", config={"turns": 2})
    assert seen["verdict"].startswith("The peace held") and result["own"] == "overseer"
    result, seen = ending("crisis", "overseer", config={"war_at": 1})
    assert "Everyone loses" in seen["verdict"]
    assert (result["kind"], result["winners"]) == ("won", [])
    assert ending("crisis", "overseer", max_ticks=2)[0]["kind"] == "highest"
    assert ending("football", "red", max_ticks=3)[0]["kind"] == "draw"
    result, seen = ending("football", "red")
    is_ahead = seen["goals_for"] > seen["goals_against"]
    assert result["winners"] == ["away (red)" if is_ahead else "home (blue)"]


def test_a_coach_s_press_replaces_only_the_proposal_that_was_shown(api):
    entry, coach = coached(api, tick_interval=600)

    def press(tick):
        return api.post(f"{coach}/keys", json={"pressed": [3], "held": [], "tick": tick})

    next_turn(api, coach)
    assert [press(0).status_code, press(0).status_code] == [200, 409]
    next_tick(api, entry)
    assert next_turn(api, coach)["tick"] == 1
    assert press(0).status_code == 409
    assert api.get(coach).json()["status"] == "must_act"


def test_a_coach_rewards_moves_that_were_played_and_the_last_one_too(make_app, monkeypatch):
    monkeypatch.setenv("TRIALYARD_MAX_SENDS_PER_TICK", "2")
    api = TestClient(make_app(project=VAULT))
    entry, coach = coached(api, config={"ticks": 2})

    def reward(tick, value=1):
        return api.post(f"{coach}/reward", json={"tick": tick, "value": value}).status_code

    api.post(f"{coach}/attend")
    assert (next_turn(api, coach)["latest_move"], reward(0)) == (None, 409)
    api.post(f"{coach}/action", json={"tick": 0, "action": 3})
    assert next_turn(api, coach)["latest_move"] == {"tick": 0, "action": 3, "proposal": 1}
    assert [reward(1), reward(0, 1e308), reward(0), reward(0), reward(0)] == [
        409,
        422,
        200,
        200,
        429,
    ]
    api.post(f"{coach}/action", json={"tick": 1, "action": None})
    view_when(api, coach, lambda view: view["last_call"] is not None)
    assert reward(1, -1) == 200
    assert (at_the_end(api, coach)["outcome"], reward(1)) == ("finished", 409)
    trial = api.get(f"/api/trials/{entry['id']}").json()
    sent = [[r["value"] for r in t["reward_sources"] if r["part"]] for t in trial["history"]]
    assert (sent, trial["warnings"]) == ([[1, 1], [-1], []], [])


def test_the_end_waits_only_so_long_for_a_coach(api, monkeypatch):
    monkeypatch.setattr(coach_rewards, "LAST_CALL_SECONDS", 0.01)
    entry, coach = coached(api)
    api.post(f"{coach}/attend")
    assert accept_all(api, coach)["outcome"] == "finished"
    assert api.get(f"/api/trials/{entry['id']}").json()["warnings"] == []


def test_a_log_encodes_only_the_images_that_are_read(monkeypatch):
    encoded = []
    monkeypatch.setattr(png, "encode_png", lambda pixels: encoded.append(pixels) or b"")
    log, frame = SeatLog(), np.zeros((1024, 1024), "uint8")
    for tick in range(6):
        log.add("view", tick, observation=frame)
    assert not encoded
    shown = ["$image" in each["observation"] for each in log.since(-1)]
    assert (shown, len(encoded)) == ([False] * 2 + [True] * 4, 4)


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
    assert api.post(f"{coach}/action", json={"tick": 0, "action": 7}).status_code == 422
    api.post(f"{coach}/action", json={"tick": 0, "action": 3})
    api.post(f"{coach}/reward", json={"tick": 0, "value": 9})
    api.post(f"{seat}/action", json={"tick": next_turn(api, seat)["tick"], "action": 1})
    api.post(f"{coach}/action", json={"tick": next_turn(api, coach)["tick"], "action": None})
    next_turn(api, seat)
    view = api.get(seat).json()
    told = {each["kind"]: each.get("value", each.get("action")) for each in view["log"]}
    assert (told["replaced"], told["coaching"], view["return"]) == (3, 9, 3 + 1)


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
