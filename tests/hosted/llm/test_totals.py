"""A model's tokens, cost and fallbacks, as a report counts them."""

import pytest

import trialyard
from processes import served
from sql import rows
from tests.hosted.llm.missed_ticks import hang
from trialyard._store.results import totals_of

HOLD = '{"move": "HOLD"}'
BUSY = (503, "Loading", {"Retry-After": "0"})
TOO_LONG = (400, "This exceeds the context length")
PRICE = {"prompt": 2_000, "completion": 10_000}


def totals(result, kind):
    return {each.name: each.value for each in totals_of(result) if each.kind == kind}


def group(store):
    return trialyard.report(store=store).to_json()["groups"][0]


@pytest.mark.parametrize(
    ("script", "blame"),
    [
        (["no"], "model"),
        ([BUSY, "no"], "model"),
        (["no", TOO_LONG], "model"),
        ([BUSY], "server"),
        (["no", BUSY], "server"),
        ([TOO_LONG], "server"),
    ],
)
async def test_the_last_try_decides_whose_fault_a_fallback_is(server, play, script, blame):
    server.script = script.copy()
    result, [(_, _, report)] = await play()
    assert (report["blame"], totals(result, "fallbacks")) == (blame, {blame: 1})


@pytest.mark.parametrize(
    ("model", "settings", "fallbacks"),
    [
        ({"timeout": 0.05}, {}, {"server": 1}),
        ({}, {"actors.ana.optional": True, "actors.ana.response_timeout": 0.05}, {"server": 1}),
        ({}, {"tick_interval": 0.05}, {}),
    ],
)
async def test_a_silent_server_is_at_fault_unless_the_trial_is_paced(
    server, play, model, settings, fallbacks
):
    server.script = [hang]
    result, _ = await play(model=model, settings=settings)
    assert (result.outcome, totals(result, "fallbacks")) == ("truncated", fallbacks)


async def test_tokens_and_cost_add_up_over_tries_and_turns(server, play):
    server.script = ["no", HOLD]
    result, _ = await play(model={"price": PRICE}, max_ticks=3)
    assert totals(result, "tokens") == {"prompt": 30, "completion": 9}
    assert totals(result, "cost") == {"": pytest.approx(0.15)}
    result, _ = await play()
    assert totals(result, "cost") == {}


@pytest.mark.process
def test_a_served_model_has_totals_too(server, project, bazaar, store):
    server.script = [BUSY] * 6 + [HOLD]
    path = project(price=PRICE)
    with served("serve", "model", "--project", path, "--port", 0, cwd=bazaar) as service:
        actors = {"ana": f"model@{service.url}"}
        trialyard.run(project=path, store=store, actors=actors, trials=2, parallel=1)
    found = group(store)
    assert (found["unscored"], found["cost"]) == (1, pytest.approx(0.05))


@pytest.mark.parametrize(
    ("price", "complaint"),
    [
        (3, "must be {prompt: P, completion: C}"),
        ({"prompt": 1}, 'has no "completion"'),
        ({"prompt": -1, "completion": 1}, "from 0 up"),
        ({"prompt": 1, "completion": 1, "cached": 1}, 'unknown key "cached"'),
    ],
)
async def test_a_bad_price_is_refused(play, price, complaint):
    with pytest.raises(trialyard.ProjectError, match=complaint):
        await play(model={"price": price})


@pytest.mark.parametrize(
    "report",
    [
        "text",
        {"tokens": 5, "cost": "free", "fallback": "yes", "failed": 1},
        {"tokens": {"prompt": -1, "completion": 1.5}, "cost": float("nan"), "blame": [1]},
        {"tokens": {"prompt": True}, "cost": -1},
    ],
)
async def test_an_odd_report_of_ones_own_counts_for_nothing(play, report):
    odd = trialyard.policy(lambda observation: (None, {"llm": report}))
    result, _ = await play(actors={"ana": odd})
    assert (result.outcome, totals_of(result)) == ("truncated", ())


async def test_a_fork_takes_over_fallbacks_but_not_tokens(server, project, store):
    server.script = ["no"] * 3 + [HOLD]
    async with trialyard.Orchestrator(project(), store=store) as yard:
        parent = await (await yard.start(max_ticks=3))
        fork = await (await yard.start(parent=parent.id, at=2))
    assert totals(fork, "fallbacks") == {"model": 1}
    assert totals(fork, "tokens") == {"prompt": 10, "completion": 3}


def test_a_report_finds_the_fallbacks_of_a_record_without_totals(project, store):
    """As release 1 wrote them: with no blame, and no answer where the server failed."""
    answers = iter([None, "no", None])

    @trialyard.policy
    def earlier(observation):
        return None, {"llm": {"fallback": True, "failed": [{"answer": next(answers)}]}}

    trialyard.run(project=project(), store=store, actors={"ana": earlier}, trials=3)
    rows(store, "DELETE FROM totals")
    found = group(store)
    assert (found["unscored"], found["fallbacks"]) == (2, 1)
