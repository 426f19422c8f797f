"""Runs with tasks, samples and variants."""

import itertools
import json
import logging
import shutil

import gymnasium
import numpy as np
import pytest

import trialyard
from processes import served
from processes import trialyard as command

PLAYER, POINTS = "actors.solver.implementation", "environment.config.points"
SUMS = [{"id": "a", "terms": [1, 2]}, {"terms": [3], "points": 5}]


def places(results):
    return [(each.task, each.sample, each.variant, each.seed) for each in results]


def actions(results):
    return [[row.action for row in each.transitions()] for each in results]


def test_every_variant_plays_every_sample_of_every_task_on_the_tasks_seed(exam, tmp_path):
    results = exam("typed", tasks=SUMS, samples=2, vary={PLAYER: ["right", "wrong"]})
    assert places(results) == [
        (task, sample, {PLAYER: player}, seed)
        for task, seed in (("a", 100), ("1", 101))
        for player in ("right", "wrong")
        for sample in (0, 1)
    ]
    assert [each.returns["solver"] for each in results] == [1, 1, 0, 0, 5, 5, 0, 0]
    with trialyard.records.open(tmp_path / "trials.db") as store:
        assert places(store.trials()) == places(results)
        assert {each.run for each in results} == {*trialyard.report(store=store.path).runs}
        chosen = store.trials(task="a", variant={PLAYER: "wrong"})
        assert places(chosen) == places(results[2:4])


def test_with_no_tasks_each_seed_is_one(exam, tmp_path):
    plain, grid = exam("typed", trials=2), exam("typed", trials=2, vary={POINTS: np.array([1, 2])})
    assert places(plain) == [("0", 0, {}, 100), ("1", 0, {}, 101)]
    assert [(each.task, each.returns["solver"]) for each in grid] == [
        (task, points) for task in "01" for points in (1, 2)
    ]
    with trialyard.records.open(tmp_path / "trials.db") as store:
        assert places(store.trials(task=1)) == places([plain[1], *grid[2:]])
        assert places(store.trials(variant={POINTS: 2.0})) == places(grid[1::2])


def test_sample_0_has_the_usual_seeds_and_each_other_its_own(exam):
    usual = exam("typed", trials=2, actors={"solver": "dice"})
    sampled = exam("typed", trials=2, samples=3, actors={"solver": "dice"})
    assert actions(sampled[::3]) == actions(usual)
    assert len({seed for (seed,) in actions(sampled)}) == 6
    [fork] = exam(parent=sampled[2].id)
    assert (fork.task, fork.sample, actions([fork])) == ("0", 2, actions(sampled[2:3]))


@pytest.mark.process
@pytest.mark.parametrize("where", [{"vector": 3}, {"vector": 4, "workers": 2}, {"workers": 2}])
def test_samples_and_variants_are_the_same_in_a_vector_and_on_workers(tmp_path, where):
    def play(**keywords):
        store = tmp_path / f"{len(keywords)}.db"
        options = {"trials": 5, "samples": 2, "vary": {"max_ticks": [4, 30]}, "seed": 3}
        results = trialyard.run("gymnasium:CartPole-v1", store=store, **options, **keywords)
        with trialyard.records.open(store) as opened:
            assert {each.id: places([each]) for each in opened.trials()} == {
                each.id: places([each]) for each in results
            }
        return places(results), actions(results)

    assert play(**where) == play()


@trialyard.policy(vector=True)
def coin(observations, batch):
    return (batch.random() < 0.5).astype(int)


def test_a_vector_policy_draws_anew_in_each_sample():
    options = {"actors": {"agent": coin}, "record": False, "transitions": True, "seed": 1}
    alone = actions(trialyard.run("gymnasium:CartPole-v1", samples=2, **options))
    assert alone == actions(trialyard.run("gymnasium:CartPole-v1", samples=2, vector=2, **options))
    assert alone[0] != alone[1]


@pytest.mark.parametrize("vector", [None, 2])
def test_a_hosted_environment_gets_a_task_as_the_options_of_its_reset(vector):
    tasks = [{"id": "left", "low": -0.02, "high": -0.02}, {"id": "right", "low": 0.1, "high": 0.1}]

    class Strict(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            assert "id" not in (options or {})
            return super().reset(seed=seed, options=options)

    results = trialyard.run(
        environment=lambda: Strict(gymnasium.make("CartPole-v1")),
        tasks=tasks,
        vector=vector,
        record=False,
        transitions=True,
    )
    starts = {each.task: next(each.transitions()).observation[0] for each in results}
    assert starts == pytest.approx({"left": -0.02, "right": 0.1})


def test_a_scenario_has_tasks_that_others_inherit_and_a_run_can_replace(exam):
    assert [each.task for each in exam("inherits")] == ["a", "b", "c"]
    assert [each.task for each in exam("listed", trials=2)] == ["a", "b"]
    assert [each.task for each in exam("listed", trials=9, tasks=SUMS)] == ["a", "1"]


@pytest.mark.parametrize("settings", [{POINTS: 3}, {"environment": {"config": {"points": 3}}}])
def test_a_setting_goes_over_a_tasks_own_value_with_a_warning(exam, caplog, settings):
    with caplog.at_level(logging.WARNING, "trialyard"):
        results = exam("typed", tasks=SUMS, settings=settings)
    assert [each.returns["solver"] for each in results] == [3, 3]
    assert caplog.messages == ['Warning: what is set or varied replaces each task\'s own "points".']


def test_the_warning_names_only_the_columns_that_lose_a_value(exam, exam_project, caplog):
    trialyard.load_project(exam_project)
    from exam_pb2 import Question

    row = {"is_hard": True, "text": "a"}
    exam("typed", tasks=[row], settings={"environment.config": Question(points=1)})
    exam("typed", tasks=[row], settings={"environment.config.isHard": False})
    nested = {"environment.config": {"a": {"x": 2}, "b": {"y": 2}}}
    exam("untyped", tasks=[{"a": {"x": 1}, "b": {"x": 1}}], settings=nested)
    named = [each.partition("own ")[2] for each in caplog.messages]
    assert named == ['"is_hard", "text".', '"is_hard".', '"a".']


def test_a_task_is_never_taken_for_a_serialized_config(exam):
    tasks = [{"content": "word"}]
    with pytest.raises(trialyard.UsageError, match=r"tasks\[0\]: .* base64"):
        trialyard.run(environment=echo, actors={"ana": "random"}, tasks=tasks, record=False)
    [result] = exam("untyped", tasks=tasks, transitions=True)  # whose config has more
    assert next(result.transitions()).observation["content"] == "word"


async def echo(session):
    session.start([("*", dict(session.config))])
    async for event in session.all_events():
        if event.actions:
            session.end([("*", "")])


@trialyard.policy
def shrug(question):
    return 0


@pytest.mark.parametrize(
    ("scenario", "keywords"),
    [
        ("typed", {}),
        ("untyped", {"settings": {"trial_params.environment.config.text": "set"}}),
        ("typed", {"vary": {POINTS: [7, 8], PLAYER: ["right", "wrong"]}, "samples": 2}),
        ("typed", {"vary": {"environment.implementation": ["typed", "untyped"]}}),
        ("typed", {"environment": "untyped", "actors": {"*": shrug}, "max_ticks": 3}),
        ("typed", {"environment": echo, "settings": {"actors.solver.config": {"a": 1}}}),
        (None, {"environment": echo, "actors": {"ana": shrug}, "project": None}),
        ("gymnasium:CartPole-v1", {"max_ticks": 1}),
    ],
)
def test_a_task_plays_the_same_after_others_as_alone(exam, tmp_path, scenario, keywords):
    tasks = [
        {"id": "a", "Terms": [1, 2], "points": 2, "text": "first", "api_key": "SECRET-a"},
        {"id": "b"},
        {"id": "c", "is_hard": True, "terms": [5], "api_key": "SECRET-c"},
    ]

    def played(tasks, seed):
        results = exam(scenario, tasks=tasks, seed=seed, transitions=True, **keywords)
        assert not any(each.error for each in results)
        with trialyard.records.open(tmp_path / "trials.db") as store:
            recorded = [store.trial(each.id).parameters for each in results]
        seen = [repr(next(each.transitions()).observation) for each in results]
        return list(zip(places(results), recorded, seen, strict=True))

    together = played(tasks, 0)
    assert together == [each for seed, task in enumerate(tasks) for each in played([task], seed)]
    assert "SECRET" not in repr([recorded for _, recorded, _ in together])


async def test_a_stream_of_tasks_is_read_only_as_it_is_played(exam_project):
    numbers = itertools.count(1)
    endless = ({"points": number} for number in numbers)
    async with trialyard.Orchestrator(exam_project, record=False) as yard:
        results = yard.run("typed", tasks=endless, parallel=1)
        first = [(await anext(results)).returns["solver"] for _ in range(3)]
        await results.aclose()
    assert (first, next(numbers)) == ([1, 2, 3], 4)


def test_functions_can_be_varied(exam):
    def always(answer):
        return trialyard.policy(lambda question: answer)

    results = exam("typed", tasks=SUMS[:1], vary={PLAYER: [always(3), always(4)]})
    assert [(each.variant[PLAYER], each.returns["solver"]) for each in results] == [
        ("<lambda>", 1),
        ("<lambda>'", 0),
    ]


def test_a_varied_secret_is_not_recorded(exam, tmp_path):
    configs = [{"api_key": "SECRET-1", "points": 1}, {"text": "http://me:SECRET-2@a.invalid"}]
    unseen = {"environment.config.fail_without": "nothing"}  # or the environment would show it
    results = exam("typed", vary={"environment.config": configs}, settings=unseen)
    assert results[0].variant == {"environment.config": {"api_key": "***", "points": 1}}
    with trialyard.records.open(tmp_path / "trials.db") as store:
        store.copy(tmp_path / "copy.db")
    assert b"SECRET" not in (tmp_path / "copy.db").read_bytes()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"samples": 0}, "samples is a whole number from 1 up"),
        ({"samples": 10**6}, "over the limit of 100,000"),
        ({"tasks": {"test": SUMS}}, r'pass one: data\["test"\]'),
        ({"tasks": [SUMS[0], "b"]}, r"tasks\[1\]: a task is a dict"),
        ({"tasks": []}, "There are no tasks"),
        ({"tasks": SUMS, "trials": [{}]}, "trials is a count"),
        ({"vary": {POINTS: "1,2"}}, "a list of values for each path"),
        ({"vary": {POINTS: []}}, "has no values"),
        ({"vary": {POINTS: [1, 1.0]}}, "the value 1.0 twice"),
        ({"vary": {POINTS: [1, "x"]}}, f'--vary {POINTS}: "config.points" must be a number'),
        ({"vary": {PLAYER: ["right", "rigth"]}}, 'Did you mean "right"'),
        ({"vary": {POINTS: [1, 2]}, "settings": {POINTS: 3}}, "both set and varied"),
        ({"vary": {PLAYER: ["right", "dice"]}, "actors": {"solver": "wrong"}}, "both set and"),
        ({"vary": {"environment.config.api_key": ["SECRET-1", "SECRET-2"]}}, "cannot tell"),
        ({"vary": {"max_ticks": [1, 2]}, "max_ticks": 3}, "both set and varied"),
        ({"vary": {"max_steps": [1, 2]}, "max_ticks": 3}, "give the same parameters"),
        ({"retry_failed": True}, "Add --resume"),
    ],
)
def test_what_cannot_take_effect_is_refused(exam, keywords, message):
    with pytest.raises(trialyard.UsageError, match=message):
        exam("typed", **keywords)


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("a b, c", ["a b", "c"]),
        ("[a, 'b, c', 7]", ["a", "b, c", 7]),
        ('"x, y",z', ["x, y", "z"]),
    ],
)
def test_values_to_vary_are_written_with_commas_or_as_a_list(exam_cli, written, values):
    done = exam_cli("run", "typed", "--vary", f"environment.config.text={written}", "--json")
    trials = json.loads(done.stdout)["trials"]
    assert [each["variant"]["environment.config.text"] for each in trials] == values


def test_the_command_ends_with_the_report_that_the_store_gives_again(exam_cli):
    flags = [
        "listed",
        "--samples",
        "2",
        "--vary",
        f"{PLAYER}=right,wrong",
        "--vary",
        f"{POINTS}=1,2",
    ]
    document = json.loads(exam_cli("run", *flags, "--json").stdout)
    assert len(document["trials"]) == 24
    assert [group["mean"] for group in document["report"]["groups"]] == [1, 2, 0, 0]
    assert document["report"] == json.loads(exam_cli("report", "--json").stdout)
    unrecorded = json.loads(exam_cli("run", *flags, "--json", "--no-record").stdout)
    assert unrecorded["report"]["groups"] == document["report"]["groups"]
    assert exam_cli("report").stdout in exam_cli("run", "--resume").stdout

    filters = ["--task", "b", "--variant", f"{PLAYER}=right", "--variant", f"{POINTS}=2"]
    listed = json.loads(exam_cli("trials", "list", *filters, "--json").stdout)["trials"]
    assert [(each["sample"], each["returns"]["solver"]) for each in listed] == [(1, 2), (0, 2)]


def test_another_orchestrator_plays_and_records_the_same(
    exam, exam_project, tmp_path, other_processes
):
    (file := tmp_path / "t.csv").write_text("id,text,source\na,1.10,x\n")
    options = {"tasks": file, "samples": 2, "vary": {PLAYER: ["dice", "right"]}}
    here, theirs = exam("typed", **options), tmp_path / "theirs.db"
    with served("orchestrator", "--port", "0", "--store", theirs, cwd=exam_project) as server:
        there = trialyard.run("typed", orchestrator=server.url, seed=100, **options)
        with pytest.raises(trialyard.UsageError, match="Pass --tasks FILE"):
            trialyard.run("listed", orchestrator=server.url)
    assert places(there) == places(here)
    assert 'no field for "source"' in there[0].warnings[0]
    with trialyard.records.open(theirs) as store:
        assert (places(store.trials()), actions(store.trials())) == (places(here), actions(here))
        assert store.trial(there[0].id).parameters["environment"]["config"]["text"] == "1.10"


def test_check_reads_a_scenarios_tasks(exam_project, tmp_path, other_processes):
    copy = shutil.copytree(exam_project, tmp_path / "p")
    (copy / "sums.jsonl").write_text('{"fail_without": "nothing"}\n')
    assert "not ready" in command("check", "listed", cwd=copy).stdout
    (copy / "sums.jsonl").write_text('{}\n{"points": "x"}\n')
    done = command("check", cwd=copy)
    assert (done.returncode, "sums.jsonl:2" in done.stderr) == (2, True)
