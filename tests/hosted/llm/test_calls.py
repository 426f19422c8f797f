"""The record of a model's calls."""

import asyncio
import json

import numpy
import pytest

import trialyard
import trialyard.records
from processes import served
from tests.hosted.llm.missed_ticks import after_its_tick, hang
from tests.hosted.llm.replies import assert_recorded_exactly, refusal, whole

HOLD = '{"move": "HOLD"}'
BUSY = 429, "Wait.", {"Retry-After": 0}
ROUGH = [HOLD, "junk", BUSY, HOLD, "a", "b", "c", HOLD, refusal("context_length_exceeded"), HOLD]


async def test_every_call_can_be_rebuilt(server, play):
    server.script = ROUGH.copy()
    result, _ = await play(max_ticks=15, model={"history": 3, "prompt": 'Feilsche "höflich".'})
    assert_recorded_exactly(server, result, "ana")
    calls = list(result.calls("ana"))
    assert [each.was_played for each in calls[:10]] == [each is HOLD for each in ROUGH]
    assert [each.error is None for each in calls] == [each.was_played for each in calls]
    assert [each.tick for each in calls[:5]] == [0, 2, 2, 2, 4]
    assert (calls[1].reply, calls[2].reply) == ({"role": "assistant", "content": "junk"}, None)
    assert all(each.is_exact for each in calls) and not list(result.calls("bo"))


@pytest.mark.process
def test_a_served_model_takes_a_config_and_records_its_calls(server, project, bazaar, store):
    server.script, path = ROUGH.copy(), project()
    with served("serve", "model", "--project", path, "--port", 0, cwd=bazaar) as service:
        [result] = trialyard.run(
            project=path,
            store=store,
            actors={"ana": f"model@{service.url}"},
            settings={"actors.ana.config.top_p": 0.5},
            max_ticks=11,
        )
    assert_recorded_exactly(server, result, "ana")
    assert server.requests[0].body["top_p"] == 0.5


async def test_a_fork_has_its_parents_calls_and_then_its_own(server, play):
    parent, _ = await play(max_ticks=7)
    del server.requests[2:]
    fork, _ = await play(parent=parent.id, at=4)
    assert_recorded_exactly(server, fork, "ana")


async def test_a_call_that_missed_its_tick_is_kept(server, project, store):
    async with trialyard.Orchestrator(project(), store=store) as yard:
        settings = {"actors.ana.default_action": {"move": "HOLD"}}
        server.script = [after_its_tick(yard, hang), HOLD]
        result = await (await yard.start(max_ticks=3, settings=settings))
    missed, played = result.calls("ana")
    assert (missed.tick, missed.reply, played.tick, played.was_played) == (0, None, 2, True)
    assert missed.is_exact
    assert_recorded_exactly(server, result, "ana")


async def test_a_request_that_was_refused_for_its_schema_is_kept(server, play):
    def no_schemas(handler):
        return (
            (400, "response_format is not supported") if "response_format" in handler.body else HOLD
        )

    server.script = [BUSY, no_schemas]
    result, [(*_, report)] = await play()
    assert_recorded_exactly(server, result, "ana")
    busy, *refused, played = result.calls("ana")
    assert refused and all("not supported" in each.error for each in refused)
    assert "429" in busy.error and played.was_played and report["retries"] == 1


async def test_a_turn_that_fails_its_trial_leaves_its_answers_in_the_failure(server, play, store):
    server.script = ["I\nwonder", BUSY, "x" * 3000]
    result, _ = await play(model={"on_failure": "fail", "retries": 1})
    with trialyard.records.open(store) as recorded:
        _, first, second = recorded.trial(result.id).error.message.splitlines()
    assert first == 'It answered: "I\\nwonder"' and second.endswith('x" (cut short here)')
    assert (play.diagnostics["retries"], play.diagnostics["tokens"]["prompt"]) == (2, 20)


async def test_calls_are_exact_after_a_missed_tick_and_a_late_action(server, project, store):
    async def market(session):
        from bazaar_pb2 import Board

        session.start([("*", Board())])
        async for event in session.all_events():
            if event.actions:
                while session.get_tick_id() and not await spent():
                    await asyncio.sleep(0)
                session.produce_observations([("*", Board())])

    async def spent():
        return (await trial.diagnostics())["ana"]["tokens"]["prompt"]

    async with trialyard.Orchestrator(project(), store=store) as yard:
        settings = {"actors.ana.default_action": {"move": "HOLD"}}
        server.script = [after_its_tick(yard, hang), after_its_tick(yard, HOLD), HOLD]
        trial = await yard.start(environment=market, max_ticks=3, settings=settings)
        result = await trial
    assert [call.was_played for call in result.calls("ana")] == [False, False, True]
    assert_recorded_exactly(server, result, "ana")


async def test_reasoning_and_token_ids_are_kept(server, play):
    scored = {"content": [{"logprob": -0.5}, {"logprob": -1.5}]}
    ids = {"prompt_token_ids": [1, 2, 3], "token_ids": [4, 5], "logprobs": scored}
    server.script = [whole(HOLD, message={"reasoning": "Wait and see."}, **ids)]
    result, _ = await play(model={"token_ids": True})
    [call] = result.calls("ana")
    assert (call.prompt_ids, call.completion_ids, call.logprobs) == (
        [1, 2, 3],
        [4, 5],
        [-0.5, -1.5],
    )
    assert (call.reasoning, call.finish_reason) == ("Wait and see.", "stop")
    assert call.usage["completion_tokens"] == 2 and call.fields["logprobs"] is True


async def test_the_record_has_the_settings_in_force_and_no_secret(server, play):
    model = {
        "base_url": server.url.replace("//", "//ana:hunter2-hunter2@"),
        "extra_body": {"api_key": "sk-gateway-key"},
        "max_tokens": 9,
    }
    result, [(*_, report)] = await play(model=model, settings={"actors.ana.config.top_p": 0.5})
    assert {"max_tokens": 9, "top_p": 0.5, "answer": "json"}.items() <= report["settings"].items()
    kept = f"{report} {list(result.calls('ana'))}"
    assert "hunter2" not in kept and "sk-gateway" not in kept


@pytest.mark.parametrize("history", [5, 1000])
@pytest.mark.parametrize("answers", [True, False])
def test_the_record_grows_in_step_with_the_turns(server, tmp_path, monkeypatch, history, answers):
    monkeypatch.chdir(tmp_path)
    rng = numpy.random.default_rng(0)

    def answer(handler):
        ids = [hash(text) % 50_000 for text in str(handler.body["messages"]).split()]
        calls = [("act", '{"action": 1}')] * answers
        return whole("So.", *calls, prompt_token_ids=ids)(handler)

    async def gallery(session):
        def seen():
            words = " ".join(map(str, rng.integers(10**6, size=100)))
            return [("*", {"words": words, "frame": rng.integers(256, size=(40, 40, 3))})]

        session.start(seen())
        async for event in session.all_events():
            if event.actions:
                session.produce_observations(seen())

    server.script = [answer]
    config = {"answer": "tools", "pictures": True, "history": history, "retries": 0}
    [result] = trialyard.run(
        environment=gallery,
        actors={"ana": "llm:tiny"},
        settings={"actors.ana.config": config | {"prompt": " ".join(map(str, range(2000)))}},
        max_ticks=20,
    )
    first, second, *later = (len(json.dumps(e.action_info)) for e in result.history() if e.stepped)
    assert max(later) < 1.2 * second < first / 2
    assert_recorded_exactly(server, result, "ana")


def test_a_report_without_calls_gives_what_is_known(tmp_path, monkeypatch):
    """Release 1 wrote these, and an actor of one's own may."""
    monkeypatch.chdir(tmp_path)
    question = {"role": "user", "content": "Go?"}
    report = {"messages": [question], "answer": "0", "failed": [{"answer": "x", "error": "No."}]}
    actors = {"agent": trialyard.policy(lambda seen: (0, {"llm": report}))}
    [result] = trialyard.run("gymnasium:CartPole-v1", actors=actors, max_ticks=2)
    calls = list(result.calls("agent"))
    assert [(each.error, each.was_played) for each in calls] == [("No.", False), (None, True)] * 2
    assert calls[-1].messages == [question, calls[1].reply, question] and not calls[-1].is_exact
