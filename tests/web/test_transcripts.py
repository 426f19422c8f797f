"""A model's transcript, page by page."""

from fastapi.testclient import TestClient

import trialyard
from chat_bodies import reply
from chat_servers import scripted_server
from trialyard._store.history import History
from trialyard.web import create_app


async def counting(session):
    session.start([("*", "Number 0")])
    async for event in session.all_events():
        if event.actions:
            session.produce_observations([("*", f"Number {session.get_tick_id() + 1}")])


def test_paging_reads_each_tick_about_once_and_gives_the_same_pages(tmp_path, monkeypatch):
    store, decoded, decode = tmp_path / "trials.db", [], History.record_of
    with scripted_server(monkeypatch) as server:
        server.script = [reply(f"Answer {n}") for n in range(110)]
        (trial,) = trialyard.run(
            environment=counting,
            actors={"ana": "llm:tiny"},
            max_ticks=100,
            store=store,
            settings={"actors.ana.config.answer": "text"},
        )

    def noting(self, tick, *rest):
        decoded.append(tick.number)
        return decode(self, tick, *rest)

    def page(api, tick):
        return api.get(f"/api/trials/{trial.id}/transcript?actor=ana&tick={tick}").json()

    monkeypatch.setattr(History, "record_of", noting)
    with TestClient(create_app(store=store)) as api:
        pages = [page(api, tick) for tick in range(0, 100, 20)]
        assert [page(api, each["earlier"]) for each in pages[:0:-1]] == pages[-2::-1]
    assert decoded.count(5) == 2
    assert [each["later"] for each in pages[:4]] == [20, 40, 60, 80]
    asked, answered = (each["text"] for each in pages[3]["turns"][0]["passages"])
    assert ("Number 60" in asked, answered) == (True, "Answer 60")
    with TestClient(create_app(store=store)) as api:
        assert page(api, 79) == pages[3]


def test_the_turn_that_failed_a_trial_is_shown_as_not_played(tmp_path, monkeypatch):
    store = tmp_path / "trials.db"
    settings = {"answer": "text", "on_failure": "fail", "retries": 0}
    with scripted_server(monkeypatch) as server:
        server.script = [reply("Half a thou", finish_reason="length")]
        (trial,) = trialyard.run(
            environment=counting,
            actors={"ana": "llm:tiny"},
            store=store,
            settings={f"actors.ana.config.{key}": value for key, value in settings.items()},
        )
    with TestClient(create_app(store=store)) as api:
        [turn] = api.get(f"/api/trials/{trial.id}/transcript?actor=ana").json()["turns"]
    asked, answered, _ = turn["passages"]
    assert (asked["text"], answered["heading"]) == ("Number 0", "ana answers, and is not played")
    assert answered["text"].startswith("Half a thou")


def test_a_model_that_coaches_does_not_make_its_seat_a_model(tmp_path, monkeypatch):
    store = tmp_path / "trials.db"
    with scripted_server(monkeypatch) as server:
        server.script = [reply('{"move": "ROCK"}')] * 10
        (trial,) = trialyard.run(
            "luck",
            actors={"bo": "llm:tiny"},
            coaches={"ana": "llm:tiny", "bo": "random"},
            max_ticks=1,
            store=store,
        )
    with TestClient(create_app(store=store)) as api:
        players = api.get(f"/api/trials/{trial.id}/players").json()["players"]
    assert [(each["is_model"], each["model"]) for each in players] == [
        (False, None),
        (True, "tiny"),
    ]


def test_a_model_is_judged_before_a_seat_that_a_model_coaches(tmp_path, monkeypatch):
    store, seats = (
        tmp_path / "trials.db",
        {"actors": {"bo": "llm:tiny"}, "coaches": {"ana": "llm:tiny"}},
    )
    with scripted_server(monkeypatch) as server:
        server.script = [reply('{"move": "ROCK"}')] * 20
        a, b = trialyard.run("luck", **seats, samples=2, max_ticks=1, store=store)
    with TestClient(create_app(store=store)) as api:
        assert api.get("/api/pair", params={"a": a.id, "b": b.id}).json()["actor"] == "bo"
