"""Runs that stop at their cost, or at a spent balance."""

import asyncio
import json
import re
import shlex
import threading

import pytest

import trialyard
from chat_bodies import HOLD, error, reply
from processes import served
from processes import trialyard as command
from tests.hosted.llm.missed_ticks import hang

PRICE = {"prompt": 10_000, "completion": 0}  # 0.1 for each call
SPENT = error(402, "No credit is left")


def test_no_trial_starts_at_the_limit_and_a_resume_counts_what_was_spent(project, store, caplog):
    run = {"project": project(price=PRICE), "store": store, "trials": 12, "parallel": 1}
    assert len(trialyard.run(**run, max_cost=0.25)) == 3
    assert "its cost limit of 0.25" in caplog.text
    assert len(trialyard.run(**run, max_cost=0.25, resume=True)) == 3
    assert len(trialyard.run(**run, max_cost=1, resume=True)) == 10
    assert len(trialyard.run(**run, resume=True)) == 12


@pytest.mark.parametrize(("limit", "played"), [(0.55, 6), (1.15, 12), (1.2, 12)])
def test_trials_under_way_count_towards_the_limit(project, limit, played):
    run = {"project": project(price=PRICE), "record": False, "trials": 12, "parallel": 4}
    assert len(trialyard.run(**run, max_cost=limit)) == played


def test_a_tournament_has_a_limit_too(project, server):
    run = {"project": project(price=PRICE), "record": False, "parallel": 1}
    trialyard.tournament(**run, entrants=["model", "random"], max_cost=0.2)
    assert len(server.requests) == 2


def test_a_limit_needs_a_price(project):
    run = {"project": project(), "record": False, "trials": 3, "parallel": 1, "max_cost": 0.1}
    with pytest.raises(trialyard.UsageError, match="no seat has a price"):
        trialyard.run(**run)


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf"), "5", True])
def test_a_limit_is_a_positive_number(project, limit):
    with pytest.raises(trialyard.UsageError, match="above 0"):
        trialyard.run(project=project(price=PRICE), record=False, max_cost=limit)


def resumed(done, *flags, cwd):
    words = shlex.split(re.search("Play the rest with: trialyard (.*)", done.stdout)[1])
    again = command(*words, *flags, "--json", cwd=cwd)
    assert again.returncode == 0, again.stderr
    return json.loads(again.stdout)


@pytest.mark.process
@pytest.mark.parametrize("flags", [[], ["--samples=1"], ["--workers=1"]])
def test_the_command_shows_the_cost_and_how_to_go_on(project, bazaar, store, flags):
    run = "run", "--project", project(price=PRICE), "--store", store, "--trials=4", "--parallel=1"
    done = command(*run, *flags, "--max-cost=0.2", cwd=bazaar)
    assert done.returncode == 0 and "its cost limit of 0.2," in done.stderr
    assert "--parallel 1" in done.stdout
    assert "26 tokens (20 prompt, 6 completion), at a cost of 0.2." in done.stdout
    whole = resumed(done, cwd=bazaar)
    assert (whole["tokens"], whole["cost"]) == ({"prompt": 40, "completion": 12}, 0.4)
    assert [each["cost"] for each in whole["trials"]] == [0.1] * 4


@pytest.mark.process
@pytest.mark.parametrize(
    ("refusal", "flags", "said"),
    [
        (SPENT, ["run", "--trials=4", "--retries=3"], "balance is spent"),
        (SPENT, ["run", "--trials=4", "--workers=1"], "balance is spent"),
        (SPENT, ["run", "--trials=4", "--set=actors.ana.optional=true"], "balance is spent"),
        (SPENT, ["tournament", "--entrant=model", "--entrant=random", "--games=4"], "is spent"),
        (error(401, "No"), ["run", "--trials=4"], "key was refused"),
    ],
)
def test_a_lockout_ends_the_run_and_a_resume_plays_its_trial_again(
    server, bazaar, store, refusal, flags, said
):
    server.script = [HOLD, refusal, HOLD]
    done = command(*flags, "--parallel=1", "--store", store, cwd=bazaar)
    assert (done.returncode, len(server.requests)) == (1, 2) and said in done.stderr
    resumed(done, cwd=bazaar)
    assert len(server.requests) == 5


@pytest.mark.process
def test_a_spent_balance_behind_serve_ends_the_run(server, bazaar):
    server.script = ["junk", SPENT]
    with served("serve", "llm:tiny", "--port", 0, cwd=bazaar) as service:
        seat = f"--actor=ana=llm:tiny@{service.url}"
        done = command("run", seat, "--trials=4", "--parallel=1", "--no-record", cwd=bazaar)
    assert (done.returncode, len(server.requests)) == (1, 2) and "balance is spent" in done.stderr
    assert "13 tokens" in done.stdout


def test_a_turn_that_fails_its_trial_counts_towards_the_limit(project, server):
    server.script = ["junk"]
    path = project(price=PRICE, on_failure="fail", retries=1)
    results = trialyard.run(project=path, record=False, trials=5, parallel=1, max_cost=0.4)
    assert [each.outcome for each in results] == ["failed"] * 2


async def test_a_turn_that_the_trial_outran_is_counted(project, server):
    asked_again = threading.Event()
    server.script = ["junk", lambda request: asked_again.set() or hang(request)]
    async with trialyard.Orchestrator(project(), record=False) as yard:
        trial = await yard.start()
        assert await asyncio.to_thread(asked_again.wait, 30)
        await trial.set_pace(0.01)
        assert (await trial).outcome == "truncated"
        assert (await trial.diagnostics())["ana"]["tokens"] == {"prompt": 10, "completion": 3}


@pytest.mark.parametrize("price", [{"price": PRICE}, {}])
async def test_a_priced_server_that_counts_nothing_is_warned_of(server, play, price):
    server.script = [reply(usage=None)]
    result, _ = await play(model=price, max_ticks=3)
    assert ["how many tokens" in each for each in result.warnings] == [True] * len(price)


@pytest.mark.process
def test_no_debugger_is_offered_where_no_code_raised(project, server, bazaar, store):
    server.script = ["junk", "rubbish"]
    run = "run", "--project", project(on_failure="fail"), "--store", store, "--trials=2"
    done = command(*run, cwd=bazaar)
    assert "2 failures like this" in done.stderr and 'It answered: "rubbish"' in done.stderr
    assert "To repeat the first failure" in done.stderr and "--pdb" not in done.stderr
