"""The package as a newcomer gets it: in a clean environment, away from the checkout."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from processes import ROOT, environment


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(programs, command, folder):
    words = [programs / "trialyard", *command.split()]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_every_dependency_has_a_lower_bound():
    """`make test-all` installs exactly those versions."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    unbounded = [each for group in groups for each in group if not re.search("[>=]=", each)]
    assert [each for each in unbounded if not each.startswith("trialyard[")] == []


@pytest.mark.process
@pytest.mark.timeout(600)
def test_a_wheel_and_a_git_url_both_give_a_working_starter(tmp_path):
    programs = tmp_path / "venv" / "bin"
    call(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    for name, source in {"from-wheel": wheel, "from-git": f"git+{ROOT.as_uri()}"}.items():
        call(*pip, "uninstall", "-qy", "trialyard", cwd=tmp_path)
        call(*pip, "install", "-q", "--no-compile", source, cwd=tmp_path)
        call(programs / "trialyard", "init", name, cwd=tmp_path)
        report = json.loads(call(programs / "trialyard", "run", "--json", cwd=tmp_path / name))
        assert [trial["outcome"] for trial in report["trials"]] == ["finished"]

    for command, extra in [("web", "web"), ("run gymnasium:CartPole-v1", "gym")]:
        assert f"trialyard[{extra}], run: uv pip" in refusal(programs, command, tmp_path / name)

    call(programs / "python", "-m", "ensurepip", cwd=tmp_path)
    command = "export rows.npz"
    advice = refusal(programs, command, tmp_path / name).partition("run: ")[2]
    assert not any("trialyard" in word for word in shlex.split(advice)[1:])
    call("sh", "-c", advice, cwd=tmp_path)
    call(programs / "trialyard", *command.split(), cwd=tmp_path / name)


@pytest.mark.process
def test_the_demo_plays_over_grpc_and_prints_the_table():
    shown = call(sys.executable, "scripts/demo.py", cwd=ROOT)
    assert "bo=copycat@grpc://127.0.0.1:" in shown
    assert "Mean return" in shown
