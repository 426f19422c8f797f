"""Reports of recorded runs: in Python, in the terminal, as a page and as a table."""

import json
import shlex
import sqlite3
import tracemalloc
from collections import defaultdict
from contextlib import closing
from html.parser import HTMLParser
from statistics import fmean

import pytest

import trialyard
from processes import trialyard as command
from trialyard import UsageError, records

WHO = "actors.ana.implementation"
TASKS = [{"id": f"q{number}"} for number in range(12)]


@pytest.fixture
def play(quiz, store):
    """Plays a run, and returns its id."""

    def run(scenario=None, **options):
        results = trialyard.run(scenario, project=quiz, store=store, **{"seed": 1} | options)
        with records.open(store) as opened:
            return opened.trial(results[0].id).run

    return run


@pytest.fixture
def cli(quiz, store, other_processes):
    return lambda *arguments: command(*arguments, "--store", store, cwd=quiz)


def task_means(store, **filters):
    by_task = defaultdict(list)
    with records.open(store) as opened:
        for trial in opened.trials(outcome="finished", **filters):
            by_task[trial.task].append(trial.returns["ana"])
    return {task: fmean(returns) for task, returns in by_task.items()}


def test_each_variant_is_a_group_and_is_compared_with_the_first(play, store):
    play(tasks=TASKS, samples=3, vary={WHO: ["weak", "sure", "never"]})
    document = trialyard.report(store=store).to_json()
    weak, sure, never = document["groups"]
    assert weak["mean"] == pytest.approx(fmean(task_means(store, implementation="weak").values()))
    assert weak["pass_at"]["1"] == pytest.approx(weak["mean"])
    assert sure == {
        "variant": {WHO: "sure"},
        "actor": "ana",
        "tasks": 12,
        "trials": 36,
        "failed": 0,
        "unscored": 0,
        "fallbacks": 0,
        "mean": 1,
        "stderr": 0,
        "interval": [1, 1],
        "pass_at": {"1": 1, "2": 1, "3": 1},
        "parts": {"answer": 1},
        "tokens": 0,
        "prompt_tokens": 0,
        "completion_tokens": 0,
        "cost": None,
    }
    for comparison, group in zip(document["comparisons"], (sure, never), strict=True):
        assert (comparison["variant"], comparison["baseline"]) == (group["variant"], {WHO: "weak"})
        assert (comparison["actor"], comparison["tasks"]) == ("ana", 12)
        assert comparison["difference"] == pytest.approx(group["mean"] - weak["mean"])
    assert json.loads(json.dumps(document, allow_nan=False)) == document


def test_a_variant_is_compared_and_shown_without_its_login(play, store):
    play(trials=2, vary={"environment.config.url": ["db://me:secret@one", "db://me:secret@two"]})
    report = trialyard.report(store=store)
    assert (len(report.comparisons), report.unplayed) == (1, 0)
    assert "secret" not in str(report)


def test_a_plain_run_has_a_task_for_each_seed_and_the_latest_is_the_default(play, store):
    earlier, latest = play(trials=5), play(trials=1, actors={"ana": "sure"})
    report = trialyard.report(store=store)
    (group,) = report.groups
    assert (report.runs, group.variant, group.mean, group.interval) == ([latest], {}, 1, None)
    assert trialyard.report(earlier[:6].upper(), store=store).groups[0].tasks == 5


def test_a_failed_trial_is_no_score_and_leaves_its_task_unpaired(play, store):
    tasks = [{"ease": 1}, {"ease": 3}, {"ease": 100, "fails_at": 0}]
    play(tasks=tasks, samples=2, vary={WHO: ["never", "sure"]})
    report = trialyard.report(store=store)
    assert [(it.tasks, it.trials, it.failed, it.mean) for it in report.groups] == [
        (2, 6, 2, 2),
        (3, 6, 0, pytest.approx(107 / 3)),
    ]
    assert (report.comparisons[0].tasks, report.comparisons[0].difference) == (2, 1)


def test_a_variant_that_always_fails_has_no_figures(play, store, tmp_path):
    play(tasks=[{"fails_at": 0}] * 2, samples=2, vary={WHO: ["never", "sure"]})
    report = trialyard.report(store=store, html=tmp_path / "report.html")
    assert (report.groups[0].mean, report.groups[0].pass_at) == (None, {"1": None, "2": None})
    assert (report.comparisons[0].tasks, report.comparisons[0].difference) == (0, None)
    assert "sure and never have no scored task in common" in str(report)


def test_only_the_latest_attempt_counts(quiz, store):
    broken = True

    @trialyard.policy
    def flaky(question):
        if broken and question == "hard":
            raise ValueError("not today")
        return 1

    options = {"tasks": [{}, {"question": "hard"}], "actors": {"ana": flaky}, "samples": 2}
    trialyard.run(project=quiz, store=store, **options)
    assert trialyard.report(store=store).groups[0].failed == 2
    broken = False
    trialyard.run(project=quiz, store=store, resume=True, retry_failed=True, **options)
    (group,) = trialyard.report(store=store).groups
    assert (group.tasks, group.trials, group.failed) == (2, 4, 0)
    with records.open(store) as opened:
        table = opened.table().to_pandas()
    assert (len(table), table["latest"].sum(), table["score"].count()) == (6, 4, 4)


def test_trials_that_are_still_to_play_are_not_counted(play, store):
    play(trials=5)
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE trials SET outcome = 'stopped' WHERE seed = 1")
        connection.execute("UPDATE trials SET outcome = NULL WHERE seed = 2")
    with records.open(store) as opened:
        opened.prune(seed=3)
    report = trialyard.report(store=store)
    assert (report.groups[0].trials, report.unplayed) == (2, 3)
    assert "3 trials are still to play." in str(report)


def test_parts_are_weighted_as_the_mean_is_and_count_0_where_missing(play, store):
    play(tasks=[{"style": 1 / 3}, {}], samples=2, actors={"ana": "sure"})
    (group,) = trialyard.report(store=store).groups
    assert group.parts == {"answer": 1, "style": 1 / 6}


def test_a_return_that_overflows_is_unscored(play, store, tmp_path):
    play(tasks=[{"ease": [1e308, 1e308]}, {"ease": 1e308}, {"ease": -1e308}])
    (group,) = trialyard.report(store=store, html=tmp_path / "report.html").groups
    assert (group.tasks, group.unscored, group.mean, group.interval) == (2, 1, 0, None)


def test_a_team_is_a_group_with_the_sum_of_its_members(play, store):
    play("pair", tasks=TASKS, vary={WHO: ["never", "sure"]})
    report = trialyard.report(store=store, threshold=2)
    assert [(it.actor, it.mean, it.pass_at["1"], it.parts["answer"]) for it in report.groups] == [
        *[("ana", 0, 0, 0), ("bo", 1, 0, 1), ("red", 1, 0, 1)],
        *[("ana", 1, 0, 1), ("bo", 1, 0, 1), ("red", 2, 1, 2)],
    ]
    differences = {each.actor: each.difference for each in report.comparisons}
    assert differences == {"ana": 1, "bo": 0, "red": 1}


def test_notes_take_the_place_of_returns(play, store):
    play("pair", trials=3)
    with records.open(store) as opened:
        first, second, third = opened.trials(sort="seed")
        opened.add_note(first.id, "judge", 9, actor="ana")
        opened.add_note(first.id, "judge", {"tone": 1, "facts": 3}, actor="ana")
        opened.add_note(first.id, "judge", 5)
        opened.add_note(second.id, "judge", 2, actor="ana")
        opened.add_note(second.id, "judge", 7, actor="bo", tick=0)
        opened.add_note(third.id, "judge", "splendid")
        table = opened.table(score="judge", actor="ana", sort="seed").to_pydict()
    ana, bo, red = trialyard.report(store=store, score="judge").groups
    assert (ana.mean, ana.unscored, ana.parts) == (3, 1, {"facts": 1.5, "tone": 0.5})
    assert (bo.mean, bo.unscored, red.mean, red.unscored) == (5, 2, 9, 2)
    assert (table["score"], table["parts.facts"]) == ([4, 2, None], [3, 0, None])
    with pytest.raises(UsageError, match='Did you mean "judge"'):
        trialyard.report(store=store, score="jugde")


def test_runs_are_compared_on_the_tasks_that_they_share(play, store):
    tasks = [{"id": number, "ease": number} for number in range(6)]
    first = play(tasks=tasks[:4], actors={"ana": "never"})
    second = play(tasks=tasks[:0:-1], samples=2, actors={"ana": "sure"})
    with pytest.warns(UserWarning, match="leaves out 3 tasks"):
        report = trialyard.report([first, second], store=store)
    assert [(it.variant, it.tasks, it.trials, it.mean) for it in report.groups] == [
        ({"run": first}, 3, 3, 2),
        ({"run": second}, 3, 6, 3),
    ]
    (comparison,) = report.comparisons
    assert (comparison.baseline, comparison.difference) == ({"run": first}, 1)
    assert len(report.warnings) == 1


@pytest.mark.parametrize(
    ("one", "other", "warning"),
    [
        ({"trials": 3}, {"trials": 3, "seed": 9}, "3 tasks with different seeds"),
        ({"tasks": [{}, {}]}, {"tasks": [{}, {"ease": 1}]}, 'same id for 1 task, such as "1"'),
        ({"trials": 3}, {"trials": 3, "scenario": "pair"}, "different scenarios"),
    ],
)
def test_runs_whose_tasks_differ_draw_a_warning(play, store, one, other, warning):
    with pytest.warns(UserWarning, match=warning):
        trialyard.report(play(**one), play(**other), store=store)


def test_a_benchmark_is_reported_and_compared_scenario_by_scenario(place):
    runs = [
        trialyard.benchmark("suite", trials=4, seed=0, actors={"ana": name}, **place).run
        for name in ("seeded", "high")
    ]
    alone = trialyard.report(runs[0], store=place["store"])
    assert [(it.variant, it.mean, it.failed) for it in alone.groups if it.actor == "ana"] == [
        ({"scenario": "plain"}, 1.5, 0),
        ({"scenario": "shaky"}, pytest.approx(5 / 3), 1),
    ]
    assert (alone.comparisons, alone.unplayed) == ([], 0)
    both = trialyard.report(*runs, store=place["store"])
    assert [(it.baseline, it.difference) for it in both.comparisons if it.actor == "ana"] == [
        ({"run": runs[0], "scenario": "plain"}, 1.5),
        ({"run": runs[0], "scenario": "shaky"}, pytest.approx(4 / 3)),
    ]


def test_a_tournament_is_reported_pairing_by_pairing(place):
    trialyard.tournament(entrants=["low", "high"], games=2, **place)
    report = trialyard.report(store=place["store"])
    means = {it.variant["pairing"]: it.mean for it in report.groups if it.actor == "ana"}
    assert (means, report.comparisons) == ({"low vs high": -2, "high vs low": 3}, [])


def test_what_cannot_be_reported_is_refused(play, store, quiz):
    listed = play(trials=[{"seed": 1}, {"seed": 1}])
    with pytest.raises(UsageError, match=f"{listed} played forks or a list"):
        trialyard.report(store=store)
    one, other = play(tasks=[{"id": "a"}]), play(tasks=[{"id": "b"}])
    league = trialyard.tournament(
        "pair", entrants=["sure", "weak"], seats=["ana", "bo"], games=1, project=quiz, store=store
    )
    for runs, options, message in [
        ([listed], {}, "forks or a list of trials"),
        (["zz"], {}, f'no run "zz".*{other}, {one}'),
        ([""], {}, "is empty"),
        ([3], {}, "named by its id"),
        ([one, one[:5]], {}, "named twice"),
        ([one, other], {}, "no task in common"),
        ([one, league.run], {}, "is a tournament"),
        ([one], {"threshold": float("nan")}, "finite number"),
        ([one], {"threshold": "1"}, "finite number"),
        ([one], {"score": "judge"}, "`trialyard score` writes"),
        ([one], {"html": store}, "the store itself"),
        ([one], {"html": store.parent}, "not an ordinary file"),
    ]:
        with pytest.raises(UsageError, match=message):
            trialyard.report(*runs, store=store, **options)


def test_memory_does_not_grow_with_the_tasks(play, store):
    peaks = []
    for count in (50, 200, 1_200):  # the first fills caches
        play(trials=count)
        tracemalloc.start()
        assert trialyard.report(store=store).groups[0].tasks == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 8_000


def test_the_terminal_gives_a_verdict_and_a_command_that_works(play, cli, quiz):
    tasks = [{"id": f"-it's {number}\x1b[2J"[: 7 + 4 * (number == 3)]} for number in range(8)]
    play(tasks=tasks, vary={WHO: ["never", "sure"]})
    done = cli("report")
    assert (done.returncode, done.stderr) == (0, "")
    assert "sure scores 1.000 higher than never on 8 tasks. That is beyond chance." in done.stdout
    assert "-it's 3\\x1b[2J" in done.stdout
    words = shlex.split(done.stdout.partition("with: trialyard ")[2].splitlines()[0])
    listed = json.loads(command(*words, "--json", cwd=quiz).stdout)["trials"]
    assert [each["task"] for each in listed] == ["-it's 0"] * 2


def test_a_difference_within_chance_is_called_so(play, store):
    play(tasks=TASKS, vary={"actors.ana.config.skill": [0.5, 0.52]}, samples=4)
    report = trialyard.report(store=store)
    low, high = report.comparisons[0].interval
    assert low < 0 < high
    assert str(report).endswith("higher than skill=0.5 on 12 tasks. That could be chance.")


def test_the_command_prints_the_same_json_and_writes_the_page(play, cli, store, tmp_path):
    play(tasks=[{"fails_at": 0}, {}], vary={WHO: ["never", "sure"]})
    done = cli("report", "--json", "--threshold", 0, "--html", tmp_path / "new" / "report.html")
    assert done.returncode == 0
    assert json.loads(done.stdout) == trialyard.report(store=store, threshold=0).to_json()
    assert (tmp_path / "new" / "report.html").read_text().startswith("<!doctype html>")
    refused = cli("report", "zz")
    assert (refused.returncode, refused.stdout) == (2, "")


def test_a_run_ends_with_the_report_that_the_store_gives(cli):
    flags = ["pair", "--trials", 9, "--samples", 3, "--vary", f"{WHO}=weak,strong", "--seed", 1]
    played = cli("run", *flags).stdout
    stored = cli("report").stdout
    assert "red (team)" in stored
    assert stored in played


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("src", "href", "onerror")}

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_keeps_text_as_text(play, store, tmp_path):
    markup = '"></title></style><script src=x></script><img onerror=y> é'
    tasks = [{"id": f"{markup}{n}", "question": f"{markup} asks {n}", "ease": n} for n in range(40)]
    play(tasks=tasks, samples=2, vary={"environment.config.note": [markup, "plain"]})
    trialyard.report(store=store, html=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert ("svg" in page.tags, page.tags & {"script", "img"}) == (True, set())
    assert page.links == {"data:,"}
    assert "url(" not in page.text
    assert f"{markup} asks 39" in page.text
    assert f"{markup} asks 0" in page.text
    assert "asks 20" not in page.text


def test_a_long_transcript_keeps_both_its_ends(tmp_path, store):
    async def talk(session):
        session.start([("*", "opening " + "x" * 9_000 + " closing")])
        async for event in session.all_events():
            if event.actions:
                session.produce_observations([("*", f"line {session.get_tick_id() + 1}.")])

    actors = {"ana": trialyard.policy(lambda seen: "go on")}
    trialyard.run(environment=talk, actors=actors, max_ticks=30, store=store)
    trialyard.report(store=store, html=tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    for kept in ("opening", "6,016 characters left out", "closing", "line 7.", "19 ticks left out"):
        assert kept in text
    assert ("line 8." in text, "line 26." in text, "line 30." in text) == (False, False, True)


def test_the_table_has_a_row_for_each_trial_and_seat(play, store):
    vary = {WHO: ["never", "sure"], "environment.config.ease": [0, 0.5]}
    run = play("pair", tasks=[{"id": "a", "style": 2}, {"id": "b", "fails_at": 0}], vary=vary)
    play(trials=1)
    with records.open(store) as opened:
        frame, nothing = opened.table(run=run).to_pandas(), opened.table(scenario="none")
        (row,) = opened.table(task="a", implementation="never", max_return=2).to_pylist()
        assert opened.table(sort="-started", limit=1)["variant"].to_pylist() == ["{}"]
    assert (len(frame), nothing.num_rows, "return" in nothing.column_names) == (16, 0, True)
    assert json.loads(row.pop("variant")) == {WHO: "never", "environment.config.ease": 0}
    assert row == {
        "trial": row["trial"],
        "run": run,
        "scenario": "pair",
        "label": None,
        "task": "a",
        "sample": 0,
        "seed": 1,
        "actor": "ana",
        "team": "red",
        "implementation": "never",
        "outcome": "finished",
        "ticks": 1,
        "return": 2,
        "score": 2,
        "latest": True,
        "fallbacks": 0,
        "server_fallbacks": 0,
        "tokens": 0,
        "prompt_tokens": 0,
        "completion_tokens": 0,
        "cost": None,
        f"variant.{WHO}": "never",
        "variant.environment.config.ease": 0,
        "parts.answer": 0,
        "parts.style": 2,
    }
    means = frame.groupby(["variant", "actor"])["score"].mean()
    for group in trialyard.report(run, store=store).groups:
        if group.actor != "red":
            key = next(it for it, _ in means.index if json.loads(it) == group.variant)
            assert means[key, group.actor] == group.mean


@pytest.mark.parametrize(
    ("notes", "means"),
    [
        ({None: 1}, [1, 1, 1]),
        ({"red": 3, None: 1}, [3, 3, 3]),
        ({"red": 3, "ana": 2}, [2, 3, 3]),
        ({"ana": 2, "bo": 4}, [2, 4, 6]),
        ({"ana": 2}, [2, None, None]),
    ],
)
def test_a_note_that_members_share_counts_once_for_their_team(play, store, notes, means):
    play("pair", trials=1)
    with records.open(store) as opened:
        for subject, value in notes.items():
            opened.add_note(next(opened.trials()), "won", {"all": value}, actor=subject)
    groups = trialyard.report(store=store, score="won").groups
    assert [it.mean for it in groups] == [it.parts.get("all") for it in groups] == means


def test_a_scorer_may_name_a_team_and_a_filter_gives_its_members(play, store, tmp_path):
    play(trials=1)
    play("pair", trials=1)
    trialyard.score(scorer=lambda trial: {"red": 5}, name="won", store=store)
    assert trialyard.report(store=store, score="won").groups[-1].mean == 5
    records.export(out := tmp_path / "rows.jsonl", store=store, actor="red", score="won")
    rows = map(json.loads, out.read_text().splitlines())
    assert [(row["actor"], row["reward"]) for row in rows] == [("ana", 5), ("bo", 5)]
    with records.open(store) as opened:
        assert (opened.count(actor="red"), opened.count(actor="red.*")) == (1, 1)
        assert opened.table(actor="red", sort="return")["actor"].to_pylist() == ["ana", "bo"]


def test_a_report_of_several_runs_says_how_they_differ(play, store, tmp_path):
    first = play(trials=2, actors={"ana": "never"})
    second = play(trials=2, actors={"ana": "sure"}, settings={"environment.config.ease": 1})
    report = trialyard.report(first, second, store=store, html=tmp_path / "r.html")
    assert report.to_json()["run_differences"] == {
        first: {WHO: "never", "environment.config.ease": None},
        second: {WHO: "sure", "environment.config.ease": 1},
    }
    assert f"{second} (sure) scores 2.000 higher than {first} (never)" in str(report)
    assert "environment.config.ease" in (tmp_path / "r.html").read_text()


def test_a_filter_that_names_what_no_trial_has_says_what_there_is(play, cli):
    play(tasks=TASKS[:2], vary={WHO: ["weak", "sure"]})
    for words, remark in [
        (["trials", "list", "--task", "z"], 'the task "z". Choose from: q0, q1.'),
        (["export", "-", "--variant", "model=a"], f'varies "model". Choose from: {WHO}.'),
        (["trials", "prune", "--variant", f"{WHO}=x"], "Its values are: weak, sure."),
        (["trials", "list", "--actor", "anna"], 'Did you mean "ana"?'),
    ]:
        assert remark in cli(*words).stderr
    assert not cli("trials", "list", "--task", "q1", "--variant", f"{WHO}=sure").stderr


def test_a_doubtful_value_of_a_note_is_named(play, cli, store):
    play(trials=1)
    with records.open(store) as opened:
        trial = next(opened.trials()).id
    assert '"no" could be a boolean or text' in cli("trials", "note", trial, "e", "no").stderr


def test_a_small_cost_has_no_exponent(play, store):
    usage = {"llm": {"tokens": {"prompt": 1}, "cost": 6.6e-5}}
    play(trials=1, actors={"ana": trialyard.policy(lambda _: (1, usage))})
    assert " 0.000066" in str(trialyard.report(store=store))
