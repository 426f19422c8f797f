"""How a seat takes each kind of error and of unfinished reply."""

import pytest

import trialyard
from chat_bodies import HOLD, error, raw, reply

TPM = "on tokens per min (TPM): Limit 30000,"
PASSING = [
    error(429, f"Rate limit reached {TPM} Used 29000, Requested 2000.", "rate_limit_exceeded"),
    error(429, "Too many tokens, please wait."),
    error(429, "You exceeded your current quota.", 429, status="RESOURCE_EXHAUSTED"),
    error(503, "Loading model", 503, type="unavailable_error"),
    error(504, "context deadline exceeded: it took too long"),
    error(500, "Failed while computing the context window", "server_error"),
    error(200, "Slow down", 429),
    error(200, "Slow down", "rate_limit_exceeded"),
    raw(200, {"choices": [{"error": {"code": 502, "message": "Provider down"}}]}),
]
SPENT = [
    error(429, "See your plan.", "insufficient_quota"),
    error(429, "See your plan.", type="insufficient_quota"),
    error(402, "No."),
    error(200, "No.", 402),
    error(400, "Your credit balance is too low to access the API."),
    error(400, "Over.", "400", type="budget_exceeded"),
]
TOO_LONG = [
    error(400, "No.", "context_length_exceeded"),
    error(400, "No.", 400, type="exceed_context_size_error"),
    error(413, "No."),
    error(429, f"Request too large {TPM} Requested 45000.", "rate_limit_exceeded"),
    error(400, "This model's maximum context length is 4096 tokens.", 400, param="input_tokens"),
    raw(400, {"object": "error", "message": "Input length (9 tokens) exceeds the maximum allowed"}),
    raw(500, {"error": "the input length exceeds the context length"}),
    error(200, "Failed", 400, metadata={"raw": '{"error": {"code": "context_length_exceeded"}}'}),
]
FILTERED = [
    error(400, "That is too long a list of insults.", "content_filter"),
    error(400, "No.", innererror={"code": "ResponsibleAIPolicyViolation"}),
    error(400, "No.", "invalid_prompt"),
    error(403, "No.", 403, metadata={"reasons": ["violence"], "flagged_input": "..."}),
]


@pytest.mark.parametrize("refusal", PASSING)
async def test_a_passing_limit_is_waited_out(server, play, refusal):
    server.script = [refusal] * 4 + [HOLD]
    result, [(status, *_)] = await play()
    assert (status, result.warnings) == ("active", [])
    assert [each.body for each in server.requests] == [server.requests[0].body] * 5


@pytest.mark.parametrize("refusal", SPENT)
async def test_a_spent_balance_fails_the_trial_and_is_not_retried(server, project, refusal):
    server.script = [refusal]
    async with trialyard.Orchestrator(project(), record=False) as yard:
        [result] = [each async for each in yard.run(retries=3)]
    assert result.error.message.startswith("Balance spent") and len(server.requests) == 1


@pytest.mark.parametrize("refusal", TOO_LONG)
async def test_history_is_dropped_from_a_request_that_is_too_long(server, play, refusal):
    server.script = [lambda got: refusal(got) if got.body["messages"][2:] else HOLD]
    _, turns = await play(max_ticks=3)
    assert [status for status, *_ in turns] == ["active"] * 2 and len(server.requests) == 3


@pytest.mark.parametrize("refusal", [*FILTERED, TOO_LONG[0]])
async def test_a_refused_first_prompt_costs_only_its_turn(server, play, refusal):
    server.script = [refusal, HOLD]
    _, turns = await play(max_ticks=3)
    assert [status for status, *_ in turns] == ["default", "active"]
    assert all("response_format" in each.body for each in server.requests)


@pytest.mark.parametrize(
    "unfinished",
    [
        *(reply(HOLD, reason) for reason in ("length", "content_filter", "error", "abort")),
        reply(HOLD, error={"code": 502, "message": "Provider down"}),
        reply(None, message={"refusal": HOLD}),
        reply("", message={"reasoning": HOLD}),
        raw(200, {"choices": [{"index": 0}]}),
        raw(200, {"choices": []}),
        error(400, "Generated JSON does not match the schema", "json_validate_failed"),
        error(
            500, "error parsing tool call: raw='maximum context length', err=invalid", "api_error"
        ),
        error(500, "Failed to parse input at pos 13: <tool_call>{", 500, type="server_error"),
        error(500, "The model produced output that does not match the expected peg-native format"),
        reply(" " * 2_000_000 + HOLD),
    ],
)
async def test_an_unfinished_reply_is_a_bad_answer(server, play, unfinished):
    server.script = [unfinished]
    _, [(status, _, report)] = await play(model={"retries": 0})
    assert (status, report["blame"], len(server.requests)) == ("default", "model", 1)


async def lake(server, ticks):
    """What each request said of its schema: None for nothing, or whether it was strict."""
    async with trialyard.Orchestrator(record=False) as yard:
        actors, args = {"agent": "llm:tiny"}, {"is_slippery": False}
        await (
            await yard.start("gymnasium:FrozenLake-v1", actors=actors, args=args, max_ticks=ticks)
        )
    formats = [each.body.get("response_format") for each in server.requests]
    return [each and each["json_schema"].get("strict", False) for each in formats]


LEFT = '{"action": 0}'
BAD_SCHEMA = error(400, "Invalid schema: an enum is too long", param="response_format")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([LEFT], [True, True]),
        ([BAD_SCHEMA, LEFT], [True, False, False]),
        ([BAD_SCHEMA, BAD_SCHEMA, LEFT], [True, False, None, None]),
        ([error(400, "Bad request"), LEFT], [True, False, True]),
        ([LEFT, error(400, "Bad request")], [True, True]),
        ([error(400, "Unsupported value", param="temperature")], [True]),
    ],
)
async def test_only_a_refused_schema_is_loosened_and_then_dropped(server, script, expected):
    server.script = list(script)
    assert await lake(server, 2) == expected


async def test_a_refused_schema_costs_no_other_its_place(server, project):
    server.script = [BAD_SCHEMA, HOLD, LEFT]
    async with trialyard.Orchestrator(project(), record=False) as yard:
        await (await yard.start())
        await (await yard.start("gymnasium:FrozenLake-v1", actors={"agent": "model"}, max_ticks=1))
    first, second, third = (each.body.get("response_format") for each in server.requests)
    assert "strict" not in first["json_schema"], "it has optional fields"
    assert second is None and third["json_schema"]["strict"]


async def test_a_dropped_schema_is_warned_of_once(server, play):
    server.script = [BAD_SCHEMA, HOLD]
    result, _ = await play(max_ticks=5)
    assert ["refused the action's schema" in each for each in result.warnings] == [True]


@pytest.mark.parametrize("status", [400, 422])
@pytest.mark.parametrize(
    "quoted",
    [
        "You have not enough credits to buy",
        "Insufficient funds: your credit balance is too low",
        "Your input is too long, and you hold too many tokens",
        "The input length must be 5",
        "You flagged a mine by the guardrail",
    ],
)
async def test_a_games_words_in_an_error_decide_nothing(server, play, status, quoted):
    server.script = [HOLD, error(status, f"Invalid message: {quoted!r}", param="messages"), HOLD]
    _, turns = await play(max_ticks=5)
    assert [status for status, *_ in turns] == ["active", "default", "active"]


@pytest.mark.parametrize(("asked", "outcome"), [(4096, "failed"), (4000, "truncated")])
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "'max_tokens' is too large. This model's maximum context length is 4096 tokens"),
        error(400, "Requested token count exceeds the model's maximum context length of 4096"),
        error(413, "Request too large on tokens per minute (TPM): Limit 4096, Requested 4200"),
    ],
)
async def test_max_tokens_that_leaves_no_room_fails(server, play, refusal, asked, outcome):
    server.script = [refusal]
    result, _ = await play(model={"max_tokens": asked})
    assert result.outcome == outcome
    assert not result.error or '"max_tokens" leaves no room' in result.error.message


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        error(500, "tools param requires --jinja flag"),
    ],
)
async def test_a_server_that_takes_no_tools_fails_the_trial(server, play, refusal):
    server.script = [refusal]
    result, _ = await play(model={"answer": "tools"})
    assert "with tool calls on" in result.error.message and len(server.requests) == 1


@pytest.mark.parametrize("echo", [lambda text: (400, text), lambda text: text])
async def test_a_secret_in_the_body_is_masked_when_echoed(server, play, echo):
    server.script = [HOLD, lambda got: echo(f"Bad: {got.body['auth']['api_key']}")]
    body = {"auth": {"api_key": "sk-of-the-body"}}
    result, turns = await play(model={"extra_body": body}, max_ticks=3)
    assert "Bad: ***" in str(turns[1][2]["failed"])
    assert "sk-of-the-body" not in repr((result.warnings, turns))
