"""What is read from each server's replies: token ids, reasoning, and prompts that were cut."""

import json
import math

import pytest

from chat_bodies import HOLD, error, reply


def scored(*entries):
    return {"content": list(entries)}


PLAIN = scored({"token": "a", "logprob": -0.5}, {"token": "b", "logprob": 0})
THOUGHT = {"reasoning_content": "Hm."}
VLLM = reply(
    message={"reasoning": "Hm."}, top={"prompt_token_ids": [1]}, token_ids=[7, 0], logprobs=PLAIN
)
SGLANG = reply(message=THOUGHT, prompt_token_ids=[1], response_token_ids=[7, 0], logprobs=PLAIN)
LLAMA = reply(
    message=THOUGHT, logprobs=scored({"id": 7, "prob": math.exp(-0.5)}, {"id": 0, "prob": 1})
)


@pytest.mark.parametrize("answer", [VLLM, SGLANG, LLAMA])
async def test_tokens_and_reasoning_have_one_form(server, play, answer):
    server.script = [answer]
    result, [(_, _, report)] = await play(model={"token_ids": True})
    [call] = report["calls"]
    assert (call["reasoning"], call["completion_ids"], result.warnings) == ("Hm.", [7, 0], [])
    assert call["logprobs"] == pytest.approx([-0.5, 0])
    assert ("prompt_ids" in call) == (answer is not LLAMA)


@pytest.mark.parametrize("has_logprobs", [True, False])
async def test_a_server_that_refuses_to_give_ids_is_asked_once(server, play, has_logprobs):
    def openai(request):
        if "return_token_ids" in request.body:
            return error(400, "Unrecognized request argument supplied: return_token_ids")(request)
        if "logprobs" not in request.body:
            return HOLD
        forbidden = error(403, "You are not allowed to request logprobs from this model")
        return (reply(logprobs=PLAIN) if has_logprobs else forbidden)(request)

    server.script = [openai]
    result, turns = await play(model={"token_ids": True}, max_ticks=3)
    assert [status for status, *_ in turns] == ["active"] * 2
    assert len(server.requests) == (3 if has_logprobs else 4)
    assert all("response_format" in each.body for each in server.requests)
    assert ["token_ids" in each for each in result.warnings] == [True] * (not has_logprobs)


async def test_ids_that_spell_the_key_are_not_kept(server, play, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    server.script = [reply(message={"reasoning": "sk-test-0123456789"}, token_ids=[7, 0])]
    _, [(_, _, report)] = await play(model={"token_ids": True})
    assert report["calls"][0]["reasoning"] == "***" and "completion_ids" not in report["calls"][0]


async def test_a_long_answer_is_kept_whole(server, play):
    server.script = [answer := "I wonder. " * 30_000 + HOLD]
    _, [(_, _, report)] = await play()
    assert report["answer"] == answer


PROSE = "Buy when the price is low, and sell when it is high. "


@pytest.mark.parametrize(
    ("prompt", "usage", "is_cut"),
    [
        (PROSE * 400, lambda sent: {"prompt_tokens": 2048}, True),
        ("価格が安いときに買う" * 2000, lambda sent: {"prompt_tokens": 2048}, True),
        (PROSE * 400, lambda sent: {"prompt_tokens": sent // 4}, False),
        (PROSE * 400, lambda sent: {"prompt_tokens": 300, "cache_read_input_tokens": 5000}, False),
        (("-" * 80 + " " * 80) * 400, lambda sent: {"prompt_tokens": 1500}, False),
        ("", lambda sent: {"prompt_tokens": min(sent // 2, 1000)}, True),
        ("", lambda sent: {"prompt_tokens": sent // 2}, False),
        ("", lambda sent: {"prompt_tokens": 1000}, False),
    ],
    ids=["cut", "no spaces", "whole", "cached", "dense", "stops growing", "grows", "a stand-in"],
)
async def test_a_prompt_that_was_cut_short_is_warned_of(server, play, prompt, usage, is_cut):
    def answer(request):
        sent = len(json.dumps(request.body["messages"]))
        return reply(PROSE * 2 + HOLD, usage=usage(sent))(request)

    server.script = [answer]
    result, _ = await play(model={"prompt": prompt}, max_ticks=24)
    assert ["cut the prompt short" in each for each in result.warnings] == [True] * is_cut
