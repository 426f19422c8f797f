"""Models play TextArena's games and the sample of hidden roles, and judge the latter."""

import json
from pathlib import Path

import trialyard
from tests.hosted.llm.replies import refusal

ROOT = Path(__file__).parents[3]
MODELS = {"*": "llm:tiny"}


def test_a_model_answers_a_textarena_game_in_text(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = ["I take the corner: [0]", "[3]", "[1]", "[4]", "<think>[8]?</think>[2]"]
    (result,) = trialyard.run("textarena:TicTacToe-v0", actors=MODELS)
    assert result.returns == {"player_0": 1, "player_1": -1}
    seen = [tick.observations.get("player_0") for tick in result.history()]
    assert server.messages(-1) == [
        ("user", seen[0]),
        ("assistant", "I take the corner: [0]"),
        ("user", seen[2]),
        ("assistant", "[1]"),
        ("user", seen[4]),
    ]
    assert "response_format" not in server.requests[-1].body


def test_a_refused_first_turn_keeps_its_rules(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = [refusal("content_filter"), "[A C]"]
    (result,) = trialyard.run("textarena:TowerOfHanoi-v0", actors=MODELS, max_ticks=2)
    rules = next(result.history()).observations["player_0"]
    assert server.messages(1)[0][1].startswith(rules)


def test_a_model_keeps_the_rules_when_it_forgets_other_turns(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = ["[0]", "[1]", "[2]", "[4]", "[3]", "[5]", "[7]", "[6]", "[8]"]
    trialyard.run("textarena:TicTacToe-v0", actors=MODELS, settings={"actors.*.config.history": 1})
    messages = server.messages(-1)
    assert "You are Player 0" in messages[0][1]
    assert [text for role, text in messages if role == "assistant"] == ["[0]", "[7]"]


def test_a_model_can_be_asked_as_textarena_asks(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script = ["[0]", "[3]", "[1]", "[4]", "[2]"]
    whole = {"args": {"full_history": True}, "settings": {"actors.*.config.history": 0}}
    trialyard.run("textarena:TicTacToe-v0", actors=MODELS, **whole)
    ((role, text),) = server.messages(-1)
    assert role == "user" and "You are Player 0" in text and "[Player 1] [4]" in text


def test_models_play_the_lighthouse_and_its_rubric_scores_them(server, store):
    def answer(request):
        messages = request.body["messages"]
        assert "unless the wrecker votes for the lookout" in " ".join(
            messages[0]["content"].split()
        )
        is_edda = "you: edda" in messages[-1]["content"]
        if "now: Vote." in messages[-1]["content"]:
            return json.dumps({"vote": "finn" if is_edda else "edda"})
        whisper = {"whisper_to": "finn", "whisper": "Mackerel"} if is_edda else {}
        return json.dumps({"talk": {"say": "Good evening."} | whisper})

    server.script = [answer]
    (result,) = trialyard.run("lighthouse", project=ROOT, store=store, actors=MODELS, seed=1)
    assert (result.outcome, list(result.warnings), len(server.requests)) == ("finished", [], 20)
    assert sum("Mackerel" in str(each.body) for each in server.requests) == 2 * 3

    trialyard.run("lighthouse", project=ROOT, store=store, seed=1)
    server.script = ['{"reason": "Sound.", "score": 2}']
    scored = trialyard.score(scorer="table_talk", project=ROOT, store=store)
    assert (scored.scored, scored.failed, len(server.requests)) == (1, 0, 25)
    assert "I saw" in server.messages(-1)[-1][1]
