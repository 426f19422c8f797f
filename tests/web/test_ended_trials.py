"""What a web server remembers of the trials that have ended."""

from pathlib import Path

from fastapi.testclient import TestClient

from trialyard.web import create_app

VAULT = Path(__file__).parent / "vault"


def unrecorded():
    return TestClient(create_app(project=VAULT, record=False))


def play(api, **body):
    trial = api.post("/api/trials", json=body).json()["id"]
    assert api.get(f"/api/trials/{trial}/ticks?from={10**9}&wait=60").json()["trial"]["outcome"]
    return trial


def listed(api):
    return [each["id"] for each in api.get("/api/trials").json()["trials"]]


def test_the_trial_that_ended_first_is_forgotten_first(monkeypatch):
    monkeypatch.setenv("TRIALYARD_MAX_ENDED_TRIALS", "2")
    with unrecorded() as api:
        slow = api.post("/api/trials", json={"tick_interval": "manual"}).json()["id"]
        first, second, third = (play(api) for _ in range(3))
        assert listed(api) == [third, second, slow]
        assert api.get(f"/api/trials/{first}").status_code == 404
        api.delete(f"/api/trials/{slow}")
        assert listed(api) == [third, slow]


def test_a_low_limit_on_recent_trials_does_not_empty_the_page(monkeypatch):
    monkeypatch.setenv("TRIALYARD_MAX_RECENT_TRIALS", "1")
    with unrecorded() as api:
        first, _ = play(api), play(api)
        assert api.get(f"/api/trials/{first}/diagnostics").status_code == 200


def test_ended_trials_make_room_for_the_ticks_of_later_ones(monkeypatch):
    monkeypatch.setattr("trialyard._engine.ended_trials.BYTES_OF_TICKS", 100_000)
    with unrecorded() as api:
        trials = [play(api, config={"ticks": 20}) for _ in range(12)]
        remembered = listed(api)
        assert 1 < len(remembered) < len(trials)
        assert remembered == trials[::-1][: len(remembered)]
        assert api.get(f"/api/trials/{trials[-1]}/ticks").json()["first"] == 0


def test_a_trial_replaces_an_ended_one_that_had_its_id():
    with unrecorded() as api:
        for seed in (1, 2):
            assert api.post("/reset", json={"episode_id": "twice", "seed": seed}).is_success
            api.post("/close", json={"episode_id": "twice"})
        (trial,) = api.get("/api/trials").json()["trials"]
        assert (trial["id"], trial["seed"]) == ("twice", 2)


def test_a_link_shows_its_ending_until_later_trials_with_links_have_ended(monkeypatch):
    monkeypatch.setenv("TRIALYARD_MAX_ENDED_TRIALS", "1")
    monkeypatch.setattr("trialyard._engine.ended_trials.TRIALS_WITH_LINKS", 2)

    def stopped_seat():
        entry = api.post("/api/trials", json={"open_seats": ["ana"]}).json()
        api.delete(f"/api/trials/{entry['id']}")
        return entry["seats"]["ana"].replace("/seat/", "/api/seats/")

    with unrecorded() as api:
        seat = stopped_seat()
        for _ in range(3):
            play(api)
        stopped_seat()
        assert api.get(seat).json()["outcome"] == "stopped"
        stopped_seat()
        assert api.get(seat).json()["reason"] == "unknown_seat"
