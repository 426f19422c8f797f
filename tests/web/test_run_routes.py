"""The routes behind the lists agree with the store, the report and the ranking."""

from itertools import combinations
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import trialyard
from trialyard import records
from trialyard.web import create_app

QUIZ = Path(__file__).parent / "page" / "quiz"
PUPIL = "actors.pupil.implementation"


@pytest.fixture
def api(make_app):
    return TestClient(make_app("quiz", project=QUIZ))


@pytest.fixture
def run(store):
    """48 trials, of which the two that fail have been played twice."""
    place = {"project": QUIZ, "store": store}
    vary = {PUPIL: ["careful", "hasty"]}
    run = trialyard.run("quiz", trials=12, samples=2, vary=vary, seed=0, **place)[0].run
    trialyard.run(resume=run, retry_failed=True, **place)
    return run


def get(api, path, **query):
    query = {name: value for name, value in query.items() if value is not None}
    response = api.get(f"/api/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def counts_and_links(table):
    for row in table["rows"]:
        for heading, cell in zip(table["headings"], row, strict=True):
            if heading in (">Trials", ">Failed", ">Unscored") and cell["trials"]:
                yield heading, int(cell["text"]), cell["trials"]


def test_each_count_of_a_report_is_that_of_its_list(api, run, store):
    with records.open(store) as opened:
        for trial in opened.trials(run=run, task="3"):
            opened.add_note(trial, "style", 2)
    found = set()
    for score in (None, "style"):
        table = get(api, f"runs/{run}/report", score=score)["tables"][0]
        for heading, count, query in counts_and_links(table):
            assert get(api, "trial-list", **query)["total"] == count
            found.add((heading, count))
    assert found == {(">Trials", 24), (">Failed", 2), (">Unscored", 22), (">Unscored", 20)}
    shown = get(api, f"runs/{run}")
    assert (shown["played"], shown["superseded"], shown["scores"]) == (48, 2, ["style"])
    assert [each["count"] for each in shown["failures"]] == [2]
    failed = get(api, "trial-list", run=run, outcome="failed")["trials"]
    assert [each["exclusion"] for each in failed] == [None, None, "superseded", "superseded"]


def test_higher_and_lower_lead_to_the_trials_of_their_tasks(api, run):
    (row,) = get(api, f"runs/{run}/report")["comparisons"]["rows"]
    higher, lower = row[-2:]
    assert (higher, lower["text"]) == ({"text": "0", "trials": None}, "11")
    trials = get(api, "trial-list", **lower["trials"])["trials"]
    assert [int(each["task"]) for each in trials] == sorted([*{*range(12)} - {5}] * 2)
    assert get(api, "trial-list", **lower["trials"] | {"only": "higher"})["total"] == 0


def test_tasks_and_the_chart_are_in_the_order_of_play(api, run):
    report = get(api, f"runs/{run}/report")
    rows = [[cell["text"] for cell in row] for row in report["tasks"]["rows"]]
    assert [row[0] for row in rows] == list(map(str, range(12)))
    means = [None if row[2] == "-" else float(row[2]) for row in rows]
    assert means == [2, 2, 2, 2, 2, None, 2, 1, 2, 2, 2, 2]
    series = dict(report["over_time"]["series"])
    assert series == {"careful": [3] * 24, "hasty": [each for each in means for _ in range(2)]}
    best_first = get(api, f"runs/{run}/report", sort="-1")["tasks"]["rows"]
    assert [row[0]["text"] for row in best_first[-2:]] == ["7", "5"]


def test_a_report_follows_its_run(api, run, store):
    assert get(api, f"runs/{run}/report")["tasks"]["total"] == 12
    trialyard.run(resume=run, trials=13, project=QUIZ, store=store)
    assert get(api, f"runs/{run}/report")["tasks"]["total"] == 13
    with records.open(store) as opened:
        opened.prune(task="0")
    assert get(api, f"runs/{run}/report")["tasks"]["total"] == 12
    assert [get(api, f"runs/{run}")[key] for key in ("played", "planned")] == [48, 52]


def test_every_column_sorts(api, run, store):
    keys = {"id": lambda it: it["id"], "task": lambda it: int(it["task"])}
    keys |= {"sample": lambda it: it["sample"], "variant": lambda it: it["variant"][PUPIL]}
    keys |= {"return": lambda it: it["returns"]["pupil"]}
    for name, key in keys.items():
        trials = get(api, "trial-list", sort=f"-{name}")["trials"]
        assert trials == sorted(trials, key=key, reverse=True)
        with records.open(store) as opened:
            table = opened.table(sort=f"-{name}")
        assert table["trial"].to_pylist() == [each["id"] for each in trials]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("sort=key;DROP TABLE trials", "cannot be sorted by"),
        ("tsak=1", 'Did you mean "task"'),
        ("min-return=much", "A return is a number"),
        ("variant=hasty", "is not KEY=VALUE"),
        ("page=0", "numbered from 1"),
        ("only=played", "Name the run"),
        ("sort=score", "name it"),
        ("seed=1&seed=2", "twice"),
    ],
)
def test_a_bad_query_is_refused(api, store, query, said):
    trialyard.run("quiz", project=QUIZ, store=store)
    response = api.get(f"/api/trial-list?{query}")
    assert response.status_code == 422
    assert said in response.json()["detail"]


def test_a_server_with_no_store_filters_and_sorts_too():
    with TestClient(create_app("quiz", project=QUIZ, record=False)) as api:
        for scenario, seed in [("quiz", 2), ("duel", 3), ("quiz", 1)]:
            trial = api.post("/api/trials", json={"scenario": scenario, "seed": seed}).json()["id"]
            api.get(f"/api/trials/{trial}/ticks?from=99&wait=60")

        def seeds(**query):
            return [each["seed"] for each in get(api, "trial-list", **query)["trials"]]

        assert seeds(sort="seed") == [1, 2, 3]
        assert seeds(actor="pupil") == [1, 2]
        assert seeds(implementation="steady", max_return=2) == [3]
        assert get(api, "runs")["runs"] == []


def test_runs_of_every_kind_are_listed(api, run, store):
    place = {"project": QUIZ, "store": store}
    trialyard.run("quiz", trials=3, seed=0, **place)
    trialyard.benchmark("school", trials=2, seed=0, **place)
    trialyard.tournament(scenario="duel", entrants=["careful", "steady"], games=3, seed=0, **place)
    runs = get(api, "runs")["runs"]
    assert [(it["kind"], it["state"], it["played"], it["planned"]) for it in runs] == [
        ("tournament", "done", 6, 6),
        ("benchmark", "done", 4, 4),
        ("run", "done", 3, 3),
        ("evaluation", "done", 48, 48),
    ]
    for each in runs:
        table = get(api, f"runs/{each['id']}/report")["tables"][0]
        for _, count, query in counts_and_links(table):
            assert get(api, "trial-list", **query)["total"] == count


def test_each_count_of_a_ranking_is_that_of_its_list(api, store):
    entrants = ["careful", "steady", "hasty", "absent"]
    played = trialyard.tournament(
        scenario="duel", entrants=entrants, games=6, seed=0, project=QUIZ, store=store
    )
    ranking = get(api, f"runs/{played.run}/ranking")["ranking"]
    assert [bool(each.pop("unrated")) for each in ranking] == [False, False, False, True]
    assert ranking == played.to_json()["ranking"]
    for each in ranking:
        assert get(api, "trial-list", run=played.run, entrant=each["entrant"])["total"] == 36
        for result in ("wins", "draws", "losses", "failures"):
            games = get(api, "trial-list", run=played.run, entrant=each["entrant"], result=result)
            assert games["total"] == each[result]


def test_the_pairs_are_each_met_once_and_spread_over_the_tasks(api, store):
    results = trialyard.run("quiz", trials=2, samples=3, project=QUIZ, store=store)
    path, met, tasks = f"runs/{results[0].run}/pairs", [], []
    while pair := get(api, path)["next"]:
        a, b = pair
        assert "returns" not in get(api, "pair", a=a, b=b)["a"]
        chosen = api.post("/api/pair", json={"a": a, "b": b, "choice": "b"}).json()
        assert (chosen["choice"], chosen["a"]["returns"]) == ("b", {"pupil": 3})
        met.append(sorted(pair))
        tasks.append(chosen["task"])
    assert tasks == ["0", "1"] * 3
    assert sorted(met) == sorted(
        sorted([a.id, b.id]) for a, b in combinations(results, 2) if a.task == b.task
    )


def test_variants_that_python_or_sqlite_confuse_each_lead_to_their_own_trials(api, store):
    path, values = "environment.config.level", [1, True, None, "1", "null", 0, False, [1], "[1]"]
    run = trialyard.run("quiz", vary={path: values}, project=QUIZ, store=store)[0].run
    rows = get(api, f"runs/{run}/report")["tables"][0]["rows"]
    for value, row in zip(values, rows, strict=True):
        (trial,) = get(api, "trial-list", **row[0]["trials"])["trials"]
        assert repr(trial["variant"][path]) == repr(value)
    with records.open(store) as opened:
        assert opened.count(variant={path: 1.0}) == opened.count(variant={path: None}) == 1
    (remark,) = get(api, "trial-list", variant=f'{path}="0"')["remarks"]
    assert 'level="0". Its values are: 1, true, null, "1"' in remark


def test_a_task_s_links_leave_out_attempts_that_were_played_again(api, run):
    row = get(api, f"runs/{run}/report")["tasks"]["rows"][5]
    assert [get(api, "trial-list", **cell["trials"])["total"] for cell in row] == [4, 2, 2]


def test_a_mean_score_leads_to_trials_in_the_order_of_their_scores(api, run, store):
    with records.open(store) as opened:
        for task, rating in {"1": 3, "2": 5, "3": 1}.items():
            trial = next(opened.trials(task=task, variant={PUPIL: "careful"}))
            opened.add_note(trial, "rating", rating)
    query = get(api, f"runs/{run}/report", score="rating")["tables"][0]["rows"][0][2]["trials"]
    for sort, ratings in {query["sort"]: [1, 3, 5, None], "-score": [5, 3, 1, None]}.items():
        listed = get(api, "trial-list", **query | {"sort": sort})
        assert [each["scores"].get("pupil") for each in listed["trials"][:4]] == ratings
        assert listed["total"] == 24


def test_failures_are_grouped_by_entrant_and_exception(api, store):
    @trialyard.policy
    def moody(number):
        raise (OSError if number else TypeError)(f"Task {number}: no")

    entrants = {"absent": "absent", "moody": trialyard.Entrant("moody", moody)}
    for rival, errors in {"absent": ["RuntimeError"], "moody": ["OSError", "TypeError"]}.items():
        pair = ["careful", entrants[rival]]
        played = trialyard.tournament(
            "duel", entrants=pair, games=3, seed=0, project=QUIZ, store=store
        )
        groups = get(api, f"runs/{played.run}")["failures"]
        assert sum(each["count"] for each in groups) == 6
        for group, error in zip(groups, errors, strict=True):
            assert (group["entrant"], group["participants"]) == (rival, ["ana", "bo"])
            listed = get(api, "trial-list", run=played.run, like=group["example"]["id"])["trials"]
            assert [error in it["error"]["message"] for it in listed] == [True] * group["count"]


def test_a_list_of_wins_says_when_a_game_counts_more_than_once(api, store):
    options = {"entrants": ["careful", "steady", "hasty"], "games": 1, "project": QUIZ}
    played = trialyard.tournament("trio", seats=["ana", "bo", "cy"], seed=0, store=store, **options)
    wins = get(api, "trial-list", run=played.run, entrant="careful", result="wins")
    assert (played.ranking[0].wins, wins["total"]) == (12, 6)
    assert wins["remarks"][0].startswith("The 12 wins of careful come from 6 games.")
    against = {"entrant": "careful", "result": "wins", "rival": "steady"}
    assert get(api, "trial-list", run=played.run, **against)["remarks"] == []
