"""The record of calls that gave no action: of turns that failed, were cut short or were late."""

import asyncio
import json
import threading
from contextlib import ExitStack

import pytest

import trialyard
import trialyard.records
from chat_servers import scripted_server
from processes import served
from processes import trialyard as command
from tests.hosted.llm.missed_ticks import after_its_tick, hang
from tests.hosted.llm.replies import assert_recorded_exactly
from trialyard._store.reads.documents import trial_document
from trialyard._store.results import totals_of

HOLD, BUY = '{"move": "HOLD"}', '{"move": "BUY"}'
PRICE = {"prompt": 1e6, "completion": 0}
DEFAULT = {"actors.ana.default_action": {"move": "HOLD"}}
IN_TEXT = {"actors.ana.config.answer": "text"}


@pytest.fixture(params=["local", pytest.param("served", marks=pytest.mark.process)])
def placed(request, bazaar):
    """Gives the `actors` that seat a project's model, here or behind `serve`."""
    with ExitStack() as stack:

        def place(path):
            if request.param == "local":
                return {}
            serve = served("serve", "model", "--project", path, "--port", 0, cwd=bazaar)
            return {"ana": f"model@{stack.enter_context(serve).url}"}

        yield place


def outline(result):
    return [
        (call.tick, call.reply and call.reply["content"], call.was_played)
        for call in result.calls("ana")
    ]


def exported(store, form):
    out = store.with_name(f"{form}.jsonl")
    trialyard.records.export(out, store=store, format=form, actor="ana")
    return [json.loads(line) for line in out.read_text().splitlines()]


def answers_in_chat(store):
    [row] = exported(store, "chat")
    return [each["content"] for each in row["messages"] if each["role"] == "assistant"]


def test_the_turn_that_fails_a_trial_is_recorded_and_not_exported(server, project, store, placed):
    server.script, path = [HOLD, "junk", "rubbish"], project(on_failure="fail", retries=1)
    [result] = trialyard.run(project=path, store=store, actors=placed(path), max_ticks=5)
    assert result.outcome == "failed"
    assert outline(result) == [(0, HOLD, True), (2, "junk", False), (2, "rubbish", False)]
    assert_recorded_exactly(server, result, "ana")
    with pytest.warns(UserWarning, match="not complete"):
        assert [row["completion"][0]["content"] for row in exported(store, "calls")] == [HOLD]
    assert answers_in_chat(store) == [HOLD]


@pytest.mark.parametrize("status", [401, 402])
async def test_a_locked_out_call_is_recorded_without_secrets(server, play, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    server.script = [(status, "No: sk-very-secret, hush-hush-hush")]
    result, _ = await play(model={"extra_body": {"api_key": "hush-hush-hush"}})
    [call] = result.calls("ana")
    assert f"answered {status}" in call.error and call.fields["api_key"] == "***"
    assert call.messages == server.requests[0].body["messages"]
    record = json.dumps([tick.to_json() for tick in result.history()])
    assert "very-secret" not in record and "hush" not in record
    [[info]] = [tick.unplayed_info["ana"] for tick in result.history()]
    assert info["llm"]["settings"]["extra_body"] == {"api_key": "***"}


async def test_a_hard_stop_keeps_the_calls_of_its_turn(server, project, store, placed):
    asked, path = threading.Event(), project()
    server.script = [HOLD, "junk", lambda request: asked.set() or hang(request), HOLD]
    async with trialyard.Orchestrator(path, store=store) as yard:
        trial = await yard.start(actors=(actors := placed(path)), max_ticks=5)
        assert await asyncio.to_thread(asked.wait, 30)
        await (await yard.start(actors=actors))  # all that a service sent before has now arrived
        server.requests.pop()
        trial.stop(hard=True)
        result = await trial
        assert (await trial.diagnostics())["ana"]["tokens"] == {"prompt": 20, "completion": 6}
    assert outline(result) == [(0, HOLD, True), (2, "junk", False), (2, None, False)]
    assert_recorded_exactly(server, result, "ana")


@pytest.mark.process
@pytest.mark.parametrize("where", [[], ["--workers=2"]])
def test_a_turn_that_times_out_is_shown_and_counted(project, bazaar, store, monkeypatch, where):
    for seconds in (2, 8, 30):  # on a busy machine the time may be up before the second request
        with scripted_server(monkeypatch) as server:  # its own, or a straggler would take "junk"
            server.script, path = ["junk", hang], project(price=PRICE, base_url=server.url)
            run = "run", "--project", path, "--store", store, "--json", *where
            output = command(
                *run, f"--set=actors.ana.response_timeout={seconds}", cwd=bazaar
            ).stdout
        if len(server.requests) == 2:
            break
    ran = json.loads(output)
    [trial] = ran["trials"]
    assert (trial["outcome"], trial["tokens"]["prompt"], ran["cost"]) == ("failed", 10, 10)
    shown = command("trials", "show", trial["id"], "--store", store, cwd=bazaar).stdout
    table = shown[shown.index("Call not played") :]
    assert '"junk"' in table and "moved on" in table
    replayed = command("replay", trial["id"], "--store", store, cwd=bazaar).stdout
    [line] = [each for each in replayed.splitlines() if "ana notes, with no action" in each]
    assert '"junk"' in line and '"settings"' in line
    with trialyard.records.open(store) as records:
        assert_recorded_exactly(server, records.trial(trial["id"]), "ana")


async def test_a_first_action_that_is_late_spoils_no_later_call(server, project, store, placed):
    path = project()

    async def market(session):
        from bazaar_pb2 import Board

        session.start([("*", Board())])
        async for event in session.all_events():
            if event.actions:
                while not (await trial.diagnostics())["ana"]["tokens"]["prompt"]:
                    await asyncio.sleep(0)
                session.produce_observations([("*", Board())])

    async with trialyard.Orchestrator(path, store=store) as yard:
        server.script = [after_its_tick(yard, BUY), HOLD]
        options = {"settings": DEFAULT, "actors": placed(path)}
        trial = await yard.start(environment=market, max_ticks=3, **options)
        result = await trial
        assert (await trial.diagnostics())["ana"]["tokens"]["prompt"] == 30
    assert outline(result) == [(0, BUY, False), (1, HOLD, True), (2, HOLD, True)]
    assert "after the tick had closed" in next(result.calls("ana")).error
    assert_recorded_exactly(server, result, "ana")
    assert answers_in_chat(store) == [HOLD, HOLD]
    async with trialyard.Orchestrator(path, store=store) as yard:
        fork = await (await yard.start(parent=result.id, at=2, environment=market))
    assert outline(fork)[:2] == outline(result)[:2]
    assert all(call.is_exact for call in fork.calls("ana"))
    with trialyard.records.open(store) as records:
        assert trial_document(records.trial(fork.id))["has_unplayed_calls"]


async def test_a_long_conversation_is_not_stored_again_for_the_last_turn(server, play):
    server.script = [HOLD, "junk"]
    prompt = " ".join(map(str, range(5_000)))
    result, _ = await play(model={"on_failure": "fail", "prompt": prompt}, max_ticks=5)
    [unplayed] = [tick.unplayed_info for tick in result.history() if tick.unplayed_info]
    assert len(json.dumps(unplayed)) < len(prompt) / 4
    assert_recorded_exactly(server, result, "ana")


async def test_a_turn_of_very_many_tries_loses_none(server, play):
    server.script = [*[""] * 201, HOLD]
    result, _ = await play(model={"retries": 201})
    assert_recorded_exactly(server, result, "ana")
    assert play.diagnostics["tokens"]["prompt"] == 2020


async def chat(session):
    session.start([("*", "Hello.")])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(float(event.actions[0].action == "Good."), 1.0, ["ana"])
            session.produce_observations([("*", "Go on.")])


@pytest.fixture
def hurried(server, store):
    """Plays two ticks of a chat. A request that meets `hang` misses its tick."""

    async def play(script, **options):
        usual = {"actors": {"ana": "llm:tiny"}, "settings": IN_TEXT}
        async with trialyard.Orchestrator(store=store) as yard:
            server.script = [after_its_tick(yard, e) if e is hang else e for e in script]
            results = yard.run(environment=chat, max_ticks=2, **usual | options)
            return [each async for each in results]

    return play


async def test_a_pair_comes_from_played_answers_after_a_missed_turn(server, store, hurried):
    await hurried(["", hang, "Good.", hang, "Bad."], samples=2, parallel=1)
    [row] = exported(store, "pairs")
    assert (row["tick"], row["prompt"]) == (1, server.requests[2].body["messages"])
    assert [row[side][0]["content"] for side in ("chosen", "rejected")] == ["Good.", "Bad."]


async def test_a_transcript_has_the_system_prompt_once_after_a_missed_first_turn(store, hurried):
    await hurried([hang, "Good."], settings=IN_TEXT | {"actors.ana.config.prompt": "Be kind."})
    trialyard.report(store=store, html=(page := store.with_name("report.html")))
    headings = "The system prompt of ana", "Tick 0: ana is asked", "Tick 1: ana is asked"
    assert list(map(page.read_text().count, headings)) == [1, 1, 1]


async def test_the_settings_come_with_a_missed_first_turn_and_shape_a_correction(store, hurried):
    as_json = {"actors.ana.config.answer": "json"}
    coaches = {"ana": trialyard.policy(lambda _, session: session.proposal and "Good.")}
    [result] = await hurried([hang, '{"action": "Bad."}'], settings=as_json, coaches=coaches)
    _, tick, _ = result.history()
    assert tick.unplayed_info["ana"][0]["llm"]["settings"]["answer"] == "json"
    assert "settings" not in tick.action_info["ana"]["llm"]
    with pytest.warns(UserWarning, match="a coach's action"):
        [row] = exported(store, "calls")
    assert json.loads(row["completion"][0]["content"]) == {"action": "Good."}


@pytest.mark.process
async def test_a_model_coach_s_missed_turn_is_shown_and_counted(server, store, hurried):
    [result] = await hurried(
        ["", hang, "Accept."],
        actors={"ana": trialyard.policy(lambda _: "Good.")},
        coaches={"ana": "llm:wise"},
        settings={"actors.ana.coach.config.answer": "text"},
    )
    [[info]] = [each for tick in result.history() for each in tick.unplayed_info.values()]
    assert (info["llm"]["settings"]["model"], len(info["llm"]["calls"])) == ("wise", 2)
    assert not list(result.calls("ana")) and ("ana", "tokens", "prompt", 20) in totals_of(result)
    shown = command("trials", "show", result.id, "--store", store).stdout
    assert shown[shown.index("Call not played") :].count("ana.coach") == 2


async def test_a_fork_s_conversation_loses_nothing_to_its_parent_s_late_answer(server, store):
    async def waiting(session):
        session.start([("*", "Hello.")])
        async for event in session.all_events():
            if event.actions and session.get_tick_id() == 1:
                while (await trial.diagnostics())["ana"]["tokens"]["prompt"] < 20:
                    await asyncio.sleep(0)
            if event.actions:
                session.produce_observations([("*", f"After {session.get_tick_id()}.")])

    settings = IN_TEXT | {"actors.ana.default_action": "Hm."}
    options = {"environment": waiting, "actors": {"ana": "llm:tiny"}}
    async with trialyard.Orchestrator(store=store) as yard:
        server.script = ["First.", after_its_tick(yard, "Late."), "Good."]
        trial = await yard.start(max_ticks=4, settings=settings, **options)
        fork = await (await yard.start(parent=(await trial).id, at=3, **options))
    [row] = [each for each in exported(store, "chat") if each["trial"] == fork.id]
    assert row["messages"][:-1] == server.requests[-1].body["messages"]
    assert row["chosen_by"] == ["actor", "default", "actor", "actor"]
