import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from processes import served
from trialyard import records

INFO = {"depth": [1, 2.5, None, {"é": True}]}


def reset(http, **body):
    return http.post("/reset", json=body).raise_for_status().json()


def step(http, action, **body):
    return http.post("/step", json={"action": action, **body})


def play(http, action, **body):
    return step(http, action, **body).raise_for_status().json()


def play_by_id(http, number):
    """A client that holds two episodes at once, names them, and closes them."""
    ids = [reset(http, task_id="default", seed=number)["episode_id"] for _ in range(2)]
    for tick in range(3):
        for add, episode_id in enumerate(ids, number):
            rejected = step(http, {"add": "many"}, episode_id=episode_id)
            assert (rejected.status_code, "detail" in rejected.json()) == (422, True)
            reply = play(http, {"add": add}, episode_id=episode_id)
            assert reply["observation"] == {"total": (tick + 1) * (add + 1), "seed": number}
            assert (reply["reward"], reply["done"], reply["info"]) == (add, tick == 2, INFO)
    for episode_id in ids:
        assert http.post("/close", json={"episode_id": episode_id}).json()["closed"]


def play_by_cookie(http, number):
    """A client that never names or closes its episode, and tries a bare body after a 422."""
    for _ in range(2):
        first = reset(http, task="default", seed=number)
        assert (first["reward"], first["done"]) == (None, False)
        assert step(http, {"odd": 1}).status_code == 422
        assert http.post("/step", json={"odd": 1}).status_code == 422
        play(http, {"add": number})
        reply = http.post("/step", json={"add": number}).json()
        assert reply["observation"] == {"total": 2 * (number + 1), "seed": number}
        assert http.get("/state").json() == {"episode_id": first["episode_id"], "step_count": 2}
    assert http.get("/health").is_success
    assert http.get("/info").json()["seats"] == ["ana", "bo"]


@pytest.mark.parametrize("client", [play_by_id, play_by_cookie])
def test_many_clients_over_a_socket(url, client):
    def run(number):
        with httpx.Client(base_url=url, verify=False) as http:
            client(http, number)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(run, range(12)))


@pytest.mark.parametrize("client", [play_by_id, play_by_cookie])
def test_many_clients_in_process(make_app, client):
    app = make_app()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: client(TestClient(app), number), range(8)))


def test_a_done_episode_is_on_disk_with_its_seed_and_last_observation(http, tmp_path):
    assert reset(http, seed=0, episode_id="e", ticks=1)["observation"]["seed"] == 0
    last = play(http, {"add": 5, "metadata": {"logp": -0.5}})
    assert (last["observation"]["total"], last["terminated"], last["truncated"]) == (6, True, False)
    with records.open(tmp_path / "trials.db") as store:
        [trial] = store.trials()
        [row] = trial.transitions("ana")
    assert (trial.id, trial.seed, trial.outcome) == ("e", 0, "finished")
    assert trial.returns == {"ana": 5, "bo": 1}
    assert (row.next_observation.total, row.action_info) == (6, {"logp": -0.5})
    assert step(http, {"add": 1}).status_code == 409


def test_max_ticks_truncates(http):
    reset(http, max_ticks=1)
    last = play(http, {})
    assert (last["done"], last["terminated"], last["truncated"]) == (True, False, True)


def test_reward_before_the_first_action_comes_with_the_first_step(http):
    assert reset(http, welcome=0.5)["reward"] is None
    assert play(http, {"add": 2})["reward"] == 2.5


def test_a_trial_may_end_before_the_seat_acts(http):
    first = reset(http, welcome=0.5, ticks=0)
    assert (first["done"], first["reward"]) == (True, 0.5)


def test_a_step_brings_all_that_happened_while_others_moved(http, recorded):
    assert reset(http, task="turns")["choices"] == {"add": [1, 2]}
    illegal = step(http, {"add": 3})
    assert illegal.json()["detail"][0]["loc"] == ["body", "action", "add"]
    middle, last = play(http, {"add": 2}), play(http, {"add": 2})
    assert [view["observation"]["total"] for view in middle["views"]] == [1]
    assert [each["payload"]["say"] for each in middle["messages"]] == ["move 1", "move 2"]
    assert (middle["reward"], last["reward"], last["done"]) == (2, -8, True)
    assert recorded()[0].returns["ana"] == -6


def test_the_second_seat_waits_for_its_turn(make_app):
    http = TestClient(make_app("turns", seat="bo"))
    assert reset(http)["observation"]["total"] == 1
    assert [play(http, {"add": 1})["reward"] for _ in range(2)] == [3, 1]
    assert reset(http, seat="ana")["observation"]["total"] == 0


def test_several_seats_are_keyed_by_name(http):
    reply = reset(http, task="turns", seats=["ana", "bo"])
    assert (reply["acting"], reply["reward"]) == (["ana"], None)
    for wrong, place in [({"bo": {}}, ["ana"]), ({"ana": {"add": "x"}}, ["ana", "add"])]:
        assert step(http, wrong).json()["detail"][0]["loc"] == ["body", "action", *place]
    returns = {"ana": 0, "bo": 0}
    while not reply["done"]:
        reply = play(http, {name: {"add": 1} for name in reply["acting"]})
        returns = {name: returns[name] + reply["reward"][name] for name in returns}
    assert returns == {"ana": -6, "bo": 4}
    assert reply["terminated"] == {"ana": True, "bo": True}


def test_a_dismissed_seat_is_done_while_the_trial_goes_on(http, recorded, eventually):
    reset(http, task="knockout")
    last = play(http, {})
    assert (last["done"], last["reward"], last["observation"]["total"]) == (True, -1, -1)
    http.post("/close")
    eventually(lambda: [trial.outcome for trial in recorded()] == ["finished"])

    reset(http, task="knockout", seats=["ana", "bo"])
    reply = play(http, {"ana": {}, "bo": {}})
    assert (reply["done"], reply["terminated"]["ana"], reply["acting"]) == (False, True, ["bo"])
    assert list(play(http, {"bo": {}})["observation"]) == ["bo"]


def test_an_action_that_misses_its_tick_is_not_used_for_another(http, recorded, eventually):
    reset(http, task="paced")
    eventually(lambda: [trial.outcome for trial in recorded()] == ["finished"])
    last = play(http, {"add": 9})
    assert (last["late"], last["done"], last["reward"]) == (True, True, 0)


def test_reset_and_step_open_the_ticks_of_a_manual_scenario(http):
    reset(http, task="manual")
    assert [play(http, {"add": 1})["done"] for _ in range(3)] == [False, False, True]


def test_an_episode_id_with_a_slash_gets_a_trial_that_can_be_looked_up(http):
    reply = reset(http, episode_id="group/1")
    assert reply["episode_id"] == "group/1"
    assert http.get(f"/api/trials/{reply['trial_id']}").status_code == 200


def test_an_unknown_task_is_404_and_an_unknown_key_is_reported(http):
    unknown = http.post("/reset", json={"task": "chess"})
    assert unknown.status_code == 404
    assert "turns" in unknown.json()["detail"]
    assert "turns" in unknown.json()["scenarios"]
    assert reset(http, colour="red", task="default")["info"]["ignored_reset_keys"] == ["colour"]


@pytest.mark.process
def test_a_project_with_one_scenario_ignores_the_task_and_says_so(parlour, tmp_path):
    shutil.copytree(parlour, tmp_path / "game", ignore=shutil.ignore_patterns(".*"))
    spec_file = tmp_path / "game" / "cogment.yaml"
    spec_file.write_text(spec_file.read_text().partition("scenarios:")[0])
    with served("web", "--port", 0, cwd=tmp_path / "game") as server:
        reply = httpx.post(f"{server.url}/reset", json={"task": "baseline"}).json()
    assert reply["info"]["ignored_reset_keys"] == ["task"]


@pytest.mark.parametrize(
    "body",
    [
        {"seed": -1},
        {"seed": True},
        {"seed": 2**70},
        {"episode_id": "x" * 256},
        {"episode_id": 7},
        {"seat": "nobody"},
        {"seats": []},
        {"seats": "ana"},
        {"max_ticks": "lots"},
        {"ticks": "lots"},
    ],
)
def test_a_bad_reset_names_its_field_and_ends_nothing(http, body):
    reset(http)
    play(http, {})
    refused = http.post("/reset", json=body)
    assert (refused.status_code, refused.json()["detail"][0]["loc"]) == (422, ["body", *body])
    assert play(http, {})["observation"]["total"] == 2


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b"{}", b'{"action": null}', b'{"action": 3}', b"\xff", b"[" * 10**5],
    ids=lambda content: repr(content[:16]),
)
def test_a_bad_body_is_422_and_the_episode_goes_on(http, content):
    reset(http)
    assert http.post("/step", content=content).status_code == 422
    assert http.post("/step", content=b'\xef\xbb\xbf{"add": 1}\r\n').json()["reward"] == 1


def test_resetting_an_id_restarts_it(http, recorded):
    reset(http, episode_id="e")
    play(http, {"add": 1}, episode_id="e")
    stranger = TestClient(http.app).post("/reset", json={"episode_id": "e"})
    assert stranger.status_code == 409
    assert reset(http, episode_id="e", ticks=1)["observation"]["total"] == 0
    assert play(http, {"add": 1}, episode_id="e")["done"]
    assert [(each.id, each.outcome) for each in recorded()] == [("e", "stopped"), ("e", "finished")]


def test_a_caller_without_cookies_is_never_guessed_at(http):
    def anonymous():
        return TestClient(http.app)

    assert step(anonymous(), {}).status_code == 409
    for _ in range(2):
        reset(anonymous(), episode_id="e")
    assert play(anonymous(), {})["episode_id"] == "e"
    reset(anonymous())
    assert "episode_id" in step(anonymous(), {}).json()["detail"]
    assert anonymous().get("/state?episode_id=e").json()["step_count"] == 1
    assert step(anonymous(), {}, episode_id="other").status_code == 404


def test_a_retried_step_is_applied_once(http):
    reset(http, ticks=2)
    assert step(http, {"add": "x"}, request_id="a").status_code == 422
    slow = {"add": 1, "say": "dawdle"}
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: play(http, slow, request_id="a"), range(3)))
    assert [reply["observation"]["total"] for reply in replies] == [2, 2, 2]
    assert step(http, {"add": 7}, request_id="a").status_code == 409
    assert play(http, {}, request_id="b") == play(http, {}, request_id="b")
    assert play(http, slow, request_id="a") == replies[0]


@pytest.mark.parametrize(
    ("task", "say", "options", "status"),
    [
        ("default", "crash", {}, 500),
        ("hasty", "hang", {}, 504),
        ("default", "hang", {"timeout_s": 0.05}, 504),
    ],
)
def test_a_failure_names_the_participant_and_is_no_score(http, task, say, options, status):
    reset(http, task=task)
    failed = step(http, {"say": say}, **options)
    assert (failed.status_code, failed.json()["participant"]) == (status, "env")
    assert "reward" not in failed.json()
    assert step(http, {}).status_code == 409
    reset(http)
    assert play(http, {"add": 1})["reward"] == 1


def test_a_full_server_reclaims_what_it_can_and_then_refuses(make_app):
    app = make_app(max_episodes=2)
    ana, bo, cy = (TestClient(app) for _ in range(3))
    reset(ana, ticks=1)
    reset(bo)
    full = cy.post("/reset")
    assert (full.status_code, full.headers["retry-after"]) == (503, "1")
    assert "2 episodes" in full.json()["detail"]
    reset(bo)  # in place of its own, which it never stepped
    assert play(ana, {})["done"]
    reset(cy)
    assert step(ana, {}).status_code == 404
    assert not play(bo, {})["done"]


def test_closing_twice_is_harmless(http, recorded):
    episode = {"episode_id": reset(http)["episode_id"]}
    assert http.post("/close", json=episode).json() == http.post("/close", json=episode).json()
    assert [trial.outcome for trial in recorded()] == ["stopped"]
    assert step(http, {}, **episode).status_code == 404


def test_an_abandoned_episode_expires(make_app, recorded, eventually):
    http = TestClient(make_app(idle_timeout=0.05))
    reset(http)
    eventually(lambda: [trial.outcome for trial in recorded()] == ["stopped"])
    assert "expired" in recorded()[0].reason
    assert step(http, {}).status_code == 404


@pytest.mark.parametrize("shown", [False, True])
def test_the_world_is_hidden_unless_the_server_allows_it(make_app, shown):
    http = TestClient(make_app(show_state=shown))
    reset(http, episode_id="e")
    play(http, {})
    world = {"secret": 42} if shown else {}
    assert http.get("/state").json() == {"episode_id": "e", "step_count": 1, **world}
