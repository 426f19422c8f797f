"""The chat, calls and pairs of a language model, checked against what its server was sent."""

import html
import itertools
import json
import warnings
from functools import partial

import numpy as np
import pyarrow.parquet as pq
import pytest

import trialyard
from chat_bodies import error, raw
from chat_servers import scripted_server
from trialyard import records

PROJECT = """
import: {proto: [auction.proto]}
actor_classes:
  - {name: bidder, observation: {space: auction.Lot}, action: {space: auction.Bid}}
implementations:
  environments: {auction: "auction_house:auction"}
  actors: {model: "llm:tiny"}
trial_params:
  environment: {implementation: auction}
  actors: [{name: ana, actor_class: bidder, implementation: model}]
"""
PROTO = """
syntax = "proto3";
package auction;
message Lot { string name = 1; }
message Bid { string words = 1; }
"""
ENVIRONMENT = '''
from auction_pb2 import Lot

async def auction(session):
    """Three lots. A bid earns its length."""
    session.start([("*", Lot(name="lot 0"))])
    async for event in session.all_events():
        if event.actions:
            session.add_reward(len(event.actions[0].action.words), 1.0, ["ana"])
            tick = session.get_tick_id() + 1
            send = session.end if tick == 3 else session.produce_observations
            send([("*", Lot(name=f"lot {tick}"))])
'''
BAD, DOWN = {"finish_reason": "length"}, object()


def bid(bids, request):
    """Bids the next words of `bids`, in the form that is asked for, as vLLM would."""
    body, item = request.body, bids.pop(0)
    if item is DOWN:
        return error(400, "No.")(request)
    item = {"words": item} if isinstance(item, str) else {"words": "junk"} | item
    text, number = json.dumps({"words": item["words"]}), next(request.server.numbers)
    text = item.get("form", "{}").format(text)
    message = {"content": text if "response_format" in body else item["words"]}
    if "tools" in body:
        function = {"name": body["tools"][0]["function"]["name"], "arguments": text}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message = {"content": None, "tool_calls": [call]}
    choice = {
        "message": message | {"role": "assistant", "reasoning": item.get("reasoning")},
        "finish_reason": item.get("finish_reason", "stop"),
    }
    reply = {"choices": [choice]}
    if body.get("logprobs"):
        scores = [{"token": "a", "logprob": 0}, {"token": "b", "logprob": -0.25}]
        choice |= {"token_ids": [7, number], "logprobs": {"content": scores}}
        reply["prompt_token_ids"] = list(range(len(body["messages"])))
    return raw(200, reply)(request)


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch) as scripted:
        scripted.bids, scripted.numbers = [], itertools.count()
        scripted.script = [partial(bid, scripted.bids)]
        yield scripted


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("auction")
    files = {"cogment.yaml": PROJECT, "auction.proto": PROTO, "auction_house.py": ENVIRONMENT}
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def play(project, server, store):
    """Plays one task, with a sample for each script. The keywords are the model's settings."""

    def run(*scripts, environment=None, coaches=None, **settings):
        server.bids[:] = [*itertools.chain(*scripts)]
        results = trialyard.run(
            **({"environment": environment} if environment else {"project": project}),
            **({"actors": {"ana": "llm:tiny"}} if environment else {}),
            store=store,
            parallel=1,
            samples=len(scripts),
            coaches=coaches,
            settings={"actors.ana.config": {"prompt": "Bid."} | settings},
        )
        assert not server.bids, [each.error for each in results]
        return results

    return run


def holds_json(column_type):
    """An older pyarrow has no JSON type, and shows its name in the items' metadata."""
    item = getattr(column_type, "value_field", None)
    return item is not None and "arrow.json" in f"{item.type} {item.metadata}"


@pytest.fixture
def export(store, tmp_path):
    """Returns the rows and the warnings. Parquet's JSON items are read as `datasets` reads them."""

    def write(format, ending="jsonl", **choice):
        out = tmp_path / f"{format}.{ending}"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            records.export(out, store=store, format=format, **choice)
        said = " ".join(str(each.message) for each in caught if each.category is UserWarning)
        if ending == "jsonl":
            return list(map(json.loads, out.read_text().splitlines())), said
        table = pq.read_table(out)
        rows = table.to_pylist()
        for column in table.schema:
            if holds_json(column.type):
                for row in rows:
                    row[column.name] = row[column.name] and list(map(json.loads, row[column.name]))
        return rows, said

    return write


def words(message):
    """What an exported answer bids."""
    if "tool_calls" in message:
        return message["tool_calls"][0]["function"]["arguments"]["words"]
    content = message["content"]
    return json.loads(content)["words"] if content.startswith("{") else content


def roles(messages):
    return [message["role"] for message in messages]


each_answer = pytest.mark.parametrize("answer", ["json", "text", "tools"])


@each_answer
def test_calls_have_each_played_answer_with_the_request_as_sent(play, export, server, answer):
    script = [{"words": "a", "reasoning": "Hmm."}, BAD, "bb", BAD, BAD]
    (result,) = play(script, answer=answer, token_ids=True, retries=1)
    (first, second), _ = export("calls")
    for row, number, tick in [(first, 0, 0), (second, 2, 1)]:
        sent = server.requests[number].body
        assert (row["prompt"], row["tools"]) == (sent["messages"], sent.get("tools"))
        assert row["prompt_ids"] == list(range(len(sent["messages"])))
        assert (row["completion_ids"], row["logprobs"]) == ([7, number], [0, -0.25])
        assert (row["trial"], row["actor"], row["tick"]) == (result.id, "ana", tick)
        assert (row["task"], row["sample"], row["return"]) == ("0", 0, 3)
        assert (row["finish_reason"], row["counts"]) == ("stop", True)
    assert [words(*row["completion"]) for row in (first, second)] == ["a", "bb"]
    assert first["completion"][0]["reasoning_content"] == "Hmm."


def test_only_parquet_has_a_prompts_earlier_tool_calls_as_objects(play, export, server):
    play(["a", "b", "c"], answer="tools")
    lines, warning = export("calls")
    assert "2 rows" in warning and ".parquet" in warning
    rows, warning = export("calls", "parquet")
    assert not warning
    assert rows[2]["prompt"][2] == rows[0]["completion"][0] == lines[0]["completion"][0]
    assert rows[2]["prompt"][2]["content"] == ""
    assert rows[2]["tools"] == server.requests[2].body["tools"]


def test_parquet_declares_the_types_of_columns_that_are_all_null(play, export, tmp_path):
    play(["42", "true", "null"], answer="text")
    assert export("calls", "parquet")[0] == [row | {"variant": None} for row in export("calls")[0]]
    schema = pq.read_schema(tmp_path / "calls.parquet")
    assert [schema.field(name).type.value_type for name in ("prompt_ids", "logprobs")] == [
        "int64",
        "float64",
    ]


def test_calls_say_which_returns_a_server_spoilt(play, export):
    play(["a", "b", "c"], ["a", DOWN, "c"], answer="text")
    rows, warning = export("calls")
    assert [row["counts"] for row in rows] == [True] * 3 + [False] * 2
    assert "In 2 rows" in warning


@each_answer
@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_chat_is_the_conversation_without_its_failures(play, export, server, answer, ending):
    (result,) = play([BAD, "a", BAD, BAD, "c"], answer=answer, retries=1)
    (row,), warning = export("chat", ending)
    question = "tool" if answer == "tools" else "user"
    assert roles(row["messages"]) == ["system", "user", "assistant", question, "assistant"]
    assert list(map(words, row["messages"][2::2])) == ["a", "c"]
    assert row["messages"][3] == server.requests[-1].body["messages"][3]
    assert row.get("tools") == server.requests[0].body.get("tools")
    assert (row["trial"], row["actor"], row["task"], row["sample"]) == (result.id, "ana", "0", 0)
    assert not warning


@each_answer
@pytest.mark.parametrize("history", [0, 1, 2])
def test_chat_warns_if_the_model_saw_less(play, export, answer, history):
    play(["a", "b", "c"], answer=answer, history=history)
    (row,), warning = export("chat")
    assert ("saw less history" in warning) == (history < 2)
    questions, answers = row["messages"][1::2], row["messages"][2::2]
    assert list(map(words, answers)) == ["a", "b", "c"]
    assert [f"lot {n}" in each["content"] for n, each in enumerate(questions)] == [True] * 3
    if answer == "tools":
        assert [each["tool_call_id"] for each in questions[1:]] == ["call_0", "call_1"]


@each_answer
def test_a_pair_passes_over_what_differs_only_in_ids_and_reasoning(play, export, server, answer):
    thought = [{"words": "a", "reasoning": each} for each in ("One.", "Other.")]
    play([thought[0], "best", "c"], [thought[1], "b", "c"], answer=answer)
    (row,), warning = export("pairs")
    assert (words(*row["chosen"]), words(*row["rejected"])) == ("best", "b")
    assert roles(row["prompt"]) == roles(server.requests[1].body["messages"])
    assert row["prompt"][-1] == server.requests[1].body["messages"][-1]
    assert row.get("tools") == server.requests[1].body.get("tools")
    assert not warning


def test_neither_a_fallback_nor_a_servers_fault_is_rejected(play, export):
    samples = ["best", "b", "c"], ["aa", "b", "c"], [BAD] * 3, ["x", DOWN, "y"]
    play(*samples, answer="text", retries=0)
    (row,), _ = export("pairs")
    assert (words(*row["chosen"]), words(*row["rejected"])) == ("best", "aa")


def test_an_answer_to_a_correction_is_no_answer_to_the_same_prompt(play, export):
    play(["best", "b", "c"], [BAD, "a", "b", "c"], answer="json")
    rows, warning = export("pairs")
    assert not rows
    assert "no pair for 1 of 1 task" in warning and "no different answers" in warning


def test_a_choice_against_a_fallback_says_why_it_gives_no_pair(play, export, store):
    play(["best", "b", "c"], [BAD, "b", "c"], answer="text", retries=0)
    with records.open(store) as opened:
        better, worse = opened.trials()
        opened.add_note(better, "choice", {"over": worse})
    for choice in ({}, {"score": "choice"}):
        rows, warning = export("pairs", **choice)
        assert not rows
        assert "1 in which a fallback" in warning


def test_pictures_move_to_a_column_of_their_own(play, export, server):
    async def gallery(session):
        session.start([("*", np.zeros((32, 32, 3), "u1"))])
        async for event in session.all_events():
            if event.actions:
                session.end([("*", None)])

    play(["42"], environment=gallery, answer="text", pictures=True)
    sent = server.requests[0].body["messages"]
    urls = [part["image_url"]["url"] for part in sent[1]["content"] if "image_url" in part]
    (row,), _ = export("chat")
    assert row["images"] == urls != []
    assert {"type": "image"} in row["messages"][1]["content"]
    assert row["messages"][2]["content"] == [{"type": "text", "text": "42"}]
    (call,), _ = export("calls", "parquet")
    assert (call["prompt"] + call["completion"], call["images"]) == (row["messages"], urls)
    assert export("calls")[0][0]["prompt"] == sent


def test_calls_of_a_record_without_requests_come_with_a_warning(record, export):
    asked = [{"role": "user", "content": "Round 1"}]
    record([1], [(0, {"llm": {"messages": asked, "answer": "Rock"}})])
    (row,), warning = export("calls")
    assert (row["prompt"], words(*row["completion"])) == (asked, "Rock")
    assert "lacks the request of 1 row" in warning


def test_the_reports_page_shows_reasoning_and_tool_calls(play, store, tmp_path):
    play([{"words": "<i>", "reasoning": "<b>Hmm."}, BAD, "b", "c"], answer="tools")
    trialyard.report(store=store, html=tmp_path / "report.html")
    page = html.unescape(raw := (tmp_path / "report.html").read_text())
    for text in ["<b>Hmm.", '({"words": "<i>"})', "gets its tool's result", "gives a bad answer"]:
        assert text in page
    assert "<b>Hmm." not in raw


def test_reasoning_in_the_text_is_exported_once_and_is_no_answer(play, export):
    play(["<think>One.</think>a", "best", "c"], ["<think>Two.</think>a", "b", "c"], answer="text")
    first = export("calls")[0][0]
    assert first["completion"] == [{"role": "assistant", "content": "<think>One.</think>a"}]
    assert [words(*row["chosen"]) for row in export("pairs")[0]] == ["best"]


def test_results_match_their_calls_although_the_server_repeats_an_id(play, export, server):
    server.numbers = itertools.repeat(1)
    play(["a", "b", "c"], answer="tools")
    messages = export("chat")[0][0]["messages"]
    calls = [each["tool_calls"][0]["id"] for each in messages[2:-1:2]]
    assert [each["tool_call_id"] for each in messages[3::2]] == calls != []


@pytest.mark.parametrize(
    ("answer", "form"),
    [("json", "Well:\n```json\n{}\n```"), ("json", "{} Done."), ("tools", " {}")],
)
def test_a_pair_is_of_actions_and_never_of_wordings(play, export, server, answer, form):
    play([{"words": "a", "form": form}, "best", "c"], ["a", "b", "c"], answer=answer)
    (row,), _ = export("pairs")
    assert (words(*row["chosen"]), words(*row["rejected"])) == ("best", "b")
    assert roles(row["prompt"]) == roles(server.requests[1].body["messages"])


@pytest.mark.parametrize("format", ["jsonl", "chat", "calls", "pairs", "npz"])
def test_an_unknown_run_is_refused_and_the_file_is_kept(play, store, tmp_path, format):
    play(["a", "b", "c"])
    (out := tmp_path / "out").write_text("kept")
    with pytest.raises(trialyard.UsageError, match='There is no run "deadbeef"'):
        records.export(out, store=store, format=format, run="deadbeef")
    assert out.read_text() == "kept"


@each_answer
def test_a_fork_exports_no_answer_or_observation_twice(
    play, export, server, project, store, answer
):
    (parent,) = play(["a", "b", "c"], answer=answer)
    server.bids[:] = ["z"]
    trialyard.run(project=project, store=store, parent=parent.id, at=2)
    assert [words(*row["completion"]) for row in export("calls")[0]] == ["a", "b", "c", "z"]
    (_, row), warning = export("chat")
    assert row["messages"][:-1] == server.requests[-1].body["messages"] and not warning


@trialyard.policy
def outbids(lot, session):
    """A coach who replaces the bid for the second lot."""
    if lot.name != "lot 1":
        return None
    session.add_reward(-0.5)
    return type(session.proposal)(words="coached")


@pytest.fixture
def coached(play):
    return partial(play, coaches={"ana": outbids})


@each_answer
def test_a_replaced_answer_gives_way_to_the_coachs_in_the_models_own_form(coached, export, answer):
    (result,) = coached(
        ["a", {"words": "wrong", "reasoning": "Hm."}, "c"], answer=answer, token_ids=True
    )
    facts = [(call.was_played, call.was_replaced) for call in result.calls("ana")]
    assert facts == [(True, False), (False, True), (True, False)]

    (chat,), _ = export("chat")
    said = [each for each in chat["messages"] if each["role"] == "assistant"]
    assert list(map(words, said)) == ["a", "coached", "c"]
    assert len(chat["messages"]) == 7
    assert chat["chosen_by"] == ["actor", "coach", "actor"]
    assert (chat["return"], chat["parts"]) == (9, {"coach": -0.5})

    (own, corrected, _), warned = export("calls", "parquet")
    (completion,) = corrected["completion"]
    assert completion.keys() == own["completion"][0].keys()
    assert (words(completion), corrected["chosen_by"]) == ("coached", "coach")
    assert (corrected["logprobs"], corrected["completion_ids"]) == (None, None)
    assert (own["coach_reward"], corrected["coach_reward"], corrected["return"]) == (0, -0.5, 9)
    assert "In 1 row the completion is a coach's action" in warned

    (pair,), _ = export("pairs", "parquet")
    assert (pair["prompt"], pair["chosen"]) == (corrected["prompt"], [completion])
    assert (words(pair["rejected"][0]), pair["rejected"][0].keys()) == ("wrong", completion.keys())


@each_answer
def test_a_replaced_fallback_is_a_demonstration_but_no_pair(coached, export, answer):
    coached([*[BAD] * 6, "c"], answer=answer)
    assert [row["chosen_by"] for row in export("jsonl")[0]] == ["default", "coach", "actor"]
    calls, _ = export("calls", "parquet")
    assert [(row["tick"], words(row["completion"][0])) for row in calls] == [
        (1, "coached"),
        (2, "c"),
    ]
    (chat,), _ = export("chat")
    said = [words(each) for each in chat["messages"] if each["role"] == "assistant"]
    labels = dict(zip(said, chat["chosen_by"], strict=True))
    assert labels == ({"coached": "coach"} if answer == "text" else {}) | {"c": "actor"}
    assert export("pairs")[0] == []


def test_a_coach_who_repeats_the_models_action_gives_no_pair(coached, export):
    coached(["a", {"words": "coached", "form": "```json\n{}\n```"}, "c"])
    assert export("pairs")[0] == []


@pytest.mark.parametrize("answer", ["json", "tools"])
def test_a_coachs_action_that_is_no_object_is_wrapped(store, server, export, monkeypatch, answer):
    monkeypatch.chdir(store.parent)
    message = {"role": "assistant", "content": '{"action": 0}'}
    if answer == "tools":
        function = {"name": "act", "arguments": message.pop("content")}
        message["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
    server.script = [raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]})]
    trialyard.run(
        environment="gymnasium:CartPole-v1",
        actors={"agent": "llm:tiny"},
        coaches={"agent": trialyard.policy(lambda _: 1)},
        settings={"actors.agent.config": {"answer": answer}},
        max_ticks=1,
        store=store,
    )
    (pair,), _ = export("pairs")
    (chosen,) = pair["chosen"]
    if answer == "tools":
        assert chosen["tool_calls"][0]["function"] == {"name": "act", "arguments": {"action": 1}}
    else:
        assert chosen["content"] == '{"action": 1}'


MOVES_PROTO = """
syntax = "proto3";
package market;
message Lot { string name = 1; }
message Offer { int32 coins = 1; }
message Move {
  oneof kind { Offer offer = 1; bool leave = 2; }
  string remark = 3;
}
"""


@pytest.mark.parametrize(
    ("move", "function"),
    [
        ({"offer": {"coins": 3}, "remark": "Hi"}, ("offer", {"coins": 3, "remark": "Hi"})),
        ({"leave": True}, ("leave", {"leave": True, "remark": ""})),
        ({"remark": "No tool plays this."}, None),
    ],
)
def test_a_coachs_action_calls_the_tool_of_its_oneof(
    tmp_path, store, server, export, move, function
):
    async def market(session):
        from market_pb2 import Lot

        session.start([("*", Lot())])
        async for _ in session.all_events():
            session.end([("*", Lot())])

    project = PROJECT.replace("auction.Bid", "market.Move").replace("auction.Lot", "market.Lot")
    (tmp_path / "market.proto").write_text(MOVES_PROTO)
    (tmp_path / "cogment.yaml").write_text(project.replace("auction.proto", "market.proto"))
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": "offer", "arguments": '{"coins": 1}'},
    }
    message = {"role": "assistant", "tool_calls": [call]}
    server.script = [raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]})]
    (result,) = trialyard.run(
        project=tmp_path,
        environment=market,
        coaches={"ana": trialyard.policy(lambda _, session: type(session.proposal)(**move))},
        settings={"actors.ana.config": {"answer": "tools"}},
        store=store,
    )
    assert result.outcome == "finished", result.error
    for format, column in ("calls", "completion"), ("chat", "messages"):
        rows, warned = export(format)
        made = [tuple(row[column][-1]["tool_calls"][0]["function"].values()) for row in rows]
        assert made == ([function] if function else [])
        assert ("Left out 1 turn on which a coach" in warned) == (function is None)
