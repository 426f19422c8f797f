"""What a model is told, and what is made of its answers."""

import json

import pytest

import trialyard
from trialyard import records

BUY = '{"move": "BUY", "amount": 2}'
HOLD, SELL = 1, 3


async def test_a_model_is_shown_all_that_its_seat_has_seen(server, project):
    server.script = [BUY]
    async with trialyard.Orchestrator(project(prompt="Haggle."), record=False) as yard:
        trial = await yard.start(max_ticks=3, tick_interval="manual")
        await trial.tick()
        await trial.signal(["Rain is coming"])
        await trial.tick()
        await trial
    system, first, answer, second = server.messages(1)
    assert system[0] == "system" and system[1].startswith('Haggle.\n\nYou play as "ana"')
    assert first[1].splitlines() == [
        "notice:",
        "  day 0",
        "  stalls \x1b[2Jopen",
        'Info: {"purse": 7}',
        'Allowed for move: ["HOLD", "BUY"]',
    ]
    assert answer == ("assistant", BUY)
    for news in ("receipt", "Rain is coming", "Meanwhile:", "day 1", "last action: 2", "day 2"):
        assert news in second[1]
    assert "psst" not in str(server.messages(1))


async def test_a_request_has_the_settings_and_a_schema_of_the_choices(server, play):
    await play(model={"temperature": 0, "max_tokens": 50, "extra_body": {"top_k": 3}})
    (request,) = server.requests
    assert request.path == "/v1/chat/completions"
    assert "Authorization" not in request.headers
    sent = {key: request.body[key] for key in ("model", "temperature", "max_tokens", "top_k")}
    assert sent == {"model": "org/tiny:1b", "temperature": 0, "max_tokens": 50, "top_k": 3}
    schema = request.body["response_format"]["json_schema"]["schema"]
    assert (schema["properties"]["move"]["enum"], schema["required"]) == (["HOLD", "BUY"], ["move"])


async def test_an_action_is_found_in_whatever_surrounds_it(server, play):
    answers = [
        f"```json\n{BUY}\n```",
        f"Let me {{think}}. I go with {BUY}, as in [1].",
        f'<think>Perhaps {{"move": "HOLD"}}?</think>\n{BUY}',
        f'Not {{"move": "HOLD"}} but {BUY}. The board was {{"notice": "day"}}.',
        f'```json\n{{"move": "HOLD"}}\n```\nNo, rather {BUY}',
        f'{{"move": "HOLD"}}, or better:\n```\n{BUY}\n```',
        f'Say {{"move": "HOLD"}}?</think>{BUY} <think>Or {{"move": "HOLD"}}',
        '{"move": "BUY", "amount": 2, "note": "two\nlines </think> ```"}',
    ]
    server.script = answers.copy()
    _, turns = await play(max_ticks=2 * len(answers), model={"retries": 0})
    assert [action.amount for _, action, _ in turns] == [2] * len(answers)
    assert [report["answer"] for *_, report in turns] == answers


async def test_mistakes_are_explained_and_then_forgotten(server, play):
    server.script = ["No idea", '{"move": "SELL"}', '{"move": "BUY", "amount": "a lot"}', BUY]
    result, [(status, _, report), _] = await play(max_ticks=3, model={"max_retries": 3})
    told = [server.messages(index)[-1][1] for index in (1, 2, 3)]
    assert "no complete JSON" in told[0] and '"HOLD", "BUY"' in told[1] and "amount" in told[2]
    assert (status, report["retries"], len(report["failed"])) == ("active", 3, 3)
    assert "No idea" not in str(server.messages(4))
    assert not result.warnings
    assert play.diagnostics["tokens"] == {"prompt": 50, "completion": 15}
    assert (play.diagnostics["model"], play.diagnostics["retries"]) == ("org/tiny:1b", 3)


@pytest.mark.parametrize(
    ("default", "played", "words"),
    [({"move": "SELL"}, SELL, "its default action"), (None, HOLD, "a neutral action")],
)
async def test_a_model_that_never_makes_sense_falls_back_visibly(
    server, play, default, played, words
):
    server.script = ['<think>{"move": "BUY"}', '{"note": {}, "mo', "[" * 5000]
    result, turns = await play(max_ticks=3, settings={"actors.ana.default_action": default})
    assert [(status, action.move) for status, action, _ in turns] == [("default", played)] * 2
    assert len(server.requests) == 6
    (warning,) = result.warnings
    assert words in warning and "first at tick 0" in warning
    assert play.diagnostics["defaults_used"] == 2


async def test_chat_export_has_the_prompts_and_no_failed_attempt(server, play, store, tmp_path):
    server.script = ["junk", "junk", "junk", f"So: {BUY}"]
    await play(max_ticks=3, model={"retries": 1, "system_prompt": "Haggle."})
    records.export(tmp_path / "chat.jsonl", store=store, format="chat", actor="ana")
    exported = json.loads((tmp_path / "chat.jsonl").read_text())["messages"]
    sent = server.requests[2].body["messages"]
    assert exported == [*sent, {"role": "assistant", "content": f"So: {BUY}"}]
    assert "day 0" in sent[1]["content"] and "junk" not in str(exported)


async def test_history_is_limited_and_shrinks_to_fit_the_context(server, play):
    hold = server.script[0]
    server.script = [hold, hold, hold, (400, "This exceeds the context length"), hold]
    await play(max_ticks=7, model={"history_length": 2})
    assert [len(each.body["messages"]) for each in server.requests] == [2, 4, 6, 6, 4]


async def test_a_fork_shows_the_replayed_ticks_and_asks_nothing_of_them(server, play):
    parent, _ = await play(max_ticks=5)
    server.requests.clear()
    await play(parent=parent.id, at=4)
    (request,) = server.requests
    assert all(f"day {day}" in request.body["messages"][-1]["content"] for day in range(5))


async def test_a_hosted_game_is_played_within_its_mask(server, tmp_path):
    server.script = ['{"action": 4}', '{"action": 4}', "I resign"]
    (tmp_path / "cogment.yaml").write_text("implementations: {}")
    async with trialyard.Orchestrator(tmp_path, store=tmp_path / "trials.db") as yard:
        game, actors = "pettingzoo:classic/tictactoe-v3", {"player_1": "llm:@org/tiny"}
        result = await (await yard.start(game, seed=0, actors=actors))
    assert server.requests[0].body["model"] == "@org/tiny"
    schema = server.requests[1].body["response_format"]["json_schema"]["schema"]
    assert len(schema["properties"]["action"]["enum"]) == 7
    assert "not a legal move" in server.messages(2)[-1][1]
    moves = [
        move for tick in result.history() for move in tick.actions.values() if move is not None
    ]
    assert moves[0] == 4 and len(moves) == len(set(moves)) >= 5


def test_a_model_needs_no_project(server, tmp_path, monkeypatch):
    import gymnasium

    async def riddle(session):
        session.start([("*", "What has keys?")])
        async for event in session.all_events():
            if event.actions:
                session.add_reward(event.actions[0].action == {"it": "piano"}, 1.0, ["agent"])
                session.end([("*", "")])

    monkeypatch.chdir(tmp_path)
    cases = {
        riddle: '{"action": {"it": "piano"}}',
        lambda: gymnasium.make("CartPole-v1"): '{"action": 1}',
    }
    for environment, answer in cases.items():
        server.script = [answer]
        actors = {"agent": "llm:tiny"}
        [result] = trialyard.run(environment=environment, actors=actors, max_ticks=1)
        assert (result.error, result.returns, result.warnings) == (None, {"agent": 1}, [])
