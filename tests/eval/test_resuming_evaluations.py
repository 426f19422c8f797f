"""Resuming runs with tasks, samples and variants."""

import itertools
import json
import shutil
import signal
from contextlib import aclosing

import pytest

import trialyard
from processes import served, started

PLAYER = "actors.solver.implementation"
TASKS = [
    {"id": name, "terms": [number], "api_key": "SECRET-1"} for number, name in enumerate("abc")
]
GRID = {"samples": 2, "vary": {PLAYER: ["right", "dice"]}}
NO_TURN = ["--set", "environment.config.fail_without=nothing"]
"""The environment fails before it asks for an action, so a model needs no server."""


def ids(results):
    return {(each.task, each.sample, each.variant.get(PLAYER)): each.id for each in results}


@pytest.fixture
def copy(exam_project, tmp_path):
    return shutil.copytree(exam_project, tmp_path / "p")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_more_tasks_and_samples_are_added_to_those_that_were_played(exam):
    first = ids(exam("typed", tasks=TASKS, trials=2, **GRID))
    with pytest.raises(trialyard.UsageError, match="Pass them again"):
        exam(resume=True)
    assert ids(exam(tasks=iter(TASKS), resume=True)) == first
    grown = ids(exam(tasks=TASKS, trials=3, samples=3, resume=True))
    assert (len(grown), first.items() <= grown.items()) == (18, True)
    assert len(exam(tasks=TASKS, trials=1, samples=1, resume=True)) == 2
    assert ids(exam(tasks=TASKS, resume=True)) == grown


def test_a_file_may_grow_move_and_change_its_format_and_its_secrets(exam, tmp_path):
    (old := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, TASKS[:2])))
    first = ids(exam("typed", tasks=old))
    (new := tmp_path / "t.csv").write_text("terms,id,api_key\n[0],a,K2\n[1],b,K2\n[2],c,K2\n")
    resumed = ids(exam(tasks=new, resume=True))
    assert (len(resumed), first.items() <= resumed.items()) == (3, True)
    assert ids(exam(resume=True)) == resumed


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tasks": [TASKS[0], {"id": "b", "terms": [9]}]}, r'tasks\[1\]: the task "b" has changed'),
        ({"tasks": TASKS[::-1]}, r'tasks\[0\] is the task "c", where \w+ played "a"'),
        ({"tasks": TASKS[:2]}, 'The task "c", which .* is no longer in tasks='),
        ({"tasks": TASKS, "vary": {PLAYER: ["right", "wrong"]}}, "differs in: variants"),
    ],
)
def test_changed_tasks_and_variants_are_refused(exam, keywords, message):
    exam("typed", tasks=TASKS, **GRID)
    with pytest.raises(trialyard.UsageError, match=message):
        exam(resume=True, **keywords)


def test_a_number_that_became_text_is_a_change_and_the_order_of_keys_is_none(exam):
    exam("untyped", tasks=[{"a": 12, "b": {"x": 1, "y": 2}}])
    assert len(exam(tasks=[{"b": {"y": 2, "x": 1}, "a": 12}], resume=True)) == 1
    with pytest.raises(trialyard.UsageError, match="has changed"):
        exam(tasks=[{"a": "12", "b": {"x": 1, "y": 2}}], resume=True)


def test_the_varied_paths_may_come_in_another_order(exam, tmp_path):
    vary = {PLAYER: ["right", "wrong"], "max_ticks": [1, 2]}
    exam("typed", trials=1, vary=vary)
    exam("typed", trials=2, vary=dict(reversed(vary.items())), resume=True)
    assert [each.tasks for each in trialyard.report(store=tmp_path / "trials.db").groups] == [2] * 4


def test_a_function_that_its_factory_made_otherwise_draws_a_warning_each_time(exam, caplog):
    def always(answer):
        return {"solver": trialyard.policy(lambda _: answer)}

    exam("typed", actors=always(1))
    exam("typed", actors=always(1), trials=2, resume=True)
    assert caplog.messages == []
    for trials in (3, 4):
        exam("typed", actors=always(2), trials=trials, resume=True)
    assert ["<lambda> as solver" in each for each in caplog.messages] == [True, True]


def test_functions_of_one_name_draw_a_warning(exam, caplog):
    vary = {PLAYER: [trialyard.policy(lambda _: 1), trialyard.policy(lambda _: 2)]}
    exam("typed", vary=vary)
    exam("typed", vary=vary, trials=2, resume=True)
    assert "only by their order" in caplog.text


async def test_an_endless_stream_resumes(exam_project, tmp_path):
    async def first(count, **keywords):
        tasks = ({"points": number} for number in itertools.count())
        async with aclosing(yard.run("typed", tasks=tasks, parallel=1, **keywords)) as results:
            return [await anext(results) for _ in range(count)]

    async with trialyard.Orchestrator(exam_project, store=tmp_path / "trials.db") as yard:
        before, after = await first(2), await first(4, resume=True)
    assert [each.id for each in after[:2]] == [each.id for each in before]
    assert [each.returns["solver"] for each in after] == [0, 1, 2, 3]


def test_failures_are_kept_until_they_are_retried_and_then_count_once(exam_cli, tmp_path):
    rows = [{"id": "a"}, {"id": "b", "fail_without": str(tmp_path / "ready")}]
    (file := tmp_path / "t.json").write_text(json.dumps(rows))
    first = exam_cli("run", "typed", "--tasks", file, "--samples", "2")
    assert (first.returncode, "--retry-failed" in first.stdout) == (1, True)
    (tmp_path / "ready").touch()
    assert exam_cli("run", "--resume").returncode == 1
    again = exam_cli("run", "--resume", "--retry-failed", "--json")
    [group] = json.loads(again.stdout)["report"]["groups"]
    assert (again.returncode, group["trials"], group["failed"], group["mean"]) == (0, 4, 0, 1)
    assert "nothing to resume" in exam_cli("run", "--resume", "--retry-failed").stderr
    assert len(json.loads(exam_cli("trials", "list", "--json").stdout)["trials"]) == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("config: {points: 1}", "config: {points: 2}", 'changed the parameters of "listed"'),
        ("temperature: 0.5", "temperature: 1", 'changed "temperature" of the actor "model"'),
        ("temperature: 0.5", "temperature: 0.5, prompt: Hi", 'changed "prompt" of the actor'),
        ("llm:tiny", "llm:large", 'changed "run" of the actor "model"'),
        ("exam_code:right", "exam_code:wrong", 'changed "run" of the actor "right"'),
    ],
)
def test_changed_settings_are_refused(exam_cli, copy, old, new, message):
    exam_cli("run", "listed", "--vary", f"{PLAYER}=right,model", *NO_TURN, cwd=copy)
    edit(copy / "cogment.yaml", old, new)
    done = exam_cli("run", "--resume", cwd=copy)
    assert done.returncode == 2
    assert message in done.stderr


def test_an_address_key_concurrency_timeout_or_price_may_change(exam_cli, copy):
    exam_cli("run", "listed", "--actor", "solver=model", *NO_TURN, cwd=copy)
    changes = "concurrency: 9, timeout: 3, api_key_env: OTHER, price: {prompt: 1, completion: 2}"
    edit(copy / "cogment.yaml", '/v1"', f'/v2", {changes}')
    done = exam_cli("run", "--resume", "--set", "actors.solver.response_timeout=5", cwd=copy)
    assert "is complete" in done.stderr


def test_a_service_may_move(exam_cli, exam_project):
    def play(*flags):
        with served("serve", "--port", "0", cwd=exam_project) as service:
            done = exam_cli("run", "listed", "--actor", f"solver=right@{service.url}", *flags)
        return [each["id"] for each in json.loads(done.stdout)["trials"]]

    first = play("--trials", "1", "--json")
    resumed = play("--trials", "3", "--json", "--resume")
    assert (len(resumed), resumed[:1]) == (3, first)


def test_changed_code_draws_a_warning(exam_cli, copy):
    exam_cli("run", "listed", "--trials", "1", cwd=copy)
    assert "Warning" not in exam_cli("run", "--resume", "--trials", "2", cwd=copy).stderr
    edit(copy / "exam_code.py", "return -1", "return -2")
    done = exam_cli("run", "--resume", "--trials", "3", cwd=copy)
    assert done.returncode == 0
    assert "the code has changed" in done.stderr
    assert "exam_code.py" in done.stderr


@pytest.mark.parametrize("workers", [[], ["--workers=2"], ["--workers=1", "--ray"]])
def test_a_killed_run_resumes_with_each_trial_counted_once(exam_cli, copy, tmp_path, workers):
    (file := tmp_path / "t.jsonl").write_text("".join(f'{{"points": {n}}}\n' for n in range(30)))
    # One task kills the process, until the file is there.
    stop = f'if config["points"] == 20 and not os.path.exists({str(tmp_path / "go")!r}):'
    kill = f"    {stop}\n        os.kill(os.getpid(), {int(signal.SIGKILL)})\n"
    edit(copy / "exam_code.py", "    session.start(", f"{kill}    session.start(")
    flags = ["--tasks", file, "--samples", "2", "--vary", f"{PLAYER}=right,wrong"]
    store = ["--store", tmp_path / "trials.db"]
    with started("run", "untyped", *flags, *store, cwd=copy) as process:
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    (tmp_path / "go").touch()
    done = exam_cli("run", "--resume", *workers, "--json", cwd=copy)
    document = json.loads(done.stdout)
    assert " 0 trials kept" not in done.stderr
    assert len({(t["task"], t["sample"], str(t["variant"])) for t in document["trials"]}) == 120
    groups = document["report"]["groups"]
    assert [(each["trials"], each["mean"]) for each in groups] == [(60, 14.5), (60, 0)]
