"""Answers in JSON, in text and by tools, and the pictures that a model is shown."""

import base64
import io
import shutil
from pathlib import Path

import numpy
import pytest
from PIL import Image

import trialyard
from processes import served
from processes import trialyard as command
from tests.hosted.llm.replies import assert_recorded_exactly, assert_well_formed, refusal, whole

TESTS = Path(__file__).parents[2]
RED = numpy.full((48, 64, 3), (255, 0, 0), "uint8")
BLUE = RED[:, :, ::-1]


@pytest.fixture
def ask(server, tmp_path, monkeypatch):
    """Shows a model these observations, and gives the trial's result and its actions."""
    monkeypatch.chdir(tmp_path)

    def run(*observations, draw=None, **config):
        actions = []

        async def examiner(session):
            if draw:
                session.set_picture(draw)
            session.start([("*", observations[0])])
            async for event in session.all_events():
                if event.actions:
                    actions.append(event.actions[0].action)
                    session.add_reward(1.0, 1.0, ["ana"])
                    if left := observations[len(actions) :]:
                        session.produce_observations([("*", left[0])], info={"ana": {"hint": 1}})
                    else:
                        session.end([("*", "")])

        [result] = trialyard.run(
            environment=examiner, actors={"ana": "llm:tiny"}, settings={"actors.ana.config": config}
        )
        return result, actions

    return run


@pytest.mark.parametrize(
    "bad",
    [
        '{"answer": 1}',
        "1",
        '{"action": 1, "why": "so"}',
        '[{"action": 1}]',
        '{"action": 1} No, rather {"action": ',
        '{"action": 1} No, rather {action: 3}',
        '<think>{"action": 1}</think>',
        whole("", message={"reasoning_content": '{"action": 1}'}),
        whole('{"action": 1}', finish_reason="length"),
    ],
)
def test_only_a_finished_answer_of_the_right_form_is_played(server, ask, bad):
    server.script = [bad, '{"action": 2}']
    assert ask("Pick.")[1] == [2]


async def test_an_earlier_answer_does_not_stand_in_for_a_bad_last_one(server, play):
    server.script = ['{"move": "BUY"} No: {"move": "BUY", "amount": "x"}', "{}", '{"move": "HOLD"}']
    _, [(_, action, report)] = await play()
    assert (action.move, report["retries"]) == (1, 2)


def test_text_goes_word_for_word_both_ways(server, ask):
    server.script = ["", "    return 1\n", "<think>Hm.</think>\n\nParis"]
    result, actions = ask(" def f():\n", {"q": "Capital?", "n": 2}, answer="text", prompt="Go. ")
    assert actions == ["    return 1\n", "Paris"]
    first = [("system", "Go. "), ("user", " def f():\n")]
    assert server.messages(0) == server.messages(1) == first
    assert server.messages(2) == [*first, ("assistant", actions[0]), ("user", "Capital?")]
    assert server.requests[0].body.keys() == {"model", "messages"}
    assert list(result.calls("ana"))[-1].reasoning == "Hm."


ANALYSIS = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}"


def test_text_loses_only_the_reasoning_that_opens_it(server, ask):
    kept = [
        "I would use the <thought> tag here. [A C]",
        "<reasoning>2+2</reasoning><answer>4</answer>",
        "Write <think> and </think> around it.",
    ]
    closing = "Close it with the </think> tag."
    apart = whole(closing, message={"reasoning_content": "Hm."})
    server.script = [*kept, apart, "Hm.</think>4", "<think>Hm", "<think>Hm.</think>A </think> b"]
    result, actions = ask(*"abcdef", answer="text")
    assert actions == [*kept, closing, "4", "A </think> b"]
    assert [each.reasoning for each in result.calls("ana")][:3] == [None] * 3


@pytest.mark.parametrize("form", ["[THINK]{}[/THINK]{}", ANALYSIS, "analysis{}assistantfinal{}"])
@pytest.mark.parametrize(("answer", "played"), [("text", '{"action": 2}'), ("json", 2)])
def test_other_models_reasoning_is_not_played(server, ask, form, answer, played):
    server.script = [form.format('{"action": 1}', each) for each in ("", '{"action": 2}')]
    result, actions = ask("Pick.", answer=answer)
    assert actions == [played]
    assert list(result.calls("ana"))[-1].reasoning == '{"action": 1}'


def test_a_filter_that_fires_once_costs_no_history(server, ask):
    server.script = ["A", "B", refusal("content_filter"), "C", "D"]
    result, actions = ask(*"abcd", answer="text")
    said = ["".join(text for _, text in server.messages(index)) for index in (3, 4)]
    assert (actions, said) == ([*"ABCD"], ["aAc", "aAbBcCd"])
    assert ["earlier turns" in each for each in result.warnings] == [True]


def test_only_the_turn_that_a_filter_objects_to_is_dropped(server, ask):
    def answer(got):
        is_rude = "RUDE" in str(got.body["messages"])
        return refusal("content_filter")(got) if is_rude else "X"

    server.script = ["A", "RUDE", answer]
    result, actions = ask(*"abcde", answer="text")
    assert actions[2:] == ["X"] * 3 and len(result.warnings) == 1 and len(server.requests) == 7
    assert "".join(text for _, text in server.messages(-1)) == "aAcXdXe"


def test_a_full_context_draws_one_warning(server, ask):
    full = refusal("context_length_exceeded")
    server.script = [lambda got: full(got) if got.body["messages"][3:] else "X"]
    result, actions = ask(*"abcde", answer="text")
    assert actions == ["X"] * 5 and ["too long" in each for each in result.warnings] == [True]


def test_a_reply_that_was_cut_off_names_the_setting(server, ask):
    server.script = [whole("Well", finish_reason="length")]
    assert "max_tokens" in ask("a", on_failure="fail")[0].error.message


async def test_text_fills_the_only_text_field_of_a_message(server, project):
    path = project(answer="text")
    path.write_text(path.read_text().replace("space: bazaar.Order", "space: bazaar.Board"))
    server.script = ["Good day."]
    heard = []

    async def market(session):
        from bazaar_pb2 import Board

        session.start([("*", Board(notice="Hello."))])
        async for event in session.all_events():
            if event.actions:
                heard.append(event.actions[0].action.notice)
                session.end([("*", Board())])

    async with trialyard.Orchestrator(path, record=False) as yard:
        await (await yard.start(environment=market))
    assert (server.messages(0), heard) == ([("user", "Hello.")], ["Good day."])


def test_what_cannot_be_text_is_refused(server, ask):
    with pytest.raises(trialyard.UsageError, match="needs an action that is text"):
        settings = {"actors.agent.config.answer": "text"}
        trialyard.run("gymnasium:FrozenLake-v1", actors={"agent": "llm:tiny"}, settings=settings)
    result, _ = ask({"title": "A", "body": "B"}, answer="text")
    assert "title, body" in result.error.message and not result.error.traceback
    assert not server.requests


@pytest.mark.process
def test_an_environment_makes_text_the_default_also_behind_serve(server, tmp_path):
    server.script = ["[think]"]
    flags = "run", "textarena:GuessTheNumber-v0", "--max-ticks=1"
    with served("serve", "llm:tiny", "--port", 0, cwd=tmp_path) as service:
        flags += (f"--actor=player_0=llm:tiny@{service.url}",)
        assert command(*flags, cwd=tmp_path).returncode == 0
        [request] = server.requests
        assert [each["role"] for each in request.body["messages"]] == ["user"]
        command(*flags, "--set=actors.player_0.config.answer=json", cwd=tmp_path)
    assert "x-answer" not in str(server.requests[1].body["response_format"])


@pytest.fixture(scope="module")
def tavern(tmp_path_factory):
    return shutil.copytree(TESTS / "spaces" / "tavern", tmp_path_factory.mktemp("tools") / "p")


@pytest.mark.process
def test_each_member_of_a_oneof_is_a_tool(server, tavern, store):

    server.script = [whole(None, ("nap", '{"hours": 1}')), whole(None, ("call", '{"mugs": 2}'))]
    flags = "--actor=ana=model", "--set=actors.ana.config.answer=tools", f"--store={store}"
    assert command("run", *flags, cwd=tavern).returncode == 0
    first, second = (each.body for each in server.requests)
    tools = {each["function"]["name"]: each["function"] for each in first["tools"]}
    assert tools.keys() == {"call", "nap"} and "Costs a coin" in tools["call"]["description"]
    assert "response_format" not in first and "hours" in second["messages"][-1]["content"]
    assert not any(each["parameters"].keys() & {"title", "description"} for each in tools.values())
    command("run", flags[0], flags[2], cwd=tavern)
    assert "not" not in server.requests[-1].body["response_format"]["json_schema"]["schema"]


@pytest.mark.parametrize("history", [0, 1, 20])
def test_every_call_has_its_result(server, ask, history):
    def act(number):
        return "act", f'{{"action": {number}}}'

    server.script = [
        whole("Both.", act(8), act(1)),
        whole(None, ("act", '{"action": '), ("fly away", "[]")),
        "I would rather talk.",  # and so a fallback
        whole(None, act(9), finish_reason="length"),
        whole(None, act(3)),
        refusal("unheard_of"),
        whole(None, act(5)),
    ]
    result, actions = ask("a", "b", "c", "d", "e", answer="tools", retries=1, history=history)
    assert actions[::2] == [1, 3, 5]
    for request in server.requests:
        assert_well_formed(request.body["messages"])
    role, text = server.messages(1)[-1]
    assert role == ("tool" if history else "user") and "\nb\n" in text
    assert_recorded_exactly(server, result, "ana")


@pytest.mark.process
@pytest.mark.parametrize("is_served", [False, True])
def test_a_hosted_environments_own_tools_are_offered(server, tmp_path, is_served):
    shutil.copy(TESTS / "hosted" / "stock_guests.py", tmp_path)
    listed = 'implementations: {actors: {model: {run: "llm:tiny", answer: tools}}}'
    (tmp_path / "cogment.yaml").write_text(listed)
    server.script = [whole(None, ("add", '{"a": 20, "b": 22}'))]

    def run(player):

        flags = f"--actor=agent={player}", "--max-ticks=2"
        done = command("run", "openenv:stock_guests:Tools", *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    if is_served:
        with served("serve", "model", "--port", 0, cwd=tmp_path) as service:
            run(f"model@{service.url}")
    else:
        run("model")
    [tool] = server.requests[0].body["tools"]
    assert (tool["function"]["name"], tool["function"]["description"]) == (
        "add",
        "Add two numbers.",
    )
    role, text = server.messages(1)[-1]
    assert role == "tool" and text.splitlines()[-1] == "42" and "content" not in text


@pytest.mark.process
def test_a_fallback_calls_no_hosted_tool(server, tmp_path):
    shutil.copy(TESTS / "hosted" / "stock_guests.py", tmp_path)
    server.script = ["I would rather talk."]
    flags = "--actor=agent=llm:tiny", "--max-ticks=2", "--set=actors.agent.config.answer=tools"
    command("run", "openenv:stock_guests:Tools", *flags, cwd=tmp_path)
    assert 'was played: {"type": "list_tools"}' in server.messages(-1)[1][1]


def colours(message):
    urls = [each["image_url"]["url"] for each in message["content"] if "image_url" in each]
    files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls]
    return [Image.open(file).getpixel((0, 0)) for file in files]


@pytest.mark.parametrize("answer", ["json", "text", "tools"])
def test_a_model_sees_images_and_its_own_picture(server, ask, answer):
    server.script = [whole('{"action": 1}', ("act", '{"action": 1}'))]
    Image.fromarray(RED).save(file := io.BytesIO(), "PNG")
    result, _ = ask(
        {"task": "Look.", "frame": RED},
        {"task": "Again.", "frame": file.getvalue()},
        draw=lambda seat: BLUE if seat == "ana" else RED // 2,
        answer=answer,
        pictures=True,
    )
    for request in server.requests:
        assert colours(request.body["messages"][-1]) == [(255, 0, 0), (0, 0, 255)]
        assert_well_formed(request.body["messages"])
    assert_recorded_exactly(server, result, "ana")


def test_the_picture_of_the_whole_world_is_not_shown(server, ask):
    server.script = ['{"action": 1}']
    ask("Look.", draw=lambda: RED, pictures=True)
    assert server.messages(0)[-1] == ("user", "Look.")


def test_an_svg_is_refused(server, ask):
    result, _ = ask("Look.", draw=lambda seat: "<svg></svg>", pictures=True)
    assert "SVG" in result.error.message and not server.requests


@pytest.mark.parametrize("code", ["content_filter", "context_length_exceeded", "invalid_prompt"])
def test_a_refused_turn_spoils_no_later_one(server, ask, code):
    server.script = [lambda it: refusal(code)(it) if "poison" in str(it.body) else "Fine."]
    _, actions = ask("a", "poison", "c", answer="text")
    assert actions[::2] == ["Fine."] * 2
    assert server.messages(-1) == [("user", "a"), ("assistant", "Fine."), ("user", "c")]


def test_history_that_is_filtered_is_dropped(server, ask):
    server.script = [
        "poison",
        lambda it: refusal("content_filter")(it) if "poison" in str(it.body) else "Fine.",
    ]
    assert ask("a", "b", "c", "d", answer="text")[1][1:] == ["Fine."] * 3


@pytest.mark.parametrize(
    ("bad", "kind"), [("junk", "code"), (refusal("content_filter"), "connection")]
)
def test_a_trial_can_fail_in_place_of_a_fallback(server, ask, bad, kind):
    server.script = [bad]
    result, actions = ask("a", on_failure="fail")
    assert (result.outcome, result.error.kind, actions) == ("failed", kind, [])


async def test_only_the_form_that_was_asked_for_is_played(server, play):
    server.script = ['{"action": {"move": "BUY"}}', '{"move": "HOLD"}']
    _, [(*_, report)] = await play()
    assert (report["answer"], report["retries"]) == ('{"move": "HOLD"}', 1)


def test_a_bare_value_is_a_bad_answer(server, ask):
    server.script = ["4", '{"action": 5}']
    assert ask("Pick.")[1] == [5]
