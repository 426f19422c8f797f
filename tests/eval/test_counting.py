"""Which trials count: the same ones in reports, scoring, exports, resuming and rankings."""

import json

import pytest
from fastapi.testclient import TestClient

import trialyard
from processes import trialyard as command
from sql import rows
from trialyard import records
from trialyard.web import create_app

TASKS = [{"id": each, "question": each} for each in ("fine", "crash", "down")]
WHO = "actors.ana.implementation"
PAIR = {"seats": ["ana", "bo"], "games": 2, "seed": 1}


@pytest.fixture
def place(quiz, tmp_path):
    return {"project": quiz, "store": tmp_path / "trials.db"}


@pytest.fixture
def cli(place, other_processes):
    return lambda *words: command(*words, "--store", place["store"], cwd=place["project"])


@pytest.fixture
def play(place):
    """Plays the three tasks with a model that is ill on some, and reports as release 1 did."""
    unwell = set()

    @trialyard.policy
    def model(question):
        if question not in unwell:
            return 1
        if question == "crash":
            raise ValueError("not today")
        return None, {"llm": {"fallback": True, "failed": [{"answer": None}]}}

    def run(*ill, **options):
        unwell.clear()
        unwell.update(ill)
        return trialyard.run(tasks=TASKS, actors={"ana": model}, parallel=1, **place, **options)

    return run


def mark(trial):
    return {"ana": 7}


def exported(place, **choice):
    out = place["store"].with_name("rows.jsonl")
    records.export(out, store=place["store"], **choice)
    return [(row["task"], row["reward"]) for row in map(json.loads, out.read_text().splitlines())]


def drop_totals(place):
    rows(place["store"], "DELETE FROM totals")


@pytest.mark.parametrize("is_old", [False, True])
def test_only_trials_that_count_are_scored_and_exported_with_scores(play, place, is_old):
    *_, down = play("crash", "down")
    if is_old:
        drop_totals(place)
    result = trialyard.score(scorer=mark, store=place["store"])
    assert (result.scored, result.incomplete, result.server_faults) == (1, 1, 1)
    with records.open(place["store"]) as opened:
        opened.add_note(down, "mark", 9)
    with pytest.warns(UserWarning, match="Left out 1 trial") as caught:
        assert exported(place, score="mark") == [("fine", 7)]
    assert "server's fault" in str(caught[-1].message)

    play(resume=True, retry_failed=True)
    result = trialyard.score(scorer=mark, store=place["store"])
    assert (result.scored, result.skipped, result.incomplete, result.server_faults) == (2, 1, 0, 0)
    with pytest.warns(UserWarning, match="2 trials that a later attempt replaced"):
        assert exported(place, score="mark") == [("fine", 7), ("crash", 7), ("down", 7)]


@pytest.mark.filterwarnings("error:Left out")
def test_an_attempt_that_was_played_again_is_marked_and_not_exported(play, place, cli):
    play("crash", "down")
    assert exported(place) == [("fine", 1), ("down", 0)]
    assert cli("trials", "list").stdout.count("(unscored)") == 1
    play(resume=True, retry_failed=True)
    with pytest.warns(UserWarning, match="2 trials that a later attempt replaced"):
        assert exported(place, offset=1, limit=2) == [("crash", 1), ("down", 1)]
    assert exported(place, outcome="failed") == []  # it has no action, but is not left out
    assert cli("trials", "list").stdout.count("(played again)") == 2
    listed = json.loads(cli("trials", "list", "--json").stdout)["trials"]
    assert [each["task"] for each in listed if each.get("superseded")] == ["down", "crash"]


def test_a_list_may_play_one_seed_twice(place):
    trialyard.run(trials=[{"seed": 1}, {"seed": 1}], **place)
    assert len(exported(place)) == trialyard.score(scorer=mark, store=place["store"]).scored == 2


def test_the_latest_run_is_the_same_for_scoring_and_reporting(play, place):
    first, *_ = play()
    (fork,) = trialyard.run(parent=first.id, at=0, actors={"ana": "sure"}, **place)
    assert trialyard.score(scorer=mark, store=place["store"]).run == first.run
    assert trialyard.report(store=place["store"], score="mark").runs == [first.run]
    assert trialyard.score(fork.run[:8], mark, store=place["store"]).scored == 1


def test_a_servers_fault_is_no_loss_in_a_tournament(place):
    league = trialyard.tournament("pair", entrants=["sure", "down"], **PAIR, **place)
    assert {(it.wins, it.draws, it.losses, it.unscored) for it in league.ranking} == {(0, 2, 0, 2)}
    assert "Unscored games by entrant: sure 2, down 2." in " ".join(league.warnings)
    resumed = trialyard.tournament(resume=league.run, **place)
    assert resumed.ranking == league.ranking


def test_the_page_finds_the_unscored_games_and_the_fallbacks(place):
    league = trialyard.tournament("pair", entrants=["sure", "down"], **PAIR, **place).run
    tasks = [{"question": each} for each in ("hard", "easy", "easy")]
    run = trialyard.run(tasks=tasks, actors={"ana": "garbled"}, **place)[0].run
    with TestClient(create_app(**place)) as api:
        ranking = api.get(f"/api/runs/{league}/ranking").json()["ranking"]
        assert [each["unscored"] for each in ranking] == [2, 2]
        assert (
            api.get(f"/api/trial-list?run={league}&entrant=sure&result=unscored").json()["total"]
            == 2
        )
        assert api.get(f"/api/trial-list?run={run}&actor=ana&only=fallbacks").json()["total"] == 1


def test_a_servers_fault_is_in_no_mean_of_a_benchmark_or_a_plain_run(cli):
    flags = ["--actor", "ana=down", "--trials", "4", "--seed", "0"]
    done = cli("run", "--tag", "both", *flags, "--json")
    ana, _ = json.loads(done.stdout)["scores"]
    assert (ana["mean"], ana["trials"], ana["unscored"]) == (1, 2, 2)
    assert "Unscored, and in no mean or rating: 2 trials" in done.stderr
    shown = cli("run", *flags).stdout
    assert ["ana", "1.000", "0.000", "1.000", "1.000"] in map(str.split, shown.splitlines())
    assert "Returns leave out 2 unscored trials." in shown


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("hard", "is_earned"), [(10, False), (1, True)])
def test_a_lead_is_beyond_chance_only_without_its_fallbacks(place, order, hard, is_earned, recwarn):
    """A scorer gives 1 to all that "garbled" does, and it falls back on the hard tasks."""
    tasks = [{"question": "hard" if number < hard else "easy"} for number in range(12)]
    trialyard.run(tasks=tasks, vary={WHO: ["never", "garbled"][::order]}, **place)

    def lucky(trial):
        return {"ana": trial.implementations["ana"] == "garbled"}

    trialyard.score(scorer=lucky, store=place["store"])
    report = trialyard.report(store=place["store"], score="lucky")
    (comparison,) = report.comparisons
    assert (comparison.difference, comparison.beyond_chance) == (order, is_earned)
    assert comparison.rests_on_fallbacks == bool(report.warnings) == (not is_earned)
    assert ("The lead rests on what fallback actions earned" in str(report)) != is_earned
    assert ("That is beyond chance" in str(report)) == is_earned


def test_a_verdict_tells_of_the_tasks_that_it_leaves_out(place):
    trialyard.run(trials=8, seed=0, vary={WHO: ["sure", "down"]}, **place)
    report = trialyard.report(store=place["store"])
    assert (report.comparisons[0].tasks, report.comparisons[0].unpaired) == (2, 6)
    assert "the same as sure on 2 tasks. This leaves out 6 of 8 tasks" in str(report)


def test_a_model_whose_server_counts_no_tokens_does_not_look_free(place):
    trialyard.run(trials=2, actors={"ana": "unmetered"}, **place)
    with pytest.warns(UserWarning, match="sent no token counts in 2 trials"):
        assert trialyard.report(store=place["store"]).groups[0].cost is None
    with records.open(place["store"]) as opened:
        assert opened.table()["cost"].to_pylist() == [None, None]
