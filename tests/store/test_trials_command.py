import json
import shlex
import shutil
import subprocess
import sys

import pytest

import trialyard
from processes import served, started
from processes import trialyard as run_command
from trialyard import records


@pytest.mark.process
def test_a_run_is_recorded_by_default_and_says_how_to_see_it(duel, tmp_path):
    project = shutil.copytree(duel, tmp_path / "duel")
    default = project / ".trialyard" / "trials.db"
    run_command("run", "short", "--no-record", cwd=project)
    assert run_command("trials", "list", "--json", cwd=project).stdout == '{"trials": []}\n'
    assert not default.exists()

    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "duel.py"], ["commit", "-m", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    said = run_command("run", "short", "--trials=32", "--seed=100", cwd=project).stdout
    command = shlex.split(said.splitlines()[-1].partition("trialyard ")[2])
    _, _, *rows, _, advice = run_command(*command, cwd=project).stdout.splitlines()
    assert [int(row.split()[2]) for row in rows] == list(range(131, 101, -1))
    rest = run_command(*command, *advice.split()[-2:], cwd=project).stdout.splitlines()[2:]
    assert [row.split()[2] for row in rest] == ["101", "100"]
    with records.open(default) as opened:
        assert {(each.commit, each.dirty) for each in opened.trials()} == {(commit, False)}


def test_a_trial_is_listed_while_it_waits_for_a_seat(duel, store, cli_json):
    with served("orchestrator", "--port=0", "--store", store, cwd=duel) as server:
        flags = ["--orchestrator", server.url, "--actor=bo=player@cogment://client"]
        with started("run", *flags, cwd=duel) as run:
            assert "is open" in run.stderr.readline()
            (waiting,) = cli_json("trials", "list")["trials"]
            assert waiting["outcome"] is None
            assert cli_json("trials", "prune", "--all") == {"deleted": 0}


@pytest.mark.parametrize(
    ("choice", "seeds"),
    [
        ({"scenario": "fall"}, [2]),
        ({"outcome": "Interrupted"}, [3]),
        ({"outcome": "running"}, []),
        ({"seed": 1}, [1]),
        ({"implementation": "relay"}, [1, 2, 3]),
        ({"implementation": "bold", "max_return": 3}, [2, 3]),
        ({"actor": "ana", "min_return": 2}, [1, 3]),
        ({"actor": "env"}, []),
        ({"scenario": "' OR 1 --"}, []),
        ({"run": "%"}, []),
        ({"sort": "-ticks"}, [3, 1, 2]),
        ({"sort": "return", "actor": "ana"}, [2, 3, 1]),
        ({"limit": 1, "offset": 1}, [2]),
    ],
    ids=str,
)
def test_choosing_trials(relay_store, choice, seeds):
    with records.open(relay_store) as opened:
        assert [each.seed for each in opened.trials(**choice)] == seeds


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        ({"outcome": "faild"}, 'Did you mean "failed"'),
        ({"sort": "retrun"}, 'Did you mean "return"'),
        ({"senario": "fall"}, 'Did you mean "scenario"'),
        ({"run": ""}, "empty"),
        ({"scenario": "\udcff"}, "not valid text"),
        ({"limit": -1}, "negative"),
    ],
    ids=ascii,
)
def test_a_bad_choice_is_explained(relay_store, choice, complaint):
    with records.open(relay_store) as opened, pytest.raises(trialyard.UsageError, match=complaint):
        list(opened.trials(**choice))


def test_list_and_show_need_no_project(relay_store, cli, cli_json):
    flags = ["--actor=ana", "--max-return=2", "--sort", "-return"]
    crashed, failed = cli_json("trials", "list", *flags)["trials"]
    assert (crashed["seed"], failed["error"]["kind"]) == (3, "code")
    shown = cli_json("trials", "show", failed["id"][:8])
    assert shown.items() >= failed.items()
    assert [tick["tick"] for tick in shown["history"]] == [0, 1, 2]
    assert shown["history"][0]["observations"]["ana"] == {
        "metres": 0,
        "strides": [],
        "wind": {"north": 0.5},
        "baton": "/w==",
    }
    assert shown["history"][0]["actions"]["cam"] == {"angle": [0.5, 1.5]}
    assert shown["traceback"] in cli("trials", "show", failed["id"]).stdout
    unknown = cli("trials", "show", "zz")
    assert (unknown.returncode, 'no trial "zz"' in unknown.stderr) == (2, True)


@pytest.mark.process
def test_reading_loads_no_server_and_no_project(relay_store):
    code = "import sys, trialyard.records; from trialyard._cli.commands import export, trials"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    heavy = {"grpc", "numpy", "pyarrow", "trialyard._run.planner", "trialyard._project"}
    assert not heavy & set(loaded.decode().split())


def test_prune_deletes_only_what_it_is_told_to(relay_store, cli, cli_json):
    refused = cli("trials", "prune")
    assert (refused.returncode, "Say what to delete" in refused.stderr) == (2, True)
    assert cli_json("trials", "prune", "--older-than=5000w") == {"deleted": 0}
    assert cli("trials", "prune", "--outcome=failed").stdout == "Deleted 1 trial.\n"
    with records.open(relay_store) as opened:
        finished, interrupted = opened.trials()
        with pytest.raises(trialyard.UsageError, match="Say what to delete"):
            opened.prune(variant=finished.variant)  # it is empty, and would match every trial
        assert opened.prune([finished.id[:8]]) == 1
        assert list(opened.trials()) == [interrupted]


def test_prune_gives_the_space_back(store, cli):
    async def noise(session):
        session.start([("*", session.rng.randbytes(2_000_000))])
        async for _ in session.all_events():
            session.end([("*", 0)])

    trialyard.run(environment=noise, actors={"ana": trialyard.policy(lambda _: 0)}, store=store)
    assert store.stat().st_size > 2_000_000
    assert json.loads(cli("trials", "prune", "--all", "--json").stdout) == {"deleted": 1}
    assert store.stat().st_size < 200_000


async def test_a_chosen_id_may_repeat_and_start_another(store):
    async def ends_at_once(session):
        session.start([("*", 0)])
        async for _ in session.all_events():
            session.end([("*", 0)])

    seats = {"environment": ends_at_once, "actors": {"ana": trialyard.policy(lambda seen: seen)}}
    async with trialyard.Orchestrator(store=store) as yard:
        for seed, name in enumerate(["game", "game-2", "game"]):
            await (await yard.start(seed=seed, trial_id=name, **seats))
    with records.open(store) as opened:
        assert (opened.trial("game").seed, opened.trial("game-").seed) == (2, 1)
        with pytest.raises(trialyard.UsageError, match="Several trials"):
            opened.trial("ga")
