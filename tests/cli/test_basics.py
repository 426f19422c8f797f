import json

import pytest

import trialyard as package
from processes import trialyard


def imported(done):
    return {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}


@pytest.mark.process
@pytest.mark.parametrize(
    ("word", "said"),
    [("--help", "orchestrator"), ("version", package.__version__), ("--version", "trialyard 0")],
)
def test_help_and_version_load_nothing_heavy(word, said):
    done = trialyard(word, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert said in done.stdout
    assert "click" in imported(done)
    assert not imported(done) & {"grpc", "google", "asyncio", "rich"}


def test_json_needs_no_rich(cli):
    modules = imported(cli("run", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert "asyncio" in modules
    assert "rich" not in modules


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("rnu", 'Did you mean "run"?'),
        ("run endles", 'Did you mean "endless"?'),
        ("run --actor bo", "is not NAME=IMPL"),
        ("--project nowhere scenarios", "does not exist"),
        ("serve --host 0.0.0.0 --port 0", "TRIALYARD_TOKEN"),
        ("join URL x --as bo --implementation pay", "a seat needs an actor"),
    ],
)
def test_bad_usage_is_explained(cli, words, said):
    done = cli(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.process
def test_scenarios_keep_their_text_as_text(arena):
    table = trialyard("--project", arena, "scenarios").stdout
    assert r"[bold]Never[/nope] \x1b[31mends" in table
    listed = json.loads(trialyard("scenarios", "--json", "--project", arena).stdout)
    assert listed["scenarios"][1] == {
        "id": "endless",
        "name": "No end",
        "description": "[bold]Never[/nope] \x1b[31mends",
        "tags": ["long"],
    }


@pytest.mark.process
def test_init_writes_a_working_project_and_overwrites_nothing(tmp_path):
    demo = tmp_path / "demo"
    assert trialyard("init", demo).returncode == 0
    assert {".trialyard/", ".cogment-directory-data"} <= {
        *(demo / ".gitignore").read_text().split()
    }
    assert not list(demo.rglob("__pycache__"))
    checked = trialyard("check", cwd=demo)
    assert checked.returncode == 0
    assert checked.stdout.count("the same twice") == 2
    assert "Wrote cog_settings.py" in trialyard("generate", cwd=demo).stdout
    assert (demo / "guess_pb2.py").exists()

    (demo / "guess_actors.py").write_text("mine")
    (demo / "cogment.yaml").unlink()
    again = trialyard("init", demo)
    assert again.returncode == 2
    assert "guess_actors.py" in again.stderr
    assert (demo / "guess_actors.py").read_text() == "mine"
    assert not (demo / "cogment.yaml").exists()
