"""What a seat is told of its game, and the pictures that it and the record get."""

import base64
import io

import gymnasium
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from processes import ROOT, trialyard
from trialyard._hosted.gym.briefings import stock_briefings
from trialyard._web.api.images import with_images

STOCK = [
    name
    for name, spec in gymnasium.registry.items()
    if str(spec.entry_point).startswith(("gymnasium.envs.classic_c", "gymnasium.envs.toy_text"))
    and name != "CartPole-v0"  # it warns that it is out of date
]


def sit(api, name, **body):
    entry = api.post("/api/trials", json={"open_seats": [name], "seed": 1, **body}).json()
    path = entry["seats"][name].replace("/seat/", "/api/seats/")
    seat = api.get(path).json()
    while seat["status"] == "waiting":
        seat |= api.get(path, params={"after": seat["version"]}).json()
    return entry, path, seat


@pytest.mark.parametrize("name", STOCK)
def test_each_stock_game_has_instructions_and_keys_for_its_actions(name):
    env = gymnasium.make(name)
    briefing = stock_briefings(env, ["agent"])["agent"]
    assert briefing.instructions and all(each.keys for each in briefing.controls)
    assert len(briefing.controls) == getattr(env.action_space, "n", 5)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi"])
def test_the_arrows_walk_the_way_that_they_point(name):
    name = max(each for each in gymnasium.registry if each.startswith(name))  # Taxi's latest
    env = gymnasium.make(name, **({"is_slippery": False} if "Lake" in name else {})).unwrapped
    start, column, row = {"Fro": (9, 1, 4), "Cli": (14, 1, 12), "Tax": (241, 20, 100)}[name[:3]]
    steps = {"ArrowLeft": -column, "ArrowRight": column, "ArrowUp": -row, "ArrowDown": row}
    for control in stock_briefings(env, ["agent"])["agent"].controls[:4]:
        assert env.P[start][control.action][0][1] == start + steps[control.keys[0]]


def test_atari_has_a_key_for_each_way_of_holding_the_joystick():
    env = gymnasium.make("ale_py:ALE/Boxing-v5")
    controls = stock_briefings(env, ["agent"])["agent"].controls
    held = controls[env.unwrapped.get_action_meanings().index("UPLEFTFIRE")]
    assert (held.name, held.keys) == ("up + left + fire", ("ArrowUp+ArrowLeft+ ", "w+a+ "))
    assert [each.name for each in controls if each.idle] == ["nothing"]


def test_a_wrapper_that_changes_the_actions_takes_the_controls_away():
    env = gymnasium.make("CartPole-v1")
    swapped = gymnasium.wrappers.TransformAction(env, lambda action: 1 - action, env.action_space)
    assert stock_briefings(swapped, ["agent"]) == {}


def test_a_picture_is_withheld_until_it_is_made_public(make_app):
    api = TestClient(make_app("pettingzoo:classic/rps-v2"))
    assert api.get("/api/scenarios/pettingzoo:classic/rps-v2").json()["picture"] == "private"
    _, path, seat = sit(api, "player_0")
    assert (seat["picture"], api.get(f"{path}/picture").content) == ("withheld", b"")
    _, path, seat = sit(api, "player_0", public_picture=True)
    assert seat["picture"] == "shown" and api.get(f"{path}/picture").content.startswith(b"\x89PNG")


def test_a_board_game_names_the_side(make_app):
    api = TestClient(make_app("pettingzoo:classic/connect_four-v3"))
    assert sit(api, "player_1")[2]["side"] == "black"


def test_pictures_for_the_page_stop_at_their_limit(make_app, monkeypatch, eventually):
    monkeypatch.setenv("TRIALYARD_MAX_WATCHED_PICTURE_BYTES", "20000")
    api = TestClient(make_app("gymnasium:CartPole-v1"))
    path = f"/api/trials/{api.post('/api/trials', json={'record_pictures': True}).json()['id']}"
    eventually(lambda: api.get(path).json()["outcome"])
    trial = api.get(path).json()
    kept = [bool(tick.get("picture")) for tick in trial["history"]]
    assert kept[0] and not kept[-1]
    [warning] = trial["warnings"]
    assert f"from tick {kept.index(False)} on were not recorded" in warning


def test_an_agent_is_given_the_instructions_and_held_to_the_rules(make_app):
    api = TestClient(make_app("crisis", project=ROOT))
    address = sit(api, "ambrel")[0]["mcp"]["ambrel"]

    def ask(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return api.post(address, json=body).json()["result"]

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a"}}
    assert "the richest after the last turn wins" in ask("initialize", **hello)["instructions"]
    assert ask("tools/list")["tools"][1]["inputSchema"]["properties"]["letter"]["maxLength"] == 280
    refused = ask("tools/call", name="act", arguments={"order": "ADVANCE", "island": ""})
    assert "is required when" in refused["structuredContent"]["error"]


@pytest.mark.process
def test_the_terminal_says_what_the_numbers_mean(tmp_path):
    flags = "--actor", "agent=human", "--no-record", "--max-ticks", 1
    done = trialyard("run", "gymnasium:CartPole-v1", *flags, cwd=tmp_path, input="0\n")
    assert "Keep the pole upright" in done.stdout and "0 is left; 1 is right" in done.stdout


def test_an_image_is_sent_as_one_and_a_board_as_numbers():
    frame = np.random.default_rng(0).integers(0, 256, (40, 50, 3), "uint8")
    shown = with_images({"frame": frame, "board": np.ones((7, 7, 3), "uint8")})
    data = base64.b64decode(shown["frame"]["$image"].partition(",")[2])
    assert (np.asarray(Image.open(io.BytesIO(data))) == frame).all()
    assert shown["board"][0][0] == [1, 1, 1]


@pytest.mark.process
def test_check_finds_a_control_that_a_hosted_game_would_refuse(tmp_path):
    (tmp_path / "cogment.yaml").write_text(
        'trial_params:\n  environment: {implementation: "gymnasium:Pendulum-v1"}\n'
        "  controls:\n    left: [1.0]\n    shove: [9]\n"
    )
    done = trialyard("check", cwd=tmp_path)
    assert done.returncode and 'cogment.yaml:5: "controls.shove" does not fit' in done.stderr
