"""The owner's routes, with a store and without."""

import json
import re
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

import trialyard
from processes import served
from processes import trialyard as command
from trialyard.web import create_app

VAULT = Path(__file__).parent / "vault"


@pytest.fixture(params=["store", "memory"])
def api(request, tmp_path):
    kept = {"store": tmp_path / "trials.db"} if request.param == "store" else {"record": False}
    with TestClient(create_app(project=VAULT, max_episodes=4, **kept)) as client:
        yield client


@pytest.fixture
def stored(make_app):
    return TestClient(make_app(project=VAULT))


def start(api, **body):
    response = api.post("/api/trials", json=body)
    assert response.status_code == 200, response.text
    return f"/api/trials/{response.json()['id']}"


def ended(api, trial):
    page = api.get(f"{trial}/ticks?from={10**9}&wait=60").json()
    assert page["trial"]["outcome"]
    return api.get(trial).json()


def blamed(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"][0]["loc"][1:]


def test_scenarios_are_listed_and_described(stored):
    heist = {"id": "heist", "name": "The heist", "description": "In and out", "tags": ["benchmark"]}
    assert heist in stored.get("/api/scenarios").json()["scenarios"]
    shown = stored.get("/api/scenarios/visited").json()
    assert [(seat["name"], seat["open"]) for seat in shown["seats"]] == [
        ("ana", True),
        ("rival", False),
    ]
    assert shown["config"]["ticks"] == 3


def test_a_typed_config_has_a_schema_and_is_checked(http):
    assert "ticks" in http.get("/api/scenarios/default").json()["config_schema"]["properties"]
    refused = http.post("/api/trials", json={"config": {"ticks": "many"}})
    assert blamed(refused) == ["config", "ticks"]
    both = http.post("/api/trials", json={"config": {"tick": 1, "ticks": "many"}}).json()
    assert [each["loc"][1:] for each in both["detail"]] == [["config"], ["config", "ticks"]]


def test_a_coach_is_a_person_or_one_of_the_project_s_implementations(api):
    assert list(api.post("/api/trials", json={"coaches": {"ana": "human"}}).json()["seats"]) == [
        "ana.coach"
    ]
    shown = ended(api, start(api, coaches={"ana": "two"}))
    assert shown["history"][0]["chosen_by"] == {"ana": "coach", "rival": "actor"}
    for coaches in ({"ana": "vault_code:two"}, {"ana": "llm:any"}, {"nobody": "two"}):
        assert blamed(api.post("/api/trials", json={"coaches": coaches})) == ["coaches"]


def test_the_returns_at_a_tick_are_exact_between_the_chart_s_samples(api):
    trial = start(api, config={"ticks": 1100, "late": 300})
    history = ended(api, trial)["history"]
    for tick in (0, 10, 11, 513, 799, len(history) - 1):
        page = api.get(f"{trial}/ticks?from={tick}&limit=1&returns=true").json()
        for name, total in page["returns"].items():
            assert total == sum(each["rewards"].get(name, 0) for each in history[: tick + 1])
    assert any(page["returns"].values())


def test_a_trial_starts_with_no_body_and_is_found_by_a_prefix(api):
    entry = api.post("/api/trials").json()
    assert (entry["scenario"], entry["seats"]) == ("default", {})
    shown = ended(api, f"/api/trials/{entry['id'][:8]}")
    assert (shown["outcome"], shown["returns"]) == ("finished", {"ana": 3, "rival": 6})
    assert [item["tick"] for item in shown["history"]] == [0, 1, 2, 3]


@pytest.mark.process
def test_show_agrees_with_the_command_line(stored, tmp_path):
    shown = ended(stored, start(stored, seed=0, max_ticks=2, config={"late": 1}))
    printed = command("trials", "show", shown["id"], "--store", tmp_path / "trials.db", "--json")
    assert (shown["seed"], shown["outcome"]) == (0, "truncated")
    assert json.loads(printed.stdout).items() <= shown.items()


def test_the_list_is_newest_first_paged_and_filtered(api):
    first = ended(api, start(api, scenario="heist"))["id"]
    second = start(api, tick_interval="manual").rpartition("/")[2]

    def listed(query):
        return [each["id"] for each in api.get(f"/api/trials?{query}").json()["trials"]]

    assert listed("") == [second, first]
    assert listed("limit=1&offset=1") == listed("scenario=heist") == [first]
    assert listed("outcome=running") == listed(f"id={second[:9]}") == [second]
    assert api.get("/api/trials?outcome=won").status_code == 422


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": True}, "seed"),
        ({"max_ticks": 1.5}, "max_ticks"),
        ({"tick_interval": "soon"}, "tick_interval"),
        ({"open_seats": ["nobody"]}, "open_seats"),
        ({"open_seats": "ana"}, "open_seats"),
        ({"config": []}, "config"),
        ({"environment": "os:system"}, "environment"),
    ],
)
def test_a_bad_start_names_its_field_and_starts_nothing(stored, body, field):
    assert blamed(stored.post("/api/trials", json=body)) == [field]
    assert stored.get("/api/trials").json()["trials"] == []


def test_only_listed_scenarios_can_be_started(stored):
    refused = stored.post("/api/trials", json={"scenario": "openenv:vault_code:vault"})
    assert refused.status_code == 404
    assert "heist" in refused.json()["scenarios"]


def test_an_unknown_trial_is_404_and_a_full_server_503(api):
    for tail in ("", "/ticks", "/state", "/returns", "/picture", "/diagnostics"):
        assert api.get(f"/api/trials/nothing{tail}").status_code == 404
    trials = [start(api, tick_interval="manual") for _ in range(4)]
    assert api.post("/api/trials").status_code == 503
    api.delete(trials[0])
    assert api.post("/api/trials").status_code == 200


def test_a_manual_trial_is_ticked_signalled_and_paced(api):
    trial = start(api, tick_interval="manual", config={"ticks": 5})
    item = api.post(f"{trial}/tick").json()
    shown = api.get(trial).json()
    assert (shown["outcome"], shown["history"][0]) == (None, item)
    assert api.get(f"{trial}/state").json() == {"state": {"combination": 1}}

    news = {"text": "Alarm", "source": "door", "data": {"floor": 2}}
    reaction = api.post(f"{trial}/signals", json={"signals": [news], "to": ["ana"]}).json()
    assert reaction == {
        "tick": 1,
        "signals": [news | {"to": ["ana"]}],
        "actions": {"ana": 1},
        "rewards": {"ana": 1, "rival": 2},
    }
    assert api.get(f"{trial}/reactions").json() == {"reactions": [reaction]}
    assert api.get(f"{trial}/diagnostics").json()["diagnostics"]["ana"]["implementation"] == "one"

    assert blamed(api.post(f"{trial}/signals", json={"signals": []})) == ["signals"]
    assert blamed(api.post(f"{trial}/signals", json={"signals": ["a"], "to": ["x"]})) == ["to"]
    assert blamed(api.patch(trial, json={"tick_interval": -1})) == ["tick_interval"]
    assert api.patch(trial).json()["tick_interval"] == "manual"
    assert api.patch(trial, json={"tick_interval": 0.001}).json()["tick_interval"] == 0.001
    assert ended(api, trial)["ticks"] == 5
    assert api.get(f"{trial}/reactions").json() == {"reactions": [reaction]}
    for tail, body in ("tick", None), ("signals", {"signals": ["late"]}), ("sources/refresh", None):
        assert api.post(f"{trial}/{tail}", json=body).status_code == 409


def test_a_tick_plays_open_seats_or_changes_nothing(api):
    trial = start(api, tick_interval="manual", open_seats=["ana"])
    illegal = api.post(f"{trial}/tick", json={"signals": ["lost"], "actions": {"ana": 4}})
    assert blamed(illegal) == ["actions", "ana"]
    assert blamed(api.post(f"{trial}/tick", json={"actions": {"rival": 1}})) == ["actions"]

    item = api.post(f"{trial}/tick", json={"signals": ["go"], "actions": {"ana": 3}}).json()
    assert (item["tick"], item["actions"]) == (0, {"ana": 3, "rival": 2})
    assert [signal["text"] for signal in item["signals"]] == ["go"]

    for _ in range(2):  # asking again opens no second tick
        waiting = api.post(f"{trial}/tick")
        assert (waiting.status_code, waiting.json()) == (202, {"tick": 1, "waiting_for": ["ana"]})
    assert api.post(f"{trial}/tick", json={"actions": {"ana": 4}}).json()["tick"] == 1
    assert api.post(f"{trial}/tick", json={"actions": {"ana": 5}}).json()["tick"] == 2
    assert api.get(trial).json()["outcome"] == "finished"


def test_an_action_out_of_turn_is_refused(stored):
    trial = start(stored, tick_interval="manual", open_seats=["rival"], config={"turns": True})
    assert stored.post(f"{trial}/tick", json={"actions": {"rival": 1}}).status_code == 409
    assert stored.post(f"{trial}/tick").json()["actions"] == {"ana": 1}
    assert stored.post(f"{trial}/tick", json={"actions": {"rival": 7}}).json()["tick"] == 1


def test_a_signal_that_must_wait_for_a_seat_is_202(stored):
    trial = start(stored, open_seats=["ana"])
    assert stored.post(f"{trial}/signals", json={"signals": ["hurry"]}).status_code == 202


@pytest.mark.parametrize("body", [{"tick_interval": "manual"}, {"open_seats": ["ana"]}])
def test_a_trial_that_waits_can_be_stopped(api, body):
    trial = start(api, **body)
    assert api.delete(trial).json()["outcome"] == "stopped"
    assert api.delete(trial).json()["outcome"] == "stopped"


def test_sources_are_reported_and_refreshed(stored):
    trial = start(stored, scenario="wired")
    stored.post(f"{trial}/tick")
    assert stored.post(f"{trial}/sources/refresh").json()["sources"][0]["last_success"]
    assert stored.get(f"{trial}/sources").json()["sources"][0]["name"] == "wire"
    assert blamed(stored.post(f"{trial}/sources/refresh", json={"source": "x"})) == ["source"]


def test_ranges_of_ticks_and_returns_agree_with_the_history(api):
    trial = start(api, config={"ticks": 1200, "late": 300})
    history = ended(api, trial)["history"]
    for query, wanted in ("0", history[:3]), ("510", history[510:513]), ("-2", history[-2:]):
        assert api.get(f"{trial}/ticks?from={query}&limit=3").json()["history"] == wanted
    chart = api.get(f"{trial}/returns").json()
    assert 256 <= len(chart["ticks"]) <= 512
    assert chart["returns"]["ana"] == [
        sum(item["rewards"].get("ana", 0) for item in history[: tick + 1])
        for tick in chart["ticks"]
    ]


def test_a_viewer_gets_each_tick_of_a_live_trial_once(api):
    trial = start(api, tick_interval=0.01, config={"ticks": 30})
    seen, page = [], {"next": 0, "total": 1, "trial": {"outcome": None}}
    while not page["trial"]["outcome"] or page["next"] < page["total"]:
        page = api.get(f"{trial}/ticks?from={page['next']}&limit=7&wait=30").json()
        seen += page["history"]
    assert seen == api.get(trial).json()["history"]


def test_memory_drops_old_ticks_and_keeps_the_returns(monkeypatch):
    monkeypatch.setattr("trialyard._web.api.tick_cache.TRIAL_BYTES", 20_000)
    with TestClient(create_app(project=VAULT, record=False)) as api:
        trial = start(api, config={"ticks": 100})
        kept = [item["tick"] for item in ended(api, trial)["history"]]
        assert 0 < kept[0] == api.get(f"{trial}/ticks").json()["first"]
        assert kept[-1] == api.get(f"{trial}/returns").json()["returns"]["ana"][-1] == 100


def test_pictures_are_live_or_recorded_and_sandboxed(api):
    live = start(api, tick_interval="manual")
    api.post(f"{live}/tick")
    picture = api.get(f"{live}/picture")
    assert "world 1" in picture.text
    assert picture.headers["content-security-policy"].startswith("sandbox;")
    assert picture.headers["x-content-type-options"] == "nosniff"
    assert api.get(f"{live}/picture?tick=0").status_code == 204
    filmed = start(api, scenario="filmed")
    ended(api, filmed)
    assert "world 2" in api.get(f"{filmed}/picture?tick=2").text


def test_what_another_run_recorded_can_be_read(stored, tmp_path):
    assert stored.get("/api/runs").json()["runs"] == []
    played = trialyard.tournament(
        entrants=["one", "two"], games=1, project=VAULT, store=tmp_path / "trials.db"
    )
    [listed] = stored.get("/api/runs?kind=tournament").json()["runs"]
    assert (listed["id"], listed["played"]) == (played.run, 2)
    assert stored.get(f"/api/runs/{played.run}/ranking").json()["ranking"][0]["entrant"] == "two"
    assert stored.get("/api/runs/nothing").status_code == 404
    trial = f"/api/trials/{played.trials[0].id}"
    assert stored.get(f"{trial}/state").json() == {"state": {"combination": 3}}
    assert stored.post(f"{trial}/tick").status_code == 409


def test_a_benchmark_is_started_and_polled(api, eventually):
    assert api.post("/api/benchmarks", json={"tag": "nothing"}).status_code == 404
    started = api.post("/api/benchmarks", json={"tag": "benchmark", "trials": 2, "seed": 5})
    assert started.status_code == 202
    url = started.json()["url"]
    eventually(lambda: api.get(url).json()["status"] != "running")
    report = api.get(url).json()["report"]
    assert [(each["actor"], each["mean"]) for each in report["scores"]] == [
        ("ana", 3),
        ("rival", 6),
    ]
    assert [trial["seed"] for trial in report["trials"]] == [5, 6]


def test_the_manual_and_the_openapi_document_list_the_same_routes(stored):
    paths = stored.get("/openapi.json").json()["paths"]
    routes = {f"{verb.upper()} {path}" for path in paths for verb in paths[path] if "/api/" in path}
    manual = (VAULT.parents[2] / "docs/reference/web-api.md").read_text()
    assert routes == set(re.findall(r"^\| `([A-Z]+ /api/[^`?]+)", manual, re.MULTILINE))


@pytest.mark.process
def test_an_orchestrator_shares_its_trials_with_its_web_port():
    with served("orchestrator", "--port", 0, "--web-port", 0, "--no-record", cwd=VAULT) as server:
        web = server.process.stdout.readline().split()[-1]
        run = command("run", "--orchestrator", server.url, "--json", cwd=VAULT)
        [trial] = json.loads(run.stdout)["trials"]
        assert len(httpx.get(f"{web}/api/trials/{trial['id']}").json()["history"]) == 4


def test_a_trials_document_has_its_notes(tmp_path):
    store = tmp_path / "trials.db"
    with TestClient(create_app(project=VAULT, store=store)) as api:
        trial = start(api)
        with trialyard.records.open(store) as opened:
            opened.add_note(ended(api, trial)["id"], "comment", "Bold.", "ana")
        for history in ("true", "false"):
            (note,) = api.get(f"{trial}?history={history}").json()["notes"]
            assert (note["value"], note["actor"]) == ("Bold.", "ana")
