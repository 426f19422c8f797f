"""The routes for notes, on the same notes as the store's."""

import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import trialyard
from trialyard import records
from trialyard.web import create_app

FORMAT_1 = Path(__file__).parents[1] / "store" / "version-1.db"


@pytest.fixture(params=["another runner", "format 1"])
def store(request, tmp_path):
    path = tmp_path / "trials.db"
    if request.param == "format 1":
        shutil.copy(FORMAT_1, path)
    else:
        trialyard.run(trials=2, max_ticks=3, store=path)
    return path


def test_notes_are_added_listed_and_removed(store):
    with TestClient(create_app(store=store)) as api:
        trial, other, *_ = api.get("/api/trials").json()["trials"]
        notes, actor = f"/api/trials/{trial['id']}/notes", next(iter(trial["returns"]))
        assert api.get(notes).json() == {"notes": []}
        api.post(notes, json={"name": "rating", "value": 4})
        comment = {"name": "comment", "value": "Bold", "actor": actor, "tick": 0, "author": "kim"}
        first, second = api.post(notes, json=comment).json()["notes"]
        assert (first["value"], second | comment) == (4, second)

        assert api.delete(f"/api/trials/{other['id']}/notes/{first['id']}").status_code == 404
        assert api.delete(f"{notes}/{first['id']}").json() == {"notes": [second]}
        assert api.delete(f"{notes}/{first['id']}").json()["reason"] == "unknown_note"
        for mistake in ({"actor": "nobody"}, {"tick": 10**6}, {"name": ""}, {"tick": -1}):
            assert api.post(notes, json=comment | mistake).status_code == 422
    with records.open(store) as opened:
        (kept,) = opened.notes(trial["id"])
    assert kept == comment | {"created": kept["created"]}


def test_notes_need_a_store():
    with TestClient(create_app(record=False)) as api:
        trial = api.post("/api/trials").json()["id"]
        refused = api.post(f"/api/trials/{trial}/notes", json={"name": "rating", "value": 1})
    assert (refused.status_code, refused.json()["reason"]) == (409, "not_recorded")


def test_a_seat_s_token_opens_no_notes_and_no_transcript(make_app, monkeypatch):
    monkeypatch.setenv("TRIALYARD_TOKEN", "sesame")
    with TestClient(make_app(project=None), headers={"authorization": "Bearer sesame"}) as api:
        started = api.post("/api/trials", json={"open_seats": ["ana"]}).json()
        trial, note = f"/api/trials/{started['id']}", {"name": "rating", "value": 1}
        assert api.post(f"{trial}/notes", json=note).status_code == 200
        api.headers["authorization"] = f"Bearer {started['seats']['ana'].split('/')[-1]}"
        answers = [
            api.get(f"{trial}/notes"),
            api.post(f"{trial}/notes", json=note),
            api.delete(f"{trial}/notes/1"),
            api.get(f"{trial}/transcript?actor=ana"),
        ]
    assert [each.status_code for each in answers] == [401] * 4


def test_a_note_replaces_only_its_like_and_never_takes_over_an_id(store):
    with TestClient(create_app(store=store)) as api:
        notes = f"/api/trials/{api.get('/api/trials').json()['trials'][0]['id']}/notes"

        def rate(value, **more):
            note = {"name": "rating", "value": value, "author": "kim", "replace": True} | more
            return api.post(notes, json=note).json().get("notes")

        (stale,) = rate(1)
        rate(2)
        assert api.delete(f"{notes}/{stale['id']}").status_code == 404
        rate(3, tick=0)
        rate(4, author=None)
        assert rate(0, actor="nobody") is None
        assert [each["value"] for each in rate(5)] == [3, 4, 5]
